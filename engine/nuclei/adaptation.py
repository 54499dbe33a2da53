"""Retraining the types of nuclei from verdicts: a softmax regression on the network's features. No torch.

People correct what is wrong and leave what is right, so the verdicts alone would teach the model to doubt all
that it says. The nuclei that they left beside each verdict therefore hold it to its present answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from engine.jobs import Job
from engine.learning.adaptation import Answers, Lessons
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Floats, Ints

_WEIGHT, _BIAS = "corrections.weight", "corrections.bias"
_PULL = 20.0  # Towards the present weights, for features of unit spread.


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
        probabilities = softmax(self._logits[rows] + self._inputs[rows] @ change, axis=1)
        return Answers(probabilities, probabilities.argmax(axis=1))

    def fit(self, job: Job, items: Ints) -> "_Adapted":
        classes, taught = len(self.lessons.classes), self._rows[items]
        beside = np.setdiff1d(np.flatnonzero(np.isin(self._image, self._image[taught])), self._rows)
        inputs, logits = self._inputs[np.r_[taught, beside]], self._logits[np.r_[taught, beside]]
        targets = np.vstack(
            [np.eye(classes)[self.lessons.labels[items]], softmax(logits[len(items) :], axis=1)]
        )

        def loss(flat: Floats) -> tuple[float, Floats]:
            job.check()
            logs = log_softmax(logits + inputs @ flat.reshape(-1, classes), axis=1)
            slope = inputs.T @ (np.exp(logs) - targets)
            return float(_PULL / 2 * flat @ flat - (targets * logs).sum()), slope.ravel() + _PULL * flat

        start = np.zeros(inputs.shape[1] * classes)
        change = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, classes)
        weight = (change[:-1] / self._spread[:, None]).T
        return _Adapted(self, change, {_WEIGHT: weight, _BIAS: change[-1] - weight @ self._centre})


@dataclass(frozen=True)
class _Adapted:
    adapter: NucleiAdapter
    change: Floats
    steps: dict[str, Floats]  # The same change, as it is added to the model's weights.

    def answers(self, items: Ints) -> Answers:
        return self.adapter.answers(items, self.change)

    def weights(self) -> dict[str, NDArray]:
        old = self.adapter.weights
        return old | {
            name: np.ascontiguousarray(old[name] + step, np.float32) for name, step in self.steps.items()
        }

    def card_changes(self) -> dict[str, Any]:
        return {"curves": self.adapter.model.card.curves}
