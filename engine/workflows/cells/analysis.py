"""Running the cell networks on one image, a part at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.cells.library import CellModel, choose_model, open_cell_model
from engine.cells.perceived import Perception, Point
from engine.errors import EvidiaError
from engine.imaging.source import ImageInfo, ImageSource
from engine.imaging.specimen import left_out_note
from engine.imaging.tiling import MOST_TILES, area_of, box_of, grid_over
from engine.jobs import Job
from engine.learning.preparation import Preparation, doubt_sentence
from engine.project.entries import TileRow
from engine.status import Status
from engine.workflows.core.image_runs import ImagePlan, ImageRequest
from engine.workflows.core.worker_pool import Steps

if TYPE_CHECKING:
    from engine.cells.perceiver import Perceiver

PART_SIDE = 500.0
"""µm. A slide is analysed and stored in squares of about this side."""

USUAL_MPP = 0.25
"""Stands in for an unknown pixel size where only a rough length is needed, never in a measurement."""

_WHOLE_UP_TO_MM2 = 2.0
_GLASS_MPP = 2.0
_GLASS_CONTRAST = 25  # Grey levels. The palest nucleus is several times as far from its surroundings.

_Part = tuple[int, Box, BaseGeometry | None]  # Its number, its box, and the piece of the region in it.


class Plan(ImagePlan):
    """How a cell image was analysed."""

    engine: Literal["cells"] = "cells"
    parts: int
    pointed: bool = False  # The cells are at points that a person gave.
    single: bool = False  # The image was taken to show one cell.
    left_out: str = ""  # Of what is not specimen.
    refused: Preparation | None = None  # What it looks like, if the model is not for that. It has no parts.
    suspected: Preparation | None = None  # The same, where the model does not say what it is for.

    @property
    def pieces(self) -> int:
        return self.parts

    @property
    def doubts(self) -> list[str]:
        foreign = self.synthetic_model and not self.synthetic_image
        doubts = ["The model learned from synthetic images only, and this is not one."] if foreign else []
        return [*doubts, doubt_sentence(self.suspected)] if self.suspected else doubts


@dataclass(frozen=True)
class Request(ImageRequest[CellModel]):
    """A cell image to analyse. With neither `points` nor `single`, the cells are searched for."""

    points: tuple[Point, ...] = ()
    single: bool = False


@dataclass(frozen=True)
class PartDone:
    """The networks' raw outputs for one part of an image."""

    index: int
    box: Box
    perception: Perception | None  # None for empty glass.

    def stored(self) -> tuple[TileRow, bytes | None]:
        row = TileRow(self.index, self.box, Status.OK if self.perception else Status.UNUSABLE, {}, 1.0)
        return row, self.perception.to_bytes() if self.perception else None


def is_field(info: ImageInfo, mpp: float | None) -> bool:
    """Whether the image is small enough to be analysed in one piece."""
    return not info.is_slide and info.bounds.area * (mpp or USUAL_MPP) ** 2 <= _WHOLE_UP_TO_MM2 * 1e6


def _survey(_job: Job, source: ImageSource, request: Request) -> tuple[Plan, list[_Part]]:
    model, mpp = request.choice.model, request.mpp or source.info.mpp
    parts = _parts(source, request, mpp)
    strange = _strange_preparation(source, request, mpp)
    refused = None if model.preparations is None else strange
    parts = [] if refused else parts
    plan = Plan.for_request(
        source,
        request,
        parts=len(parts),
        pointed=bool(request.points),
        single=request.single,
        left_out=left_out_note(source),
        refused=refused,
        suspected=None if refused else strange,
    )
    return plan, [(index, *part) for index, part in enumerate(parts) if index not in request.finished]


def _strange_preparation(source: ImageSource, request: Request, mpp: float | None) -> Preparation | None:
    """What the image looks like, unless the model is known to be for that. One slide has one preparation."""
    known = request.choice.model.preparations or (Preparation.PAP,)
    if set(known) == set(Preparation):
        return None
    from engine.learning.preparation_check import preparation_of

    part = None if request.region is None else box_of(request.region & area_of(source.info.bounds))
    seen = preparation_of(source, mpp, part)
    return None if seen in known else seen


def _work(
    job: Job, perceiver: Perceiver, source: ImageSource, request: Request, parts: Sequence[_Part]
) -> Iterator[PartDone]:
    bounds, mpp = source.info.bounds, request.mpp or source.info.mpp
    if request.points:
        yield PartDone(0, bounds, perceiver.points(job, source, mpp, request.points))
    elif request.single:
        yield PartDone(0, bounds, perceiver.single(source, mpp))
    elif parts == [(0, bounds, None)]:
        yield PartDone(0, bounds, perceiver.field(job, source, mpp))
    else:
        for index, box, inside in job.each("Analysing", parts):
            found = None if _is_glass(source, box, mpp) else perceiver.field(job.silent(), source, mpp, box)
            yield PartDone(index, box, found and _within(found, inside))


def _load(path: Path, model_id: str) -> Perceiver:
    return _loaded(path, model_id)


STEPS = Steps(_survey, _load, _work, per_task=2)


def warm_up(job: Job, synthetic: bool) -> None:
    """Load a starter model, so that the first field waits for nothing."""
    job.begin("Starting the engine")
    model = choose_model(None, synthetic=synthetic).model
    _loaded(model.path, model.id)


@lru_cache(maxsize=2)
def _loaded(path: Path, _model_id: str) -> Perceiver:
    from engine.cells.perceiver import Perceiver

    return Perceiver(open_cell_model(path))


def _parts(source: ImageSource, request: Request, mpp: float | None) -> list[tuple[Box, BaseGeometry | None]]:
    info, name = source.info, source.path
    if request.single and not is_field(info, mpp):
        raise EvidiaError(f"{name}: it is far too large to show one cell. Analyse it as a field or a slide.")
    if request.points or request.single or (request.region is None and is_field(info, mpp)):
        return [(info.bounds, None)]
    side = PART_SIDE / (mpp or USUAL_MPP)
    if info.bounds.area / side**2 > MOST_TILES:
        raise EvidiaError(f"{name}: at {mpp} µm a pixel it would be larger than any slide. Check that size.")
    parts = list(grid_over(info.bounds, (side, side), request.region))
    if not parts:
        raise EvidiaError(f"{name}: the region lies outside the image, which is {info.width}×{info.height}.")
    return parts


def _is_glass(source: ImageSource, box: Box, mpp: float | None) -> bool:
    shrink = max(1.0, _GLASS_MPP / (mpp or USUAL_MPP))
    pixels = source.read(box, (max(1, round(box.width / shrink)), max(1, round(box.height / shrink))))
    return bool(np.ptp(pixels, axis=(0, 1)).max() < _GLASS_CONTRAST)


def _within(found: Perception, region: BaseGeometry | None) -> Perception:
    if region is None:
        return found
    return replace(found, cells=tuple(c for c in found.cells if shapely.intersects_xy(region, c.x, c.y)))
