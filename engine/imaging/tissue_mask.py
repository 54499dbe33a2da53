"""Telling tissue from glass.

No colour is safe to call glass: lamps and cameras make it grey, green or yellow, and darker in the corners.
But glass is smooth, and tissue has detail at the scale of cells. So tissue is where the image has more
such detail than its own noise explains.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.resample import resized
from engine.imaging.source import ImageSource, Pixels

MASK_SIDE = 4096
_TILE_SIDE = 256


def tissue_share(pixels: Pixels) -> float:
    """The share of one tile that is tissue, 0 to 1."""
    height, width = pixels.shape[:2]
    scale = min(1.0, _TILE_SIDE / (width * height) ** 0.5)
    return float(_mask(resized(pixels, (max(1, round(width * scale)), max(1, round(height * scale))))).mean())


def find_tissue(source: ImageSource) -> NDArray[np.bool_]:
    """A mask that spans `source.info.bounds`, at most MASK_SIDE long."""
    return _mask(source.thumbnail(MASK_SIDE))


def _mask(pixels: Pixels) -> NDArray[np.bool_]:
    green = pixels[..., 1].astype(np.float32)
    detail = np.abs(cv2.GaussianBlur(green, (0, 0), 1) - cv2.GaussianBlur(green, (0, 0), 2.5))
    return np.asarray(cv2.blur((detail > 1.5).astype(np.float32), (15, 15)) > 0.3)
