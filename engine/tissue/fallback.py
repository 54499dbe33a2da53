"""Falling back on the atlas for tissue unlike the training data, where the learned features mislead.

    xᵢ ← xᵢ − depth · strangeness · (x̄ − centre)          in every channel but the atlas's

This takes away how the tile as a whole differs from the training tiles, and keeps how its nodes differ.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.learning.splits import Floats
from engine.tissue.graph import Graph

# Strangeness rises from 0 to 1 between these shares of `Novelty`'s limit, so no usual tile is touched.
_USUAL, _STRANGE = 1.0, 1.1


@dataclass(frozen=True)
class Fallback:
    centre: Floats  # (channels,): the training tiles' mean, with the classes weighted evenly.
    depth: float

    def __call__(self, graph: Graph, mean: Floats, novelty: float) -> Graph:
        """Shift a graph's features. `mean` is its x̄, and `novelty` its share of the limit."""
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
