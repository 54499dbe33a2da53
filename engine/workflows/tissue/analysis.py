"""Analysing one image with a tissue model, tile by tile.

The window imports this module to name its jobs, so torch and numba are loaded only inside them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.errors import EvidiaError
from engine.imaging.source import ImageSource, Pixels
from engine.imaging.specimen import left_out_note
from engine.imaging.tiling import Tile, Tiling
from engine.jobs import Job
from engine.learning.model_folder import ModelFolder
from engine.project.entries import TileRow
from engine.tissue.library import choose_model, open_tissue_model, scale_of
from engine.tissue.scaling import fit_to_model
from engine.workflows.core.image_runs import ImageRequest
from engine.workflows.core.worker_pool import Steps
from engine.workflows.tissue.findings import Plan

if TYPE_CHECKING:
    from engine.tissue.model import TissueModel

FIELD_RANGE = (20.0, 20_000.0)
"""µm."""

_WAND_SUPERPIXEL = 900


@dataclass(frozen=True)
class Request(ImageRequest[ModelFolder]):
    field: float | None = None  # The width of a tile in µm; overrides the card's.


@dataclass(frozen=True)
class TileDone:
    row: TileRow
    explanation: bytes | None

    def stored(self) -> tuple[TileRow, bytes | None]:
        return self.row, self.explanation


def warm_up(job: Job, synthetic: bool) -> None:
    """Load a starter model, so that the first real tile waits for nothing."""
    job.begin("Starting the engine")
    folder = choose_model(None, synthetic=synthetic).model
    _loaded(folder.path, folder.id)


def wand_superpixels(job: Job, pixels: Pixels) -> NDArray[np.int32]:
    from engine.tissue.superpixels import superpixels

    # Blurred, or their borders follow every speck of chromatin, and are no outline that a person would draw.
    return superpixels(
        cv2.GaussianBlur(pixels, (0, 0), 2.5).astype(np.uint8), _WAND_SUPERPIXEL, compactness=10
    )


@lru_cache(maxsize=3)
def _loaded(path: Path, _model_id: str) -> TissueModel:
    from engine.tissue.model import TissueModel

    return TissueModel(open_tissue_model(path))


def _survey(job: Job, source: ImageSource, request: Request) -> tuple[Plan, list[tuple[int, Tile]]]:
    job.begin("Finding tissue")
    tiling = _tiling(source, request)
    left = [(index, tile) for index, tile in enumerate(tiling.tiles) if index not in request.finished]
    return _plan(source, request, tiling), left


def _work(
    job: Job, model: TissueModel, source: ImageSource, _request: Request, tiles: Sequence[tuple[int, Tile]]
) -> Iterator[TileDone]:
    from engine.learning.overlap import overlapped

    job.begin("Analysing", len(tiles))
    with closing(overlapped(lambda numbered: _judge(model, source, *numbered), tiles)) as judged:
        for done in judged:
            yield done
            job.step()


def _tiling(source: ImageSource, request: Request) -> Tiling:
    if request.field is not None:
        check_field(request.field)
    scale = scale_of(request.choice.model).with_field(request.field)
    return fit_to_model(source, scale, request.mpp, request.region)


def _plan(source: ImageSource, request: Request, tiling: Tiling) -> Plan:
    model, mpp = request.choice.model, request.mpp or source.info.mpp
    notes, scale = [request.choice.note, left_out_note(source)], scale_of(model)
    if mpp and scale.field and scale.assumed and request.field is None:
        notes.append(f"The model's field of view, {scale.field:.0f} µm, is an assumption.")
    return Plan.for_request(
        source,
        request,
        fit=tiling.fit,
        downsample=tiling.downsample,
        tiles=len(tiling.tiles),
        field=request.field,
        tissue_area=sum(tile.box.area * tile.tissue_share for tile in tiling.tiles),
        tissue_outside=tiling.tissue_outside,
        classes=model.card.classes,
        positive=model.card.positive,
        false_alarms=model.card.false_alarms,
        sure_from=model.card.sure_from,
        earns_ok=model.card.earns_ok,
        note=" ".join(filter(None, notes)),
    )


def _judge(model: TissueModel, source: ImageSource, index: int, tile: Tile) -> TileDone:
    verdict = model.judge(*tile.read(source))
    row = TileRow(index, tile.box, verdict.status, verdict.probabilities, tile.tissue_share, verdict.causes)
    return TileDone(row, verdict.explanation.to_bytes() if verdict.explanation else None)


STEPS = Steps(_survey, _loaded, _work, per_task=32)


def check_field(field: float) -> None:
    if not FIELD_RANGE[0] <= field <= FIELD_RANGE[1]:
        raise EvidiaError(f"The field of view must lie between {FIELD_RANGE[0]:g} and {FIELD_RANGE[1]:g} µm.")
