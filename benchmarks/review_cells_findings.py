"""Retraining each sub-feature network from findings that are simulated from Herlev's masks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.review_cells_data import Cells
from engine.cells.adaptation.finding import FindingAdapter
from engine.cells.dataset import Dataset
from engine.cells.library import CellModel
from engine.cells.outlines import ANGLES, mask_radii, measure
from engine.cells.perceived import MEASURES
from engine.cells.samples import read_samples
from engine.cells.scene import spokes
from engine.jobs import Job
from engine.learning.layers import densities
from engine.learning.splits import Floats, spread_groups

_FOLDS = 3
# Where each simulated reviewer draws the line, against the model's threshold.
_REVIEWERS = {"The same line": 1.0, "A line 30% higher": 1.3}


def findings_table(model: CellModel, cells: Cells) -> Iterator[str]:
    """Wrong findings, before and after. No network learns from the field that it is tested on."""
    features, true = model.card.sub_features, _mask_measures(cells)
    folds = spread_groups(cells.labels, cells.groups, _FOLDS, 0)
    yield f"| Reviewer | {' | '.join(each.name for each in features)} |"
    yield "|---" * (len(features) + 1) + "|"
    for reviewer, factor in _REVIEWERS.items():
        row = []
        for number, feature in enumerate(features):
            above = true[:, list(MEASURES).index(feature.measure)] > factor * feature.threshold
            lessons = [
                replace(each, findings={feature.name: feature.above if high else feature.below})
                for each, high in zip(cells.reviewed.lessons, above, strict=True)
            ]
            adapter = FindingAdapter(model, number, replace(cells.reviewed, lessons=lessons), [])
            before = adapter.active(np.arange(len(above))).calls
            after = before.copy()
            for fold in range(_FOLDS):
                learn, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
                after[test] = adapter.fit(Job(), learn).answers(test).calls
            row.append(f"{np.mean(before != above):.1%} → {np.mean(after != above):.1%}")
        yield f"| {reviewer} | {' | '.join(row)} |"


def _mask_measures(cells: Cells) -> Floats:
    angles, rows = spokes(ANGLES), []
    for sample in read_samples(Job(), [Dataset("Herlev", tuple(cells.items))]).all:
        assert sample.place is not None
        view = densities([sample.scene.polar(sample.place, angles)]).numpy()
        rows.append(measure(view, mask_radii(sample, sample.place, angles)[None]))
    return np.concatenate(rows)
