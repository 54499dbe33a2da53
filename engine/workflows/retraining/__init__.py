"""Retraining a classifier from a project's verdicts, comparing it with the active one, and promoting it."""
