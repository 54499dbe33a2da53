"""The Tissue workspace."""
