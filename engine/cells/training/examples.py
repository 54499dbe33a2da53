"""What C learns from: labelled cells, the objects of diagnosed fields, variants of both, and twins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from engine.cells.bethesda import NOT_EPITHELIAL
from engine.cells.networks.ensemble import MEMBERS, Ensemble, features_of, fit_ensemble
from engine.cells.networks.head import BackboneFeatures
from engine.cells.perceived import COLUMNAR, MEASURES, METAPLASTIC, NOT_CELLS, OTHER_KINDS, SQUAMOUS
from engine.cells.samples import Sample, balance, strata_of
from engine.cells.training.remodelling import Form
from engine.cells.training.survey import Survey, view_at
from engine.jobs import Job
from engine.learning.splits import Floats, Ints

_HARD, _TELLING = 4, 4  # Objects taken from a normal field, and from an abnormal one.
# Beside the labelled cells, which weigh 1: all objects of normal fields, the hard ones, the telling ones.
_NORMAL_WEIGHT, _HARD_WEIGHT, _TELLING_WEIGHT = 0.4, 0.3, 0.04
_MOST_SHARE = 2.0  # An object of a field weighs at most this many labelled cells.
_TWINNED, _TWINS_WEIGHT, _MOST_TWIN_SHARE = 160, 0.8, 5.0  # Cells of a laboratory; and as for fields.
_SIZE_WEIGHT = 1.5
_MATURE_NUCLEUS, _MATURE_RATIO = (22.0, 75.0), 0.08  # µm², and the N/C ratio.


@dataclass(frozen=True)
class Examples:
    views: NDArray[np.object_]
    allowed: NDArray[np.bool_]  # (examples, outputs): what each may be.
    weights: Floats
    left_out_by: Ints  # The member of an ensemble that does not learn from it.

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def some(self, chosen: NDArray) -> "Examples":
        return Examples(*(values[chosen] for values in vars(self).values()))

    def weighing(self, total: float, most: float) -> "Examples":
        """The same with weights that add up to `total`, unless their mean would pass `most`."""
        total = min(total, most * len(self.weights))
        return replace(self, weights=self.weights * total / max(self.weights.sum(), 1e-12))

    def with_variants(self) -> "Examples":
        varied = np.array([replace(view, variant=1) for view in self.views], object)
        return self + replace(self, views=varied)


def allowed_outputs(classes: Sequence[str], label: str, kind: str | None, anything: bool = False) -> NDArray:
    """The outputs that fit a label. A normal object of no stated kind is a cell, or else `anything`."""
    kinds: tuple[str, ...] = (SQUAMOUS, *OTHER_KINDS) if anything else (SQUAMOUS, COLUMNAR, METAPLASTIC)
    if kind:
        kinds = NOT_CELLS if kind == NOT_EPITHELIAL else (kind,)
    names = np.array([SQUAMOUS, *classes[1:], *OTHER_KINDS])
    return np.isin(names, kinds if label == classes[0] else (label,))


def labelled(samples: Sequence[Sample], classes: Sequence[str], left_out_by: Ints) -> Examples:
    views = np.array([view_at(each.scene, None if each.single else each.place) for each in samples], object)
    allowed = np.array([allowed_outputs(classes, each.item.label, each.item.kind) for each in samples])
    # Within a class of a data set, the rarer kinds count for more.
    weights, strata = balance(samples), strata_of(samples)
    kinds = np.unique(
        [f"{s} {each.item.kind}" for s, each in zip(strata, samples, strict=True)], return_inverse=True
    )[1]
    shares = np.bincount(kinds)[kinds] ** -0.5
    weights = np.bincount(strata, weights)[strata] * shares / np.bincount(strata, shares)[strata]
    return Examples(views, allowed, weights, left_out_by)


def twins(cells: Examples, samples: Sequence[Sample], survey: Survey, classes: Sequence[str]) -> Examples:
    """Some normal mature `cells` of each laboratory, redrawn in each `Form`. `samples` are theirs."""
    sizes = dict(zip(MEASURES, survey.outlines(list(cells.views)).measures.T, strict=True))
    area, (least, most) = sizes["nucleus_area"], _MATURE_NUCLEUS
    is_mature = cells.allowed[:, 0] & (sizes["nc_ratio"] < _MATURE_RATIO) & (area > least) & (area < most)
    by_laboratory = defaultdict(list)
    # In the order of their keys, so that the folds of a cross-validation redraw mostly the same cells.
    keys = [view.key for view in cells.views]
    for at in sorted(np.flatnonzero(is_mature & (cells.weights > 0)).tolist(), key=keys.__getitem__):
        by_laboratory[samples[at].item.laboratory].append(at)
    chosen = cells.some(np.array([at for each in by_laboratory.values() for at in each[:_TWINNED]], np.int64))
    outputs = {
        Form.MATURE: allowed_outputs(classes, classes[0], SQUAMOUS),
        Form.IMMATURE: allowed_outputs(classes, classes[0], METAPLASTIC),
        Form.LOW_GRADE: allowed_outputs(classes, classes[1], None),
        Form.HIGH_GRADE: allowed_outputs(classes, classes[-1], None),
    }
    views = [replace(view, variant=1, form=form) for form in outputs for view in chosen.views]
    allowed = np.repeat([*outputs.values()], len(chosen.views), axis=0)
    made = Examples(
        np.array(views, object), allowed, np.ones(len(views)), np.tile(chosen.left_out_by, len(outputs))
    )
    return made.weighing(_TWINS_WEIGHT, _MOST_TWIN_SHARE * cells.weights.mean())


@dataclass(frozen=True)
class Teacher:
    """Fits ensembles to examples."""

    job: Job
    survey: Survey
    classes: Sequence[str]
    seed: int
    for_other_laboratories: bool
    disregards_look: bool  # By noise, as `fit_ensemble` describes.

    def fit(self, examples: Examples, backbone: BackboneFeatures | None) -> tuple[Ensemble, Floats]:
        """An ensemble, and each example's logits from the member that left it out.

        The examples begin with some `with_variants`.
        """
        job, views, rows = self.job, list(examples.views), None
        job.begin("Outlining cells", len(views))
        outlines = self.survey.outlines(views, job)
        if backbone:
            job.begin("Describing cells", len(views))
            rows = self.survey.features(job, backbone, views)
        job.begin("Training the classifier")
        features, reduced = features_of(outlines, rows), 0 if rows is None else rows.shape[1]
        _, allowed, weights, left_out_by = vars(examples).values()
        size_weight = _SIZE_WEIGHT if self.for_other_laboratories else 0.0
        pairs = sum(view.variant and not view.form for view in views) if self.disregards_look else 0
        ensemble = fit_ensemble(job, features, reduced, allowed, weights, left_out_by, self.seed, pairs)
        ensemble = replace(ensemble, size_weight=size_weight)
        parts = [ensemble.each(part) for part in np.array_split(features, len(features) // 2048 + 1)]
        return ensemble, np.concatenate(parts, axis=1)[left_out_by, np.arange(len(views))]

    def from_fields(
        self, cells: Examples, fields: Sequence[Sample], left_out_by: Ints
    ) -> tuple[Examples, Examples]:
        """Every object of the normal fields; and from each field those that look most abnormal.

        In a normal field these are hard negatives. In an abnormal one they are taken to be what the slide was
        diagnosed by. A first ensemble, which learns from the rest, picks them.
        """
        found = [self.survey.objects(each.scene).places for each in self.job.each("Finding cells", fields)]
        field = np.repeat(np.arange(len(fields)), [len(places) for places in found])
        views = [view_at(each.scene, at) for each, places in zip(fields, found, strict=True) for at in places]
        allowed = np.array([allowed_outputs(self.classes, each.item.label, None, True) for each in fields])
        # A field full of debris counts for more than a clean one, but not in proportion.
        weights = np.asarray(np.bincount(field)[field] ** -0.5, np.float64)
        objects = Examples(np.array(views, object), allowed[field], weights, left_out_by[field] % MEMBERS)
        is_normal, most = objects.allowed[:, 0], _MOST_SHARE * cells.weights.mean()
        normal = objects.some(is_normal).weighing(_NORMAL_WEIGHT, most)
        unweighted = replace(objects, weights=0 * weights).some(~is_normal)
        logits = self.fit(cells.with_variants() + normal + unweighted, None)[1][2 * len(cells.views) :]
        alarm = np.zeros(len(field))
        alarm[np.argsort(~is_normal, kind="stable")] = softmax(logits, axis=1)[:, 1 : len(self.classes)].sum(
            1
        )
        place = np.argsort(np.lexsort((-alarm, field))) - np.searchsorted(field, field)
        objects = replace(objects, weights=np.ones(len(field)))
        hard = objects.some(is_normal & (place < _HARD)).weighing(_HARD_WEIGHT, most)
        return normal, hard + objects.some(~is_normal & (place < _TELLING)).weighing(_TELLING_WEIGHT, most)
