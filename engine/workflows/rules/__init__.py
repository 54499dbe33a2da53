"""Reading and changing the rules that a project's cell verdicts follow."""
