"""The case report: its preview, its conclusion and its signature."""
