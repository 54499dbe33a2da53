"""The order in which an image's tiles are analysed. It changes no result, only how soon a lesion shows."""

import math

import numpy as np

from engine.box import Box
from engine.imaging.source import Pixels
from engine.imaging.stain import stain_densities
from engine.imaging.tiling import Tiling, mask_under

# The rest keep the file's order, in which neighbours share the strips or tiles that had to be decoded.
_FIRST_SHARE = 0.2
_DENSEST_SHARE = 0.1  # Of a tile's pixels. A small focus fills no more.


def likeliest_first(tiling: Tiling, bounds: Box) -> list[int]:
    """The tiles' numbers, starting with those that are richest in haematoxylin, and so in nuclei."""
    if tiling.overview is None:
        return list(range(len(tiling.tiles)))
    richness = np.array([_richness(mask_under(tiling.overview, bounds, tile.box)) for tile in tiling.tiles])
    first, rest = np.split(np.argsort(-richness, kind="stable"), [math.ceil(_FIRST_SHARE * len(richness))])
    return [*first.tolist(), *np.sort(rest).tolist()]


def _richness(pixels: Pixels) -> float:
    haematoxylin = stain_densities(pixels)[..., 0].ravel()
    start = int((1 - _DENSEST_SHARE) * len(haematoxylin))
    return float(np.partition(haematoxylin, start)[start:].mean())
