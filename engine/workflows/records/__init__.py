"""The jobs of the records engine."""
