"""A finer test than `Familiarity`: how much of a tile the training tiles' main directions cannot describe.

Another organ, laboratory or kind of specimen may stay within each feature's range, but combines them anew.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.learning.familiarity import Familiarity
from engine.learning.splits import Floats, Ints

_MOST_AXES = 64
_CHANNELS_AN_AXIS = _TILES_AN_AXIS = 6
_KNOWN_SHARE = 0.95


@dataclass(frozen=True)
class Novelty:
    axes: Floats  # (axes, channels), orthonormal, among z-scores.
    limit: float

    def knows(self, features: Floats, first: Familiarity) -> bool:
        return self.share(features, first) <= 1

    def share(self, features: Floats, first: Familiarity) -> float:
        """The tile's residual as a share of the limit."""
        return float(_residual((features - first.mean) / first.spread, self.axes) / self.limit)

    def weights(self) -> dict[str, NDArray]:
        axes = np.ascontiguousarray(self.axes, np.float32)
        return {"novelty.axes": axes, "novelty.limit": np.array([self.limit])}

    @classmethod
    def from_weights(cls, weights: Mapping[str, NDArray], channels: int) -> "Novelty | None":
        if "novelty.axes" not in weights:
            return None
        return cls(weights["novelty.axes"].reshape(-1, channels), weights["novelty.limit"].item())


def learn_novelty(
    features: Floats, first: Familiarity, splits: Sequence[tuple[Ints, Ints]], patients: int
) -> Novelty:
    """Find the main directions, and set the limit on held-out patients with a margin for few of them."""
    scores = (features - first.mean) / first.spread
    fewest = min(len(learn) for learn, _ in splits)
    count = max(1, min(_MOST_AXES, scores.shape[1] // _CHANNELS_AN_AXIS, fewest // _TILES_AN_AXIS))
    held_out = np.concatenate(
        [_residual(scores[check], _axes(scores[learn], count)) for learn, check in splits]
    )
    everything = np.union1d(*splits[0])
    limit = np.quantile(held_out, _KNOWN_SHARE) * (1 + patients**-0.5) + 1e-3
    return Novelty(_axes(scores[everything], count), float(limit))


def _axes(scores: Floats, count: int) -> Floats:
    return np.linalg.eigh(scores.T @ scores)[1].T[-count:]


def _residual(scores: Floats, axes: Floats) -> Floats:
    return np.sqrt(np.mean((scores - scores @ axes.T @ axes) ** 2, axis=-1))
