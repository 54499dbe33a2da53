"""Which stains a section has, and how much of each lies in a pixel. No torch.

The separation is Ruifrok and Johnston's (2001), with scikit-image's colours as the standard ones. Amounts are
optical densities to the base 10, as in QuPath.
"""

from enum import StrEnum
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from skimage.color import rgb_from_hed

from engine.imaging.source import Pixels
from engine.imaging.stain import glass_colour

Colour = tuple[float, float, float]
Light = Annotated[float, Field(ge=1, le=255)]

_HAEMATOXYLIN, _EOSIN, _DAB = rgb_from_hed / np.linalg.norm(rgb_from_hed, axis=1, keepdims=True)
_STAINED = 0.07  # Mean density.
_HUED = 0.25  # By this much more of red than of blue is absorbed in a blue pixel, and the reverse in a brown.
_GREY = -0.08
_LEAST_PIXELS = 200
_MOST_SAMPLES = 200_000
_FARTHEST_DEGREES = 22  # An estimate further than this from the standard colour is of another dye.


class Stain(StrEnum):
    HE = "he"
    HDAB = "hdab"

    @property
    def words(self) -> str:
        return "H&E" if self is Stain.HE else "haematoxylin and DAB"


class Stains(BaseModel):
    """Each dye's colour is the direction of its densities in red, green and blue."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Stain
    haematoxylin: Colour
    second: Colour  # Eosin or DAB.
    glass: tuple[Light, Light, Light] = (255, 255, 255)

    def separate(self, pixels: Pixels) -> NDArray[np.float32]:
        """(height, width, 2): the amounts of haematoxylin and of the second dye."""
        unmixing = np.linalg.pinv([self.haematoxylin, self.second]).T
        return np.asarray(cv2.transform(_density(pixels, self.glass), unmixing), np.float32)


def standard_stains(kind: Stain) -> Stains:
    second = _EOSIN if kind is Stain.HE else _DAB
    return Stains(kind=kind, haematoxylin=_rounded(_HAEMATOXYLIN), second=_rounded(second))


def estimate_stains(pixels: Pixels, kind: Stain) -> Stains:
    """The image's most extreme hues (Macenko et al., 2009). A dye that it hardly shows keeps its standard."""
    glass = glass_colour(_sampled(pixels)[0])
    standard, density = standard_stains(kind), _stained(pixels, glass, 2 * _STAINED)
    colours = {"haematoxylin": standard.haematoxylin, "second": standard.second}
    if len(density) >= _LEAST_PIXELS:
        hues = density / np.linalg.norm(density, axis=1, keepdims=True)
        order = np.argsort(hues @ np.subtract(standard.second, standard.haematoxylin))
        few = max(len(order) // 50, _LEAST_PIXELS // 4)
        extremes = [order[:few], order[-few:]]
        if kind is Stain.HDAB:  # Its dyes seldom mix, so the most extreme hues would be only noise.
            blueness = hues[:, 0] - hues[:, 2]
            # Under a brown haze a pale counterstain is grey, and that grey must not count as DAB.
            is_blue = blueness > np.clip(np.quantile(blueness, 0.92), _GREY, _HUED)
            extremes = [np.flatnonzero(is_blue), np.flatnonzero(blueness < -_HUED)]
        for name, extreme in zip(colours, extremes, strict=True):
            if len(extreme) < _LEAST_PIXELS // 4:
                continue
            found = density[extreme].mean(axis=0)
            found /= np.linalg.norm(found)
            if found @ colours[name] > np.cos(np.radians(_FARTHEST_DEGREES)):
                colours[name] = _rounded(found)
    return standard.model_copy(update={**colours, "glass": glass})


def _stained(pixels: Pixels, glass: Colour, least: float) -> NDArray[np.float32]:
    """(pixels, 3): the densities of those that hold dye and are not black."""
    density = _density(_sampled(pixels), glass)[0]
    return density[(density.mean(axis=1) > least) & (density.max(axis=1) < 1.3)]


def _sampled(pixels: Pixels) -> Pixels:
    every = pixels.reshape(1, -1, 3)
    return np.ascontiguousarray(every[:, :: -(-every.shape[1] // _MOST_SAMPLES)])


def _density(pixels: Pixels, glass: Colour) -> NDArray[np.float32]:
    table = -np.log10(np.maximum(np.arange(256), 1)[:, None, None] / np.array(glass))
    return np.asarray(cv2.LUT(pixels, table.astype(np.float32)), np.float32)


def _rounded(colour: NDArray) -> Colour:
    red, green, blue = (round(float(value), 3) for value in colour)
    return red, green, blue
