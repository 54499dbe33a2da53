"""Retraining the types of nuclei from verdicts: a softmax regression on the network's features. No torch.

People correct what is wrong and leave what is right, so the verdicts alone would teach the model to doubt all
that it says. The nuclei that they left beside each verdict therefore hold it to its present answers.
What is learned is tried on patients that were left out, and kept only as far as it mends more than it breaks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import log_softmax, softmax

from engine.jobs import Job
from engine.learning.adaptation import Answers, Lessons
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Floats, Ints

_WEIGHT, _BIAS = "corrections.weight", "corrections.bias"
_PULL = 20.0  # Towards the present weights, for features of unit spread.
_NEIGHBOURS, _FOLDS = 12, 5
_SHARES = (0, 0.25, 0.5, 0.75, 1)  # Of the fitted change, tried for the types and for “not a nucleus” apart.
_LOST = 1  # A nucleus that is lost costs this much more than one of the wrong type.
_Z = 1.645  # The gain must exceed chance, one-sided at 5%.


@dataclass(frozen=True)
class Described:
    """One image's nuclei: first those with a verdict, then their unreviewed neighbours."""

    items: Ints  # The numbers of the first among the lessons.
    features: NDArray
    logits: NDArray  # Without the model's corrections.


class NucleiAdapter:
    def __init__(self, model: ModelFolder, lessons: Lessons, images: Sequence[Described]) -> None:
        self.model, self.lessons, self.weights = model, lessons, model.weights()
        features = np.vstack([image.features for image in images]).astype(float)
        logits = np.vstack([image.logits for image in images])
        self._logits = logits + features @ self.weights[_WEIGHT].T + self.weights[_BIAS]
        self._centre, self._spread = features.mean(axis=0), features.std(axis=0) + 0.1 * features.std() + 1e-9
        self._inputs = np.c_[(features - self._centre) / self._spread, np.ones(len(features))]
        self._image = np.repeat(np.arange(len(images)), [len(image.features) for image in images])
        self._rows = np.empty(len(lessons.labels), np.int64)
        for number, image in enumerate(images):
            self._rows[image.items] = np.flatnonzero(self._image == number)[: len(image.items)]

    def active(self, items: Ints) -> Answers:
        return self.answers(items, np.zeros((self._inputs.shape[1], len(self.lessons.classes))))

    def answers(self, items: Ints, change: Floats) -> Answers:
        rows = self._rows[items]
        logits = self._logits[rows] + self._inputs[rows] @ change
        return Answers(softmax(logits, axis=1), _calls(logits))

    def fit(self, job: Job, items: Ints) -> "_Adapted":
        taught, labels = self._rows[items], self.lessons.labels[items]
        beside = np.setdiff1d(np.flatnonzero(np.isin(self._image, self._image[taught])), self._rows)
        rows = np.r_[taught, beside]
        inputs, logits = self._inputs[rows], self._logits[rows]
        targets = np.vstack([np.eye(logits.shape[1])[labels], softmax(self._logits[beside], axis=1)])
        named = np.isin(range(logits.shape[1]), labels)
        fold_of = np.zeros(self._image.max() + 1, int)
        fold_of[self._image[taught]] = np.unique(self.lessons.groups[items], return_inverse=True)[1] % _FOLDS
        folds, unseen = fold_of[self._image[rows]], np.zeros_like(logits, float)
        for out in (folds == fold for fold in np.unique(folds)):
            unseen[out] = inputs[out] @ _regression(job, inputs[~out], logits[~out], targets[~out], named)
        # A nucleus that was left alone is taken as right. One that was missed proves nothing, as the peaks
        # that were rightly passed over are not here.
        said, nothing = _calls(logits), logits.shape[1] - 1
        wanted = np.r_[labels, said[len(labels) :]]
        right, wrong = said == wanted, (said != wanted) & (said != nothing)

        def tried(shares: tuple[float, ...]) -> tuple[float, int, int]:
            now = _calls(logits + _scaled(unseen, *shares))
            mended, broken = int((now == wanted)[wrong].sum()), int((now != wanted)[right].sum())
            cost = broken + _LOST * int((now == nothing)[right & (said != nothing)].sum())
            return mended - cost - _Z * (mended + broken) ** 0.5, mended, broken

        best = max(product(_SHARES, _SHARES), key=lambda shares: tried(shares)[0])
        _, mended, broken = tried(best)
        change = _scaled(_regression(job, inputs, logits, targets, named), *best)
        weight = (change[:-1] / self._spread[:, None]).T
        note = (
            f"On patients that it had not learned from, it mended {mended:,} of {wrong.sum():,} errors, and "
            f"changed {broken:,} of {right.sum():,} nuclei that were confirmed or left alone. The comparison "
            "shows only nuclei with a verdict, so corrections flatter the candidate."
            if any(best)
            else "The verdicts follow no pattern that holds for other patients, so the candidate answers as "
            "the active model does. Correct every error in a field, for several patients."
        )
        return _Adapted(self, change, {_WEIGHT: weight, _BIAS: change[-1] - weight @ self._centre}, note)


@dataclass(frozen=True)
class _Adapted:
    adapter: NucleiAdapter
    change: Floats
    steps: dict[str, Floats]  # The same change, as it is added to the model's weights.
    note: str

    def answers(self, items: Ints) -> Answers:
        return self.adapter.answers(items, self.change)

    def weights(self) -> dict[str, NDArray]:
        old = self.adapter.weights
        return old | {
            name: np.ascontiguousarray(old[name] + step, np.float32) for name, step in self.steps.items()
        }

    def card_changes(self) -> dict[str, Any]:
        return {"curves": self.adapter.model.card.curves}


def _regression(job: Job, inputs: Floats, logits: Floats, targets: Floats, named: NDArray) -> Floats:
    """(inputs, classes): what to add to the logits of the `named` classes, to come near the targets."""
    classes = logits.shape[1]

    def loss(flat: Floats) -> tuple[float, Floats]:
        job.check()
        logs = log_softmax(logits + inputs @ flat.reshape(-1, classes), axis=1)
        slope = inputs.T @ (np.exp(logs) - targets) * named
        return float(_PULL / 2 * flat @ flat - (targets * logs).sum()), slope.ravel() + _PULL * flat

    start = np.zeros(inputs.shape[1] * classes)
    return np.reshape(minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-5).x, (-1, classes))


def _scaled(change: Floats, types: float, nothing: float) -> Floats:
    centred = change - change[:, :-1].mean(axis=1, keepdims=True)
    return np.c_[types * centred[:, :-1], nothing * centred[:, -1]]


def _calls(logits: Floats) -> Ints:
    """As the detector decides: whether it is a nucleus at all, and then its type."""
    is_nothing = softmax(logits, axis=1)[:, -1] >= 0.5
    return np.where(is_nothing, logits.shape[1] - 1, logits[:, :-1].argmax(axis=1))


def neighbours_of(points: NDArray, left_alone: NDArray) -> NDArray:
    """Of the centres that have no verdict, those nearest to the `points` that have one."""
    if len(left_alone) <= _NEIGHBOURS:
        return left_alone
    return left_alone[np.unique(KDTree(left_alone).query(points, _NEIGHBOURS)[1])]
