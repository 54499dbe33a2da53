"""The open project: its images, cases and history."""
