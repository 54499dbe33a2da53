"""A trained classifier: values in, calibrated probabilities and a call out."""

from dataclasses import dataclass

import numpy as np

from engine.learning.splits import Floats, Ints
from engine.records.features import Scaling
from engine.records.network import Array, Networks, softmax

ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Decision:
    """Which class is called. With even `weights` and no threshold, it is the most probable."""

    weights: Floats  # Above 1 for a rare class, which would otherwise hardly ever be called.
    positive: int | None = None
    threshold: float | None = None  # The positive class is called from this probability up, and only then.

    def __call__(self, probabilities: Floats) -> Ints:
        scores = probabilities * self.weights
        if self.threshold is not None:
            scores[:, self.positive] = np.where(probabilities[:, self.positive] >= self.threshold, np.inf, -1)
        return scores.argmax(axis=1)


@dataclass(frozen=True)
class Classifier:
    scaling: Scaling
    networks: Networks  # Their heads have the calibration folded in.
    decision: Decision

    def logits(self, inputs: Array) -> Floats:
        return self.networks.logits(inputs).mean(axis=0, dtype=np.float64)

    def probabilities(self, values: Floats) -> Floats:
        parts = np.split(values, range(ROWS_AT_ONCE, len(values), ROWS_AT_ONCE))
        return np.concatenate([softmax(self.logits(self.scaling(part))) for part in parts])

    def embed(self, values: Floats) -> Array:
        """The first hidden layer of all the networks, side by side.

        By the last layer the loss has drawn each class onto a line, where "similar" only means "as sure".
        """
        return np.hstack(list(self.networks.first(self.scaling(values))))


def threshold_for(positives: Floats, sensitivity: float) -> float:
    """From the held-out probabilities of positive rows, the threshold that a new one reaches that often.

    A new row is as likely to take any of the n + 1 ranks, so it falls below the k-th with chance k/(n + 1).
    """
    rank = int((1 - sensitivity) * (len(positives) + 1) + 1e-9)
    return float(np.sort(positives)[max(rank, 1) - 1])
