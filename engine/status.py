"""How far a result can be relied on. All engines use the same four."""

from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    REVIEW = "review"  # The label is only a best guess, and a note says why.
    UNUSABLE = "unusable"  # There was nothing to judge.
    ERROR = "error"
