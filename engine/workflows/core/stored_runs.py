"""Storing an image's analysis in a project, and whether it still holds, whichever engine made it."""

import hashlib
import time
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import shapely
from pydantic import BaseModel, ConfigDict, ValidationError
from shapely.geometry.base import BaseGeometry

from engine.errors import EvidiaError
from engine.learning.model_folder import open_model
from engine.project.annotation import Annotation
from engine.project.entries import FileState, ImageEntry, Run, TileRow
from engine.project.images import READ_DIFFERENTLY
from engine.project.project import Project

P = TypeVar("P", bound=BaseModel)
Request = TypeVar("Request")

# Tiles are committed together, as each commit waits for the disk. A crash loses no more than these.
_COMMIT_S, _COMMIT_TILES = 1.0, 256


class RunPlan(BaseModel):
    """How an engine has cut an image up. Projects store it with each run, so fields are only ever added."""

    model_config = ConfigDict(frozen=True)

    @property
    @abstractmethod
    def pieces(self) -> int: ...


class PieceDone(Protocol):
    def stored(self) -> tuple[TileRow, bytes | None]:
        """Its row in the run, and the engine's own bytes."""


class Recorder(Generic[Request]):
    """The one writer of a run. Call it with each thing that the analysis of its `request` yields."""

    def __init__(self, project: Project, entry: ImageEntry, request: Any, depends: object) -> None:
        """A stored run with the same `depends` is resumed: `request` then names its finished pieces."""
        require_unchanged(project, entry)
        self._project, self._entry, self._model = project, entry, request.choice.model
        self._key = hashlib.sha256(repr(depends).encode()).hexdigest()
        self.run = next(
            (run for run in project.runs.for_image(entry.id, entry.kind) if run.key == self._key), None
        )
        finished = frozenset(project.runs.finished(self.run.id) if self.run else ())
        self.request: Request = replace(request, finished=finished)

    def __call__(self, part: RunPlan | PieceDone) -> None:
        self.record([part])

    def record(self, parts: Iterable[RunPlan | PieceDone]) -> None:
        """Store them in few commits. Whatever stops `parts`, those that came are kept."""
        held: list[PieceDone] = []
        due = 0.0
        try:
            for part in parts:
                if isinstance(part, RunPlan):
                    self._start(part)
                    continue
                held.append(part)
                if time.monotonic() >= due or len(held) >= _COMMIT_TILES:
                    self._commit(held)
                    due = time.monotonic() + _COMMIT_S
        finally:
            self._commit(held)

    def _start(self, plan: RunPlan) -> None:
        project, model = self._project, self._model
        require_unchanged(project, self._entry)  # It may have waited long to be opened.
        project.models.keep(model.id, model.path)
        stored = plan.model_dump(mode="json")
        self.run = project.runs.start(
            self._entry.id, self._key, model.id, stored, plan.pieces, self._entry.kind
        )

    def _commit(self, held: list[PieceDone]) -> None:
        tiles, held[:] = [piece.stored() for piece in held], []
        if tiles:
            assert self.run is not None
            self._project.runs.store_many(self.run.id, tiles)


def read_plan(kind: type[P], run: Run) -> P:
    try:
        return kind.model_validate(run.plan)
    except ValidationError:
        raise EvidiaError("A stored analysis is damaged. Analyse the image again.") from None


def require_unchanged(project: Project, entry: ImageEntry) -> None:
    """Results are stored under the image's fingerprint, so they must come from that content."""
    state = project.images.state(entry)
    if state is not FileState.PRESENT:
        raise EvidiaError(f"{entry.name}: its file is {state} ({entry.path}). Relink it first.")


def earns_ok(project: Project, run: Run) -> bool:
    """Whether the run's model has earned `ok`. One whose copy is lost cannot show that it has."""
    try:
        return _earns_ok(project.models.folder(run.model_id))
    except (EvidiaError, OSError):
        return False


@lru_cache(maxsize=64)
def _earns_ok(copy: Path) -> bool:
    return open_model(copy).card.earns_ok


def why_out_of_date(entry: ImageEntry, run: Run, state: FileState = FileState.PRESENT) -> str | None:
    if run.fingerprint == READ_DIFFERENTLY and state is not FileState.REPLACED:
        return "Out of date: Evidia now reads this file's pixels differently. Analyse it again."
    if state is FileState.REPLACED or run.fingerprint != entry.fingerprint:
        return "Out of date: the image file has changed since."
    if run.plan.get("mpp") != entry.mpp:
        return "Out of date: the pixel size has changed since."
    return None


def region_of(annotations: Sequence[Annotation]) -> BaseGeometry | None:
    areas = [annotation.geometry for annotation in annotations if annotation.geometry.area > 0]
    return shapely.union_all(areas).normalize() if areas else None


def named_region(project: Project, entry: ImageEntry, name: str | None) -> BaseGeometry | None:
    if name is None:
        return None
    drawn = project.annotations.load(entry.id)
    region = region_of(
        [a for a in drawn if name.casefold() in (a.name.casefold(), (a.label or "").casefold())]
    )
    if region is None:
        raise EvidiaError(f"{entry.name}: it has no annotated area with the class or name “{name}”.")
    return region
