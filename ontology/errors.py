"""The base of all failures that are shown to a user, and the failures of a knowledge base.

`EvidiaError` is defined here because this is the lowest layer; all others import it from `engine.errors`.
Every command loads this module, so it imports nothing.
"""


class EvidiaError(Exception):
    """A failure whose message is a plain sentence that names the input and the cause."""


class KnowledgeError(EvidiaError):
    """A knowledge base cannot be read, edited or used as asked."""


class FailedComparison(KnowledgeError):
    """A rule compared two values that cannot be compared."""

    def __init__(self, source: str, reason: str) -> None:
        super().__init__(source, reason)
        self.source, self.reason = source, reason

    def __str__(self) -> str:
        return f"in the rule {self.source}, {self.reason}"


class Unsupported(Exception):
    """A rule or axiom is beyond the engine. The message is the reason, as a clause without a full stop."""
