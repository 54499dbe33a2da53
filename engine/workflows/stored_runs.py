"""What holds for a stored analysis of an image, whichever engine made it."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from engine.errors import EvidiaError
from engine.project.entries import FileState, ImageEntry, Run

P = TypeVar("P", bound=BaseModel)


def read_plan(kind: type[P], run: Run) -> P:
    try:
        return kind.model_validate(run.plan)
    except ValidationError:
        raise EvidiaError("A stored analysis is damaged. Analyse the image again.") from None


def why_out_of_date(entry: ImageEntry, run: Run, state: FileState = FileState.PRESENT) -> str | None:
    if state is FileState.REPLACED or run.fingerprint != entry.fingerprint:
        return "Out of date: the image file has changed since."
    if run.plan.get("mpp") != entry.mpp:
        return "Out of date: the pixel size has changed since."
    return None
