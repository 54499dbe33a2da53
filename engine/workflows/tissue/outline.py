"""Turning what a model found into an annotation that a person can edit."""

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.tiling import area_of
from engine.learning.verdict import best_guess
from engine.project.annotation import Annotation, Shape
from engine.project.entries import Run, TileRow
from engine.project.project import Project
from engine.tissue.explanation import Explanation
from engine.workflows.tissue.findings import summarise
from engine.workflows.tissue.regions import stored_regions
from engine.workflows.tissue.runs import read_analysis

_FULL = 0.9  # A tile with this share of tissue is taken whole.
_STRIDE = 8  # Pixels at the model's scale: a slide's edge may cross a thousand tiles.


def outline_finding(project: Project, run: Run) -> Annotation:
    """Outline the suspect regions.

    Where there are none, it is the tissue of the tiles with the finding's class or, in one tile, the
    superpixels that speak for it.
    """
    analysis = read_analysis(project, project.images.get(run.image_id), run)
    plan, rows = analysis.plan, analysis.rows
    label = summarise(plan, rows).label
    if label is None:
        raise EvidiaError("This analysis has no verdict to outline.")
    if (regions := stored_regions(project, run, plan, rows)) and regions.found:
        label, region = plan.positive, shapely.union_all([each.outline for each in regions.found])
    elif plan.tiles == 1 and (stored := project.runs.explanation(run.id, 0)):
        why = Explanation.from_bytes(stored)
        evidence = why.evidence(plan.classes.index(label))
        chosen = evidence > max(0.0, evidence.mean())
        region = _traced(np.append(chosen, False)[why.labels], rows[0].box, tolerance=1.2)
    else:
        tiles = [_tissue(project, run, row) for row in rows if best_guess(row.probabilities) == label]
        region = shapely.union_all(tiles, grid_size=1).simplify(0)
    if plan.region:
        region = region.intersection(shapely.from_wkb(plan.region)).buffer(0)
    if region.is_empty:
        raise EvidiaError(f"No part of the image speaks clearly for {label}.")
    return Annotation(region, Shape.AREA, label, "Model's region", origin=f"model: {plan.model}")


def _tissue(project: Project, run: Run, row: TileRow) -> BaseGeometry:
    """A tile's area without its glass, as the annotation's area will be read as a measurement."""
    if row.tissue_share < _FULL and (stored := project.runs.explanation(run.id, row.index)):
        return _traced(Explanation.from_bytes(stored).labels[::_STRIDE, ::_STRIDE] >= 0, row.box, tolerance=0)
    return area_of(row.box)


def _traced(mask: NDArray[np.bool_], box: Box, tolerance: float) -> BaseGeometry:
    rows, changes = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    runs = shapely.box(changes[::2], rows[::2], changes[1::2], rows[::2] + 1)
    scale = (box.width / mask.shape[1], box.height / mask.shape[0])
    traced = shapely.transform(
        shapely.union_all(runs).simplify(tolerance), lambda xy: xy * scale + (box.x, box.y)
    )
    return traced.buffer(0)
