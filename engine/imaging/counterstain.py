"""Haematoxylin on its own, as in an immunostain that is negative: how to know it, and how DAB would look."""

import numpy as np
from numpy.typing import NDArray
from skimage.color import rgb_from_hed

from engine.imaging.source import Pixels
from engine.imaging.stain import glass_colour

_DAB = rgb_from_hed[2] / np.linalg.norm(rgb_from_hed[2])
_STAINED, _BLACK = 0.07, 1.3  # Optical densities to the base 10.
_LEAST_PIXELS = 200
# Eosin absorbs more green than red or blue, by over half of its density. Haematoxylin and DAB hardly do.
_PINK, _FEW_PINK = 0.12, 0.1
_FEW_WARM = 1 / 3  # Saffron, which some laboratories add to H&E, absorbs more blue than red, as DAB does.
_LAMP, _STRONG_DAB = 245, 0.7


def is_only_blue(pixels: Pixels) -> bool:
    """Whether there is stain, hardly any of it pink, and little of it orange or brown."""
    density = _density(pixels).reshape(-1, 3)
    stained = density[(density.mean(axis=1) > _STAINED) & (density.max(axis=1) < _BLACK)]
    if len(stained) < _LEAST_PIXELS:
        return False
    red, green, blue = (stained / np.linalg.norm(stained, axis=1, keepdims=True)).T
    return bool(
        np.mean(green - np.maximum(red, blue) > _PINK) < _FEW_PINK and np.mean(blue > red) < _FEW_WARM
    )


def with_dab(pixels: Pixels) -> Pixels:
    """With brown in what is darkest in the left half, as if those nuclei were positive."""
    density = np.maximum(_density(pixels), 0)
    red = density[..., :1]
    positive = np.clip(3 * (red / max(float(np.quantile(red, 0.97)), 0.01) - 0.6), 0, 1)
    positive[:, pixels.shape[1] // 2 :] = 0
    return np.asarray(_LAMP * 10 ** -(density * (1 - positive / 2) + positive * _STRONG_DAB * _DAB), np.uint8)


def _density(pixels: Pixels) -> NDArray[np.float32]:
    return -np.log10(np.maximum(pixels, 1) / np.array(glass_colour(pixels.reshape(-1, 3)), np.float32))
