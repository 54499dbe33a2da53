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

Colour = tuple[float, float, float]
Light = Annotated[float, Field(ge=1, le=255)]

_HAEMATOXYLIN, _EOSIN, _DAB = rgb_from_hed / np.linalg.norm(rgb_from_hed, axis=1, keepdims=True)
_PINK = np.cross(_DAB, _HAEMATOXYLIN) / np.linalg.norm(np.cross(_DAB, _HAEMATOXYLIN))
_PINK *= np.sign(_PINK @ _EOSIN)
_GREY, _GREEN, _DARK_GROUND = 0.12, -0.22, 60
_STAINED = 0.07  # Mean density.
_HUED = 0.25  # By this much more of red than of blue is absorbed in a blue pixel, and the reverse in a brown.
_LEAST_PIXELS = 200
_MOST_SAMPLES = 200_000
_FARTHEST_DEGREES = 16  # An estimate further than this from the standard colour is of another dye.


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
    glass = _glass(pixels)
    standard, density = standard_stains(kind), _stained(pixels, glass, 2 * _STAINED)
    colours = {"haematoxylin": standard.haematoxylin, "second": standard.second}
    if len(density) >= _LEAST_PIXELS:
        hues = density / np.linalg.norm(density, axis=1, keepdims=True)
        order = np.argsort(hues @ np.subtract(standard.second, standard.haematoxylin))
        few = max(len(order) // 50, _LEAST_PIXELS // 4)
        extremes = [order[:few], order[-few:]]
        if kind is Stain.HDAB:  # Its dyes seldom mix, so the most extreme hues would be only noise.
            red, _, blue = hues.T
            extremes = [np.flatnonzero(red > blue + _HUED), np.flatnonzero(blue > red + _HUED)]
        for name, extreme in zip(colours, extremes, strict=True):
            if len(extreme) < _LEAST_PIXELS // 4:
                continue
            found = density[extreme].mean(axis=0)
            found /= np.linalg.norm(found)
            if found @ colours[name] > np.cos(np.radians(_FARTHEST_DEGREES)):
                colours[name] = _rounded(found)
    return standard.model_copy(update={**colours, "glass": glass})


def recognise_stain(pixels: Pixels, nuclei: Pixels) -> Stain | None:
    """None if the colours are neither's, as in a grey image, a trichrome or a fluorescent one.

    `nuclei` are the colours at the centres of the nuclei, as one row.
    """
    glass = _glass(pixels)
    density = _stained(pixels, glass, _STAINED)
    if len(density) < _LEAST_PIXELS or np.median(pixels.max(axis=2)) < _DARK_GROUND:
        return None
    hues = density / np.linalg.norm(density, axis=1, keepdims=True)
    # No mixture of haematoxylin and DAB has any of this; eosin has much, and green dyes less than none.
    greenest, usual, pinkest = np.quantile(hues @ _PINK, [0.25, 0.5, 0.9])
    if np.quantile(np.ptp(hues, axis=1), 0.9) < _GREY or greenest < _GREEN:
        return None
    red, _, blue = _density(nuclei, glass)[0].T
    is_brown = blue > red + 0.1
    if usual < 0.12 and is_brown.sum() >= max(3, 0.01 * len(is_brown)):
        return Stain.HDAB
    # Where the collagen is stained with saffron there is little eosin, but it still turns the nuclei purple.
    red, green, blue = hues.T
    is_purple = (
        np.count_nonzero((red > blue + 0.1) & (green > red + 0.02)) > np.count_nonzero(red > blue + 0.1) / 2
    )
    return Stain.HE if pinkest > 0.1 or is_purple else Stain.HDAB


def _glass(pixels: Pixels) -> Colour:
    """The brightest pixels if they can be glass. Where tissue fills the view, a white lamp as bright."""
    samples = _sampled(pixels)[0]
    light = samples.sum(axis=1)
    brightest = np.median(samples[light >= np.quantile(light, 0.98)], axis=0)
    red, green, blue = np.maximum(brightest, 1).tolist()
    is_pink = (red + blue) / 2 - green > 12
    return (max(red, green, blue),) * 3 if is_pink else (red, green, blue)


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
