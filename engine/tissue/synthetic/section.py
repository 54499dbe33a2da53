"""A section as two maps of dye, and how it looks under a microscope."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from engine.imaging.source import Pixels
from engine.tissue.synthetic.fields import Field, Mask, Points, Shape, blur, noise, outlines

_SUBPIXEL_BITS = 4
_DYE_STEP = 1 / 100  # OpenCV smooths edges only on 8-bit images.


@dataclass(frozen=True)
class Nucleus:
    """A kind of nucleus."""

    radius: float
    elongation: float
    dye: float
    spread: float = 0.12  # Of the logarithm of the radius.
    roughness: float = 0.05
    membrane: float = 1.25  # Dye at the rim, against that in the middle.
    nucleolus: float = 0.0  # The share of nuclei that show one.


class Section:
    """Structures are painted in order, each over the last. Nuclei lie on top of them all."""

    def __init__(self, rng: Generator, shape: Shape) -> None:
        self.rng = rng
        self.shape = shape
        self.haematoxylin: Field = np.zeros(shape, np.float32)
        self.eosin: Field = np.zeros(shape, np.float32)
        self.grain = noise(rng, shape, 1.9)
        self.mottle = noise(rng, shape, 6)
        self._nuclei = np.zeros(shape, np.uint8)

    def paint(self, cover: Field | Mask, haematoxylin: Field | float, eosin: Field | float) -> None:
        for layer, dye in ((self.haematoxylin, haematoxylin), (self.eosin, eosin)):
            change = dye - layer
            change *= cover
            layer += change

    def add_nuclei(self, kind: Nucleus, centres: Points, angles: NDArray[np.float64] | None = None) -> None:
        """`angles` give the long axes, in radians; without them, the nuclei lie any way."""
        rng, count = self.rng, len(centres)
        angles = rng.uniform(0, np.pi, count) if angles is None else angles + rng.normal(0, 0.2, count)
        radii = kind.radius * rng.lognormal(0, kind.spread, count)
        elongation = kind.elongation ** rng.uniform(0.4, 1.4, count)
        rings = _subpixel(outlines(rng, centres, radii, elongation, angles, kind.roughness, 12))
        # A nucleus that the blade only grazed is paler.
        dyes = kind.dye / _DYE_STEP * rng.triangular(0.5, 1, 1.45, count)
        for ring, dye in zip(rings, dyes.tolist(), strict=True):
            cv2.fillPoly(self._nuclei, [ring], dye, cv2.LINE_8, _SUBPIXEL_BITS)
            cv2.polylines(self._nuclei, [ring], True, dye * kind.membrane, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        spots = _subpixel(centres + rng.normal(0, 0.2, (count, 2)) * radii[:, None])
        for i in np.flatnonzero(rng.random(count) < kind.nucleolus):
            radius = int(0.2 * radii[i] * 2**_SUBPIXEL_BITS)
            cv2.circle(self._nuclei, spots[i].tolist(), radius, 2 * dyes[i], -1, cv2.LINE_AA, _SUBPIXEL_BITS)

    def dyes(self) -> Field:
        """(height, width, 2): haematoxylin and eosin, as a lens of modest aperture sees them."""
        nuclei = self._nuclei * np.float32(_DYE_STEP)
        beside = 1 - 0.65 * np.minimum(2 * nuclei, 1)
        nuclei *= 1 + 0.24 * self.grain
        dyes = cv2.merge([self.haematoxylin * beside + nuclei, self.eosin * beside])
        return blur(np.maximum(dyes, 0, out=dyes), 0.6)


def photographed(rng: Generator, dyes: Field) -> Pixels:
    """Beer-Lambert mixing, with the hues, strengths and lamp of a laboratory drawn by `rng`."""
    haematoxylin = rng.normal((1.05, 1.38, 0.58), (0.07, 0.05, 0.04)) * rng.uniform(0.8, 1.1)
    eosin = rng.normal((0.11, 1.0, 0.42), (0.025, 0.05, 0.045)) * rng.uniform(0.65, 1.1)
    lamp = rng.uniform(238, 248) + rng.normal(0, 2, 3)
    light = cv2.transform(dyes, np.column_stack([-haematoxylin, -eosin, np.log(lamp)]))
    cv2.exp(light, light)
    light += rng.integers(-2, 3, light.shape, np.int8)
    return np.asarray(cv2.convertScaleAbs(np.maximum(light, 0, out=light)), np.uint8)


def _subpixel(points: NDArray[np.float64]) -> NDArray[np.int32]:
    return np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
