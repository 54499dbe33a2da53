"""What retraining adds to CA-GAT: a new linear read-out, for tissue like the reviewed tiles.

    z' = keep · z + W · (mean(xᵢ ‖ h_cᵢ) − centre) + offsets          z ← z + reach · (z' − z)

z are the calibrated logits, xᵢ a node's features and h_cᵢ its causal embeddings. Being linear in the nodes,
the evidence still adds up exactly. `reach` falls to 0 on tissue that resembles the first training data and
not the reviewed tiles, which is all that guards against forgetting: a model's folder holds no tile.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from engine.jobs import Job
from engine.learning.calibration import Calibration, calibrate
from engine.learning.familiarity import Familiarity
from engine.learning.splits import Floats, Ints, balanced_weights, deal_folds

_FADES_OVER = 0.1  # Of the distance at which it begins to fall.
# The prior variance of a tile's correction, in logits. Held-out patients choose among these.
_FREEDOMS = (0.2, 2.0, 20.0)
_UNCHOSEN = 2.0  # Where there are too few patients to hold any out.
_OFFSET_FREEDOM = 4.0
_FOLDS = 5
_EVENNESS = 0.5
_MARGIN = 1.25


@dataclass(frozen=True)
class Correction:
    keep: float
    centre: Floats  # (summary,): the node features come first.
    weight: Floats  # (summary, classes)
    offsets: Floats
    reviewed: Familiarity  # With the spread of the first training data, so that distances compare.

    def reach(self, summary: Floats, first: Familiarity) -> Floats:
        """How far it applies, from 0 to 1, for each tile along the leading axes."""
        features = summary[..., : len(first.mean)]
        excess = self.reviewed.distance(features) / np.maximum(self.reviewed.limit, first.distance(features))
        return np.clip(1 - (excess - 1) / _FADES_OVER, 0, 1)

    def logits(self, logits: Floats, summary: Floats, first: Familiarity) -> Floats:
        """Correct the logits of whole tiles."""
        change = self._change(logits, summary) + self.offsets
        return logits + self.reach(summary, first)[..., None] * change

    def parts(self, parts: Floats, nodes: Floats, first: Familiarity) -> Floats:
        """Correct each node's part of one tile's logits, their offsets aside."""
        change = self._change(parts * len(nodes), nodes)
        return parts + self.reach(nodes.mean(axis=0), first) * change / len(nodes)

    def _change(self, logits: Floats, summary: Floats) -> Floats:
        return (self.keep - 1) * logits + (summary - self.centre) @ self.weight

    def weights(self, prefix: str) -> dict[str, NDArray]:
        arrays = {"centre": self.centre, "weight": self.weight, "offsets": self.offsets}
        arrays |= {"keep": np.array([self.keep]), "limit": np.array([self.reviewed.limit])}
        return {prefix + name: np.ascontiguousarray(array) for name, array in arrays.items()}

    @classmethod
    def from_weights(
        cls, weights: dict[str, NDArray], prefix: str, classes: int, first: Familiarity
    ) -> "Correction":
        centre = weights[prefix + "centre"].ravel()
        return cls(
            weights[prefix + "keep"].item(),
            centre,
            weights[prefix + "weight"].reshape(len(centre), classes),
            weights[prefix + "offsets"].reshape(classes),
            Familiarity(centre[: len(first.mean)], first.spread, weights[prefix + "limit"].item()),
        )


@dataclass(frozen=True)
class LabelledTiles:
    logits: Floats  # (tiles, classes): what the model says without this correction.
    summaries: Floats  # (tiles, summary)
    labels: Ints
    groups: Ints


def fit_correction(job: Job, tiles: LabelledTiles, first: Familiarity) -> Correction:
    """Fit a multinomial logistic regression that starts from the model's own logits.

    Classes without a tile keep their logits, so one class alone changes no call.
    """
    present, labels = np.unique(tiles.labels, return_inverse=True)
    centre, channels = tiles.summaries.mean(axis=0), len(first.mean)
    weight, offsets = np.zeros((len(centre), tiles.logits.shape[1])), np.zeros(tiles.logits.shape[1])
    distances = Familiarity(centre[:channels], first.spread, 0.0).distance(tiles.summaries[:, :channels])
    reviewed = Familiarity(centre[:channels], first.spread, _MARGIN * float(np.quantile(distances, 0.95)))
    if len(present) < 2:
        return Correction(1.0, centre, weight, offsets, reviewed)

    scale = np.hstack([_scale(block) for block in np.hsplit(tiles.summaries, [channels])]) / np.sqrt(2)
    problem = LabelledTiles(
        tiles.logits[:, present], (tiles.summaries - centre) * scale, labels, tiles.groups
    )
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
    """Factors that bring rows to about unit length. Spreads from few tiles are drawn to their mean."""
    spread = block.std(axis=0)
    return 2 / ((spread + spread.mean() + 1e-6) * np.sqrt(block.shape[1]))


def _held_out(job: Job, problem: LabelledTiles, folds: Ints, freedom: float) -> Floats:
    logits = problem.logits.copy()
    for fold in np.unique(folds):
        job.check()
        found = _regress(problem, np.flatnonzero(folds != fold), freedom)
        logits[folds == fold] += problem.summaries[folds == fold] @ found[:-1] + found[-1]
    return logits


def _regress(problem: LabelledTiles, rows: Ints, freedom: float) -> Floats:
    """Fit to `rows`. Returns (summary + 1, classes): the weights, then the offsets."""
    labels, start = problem.labels[rows], problem.logits[rows]
    gains = np.sqrt(np.r_[np.full(problem.summaries.shape[1], freedom), _OFFSET_FREEDOM])
    inputs = np.c_[problem.summaries[rows], np.ones(len(rows))] * gains
    counts = len(rows) * balanced_weights(labels, problem.groups[rows], _EVENNESS)[:, None]
    wanted, shape = np.eye(start.shape[1])[labels], (inputs.shape[1], start.shape[1])

    def loss(values: Floats) -> tuple[float, Floats]:
        logs = log_softmax(start + inputs @ values.reshape(shape), axis=1)
        gradient = inputs.T @ (counts * (np.exp(logs) - wanted))
        return float(values @ values / 2 - np.sum(counts * wanted * logs)), values + gradient.ravel()

    best = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B").x
    return gains[:, None] * best.reshape(shape)
