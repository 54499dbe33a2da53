"""Running jobs away from the GUI thread."""
