"""Turning what a model found into an annotation that a person can edit."""

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.errors import EvidiaError
from engine.learning.verdict import best_guess
from engine.project.annotation import Annotation, Shape
from engine.project.entries import Run
from engine.project.project import Project
from engine.tissue.explanation import Explanation
from engine.workflows.findings import summarise
from engine.workflows.runs import plan_of


def outline_finding(project: Project, run: Run) -> Annotation:
    """The tiles that got the finding's class or, within a single tile, the superpixels that spoke for it."""
    plan, rows = plan_of(run), project.runs.tiles(run.id)
    label = summarise(plan, rows).label
    if label is None:
        raise EvidiaError("This analysis has no verdict to outline.")
    if plan.tiles == 1 and (stored := project.runs.explanation(run.id, 0)):
        why = Explanation.from_bytes(stored)
        evidence = why.evidence(plan.classes.index(label))
        chosen = evidence > max(0.0, evidence.mean())
        region = _traced(np.append(chosen, False)[why.labels], rows[0].box)
    else:
        boxes = [row.box for row in rows if best_guess(row.probabilities) == label]
        region = shapely.union_all([shapely.box(b.x, b.y, b.right, b.bottom) for b in boxes]).simplify(0)
    if plan.region:
        region = region.intersection(shapely.from_wkb(plan.region)).buffer(0)
    if region.is_empty:
        raise EvidiaError(f"No part of the image speaks clearly for {label}.")
    return Annotation(region, Shape.AREA, label, "Model's region", origin=f"model: {plan.model}")


def _traced(mask: NDArray[np.bool_], box: Box) -> BaseGeometry:
    rows, changes = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    runs = shapely.box(changes[::2], rows[::2], changes[1::2], rows[::2] + 1)
    scale = (box.width / mask.shape[1], box.height / mask.shape[0])
    traced = shapely.transform(shapely.union_all(runs).simplify(1.2), lambda xy: xy * scale + (box.x, box.y))
    return traced.buffer(0)
