"""Analysing one image with a tissue model, tile by tile.

The window imports this module to name its jobs, so torch, scipy and numba are loaded only inside them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, lru_cache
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
from engine.learning.preparation import Preparation
from engine.project.entries import TileRow
from engine.status import Status
from engine.tissue.causes import Cause
from engine.tissue.library import choose_model, open_tissue_model, scale_of, settings_of
from engine.tissue.opinion import accuracy_for_rules
from engine.tissue.scaling import fit_to_model
from engine.workflows.core.image_runs import ImageRequest
from engine.workflows.core.worker_pool import Steps
from engine.workflows.tissue.findings import Plan

if TYPE_CHECKING:
    from engine.tissue.model import TissueModel

FIELD_RANGE = (20.0, 20_000.0)
"""µm."""

_IMMUNOSTAIN = "It looks like an immunostain, and this model knows only H&E. Count it in Nuclei."
PAP_REFUSAL = "It looks like a Pap preparation, and this model knows only H&E. Screen it in Cells."

_WAND_SUPERPIXEL = 900
_STAIN_SAMPLES = 8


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
    from engine.tissue.priority import likeliest_first

    job.begin("Finding tissue")
    estimate = _estimated_mpp(source, request)
    tiling = _tiling(source, request, estimate)
    plan = _plan(source, request, tiling, estimate)
    if refusal := _refusal(source, tiling, request):
        return plan.model_copy(update={"tiles": 0, "refusal": refusal}), []
    order = likeliest_first(tiling, source.info.bounds)
    return plan, [(index, tiling.tiles[index]) for index in order if index not in request.finished]


def _work(
    job: Job, model: TissueModel, source: ImageSource, _request: Request, tiles: Sequence[tuple[int, Tile]]
) -> Iterator[TileDone]:
    from engine.learning.overlap import overlapped

    job.begin("Analysing", len(tiles))
    with closing(overlapped(lambda numbered: _judge(model, source, *numbered), tiles)) as judged:
        for done in judged:
            yield done
            job.step()


def _refusal(source: ImageSource, tiling: Tiling, request: Request) -> str | None:
    """Why the image belongs to another engine, unless the model may have learned its stain."""
    from engine.imaging.flaws import Flaw, find_flaws
    from engine.learning.preparation_check import is_plainly_pap, judge_windows, windows_of

    model, mpp = request.choice.model, request.mpp or source.info.mpp
    if not tiling.tiles or Flaw.STAIN in model.card.usual_flaws:
        return None
    windows = cache(lambda: windows_of(source, mpp, source.info.bounds))
    # A pink smear has the colours of H&E, and its nuclei would be taken for enlarged ones.
    if accuracy_for_rules(model.card) is not None and is_plainly_pap(windows()):
        return PAP_REFUSAL
    samples = tiling.tiles[:: math.ceil(len(tiling.tiles) / _STAIN_SAMPLES)]
    flaws = (find_flaws(np.ascontiguousarray(tile.read(source)[0][::2, ::2])) for tile in samples)
    if model.card.retrained or not all(Flaw.STAIN in each for each in flaws):
        return None
    return _IMMUNOSTAIN if judge_windows(windows()) is Preparation.IMMUNOSTAIN else None


def _estimated_mpp(source: ImageSource, request: Request) -> float | None:
    """What the nuclei suggest, if the pixel size is not known and the model reads them."""
    folder = request.choice.model
    if request.mpp or source.info.mpp or not settings_of(folder).reads_nuclei:
        return None
    return _loaded(folder.path, folder.id).pixel_size(source, None)


def _tiling(source: ImageSource, request: Request, estimate: float | None) -> Tiling:
    if request.field is not None:
        check_field(request.field)
    scale = scale_of(request.choice.model).with_field(request.field)
    return fit_to_model(source, scale, request.mpp or estimate, request.region)


def _plan(source: ImageSource, request: Request, tiling: Tiling, estimate: float | None) -> Plan:
    model, mpp = request.choice.model, request.mpp or source.info.mpp
    caveats, scale = [request.choice.note], scale_of(model)
    if mpp and scale.field and scale.assumed and request.field is None:
        caveats.append(f"The model's field of view, {scale.field:.0f} µm, is an assumption.")
    accuracy = accuracy_for_rules(model.card)
    notes = [left_out_note(source)]
    if not (mpp or estimate) and accuracy is not None:
        notes.append(
            "The pixel size is unknown, and too few nuclei show to estimate it, so sizes are guesses."
        )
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
        tried_under=model.card.tried_under,
        earns_ok=model.card.earns_ok,
        accuracy=accuracy,
        estimated_mpp=estimate,
        note=" ".join(filter(None, notes)),
        caveats=tuple(filter(None, caveats)),
    )


def _judge(model: TissueModel, source: ImageSource, index: int, tile: Tile) -> TileDone:
    from engine.nuclei.survey import COARSEST_MPP

    verdict = model.judge(*tile.read(source))
    found = verdict.status, verdict.probabilities, tile.tissue_share, verdict.causes, verdict.measurements
    row = TileRow(index, tile.box, *found, verdict.subclasses)
    if verdict.mpp and verdict.mpp / tile.downsample > COARSEST_MPP:  # It would pass as having no epithelium.
        row = replace(row, status=Status.REVIEW, causes=(Cause.COARSE, *row.causes), measurements={})
    return TileDone(row, verdict.explanation.to_bytes() if verdict.explanation else None)


STEPS = Steps(_survey, _loaded, _work, per_task=32)


def check_field(field: float) -> None:
    if not FIELD_RANGE[0] <= field <= FIELD_RANGE[1]:
        raise EvidiaError(f"The field of view must lie between {FIELD_RANGE[0]:g} and {FIELD_RANGE[1]:g} µm.")
