"""The Cells workspace."""
