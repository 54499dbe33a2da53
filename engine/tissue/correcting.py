"""Fitting a `Correction`: multinomial logistic regression that starts from the model's own logits."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from engine.jobs import Job
from engine.learning.calibration import Calibration, calibrate
from engine.learning.familiarity import Familiarity
from engine.learning.splits import Floats, Ints, balanced_weights, deal_folds
from engine.tissue.correction import Correction

# The prior variance of a tile's correction, in logits. Held-out patients choose among these.
_FREEDOMS = (0.2, 2.0, 20.0)
_UNCHOSEN = 2.0  # Where there are too few patients to hold any out.
_OFFSET_FREEDOM = 4.0
_FOLDS = 5
_EVENNESS = 0.5
_MARGIN = 1.25


@dataclass(frozen=True)
class Tiles:
    logits: Floats  # (tiles, classes): what the model says without this correction.
    summaries: Floats  # (tiles, summary)
    labels: Ints
    groups: Ints


def fit_correction(job: Job, tiles: Tiles, first: Familiarity) -> Correction:
    """Classes without a tile keep their logits, so one class alone changes no call."""
    present, labels = np.unique(tiles.labels, return_inverse=True)
    centre, channels = tiles.summaries.mean(axis=0), len(first.mean)
    weight, offsets = np.zeros((len(centre), tiles.logits.shape[1])), np.zeros(tiles.logits.shape[1])
    distances = Familiarity(centre[:channels], first.spread, 0.0).distance(tiles.summaries[:, :channels])
    reviewed = Familiarity(centre[:channels], first.spread, _MARGIN * float(np.quantile(distances, 0.95)))
    if len(present) < 2:
        return Correction(1.0, centre, weight, offsets, reviewed)

    scale = np.hstack([_scale(block) for block in np.hsplit(tiles.summaries, [channels])]) / np.sqrt(2)
    problem = Tiles(tiles.logits[:, present], (tiles.summaries - centre) * scale, labels, tiles.groups)
    shares, everything = balanced_weights(labels, tiles.groups, _EVENNESS), np.arange(len(labels))
    folds = deal_folds(labels, tiles.groups, _FOLDS, 0)
    freedom, trust, calibration = _UNCHOSEN, 1.0, Calibration(1.0, np.zeros(len(present)))
    if folds.any():
        # A few tiles cannot outweigh a model that is sure and wrong, so starting without it is tried too.
        # But a class without verdicts has nothing else to go by.
        trusts, tried = (1.0, 0.0) if len(present) == len(offsets) else (1.0,), []
        for trust, freedom in product(trusts, _FREEDOMS):
            held = _held_out(job, replace(problem, logits=trust * problem.logits), folds, freedom)
            calibration = calibrate(held, labels, shares)
            loss = -shares @ np.log(calibration(held)[everything, labels] + 1e-12)
            tried.append((loss, freedom, trust, calibration))
        _, freedom, trust, calibration = min(tried, key=lambda one: one[0])
    found = calibration.scale * _regress(replace(problem, logits=trust * problem.logits), everything, freedom)
    weight[:, present], offsets[present] = scale[:, None] * found[:-1], found[-1] + calibration.offsets
    return Correction(calibration.scale * trust, centre, weight, offsets, reviewed)


def _scale(block: Floats) -> Floats:
    """To about unit length. A few tiles say little of a channel's spread, so it is drawn to the usual."""
    spread = block.std(axis=0)
    return 2 / ((spread + spread.mean() + 1e-6) * np.sqrt(block.shape[1]))


def _held_out(job: Job, problem: Tiles, folds: Ints, freedom: float) -> Floats:
    logits = problem.logits.copy()
    for fold in np.unique(folds):
        job.check()
        found = _regress(problem, np.flatnonzero(folds != fold), freedom)
        logits[folds == fold] += problem.summaries[folds == fold] @ found[:-1] + found[-1]
    return logits


def _regress(problem: Tiles, rows: Ints, freedom: float) -> Floats:
    """(summary + 1, classes): the weights, then the offsets."""
    labels, start = problem.labels[rows], problem.logits[rows]
    gains = np.sqrt(np.r_[np.full(problem.summaries.shape[1], freedom), _OFFSET_FREEDOM])
    inputs = np.c_[problem.summaries[rows], np.ones(len(rows))] * gains
    counts = len(rows) * balanced_weights(labels, problem.groups[rows], _EVENNESS)[:, None]
    wanted, shape = np.eye(start.shape[1])[labels], (inputs.shape[1], start.shape[1])

    def loss(values: Floats) -> tuple[float, Floats]:
        logs = log_softmax(start + inputs @ values.reshape(shape), axis=1)
        gradient = inputs.T @ (counts * (np.exp(logs) - wanted))
        return float(values @ values / 2 - np.sum(counts * wanted * logs)), values + gradient.ravel()

    return gains[:, None] * minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B").x.reshape(
        shape
    )
