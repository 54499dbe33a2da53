"""The Records workspace."""
