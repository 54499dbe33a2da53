"""Rounds of review in a project, alike for cells, tissue tiles and records."""
