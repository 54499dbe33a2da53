"""One of a tile's eight orientations, the same however the tile was turned or mirrored.

The features do not depend on orientation, but the networks and superpixels behind them do a little.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.source import Pixels
from engine.nuclei.table import RAYS, Nuclei


@dataclass(frozen=True)
class Orientation:
    """Steps of 1 or -1 along the rows and columns, and then perhaps a transposition."""

    down: int = 1
    across: int = 1
    transposed: bool = False

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        """The one in which the tile's brightness leans to the right most, and then downwards."""
        green = cv2.extractChannel(pixels, 1)
        sums = (cv2.reduce(green, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() for axis in (1, 0))
        down, across = (int(each @ np.arange(1 - len(each), len(each), 2)) / len(each) for each in sums)
        return cls(-1 if down < 0 else 1, -1 if across < 0 else 1, abs(down) > abs(across))

    def apply(self, image: NDArray) -> NDArray:
        if image.dtype == np.uint8:  # OpenCV moves pixels several times as fast.
            for axis, step in enumerate((self.down, self.across)):
                image = cv2.flip(image, axis) if step < 0 else image
            return cv2.transpose(image) if self.transposed else image
        mirrored = image[:: self.down, :: self.across]
        return np.ascontiguousarray(mirrored.swapaxes(0, 1) if self.transposed else mirrored)

    def undo(self, image: NDArray) -> NDArray:
        mirrored = image.swapaxes(0, 1) if self.transposed else image
        return np.ascontiguousarray(mirrored[:: self.down, :: self.across])

    def undo_nuclei(self, nuclei: Nuclei, width: int, height: int) -> Nuclei:
        """Bring them back to the tile as it was given, which has this size."""
        found, rays = nuclei.copy(), np.arange(RAYS)
        x, y = (nuclei["y"], nuclei["x"]) if self.transposed else (nuclei["x"], nuclei["y"])
        found["x"], found["y"] = x if self.across > 0 else width - x, y if self.down > 0 else height - y
        rays = self.down * (rays if self.across > 0 else RAYS // 2 - rays)
        found["radii"] = nuclei["radii"][:, (RAYS // 4 - rays if self.transposed else rays) % RAYS]
        return found
