"""On tissue unlike the training data, what a model learned from its patients misleads, and the atlas holds.

    xᵢ ← xᵢ − depth · strangeness · (x̄ − centre)          in every channel but the atlas's

This takes away how the tile as a whole differs from the training tiles, and keeps how its nodes differ.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.learning.splits import Floats, Ints
from engine.tissue.graph import Graph

# Strangeness rises from 0 to 1 between these shares of `Novelty`'s limit, so no usual tile is touched.
_USUAL, _STRANGE = 1.0, 1.1
# And depth between these shares of the model's skill that the atlas has alone. Classes that it cannot tell
# apart, such as stroma and necrosis, have nothing to fall back on.
_USELESS, _AS_GOOD = 0.5, 0.85


@dataclass(frozen=True)
class Fallback:
    centre: Floats  # (channels,): the training tiles' mean, with the classes weighted evenly.
    depth: float

    def __call__(self, graph: Graph, mean: Floats, novelty: float) -> Graph:
        """`mean` is the graph's x̄, and `novelty` its share of the limit."""
        if novelty <= _USUAL:
            return graph
        shift = self.depth * np.interp(novelty, (_USUAL, _STRANGE), (0, 1)) * (mean - self.centre)
        shift[-1] = 0
        return replace(graph, features=(graph.features - shift.astype(np.float32)).astype(np.float16))

    def weights(self) -> dict[str, NDArray]:
        return {"fallback.centre": self.centre, "fallback.depth": np.array([self.depth])}

    @classmethod
    def from_weights(cls, weights: Mapping[str, NDArray], channels: int) -> "Fallback | None":
        if "fallback.centre" not in weights:
            return None
        return cls(weights["fallback.centre"].reshape(channels), weights["fallback.depth"].item())


def learn_fallback(means: Floats, probabilities: Floats, labels: Ints, weights: Floats) -> Fallback:
    """From validation tiles: their x̄, and what the networks that had not seen them said."""
    from sklearn.metrics import roc_auc_score  # Seconds that diagnosing need not pay.

    def skill(label: int, scores: Floats) -> float:
        return float(roc_auc_score(labels == label, scores, sample_weight=weights)) - 0.5

    alone = sum(abs(skill(label, means[:, -1])) for label in np.unique(labels))
    whole = sum(skill(label, probabilities[:, label]) for label in np.unique(labels))
    return Fallback(weights @ means, float(np.interp(alone / max(whole, 1e-6), (_USELESS, _AS_GOOD), (0, 1))))
