"""Training the networks that find and measure cells, whatever their class."""

from collections.abc import Sequence
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from engine.cells.card import SubFeature
from engine.cells.networks.finder import Finder, train_finder
from engine.cells.networks.gauge import Gauge, train_gauge
from engine.cells.networks.outliner import Outliner
from engine.cells.networks.outliner_training import MaskedViews, train_outliner
from engine.cells.networks.subfeatures import (
    SubFeatures,
    choose_threshold,
    features_of,
    train_sub_features,
    validate_sub_features,
)
from engine.cells.outlines import ANGLES, mask_radii, measure
from engine.cells.perceived import ENOUGH_EDGE, MEASURES, METAPLASTIC, SQUAMOUS
from engine.cells.samples import Sample, balance, digest
from engine.cells.scene import Scene, spokes
from engine.cells.settings import CellSettings
from engine.cells.training_cache import load_or_train
from engine.jobs import Job
from engine.learning.layers import densities
from engine.learning.splits import Floats
from ontology.schema import Schema

Network = TypeVar("Network", bound=nn.Module)

_GAUGE_STEPS_A_FINDER_STEP = 1.5


def seeded(kind: type[Network], seed: int, *arguments: object) -> Network:
    """A new network whose first weights follow from `seed`."""
    torch.manual_seed(seed)
    return kind(*arguments).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def fit_finder(job: Job, learn: Sequence[Sample], check: Sequence[Sample], settings: CellSettings) -> Finder:
    placed = [sample for sample in learn if sample.place is not None]
    # A single cell teaches little, as there is nothing round it to pass over.
    weights = balance(placed) * [0.35 if sample.single else 1 for sample in placed]
    finder, steps, seed = seeded(Finder, settings.seed), settings.finder_steps, settings.seed
    job.begin("Training the finder", steps)
    load_or_train(
        (digest(placed), digest(check), steps, seed),
        finder,
        lambda: train_finder(job, finder, placed, weights / weights.sum(), check, steps, seed),
    )
    return finder


def fit_gauge(job: Job, learn: Sequence[Sample], settings: CellSettings) -> Gauge:
    """Each laboratory's fields count alike, however many they are."""
    gauge, seed = seeded(Gauge, settings.seed), settings.seed
    steps = round(_GAUGE_STEPS_A_FINDER_STEP * settings.finder_steps) + 1
    placed = [sample for sample in learn if not sample.single]
    names = dict.fromkeys(sample.item.laboratory for sample in placed)
    fields = [_fields([each for each in placed if each.item.laboratory == name]) for name in names]
    job.begin("Training the gauge of scale", steps)
    key = (digest(learn), [len(each) for each in fields], steps, seed)
    load_or_train(key, gauge, lambda: train_gauge(job, gauge, fields, steps, seed))
    return gauge


def fit_outliner(
    job: Job, learn: Sequence[Sample], check: Sequence[Sample], schema: Schema, settings: CellSettings
) -> tuple[Outliner, SubFeatures, list[SubFeature]]:
    features, seed, steps = features_of(schema, settings.derivations), settings.seed, settings.outliner_steps
    views = cache(lambda: MaskedViews(_masked(learn), _fields(learn), seed, varied=True))
    outliner, key = seeded(Outliner, seed), (digest(learn), steps, seed)
    job.begin("Training the outliner", steps)
    load_or_train(key, outliner, lambda: train_outliner(job, outliner, views(), steps))

    job.begin("Training the sub-feature networks")
    squamous = [
        sample
        for sample in learn
        if sample.place is not None and sample.item.kind in (None, SQUAMOUS, METAPLASTIC)
    ]
    # Every rare cell counts, and a sample of the common ones.
    weights = balance(squamous)
    chances = np.minimum(1, 1500 * weights)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(squamous)) < chances)
    measures, whole = _best_measures(outliner, [squamous[i] for i in kept])
    ranks = np.array([[each.name for each in schema.outcomes].index(squamous[i].item.label) for i in kept])
    thresholds = []
    for how in settings.derivations:
        sound = whole | (not MEASURES[how.measure].rests_on_edge) | (not whole.any())
        thresholds.append(
            choose_threshold(how, measures[sound], ranks[sound], (weights / chances)[kept][sound])
        )

    torch.manual_seed(seed)
    networks = SubFeatures([how.measure for how in settings.derivations], thresholds)
    key += (settings.derivations, thresholds)  # type: ignore[assignment]
    load_or_train(key, networks, lambda: train_sub_features(job, networks, outliner, views(), seed))
    checked = MaskedViews(_masked(check), _fields(check), seed, varied=False)
    described = list(zip(features, settings.derivations, thresholds, strict=True))
    return outliner, networks, validate_sub_features(networks, outliner, checked, described)


def _best_measures(outliner: Outliner, samples: Sequence[Sample]) -> tuple[Floats, np.ndarray]:
    """Each cell's measures, and whether enough of its edge is known for its size to count.

    They are from its mask where it has one; otherwise from the outliner, which makes them model-labelled.
    """
    scenes = [sample.scene for sample in samples]
    outlines = outliner.outline(scenes, np.array([sample.place for sample in samples]))
    measures, angles = outlines.measures, spokes(ANGLES)
    for row, sample in zip(measures, samples, strict=True):
        if sample.mask is not None and sample.place is not None:
            view = densities([sample.scene.polar(sample.place, angles)]).numpy()
            row[:] = measure(view, mask_radii(sample, sample.place, angles)[None])[0]
    return measures, (outlines.seen.mean(axis=1) >= ENOUGH_EDGE) | [s.mask is not None for s in samples]


def _masked(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.mask is not None]


def _fields(samples: Sequence[Sample]) -> list[Scene]:
    """The scenes of fields. Where there are none, images of single cells stand in for them."""
    chosen = [sample for sample in samples if not sample.single] or samples
    return list({id(sample.scene): sample.scene for sample in chosen}.values())
