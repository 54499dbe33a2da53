"""A coarse test of whether an item resembles the training data at all."""

from dataclasses import dataclass

import numpy as np

from engine.learning.splits import Floats

_MARGIN = 1.25
_IGNORED = 1e6  # A spread at which no value is unusual.


@dataclass(frozen=True)
class Familiarity:
    mean: Floats
    spread: Floats
    limit: float

    def distance(self, features: Floats) -> Floats:
        """The root mean square of the z-scores along the last axis."""
        return np.sqrt(np.mean(((features - self.mean) / self.spread) ** 2, axis=-1))

    def knows(self, features: Floats) -> bool:
        return bool(self.distance(features) <= self.limit)


def learn_familiarity(features: Floats, counted: int | None = None) -> Familiarity:
    """Fit it to features of (items, channels), or to the first `counted` channels.

    The limit lies a margin beyond 99% of the items.
    """
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    spread[counted or len(spread) :] = _IGNORED
    distances = Familiarity(mean, spread, 0.0).distance(features)
    return Familiarity(mean, spread, _MARGIN * float(np.quantile(distances, 0.99)))
