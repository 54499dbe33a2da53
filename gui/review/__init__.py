"""The Review workspace: its tabs, review rounds and the reviewers' agreement."""
