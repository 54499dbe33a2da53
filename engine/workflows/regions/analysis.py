"""The jobs: classifying a view while the user paints, teaching a model, and measuring an image with one.

The window imports this module, so each job loads `learning`, with its compiled loops, when it runs.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.source import ImageSource
from engine.imaging.specimen import left_out_note
from engine.imaging.tiling import area_of
from engine.jobs import Job
from engine.learning.card import HASH_LENGTH
from engine.learning.model_folder import Choice, ModelFolder, check_target, keep_other_model, save_model
from engine.project.entries import ImageEntry, Kind, TileRow
from engine.project.project import Project
from engine.regions.maps import UNFAMILIAR, ClassMap, areas_by_code, by_class
from engine.regions.settings import RegionSettings
from engine.status import Status
from engine.workflows.core import image_runs
from engine.workflows.core.image_runs import ImagePlan, ImageRequest
from engine.workflows.core.stored_runs import Recorder
from engine.workflows.core.worker_pool import Steps
from engine.workflows.regions.models import Parts, lessons_of, settings_of
from engine.workflows.regions.strokes import Section, Teaching

if TYPE_CHECKING:
    from engine.workflows.regions.learning import Learned

_VIEW_TILES = 48  # A wider view is classified more coarsely, so that none takes long.
_EMIT_EVERY_S = 0.2


class Plan(ImagePlan):
    """It lists all the image's tiles, so that one run serves every region."""

    classes: tuple[str, ...]
    tumour: str | None
    lessons: str  # The digest of what the model was taught from.
    is_taught_here: bool  # The model learned from this image.
    boxes: tuple[Box, ...]

    @property
    def pieces(self) -> int:
        return len(self.boxes)

    def tiles_in(self, region: BaseGeometry | None) -> list[int]:
        return [at for at, box in enumerate(self.boxes) if region is None or region.intersects(area_of(box))]


@dataclass(frozen=True)
class Request(ImageRequest[ModelFolder]):
    section: Section = field(kw_only=True)


@dataclass(frozen=True)
class TileDone:
    index: int
    found: ClassMap
    classes: Sequence[str]

    def stored(self) -> tuple[TileRow, bytes]:
        """The row holds each class's area in pixels and the unfamiliar share. The bytes are the map's PNG."""
        by_code, box, size = areas_by_code([self.found]), self.found.box, len(self.classes)
        areas, unfamiliar = by_class(by_code, size), by_class(by_code, size, UNFAMILIAR).sum()
        status, named = Status.OK if areas.any() else Status.UNUSABLE, zip(self.classes, areas, strict=True)
        shares = {"unfamiliar": unfamiliar / box.area}
        row = TileRow(self.index, box, status, shares, areas.sum() / box.area, (), dict(named))
        return row, cv2.imencode(".png", self.found.codes)[1].tobytes()


def stored_map(row: TileRow, stored: bytes | None) -> ClassMap:
    # A PNG states its width and height here. They are checked first, lest a damaged one fill the memory.
    sides = np.frombuffer(stored[16:24], ">u4") if stored and len(stored) > 24 else None
    if stored and sides is not None and sides.max() <= 1024:
        codes = cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_GRAYSCALE)
        if codes is not None:
            return ClassMap(row.box, np.asarray(codes, np.uint8))
    raise EvidiaError("A stored map of regions is damaged. Open one of the project's backups.")


@dataclass(frozen=True)
class Preview:
    """Some of a view's tiles."""

    classes: Sequence[str]
    maps: Sequence[ClassMap]
    notes: tuple[str, ...]


def view_settings(by: Teaching | ModelFolder, section: Section, view: Box) -> RegionSettings:
    """The settings at which a view is classified. A kept model has only its own scale."""
    if isinstance(by, ModelFolder):
        return settings_of(by)
    settings = by.settings
    while len(settings.tiles(section.bounds, section.mpp, view)) > _VIEW_TILES:
        settings = settings.model_copy(update={"mpp": 2 * settings.mpp})
    return settings


