"""Turning a network's scores into probabilities that mean what they say."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from engine.learning.splits import Floats, Ints


@dataclass(frozen=True)
class Calibration:
    """softmax(scale · logits + offsets): a temperature, and a shift for each class."""

    scale: float
    offsets: Floats

    def __call__(self, logits: Floats) -> Floats:
        return softmax(self.scale * logits + self.offsets, axis=-1)


def calibrate(logits: Floats, labels: Ints, weights: Floats) -> Calibration:
    """Fit on predictions for items that the network did not train on. `weights` sum to 1."""
    classes = logits.shape[1]
    # Platt's soft targets: a few validation items, all right, are no ground for certainty.
    doubt = (classes - 1) / (1 / np.sum(weights**2) / classes + classes)
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))

    def loss(values: Floats) -> float:
        return -float(weights @ (targets * log_softmax(values[0] * logits + values[1:], axis=1)).sum(axis=1))

    # A positive scale keeps the network's ranking, and with it the sign of its evidence.
    bounds = [(0.02, 20.0)] + [(-10.0, 10.0)] * classes
    best = minimize(loss, np.r_[1.0, np.zeros(classes)], bounds=bounds).x
    return Calibration(float(best[0]), best[1:] - best[1:].mean())
