"""What retraining adds to CA-GAT: a new linear read-out, for tissue like the reviewed tiles.

    z' = keep · z + W · (mean(xᵢ ‖ h_cᵢ) − centre) + offsets          z ← z + reach · (z' − z)

z are the calibrated logits, xᵢ a node's features and h_cᵢ its causal embeddings. Being linear in the nodes,
the evidence still adds up exactly. `reach` falls to 0 on tissue that resembles the first training data and
not the reviewed tiles, which is all that guards against forgetting: a model's folder holds no tile.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.learning.familiarity import Familiarity
from engine.learning.splits import Floats

_FADES_OVER = 0.1  # Of the distance at which it begins to fall.


@dataclass(frozen=True)
class Correction:
    keep: float
    centre: Floats  # (summary,): the node features come first.
    weight: Floats  # (summary, classes)
    offsets: Floats
    reviewed: Familiarity  # With the spread of the first training data, so that distances compare.

    def reach(self, summary: Floats, first: Familiarity) -> Floats:
        """From 0 to 1, for each tile along the leading axes."""
        features = summary[..., : len(first.mean)]
        excess = self.reviewed.distance(features) / np.maximum(self.reviewed.limit, first.distance(features))
        return np.clip(1 - (excess - 1) / _FADES_OVER, 0, 1)

    def logits(self, logits: Floats, summary: Floats, first: Familiarity) -> Floats:
        """Of whole tiles."""
        change = self._change(logits, summary) + self.offsets
        return logits + self.reach(summary, first)[..., None] * change

    def parts(self, parts: Floats, nodes: Floats, first: Familiarity) -> Floats:
        """Each node's part of one tile's logits, their offsets aside."""
        return parts + self.reach(nodes.mean(axis=0), first) * self._change(parts * len(nodes), nodes) / len(
            nodes
        )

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
