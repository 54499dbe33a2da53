"""The welcome page, the manual, the command list, the sheet of keys and the About box."""
