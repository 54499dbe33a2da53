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
_DARKNESS = -np.log10(np.maximum(np.arange(256, dtype=np.float32), 1))  # A density, but for the lamp.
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
        """(height, width, 3): the amounts of haematoxylin, of the second dye, and of what is neither."""
        dyes = self.haematoxylin, self.second
        unmixing = np.linalg.pinv(np.array([*dyes, np.cross(*dyes)])).T
        lamp = unmixing @ np.log10(self.glass)
        return np.asarray(cv2.transform(cv2.LUT(pixels, _DARKNESS), np.c_[unmixing, lamp]), np.float32)


def standard_stains(kind: Stain) -> Stains:
    second = _EOSIN if kind is Stain.HE else _DAB
    return Stains(kind=kind, haematoxylin=_rounded(_HAEMATOXYLIN), second=_rounded(second))


def estimate_stains(pixels: Pixels, kind: Stain) -> Stains:
    """The image's most extreme hues (Macenko et al., 2009). A dye that it hardly shows keeps its standard."""
    samples = _sampled(pixels)
    glass = glass_colour(samples.T)
    standard, density = standard_stains(kind), _stained(samples, glass, 2 * _STAINED)
    colours = {"haematoxylin": standard.haematoxylin, "second": standard.second}
    if (count := density.shape[1]) >= _LEAST_PIXELS:
        hues = density / np.linalg.norm(density, axis=0)
        few = max(count // 50, _LEAST_PIXELS // 4)
        towards_second = np.subtract(standard.second, standard.haematoxylin, dtype=np.float32) @ hues
        extremes = [np.argpartition(side * towards_second, few)[:few] for side in (1, -1)]
        if kind is Stain.HDAB:  # Its dyes seldom mix, so the most extreme hues would be only noise.
            blueness = hues[0] - hues[2]
            # Under a brown haze a pale counterstain is grey, and that grey must not count as DAB.
            is_blue = blueness > np.clip(np.quantile(blueness, 0.92), _GREY, _HUED)
            extremes = [np.flatnonzero(is_blue), np.flatnonzero(blueness < -_HUED)]
        for name, extreme in zip(colours, extremes, strict=True):
            if len(extreme) < _LEAST_PIXELS // 4:
                continue
            found = density[:, extreme].mean(axis=1)
            found /= np.linalg.norm(found)
            if found @ colours[name] > np.cos(np.radians(_FARTHEST_DEGREES)):
                colours[name] = _rounded(found)
    return standard.model_copy(update={**colours, "glass": glass})


def _stained(samples: NDArray[np.uint8], glass: Colour, least: float) -> NDArray[np.float32]:
    """(3, pixels): the densities of those that hold dye and are not black."""
    density = np.asarray(cv2.LUT(samples, _DARKNESS) + np.log10(glass, dtype=np.float32)[:, None], np.float32)
    return density.compress((density.mean(axis=0) > least) & (density.max(axis=0) < 1.3), axis=1)


def _sampled(pixels: Pixels) -> NDArray[np.uint8]:
    """(3, pixels), since numpy is many times quicker along a colour than across the three."""
    every = pixels.reshape(-1, 3)
    return np.ascontiguousarray(every[:: -(-len(every) // _MOST_SAMPLES)].T)


def _rounded(colour: NDArray) -> Colour:
    red, green, blue = (round(float(value), 3) for value in colour)
    return red, green, blue
