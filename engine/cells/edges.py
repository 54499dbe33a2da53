"""How much of a cell's edge can be seen.

The outliner learned from single cells. Where cells overlap it still draws an edge, mostly too near the
nucleus, and is sure of it. So an edge is believed only where the stain falls off beyond it.
"""

from collections.abc import Sequence

import numpy as np

from engine.cells.layers import densities
from engine.cells.measure import depth_of, inside
from engine.cells.outliner import ANGLES, Outlines
from engine.cells.scene import RADII, Scene, spokes
from engine.learning.splits import Floats

ENOUGH = 0.5
"""The share of its edge that must show before a cell's size is taken at its word."""

_FALL, _GLASS = 0.5, 0.12  # Beyond an edge lies at most this share of the stain within, or this density.
_BEYOND = (1.5, 6)  # Rings.


def edge_seen(scenes: Sequence[Scene], outlines: Outlines) -> Floats:
    """For each cell, the share of its spokes that end at a visible edge: all, if it is cut out."""
    return np.array(
        [
            1.0 if scene.on_glass else _seen(scene, centre, radii)
            for scene, centre, radii in zip(scenes, outlines.centres, outlines.radii, strict=True)
        ]
    )


def _seen(scene: Scene, centre: Floats, radii: Floats) -> float:
    stain = densities([scene.polar(centre, spokes(ANGLES))]).numpy()[0].mean(axis=0)

    def between(start: Floats, end: Floats) -> Floats:
        shares = inside(end) - inside(start)
        return (stain * shares).sum(axis=0) / (shares.sum(axis=0) + 1e-6)

    nucleus, cell = depth_of(radii)
    within = between(np.minimum(nucleus + 2, cell - 1), cell)
    beyond = between(np.minimum(cell + _BEYOND[0], len(RADII) - 1), cell + _BEYOND[1])
    return float(np.mean(beyond < np.maximum(_FALL * within, _GLASS)))
