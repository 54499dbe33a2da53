"""The Review workspace's page for the rules."""
