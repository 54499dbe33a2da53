"""Superpixels of the part of an image that is in view."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.imaging.source import Pixels
from gui.annotate.geometry import XY
from gui.viewer.camera import Camera

Labels = NDArray[np.int32]
Segmenter = Callable[[Pixels, Callable[[Labels], None]], None]

PATCH_PIXELS = 1024 * 1024
PATCH_SIDE = 1400
MOST_ENLARGED = 4  # Beyond this, superpixels would only follow the interpolation.


@dataclass(frozen=True)
class Patch:
    """A box of the image, and the size at which to read it."""

    box: Box
    size: tuple[int, int]

    @classmethod
    def in_view(cls, camera: Camera, bounds: Box) -> "Patch | None":
        view = camera.visible()
        left, top = max(bounds.x, math.floor(view.left())), max(bounds.y, math.floor(view.top()))
        right, bottom = (
            min(bounds.right, math.ceil(view.right())),
            min(bounds.bottom, math.ceil(view.bottom())),
        )
        if right <= left or bottom <= top:
            return None
        box = Box(left, top, right - left, bottom - top)
        scale = min(
            camera.zoom,
            MOST_ENLARGED,
            math.sqrt(PATCH_PIXELS / box.area),
            PATCH_SIDE / max(box.width, box.height),
        )
        return cls(box, (max(1, round(box.width * scale)), max(1, round(box.height * scale))))


class Superpixels:
    def __init__(self, patch: Patch, labels: Labels) -> None:
        self.patch = patch
        self._labels = labels
        self._origin = np.array([patch.box.x, patch.box.y])
        self._step = np.array([patch.box.width, patch.box.height]) / labels.shape[::-1]
        self._shapes: dict[int, BaseGeometry] = {}

    def along(self, start: XY, end: XY) -> set[int]:
        """The superpixels that a straight move crosses, however fast the hand was."""
        ends = (np.array([start, end]) - self._origin) / self._step
        cells = np.floor(np.linspace(ends[0], ends[1], int(math.dist(*ends)) + 2)).astype(int)
        cells = cells[((cells >= 0) & (cells < self._labels.shape[::-1])).all(axis=1)]
        return set(self._labels[cells[:, 1], cells[:, 0]].tolist())

    def shape(self, label: int) -> BaseGeometry:
        """A superpixel's outline. It follows pixel edges, so that neighbours fit without slivers."""
        if label not in self._shapes:
            mask = self._labels == label
            rows = np.flatnonzero(mask.any(axis=1))
            row, column = np.nonzero(np.diff(mask[rows], axis=1, prepend=False, append=False))
            top = rows[row[::2]]
            runs = shapely.box(column[::2], top, column[1::2], top + 1)
            outline = shapely.simplify(shapely.union_all(runs), 0)
            self._shapes[label] = shapely.transform(outline, lambda xy: self._origin + xy * self._step)
        return self._shapes[label]
