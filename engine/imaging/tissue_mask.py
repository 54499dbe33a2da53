"""Telling tissue from glass.

No colour is safe to call glass: lamps and cameras make it grey, green or yellow, and darker in the corners.
But glass is smooth, while tissue is full of nuclei and fibres that are darker than what lies beside them.
Tissue is where such details crowd together, with the stained, smooth matter that adjoins it.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.resample import resized
from engine.imaging.source import ImageSource, Mask, Pixels

MASK_SIDE = 4096

_TILE_PIXELS = 256**2
# Lengths and areas are in pixels of the reduced image, contrasts in grey levels.
_DETAIL_WIDTH = 15
_CONTRAST_RANGE = (5.0, 16.0)
_CONTRAST_OVER_NOISE = 1.8
_CROWDED = 0.14
_DUST_AREA = 500
_STAINED = 12


def tissue_share(pixels: Pixels) -> float:
    """The share of one tile that is tissue, 0 to 1."""
    return float(tile_tissue(pixels).mean())


def tile_tissue(pixels: Pixels) -> Mask:
    """A reduced mask that spans one tile. Narrow gaps within the tissue count as tissue."""
    height, width = pixels.shape[:2]
    # Shrinking by a whole number is several times quicker.
    shrink = min(width, height, max(1, round(math.sqrt(width * height / _TILE_PIXELS))))
    height, width = height // shrink, width // shrink
    return tissue_in(resized(pixels[: height * shrink, : width * shrink], (width, height)))


def find_tissue(source: ImageSource) -> Mask:
    """A mask that spans `source.info.bounds`, at most MASK_SIDE long. It errs towards tissue."""
    return tissue_in(overview_of(source))


def overview_of(source: ImageSource) -> Pixels:
    """The picture in which an image's tissue is found."""
    bounds = source.info.bounds
    # Reduced as far as a tile is, if there are pixels to spare, so that the two agree on what is noise.
    side = max(bounds.width, bounds.height)
    return source.thumbnail(min(MASK_SIDE, max(side // 2, math.isqrt(_TILE_PIXELS))))


def tissue_in(pixels: Pixels) -> Mask:
    """The mask of pixels that are reduced already."""
    red, green, blue = cv2.split(pixels)
    detailed = _without_dust(_crowded_details(green))
    if not detailed.any() or detailed.all():
        return detailed
    matter = detailed | _stained(red, green, blue)
    count, components = cv2.connectedComponents(matter.view(np.uint8))
    labels = np.asarray(components, np.int32)
    has_detail = np.zeros(count, bool)
    has_detail[labels[detailed]] = True
    return has_detail[labels]


def _crowded_details(green: NDArray[Any]) -> Mask:
    """Where dark details crowd together in green, which both dyes absorb most.

    A black top-hat finds them, and is blind to shading and to the edge of a field stop.
    """
    smooth = cv2.GaussianBlur(green, (0, 0), 1.2)
    window = (_DETAIL_WIDTH, _DETAIL_WIDTH)
    # Without a margin, shading that darkens towards the frame would look like a groove along it.
    margin = _DETAIL_WIDTH // 2
    padded = cv2.copyMakeBorder(smooth, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    darkness = cv2.morphologyEx(padded, cv2.MORPH_BLACKHAT, np.ones(window, np.uint8))
    darkness = darkness[margin:-margin, margin:-margin]
    # Tissue's own grain passes for noise in this estimate, hence the upper limit.
    noise = 1.48 * np.median(cv2.absdiff(green, smooth)[::3, ::3])
    details = darkness > int(np.clip(_CONTRAST_OVER_NOISE * (noise + 1), *_CONTRAST_RANGE))
    return cv2.blur(details.view(np.uint8) * np.uint8(255), window) > int(255 * _CROWDED)


def _without_dust(mask: Mask) -> Mask:
    """Not with scikit-image, whose import would hold up the window's start."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    is_large = statistics[:, cv2.CC_STAT_AREA] >= min(_DUST_AREA, mask.size // 4)
    return mask & is_large[np.asarray(labels, np.int32)]


def _stained(red: NDArray[Any], green: NDArray[Any], blue: NDArray[Any]) -> Mask:
    """Pinker or more purple than the brightest pixels, which are the nearest thing to glass."""
    pinkness = ((red.astype(np.int16) + blue) >> 1) - green
    brightness = green[::3, ::3]
    glass = np.median(pinkness[::3, ::3][brightness >= np.quantile(brightness, 0.9)])
    return np.asarray(pinkness > int(glass) + _STAINED)