def view_tiles(settings: RegionSettings, section: Section, view: Box) -> tuple[list[Box], bool]:
    """The view's tiles from its middle outwards, as many as are classified, and whether those are all."""

    def middle(box: Box) -> tuple[float, float]:
        return box.x + box.width / 2, box.y + box.height / 2

    boxes = settings.tiles(section.bounds, section.mpp, view)
    boxes.sort(key=lambda box: math.dist(middle(box), middle(view)))
    return boxes[:_VIEW_TILES], len(boxes) <= _VIEW_TILES


def preview(job: Job, by: Teaching | ModelFolder, section: Section, view: Box) -> None:
    """Emit `Preview`s of the view: at once the tiles whose features are there, then the others."""
    from engine.workflows.regions import learning

    settings = view_settings(by, section, view)
    boxes, _ = view_tiles(settings, section, view)
    with learning.TileReader() as reader:
        if isinstance(by, ModelFolder):
            learned = learning.loaded(by.path, by.id)
        else:
            learned = learning.taught(job.silent(), reader, Teaching(by.lessons, settings))
        new = [box for box in boxes if not reader.has(section, settings, box)]
        maps = [reader.classified(section, learned, box) for box in boxes if box not in new]
        due = 0.0
        for box in job.each("Classifying the view", new):
            if time.monotonic() >= due:
                job.emit(Preview(learned.classes, maps, learned.notes))
                maps, due = [], time.monotonic() + _EMIT_EVERY_S
            maps.append(reader.classified(section, learned, box))
        job.emit(Preview(learned.classes, maps, learned.notes))


def warm_up(
    job: Job, settings: RegionSettings, section: Section | None = None, view: Box | None = None
) -> None:
    """Load the engine and make a view's features, while the user paints the first strokes."""
    from engine.regions.features import load_code
    from engine.workflows.regions import learning

    load_code(settings)
    if section and view:
        settings = view_settings(Teaching((), settings), section, view)
        with learning.TileReader() as reader:
            for box in job.each("Reading the view", view_tiles(settings, section, view)[0]):
                reader.superpixels(section, settings, box)


def teach(job: Job, teaching: Teaching, name: str = "") -> Parts:
    from engine.workflows.regions import learning

    return learning.card_and_weights(job, teaching, name)


def train(job: Job, teaching: Teaching, out: Path, name: str = "", replace: bool = False) -> ModelFolder:
    """Teach a model, and write its folder."""
    teaching.check()
    check_target(out)
    keep_other_model(out, replace, engine="regions", settings={"lessons": teaching.digest})
    return save_model(out, *teach(job, teaching, name))


def measure(job: Job, request: Request) -> None:
    """Emits a `Plan`, then a `TileDone` for each tile of the region that is not finished."""
    image_runs.analyse(job, STEPS, request)


def recorder_for(
    project: Project, entry: ImageEntry, model: ModelFolder, region: BaseGeometry | None = None
) -> Recorder[Request]:
    request = Request(entry.path, Choice(model), entry.mpp, region, section=Section.of(entry))
    depends = (Kind.REGIONS.value, entry.fingerprint, entry.mpp, model.id)
    return Recorder(project, entry.for_engine(Kind.REGIONS), request, depends)


def _survey(_job: Job, source: ImageSource, request: Request) -> tuple[Plan, list[tuple[int, Box]]]:
    model, section = request.choice.model, request.section
    plan = Plan.for_request(
        source,
        replace(request, region=None),
        classes=model.card.classes,
        tumour=model.card.positive,
        lessons=str(lessons_of(model)),
        is_taught_here=section.fingerprint[:HASH_LENGTH] in model.card.training_hashes,
        boxes=settings_of(model).tiles(section.bounds, section.mpp),
        note=left_out_note(source),
    )
    return plan, [(at, plan.boxes[at]) for at in plan.tiles_in(request.region) if at not in request.finished]


def _load(path: Path, model_id: str) -> Learned:
    from engine.workflows.regions import learning

    return learning.loaded(path, model_id)


def _work(
    job: Job, learned: Learned, source: ImageSource, request: Request, pieces: Sequence[tuple[int, Box]]
) -> Iterator[TileDone]:
    from engine.workflows.regions import learning

    reader = learning.TileReader((request.section, source))
    for index, box in job.each("Classifying regions", pieces):
        yield TileDone(index, reader.classified(request.section, learned, box), learned.classes)


STEPS = Steps(_survey, _load, _work, per_task=32)
