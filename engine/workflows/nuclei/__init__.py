"""Counting nuclei in files and in projects: runs, corrections, review, reports and exports."""
