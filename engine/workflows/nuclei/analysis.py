"""Finding the nuclei of one image, tile by tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.flaws import Flaw
from engine.imaging.source import ImageSource
from engine.imaging.specimen import left_out_note, open_specimen
from engine.imaging.tiling import area_of
from engine.jobs import Job
from engine.learning.model_folder import STARTERS, Choice, ModelFolder, find_model, open_model
from engine.nuclei.stains import Stain
from engine.nuclei.survey import Section, TileResult, Unreadable, tiles_of
from engine.nuclei.table import MEASUREMENTS, NUCLEUS, Nuclei
from engine.project.entries import TileRow
from engine.status import Status
from engine.workflows.core import image_runs
from engine.workflows.core.image_runs import ImagePlan, ImageRequest
from engine.workflows.core.worker_pool import Steps

if TYPE_CHECKING:
    from engine.nuclei.model import NucleiModel

STARTER = "nuclei-breast"

Piece = tuple[int, Box, Section]


class Plan(ImagePlan):
    """It lists all the image's tiles, so that one run serves every region."""

    stain: Stain | None  # As it was asked for, as is the next.
    estimate_stains: bool
    section: Section | None  # None where nothing can be counted.
    refusal: str = ""  # Why not.
    boxes: tuple[Box, ...] = ()

    @property
    def pieces(self) -> int:
        return len(self.boxes)

    @property
    def is_immunostain(self) -> bool:
        return self.section is not None and self.section.stains.kind is Stain.HDAB

    def tiles_in(self, region: BaseGeometry | None) -> list[int]:
        if region is None:
            return list(range(len(self.boxes)))
        left, top, right, bottom = region.bounds
        return [
            index
            for index, box in enumerate(self.boxes)
            if box.x < right and left < box.right and box.y < bottom and top < box.bottom
            if region.intersects(area_of(box))
        ]


@dataclass(frozen=True)
class Request(ImageRequest[ModelFolder]):
    stain: Stain | None = None  # None recognises it.
    estimate_stains: bool = True
    plan: Plan | None = None  # Of the run that is resumed. Its stains and pixel size are not estimated again.


@dataclass(frozen=True)
class TileDone:
    index: int
    result: TileResult

    def stored(self) -> tuple[TileRow, bytes]:
        """The nuclei go by named column, so that a later release can add columns."""
        found = self.result
        arrays = {name: found.nuclei[name] for name in NUCLEUS.names or ()}
        arrays |= {"tissue": found.tissue, "unread": found.unread}
        status = Status.OK if found.tissue.any() else Status.UNUSABLE
        row = TileRow(self.index, found.box, status, {}, float(found.tissue.mean()), found.flaws)
        return row, safetensors.numpy.save({name: np.array(each) for name, each in arrays.items()})

    @classmethod
    def read(cls, row: TileRow, stored: bytes | None) -> TileDone:
        try:
            arrays = safetensors.numpy.load(stored or b"")
            nuclei = unmeasured(len(arrays["x"]))
            for name in arrays.keys() & set(NUCLEUS.names or ()):
                nuclei[name] = arrays[name]
            flaws = tuple(map(Flaw, row.causes))
            return cls(row.index, TileResult(row.box, nuclei, arrays["tissue"], arrays["unread"], flaws))
        except (safetensors.SafetensorError, KeyError, ValueError):
            raise EvidiaError("A stored count is damaged. Open one of the project's backups.") from None


def unmeasured(count: int) -> Nuclei:
    nuclei = np.zeros(count, NUCLEUS)
    for measurement in MEASUREMENTS:
        nuclei[measurement.key] = np.nan
    return nuclei


def open_nuclei_model(path: Path) -> ModelFolder:
    model = open_model(path)
    if model.card.engine != "nuclei":
        raise EvidiaError(f"{path}: this is not a model of nuclei.")
    return model


def choose_model(asked: str | Path | None) -> Choice[ModelFolder]:
    return Choice(open_nuclei_model(find_model(asked) if asked else STARTERS / STARTER))


def analyse(job: Job, request: Request) -> None:
    """Emits a `Plan`, then a `TileDone` for each tile of the region that is not finished."""
    image_runs.analyse(job, STEPS, request)


def warm_up(job: Job) -> None:
    job.begin("Starting the engine")
    loaded(choose_model(None).model)


def outline_at(job: Job, request: Request, points: ArrayLike) -> Nuclei:
    """A nucleus at each point, outlined and measured as those of the request's `plan` are."""
    if request.plan is None or request.plan.section is None:
        raise EvidiaError("Count the image's nuclei before adding one.")
    with open_specimen(request.path) as source:
        return loaded(request.choice.model).outline_at(
            source, request.plan.section, np.reshape(points, (-1, 2))
        )


def loaded(model: ModelFolder) -> NucleiModel:
    return _load(model.path, model.id)


@lru_cache(maxsize=2)
def _load(path: Path, model_id: str) -> NucleiModel:
    from engine.nuclei.model import NucleiModel  # It loads torch.

    folder = open_nuclei_model(path)
    if folder.id != model_id:
        raise EvidiaError(f"{path}: this is not the model that was chosen. It may have just been replaced.")
    return NucleiModel(folder)


def _survey(job: Job, source: ImageSource, request: Request) -> tuple[Plan, list[Piece]]:
    plan = request.plan or _plan(job, source, request)
    left = (index for index in plan.tiles_in(request.region) if index not in request.finished)
    return plan, [(index, plan.boxes[index], plan.section) for index in left if plan.section]


def _plan(job: Job, source: ImageSource, request: Request) -> Plan:
    job.begin("Reading the stains")
    asked = {"stain": request.stain, "estimate_stains": request.estimate_stains, "region": None}
    try:
        model = loaded(request.choice.model)
        section = model.section(source, request.mpp, request.stain, request.estimate_stains)
    except Unreadable as cause:
        return Plan.for_request(source, request, section=None, refusal=str(cause), **asked)
    boxes, note = tiles_of(source, section), left_out_note(source)
    with suppress(Unreadable):
        if (
            request.stain is Stain.HDAB
            and model.section(source, section.mpp, None, False).stains.kind is Stain.HE
        ):
            note = f"The stain was given as H-DAB, but looks like H&E, whose eosin would pass for DAB. {note}"
    return Plan.for_request(source, request, section=section, boxes=boxes, note=note.strip(), **asked)


def _work(
    job: Job, model: NucleiModel, source: ImageSource, _request: Request, pieces: Sequence[Piece]
) -> Iterator[TileDone]:
    for index, box, section in job.each("Counting nuclei", pieces):
        yield TileDone(index, model.detect(source, section, box))


STEPS = Steps(_survey, _load, _work, per_task=16)
