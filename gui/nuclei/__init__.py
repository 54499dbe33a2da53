"""The Nuclei workspace."""
