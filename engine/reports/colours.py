"""The colours of evidence, the same in the window and in exported pictures.

Every scale is fixed. None is stretched to the tile's own range, so a flat map looks flat.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.tissue.explanation import Explanation

Colour = tuple[int, int, int, int]


@dataclass(frozen=True)
class Ramp:
    """A colour scale from `low` to `high`."""

    low: float
    high: float
    stops: tuple[Colour, ...]  # RGBA, evenly spaced.

    def __call__(self, values: ArrayLike) -> NDArray[np.uint8]:
        places = np.linspace(self.low, self.high, len(self.stops))
        channels = [
            np.interp(np.asarray(values), places, channel) for channel in zip(*self.stops, strict=True)
        ]
        return np.stack(channels, axis=-1).round().astype(np.uint8)


# These differ in lightness or along blue-yellow, which colour-blind readers tell apart, and avoid pink.
ATTENTION = Ramp(0, 1, ((8, 20, 70, 255), (36, 104, 142, 225), (53, 183, 121, 200), (253, 231, 37, 200)))
TRIVIAL = Ramp(0, 1, ((0, 170, 200, 0), (0, 150, 190, 130), (0, 70, 110, 255)))
PROBABILITY = Ramp(
    0,
    1,
    ((0, 90, 200, 255), (110, 180, 235, 255), (235, 235, 235, 255), (255, 190, 60, 255), (220, 85, 0, 255)),
)
EVIDENCE = Ramp(
    -10,
    10,
    ((0, 70, 200, 255), (0, 140, 255, 215), (150, 170, 170, 0), (255, 200, 0, 215), (240, 100, 0, 255)),
)
REGION, NUCLEUS, CHOSEN_NUCLEUS = "#9dff00", "#00e5ff", "#ffee00"  # Outlines, unlike any default class.


def evidence_strength(explanation: Explanation, class_index: int) -> NDArray[np.float32]:
    """For each superpixel, the tile's log-odds if every superpixel gave the same evidence."""
    return explanation.evidence(class_index) * len(explanation.attention)


def paint_superpixels(explanation: Explanation, colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """An RGBA image from one colour for each superpixel. Pixels of none are transparent."""
    table = np.vstack([colours, np.zeros((1, 4), np.uint8)]).view(np.uint32)[:, 0]
    return table[explanation.labels].view(np.uint8).reshape(*explanation.labels.shape, 4)
