"""Failures of a knowledge base. Imports nothing, since every command loads this module."""


class KnowledgeError(Exception):
    """A failure whose message is a plain sentence that names the input and the cause."""


class Unsupported(Exception):
    """A rule or axiom is beyond the engine. The message is the reason, as a clause without a full stop."""
