"""How a project's parameters, rules and models change: versions, their effect, and proposals."""
