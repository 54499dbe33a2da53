"""Checking an engine's settings, which come from a user or from a model's card."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from engine.errors import EvidiaError
from engine.learning.card import first_problem

S = TypeVar("S", bound=BaseModel)


def checked(kind: type[S], values: Mapping[str, Any]) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise EvidiaError(f"A setting is wrong: {first_problem(error)}.") from None


def with_changes(settings: S, changes: Mapping[str, Any]) -> S:
    """A checked copy. A change to None is no change."""
    given = {name: value for name, value in changes.items() if value is not None}
    return checked(type(settings), settings.model_dump() | given)
