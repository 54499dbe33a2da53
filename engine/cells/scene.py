"""A piece of an image at the one scale that every cell network works at, and views of a cell in it.

Within a scene, places are in µm from its top left corner, so that no network meets a pixel size.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from engine.box import Box
from engine.imaging.source import ImageSource, Pixels
from engine.learning.splits import Floats

MPP = 0.25
GLASS = 245
"""The grey that bare glass is given, whatever the lamp."""

RADII = np.geomspace(1.2, 44.0, 48)
"""The rings of a polar view, in µm: dense in the nucleus, and out to the edge of a superficial cell."""

_LEVELS = 4
# The first ring that is read from each level, so that a sample averages about as much as it stands for.
_BANDS = (0, *np.searchsorted(RADII, (4.0, 8.0, 16.0)), len(RADII))
_MOST_GAIN = 2.2  # An image that needs more shows no glass.
_HALO = 1.0  # µm kept round an isolated cell, so that its own edge shows.


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    origin: tuple[float, float] = (0.0, 0.0)  # In the image's level-0 pixels.
    mpp: float = MPP  # Of the image.
    on_glass: bool = False  # Beyond the edge lies glass. Otherwise the scene is mirrored there.

    @property
    def size(self) -> Floats:
        """(width, height) in µm."""
        return np.array(self.pixels.shape[1::-1]) * MPP

    def to_image(self, places: Floats) -> Floats:
        return places / self.mpp + self.origin

    def from_image(self, points: Floats) -> Floats:
        return (points - self.origin) * self.mpp

    @cached_property
    def levels(self) -> list[Pixels]:
        levels = [self.pixels]
        while len(levels) < _LEVELS:
            last = levels[-1]
            even = cv2.copyMakeBorder(last, 0, last.shape[0] % 2, 0, last.shape[1] % 2, cv2.BORDER_REPLICATE)
            half = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            levels.append(np.asarray(half, np.uint8))
        return levels

    def polar(self, centre: Floats, angles: Floats, radii: Floats = RADII) -> Pixels:
        """(rings, angles, 3). Turning a cell shifts this view sideways, and enlarging it shifts it down."""
        spots = rays(centre, angles, radii[:, None]).astype(np.float32)
        return np.concatenate(
            [
                cv2.remap(
                    pixels,
                    spots[_BANDS[level] : _BANDS[level + 1]] / (MPP * 2**level) - 0.5,
                    None,
                    cv2.INTER_LINEAR,
                    borderMode=self._border(self.on_glass),
                    borderValue=(GLASS,) * 3,
                )
                for level, pixels in enumerate(self.levels)
            ]
        )

    def window(
        self, centre: Floats, side: int, mpp: float, turn: Floats | None = None, *, on_glass: bool = False
    ) -> Pixels:
        """A square of `side` pixels of `mpp` µm. `turn` is a 2×2 matrix from its axes to the scene's."""
        level = int(np.clip(np.log2(mpp / MPP) + 0.4, 0, _LEVELS - 1))
        step = MPP * 2**level
        axes = (np.eye(2) if turn is None else turn) * mpp / step
        shift = centre / step - 0.5 - axes.sum(axis=1) * (side - 1) / 2
        view = cv2.warpAffine(
            self.levels[level],
            np.column_stack([axes, shift]),
            (side, side),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=self._border(on_glass or self.on_glass),
            borderValue=(GLASS,) * 3,
        )
        return np.asarray(view, np.uint8)

    def isolated(self, outline: Floats) -> "Scene":
        """Only what is inside `outline`, on endless glass: nothing is left of the crop's size or border."""
        inside = cv2.dilate(filled(outline / MPP, self.pixels.shape[:2]), _disc(round(_HALO / MPP)))
        share = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 1.5, borderType=cv2.BORDER_CONSTANT)
        pixels = GLASS + share[..., None] * (self.pixels - np.float32(GLASS))
        return Scene(pixels.round().astype(np.uint8), self.origin, self.mpp, on_glass=True)

    @staticmethod
    def _border(on_glass: bool) -> int:
        return cv2.BORDER_CONSTANT if on_glass else cv2.BORDER_REFLECT


def read_scene(source: ImageSource, box: Box, mpp: float) -> Scene:
    size = (max(1, round(box.width * mpp / MPP)), max(1, round(box.height * mpp / MPP)))
    return Scene(_balanced(source.read(box, size)), (box.x, box.y), mpp)


def spokes(count: int, start: float = 0.0) -> Floats:
    return start + np.arange(count) * (2 * np.pi / count)


def rays(centre: Floats, angles: Floats, radii: Floats) -> Floats:
    """(..., angles, 2): the places at `radii` from `centre`."""
    return centre + np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1)


def random_turn(rng: np.random.Generator) -> Floats:
    """Any rotation, mirrored half of the time."""
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin], [sin, cos]]) * (1, rng.choice((-1, 1)))


def filled(outline: Floats, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """1 in the pixels whose centres lie inside `outline`, which is in pixels."""
    mask = np.zeros(shape, np.uint8)
    low = np.clip(outline.min(axis=0), 0, shape[::-1]).astype(int)
    high = np.clip(outline.max(axis=0) + 1, 0, shape[::-1]).astype(int)
    y, x = np.ogrid[low[1] : high[1], low[0] : high[0]]
    mask[low[1] : high[1], low[0] : high[0]] = shapely.contains_xy(shapely.Polygon(outline), x + 0.5, y + 0.5)
    return mask


def _disc(radius: int) -> NDArray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _balanced(pixels: Pixels) -> Pixels:
    """The brightest part is taken for glass."""
    sample = pixels[::3, ::3].reshape(-1, 3)
    brightness = sample.sum(axis=1)
    lamp = np.median(sample[brightness >= np.quantile(brightness, 0.96)], axis=0)
    gains = GLASS / np.maximum(lamp, GLASS / _MOST_GAIN)
    return np.asarray(cv2.transform(pixels, np.diag(gains)), np.uint8)
