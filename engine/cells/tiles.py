"""Cutting a field or a region into scenes of bounded size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.source import ImageSource
from engine.learning.splits import Floats, Ints

_SIDE = 500.0  # µm. A photomicrograph at 40× is one tile.
_MARGIN = 48.0  # µm: as far as any view of a cell reaches.
_LARGEST_CELL = 250.0  # µm along a side of an image of one cell.


@dataclass(frozen=True)
class Tile:
    own: Box  # The tiles' own parts do not overlap.
    read: Box


class Grid:
    """Equal tiles over `region`, each read with as much of its surroundings as the image has."""

    def __init__(self, source: ImageSource, region: Box, mpp: float) -> None:
        self._width, self._height, self._margin = source.info.width, source.info.height, int(_MARGIN / mpp)
        self._xs, self._ys = (
            np.linspace(start, start + side, math.ceil(side * mpp / _SIDE) + 1).round().astype(int)
            for start, side in ((region.x, region.width), (region.y, region.height))
        )

    def tiles(self) -> list[Tile]:
        return [self._tile(i, j) for j in range(len(self._ys) - 1) for i in range(len(self._xs) - 1)]

    def holding(self, points: Floats) -> Iterator[tuple[Tile, Ints]]:
        """Each tile that has any of `points`, with their indices."""
        columns = np.searchsorted(self._xs[1:-1], points[:, 0], "right")
        rows = np.searchsorted(self._ys[1:-1], points[:, 1], "right")
        for column, row in sorted(set(zip(columns.tolist(), rows.tolist(), strict=True))):
            yield self._tile(column, row), np.flatnonzero((columns == column) & (rows == row))

    def _tile(self, column: int, row: int) -> Tile:
        left, right = self._xs[column : column + 2].tolist()
        top, bottom = self._ys[row : row + 2].tolist()
        x, y = max(0, left - self._margin), max(0, top - self._margin)
        far, low = min(self._width, right + self._margin), min(self._height, bottom + self._margin)
        return Tile(Box(left, top, right - left, bottom - top), Box(x, y, far - x, low - y))


def whole(source: ImageSource) -> Box:
    return Box(0, 0, source.info.width, source.info.height)


def one_cell(source: ImageSource, mpp: float) -> Box:
    """All of an image that is said to show one cell."""
    box = whole(source)
    if (side := max(box.width, box.height) * mpp) > _LARGEST_CELL:
        raise EvidiaError(
            f"{source.path}: at {mpp:g} µm a pixel it is {side:.0f} µm across, too large for one cell. "
            "Check the pixel size, or treat it as a field."
        )
    return box


def check_points(source: ImageSource, points: Floats) -> None:
    width, height = source.info.width, source.info.height
    for x, y in points:
        if not (0 <= x <= width and 0 <= y <= height):
            raise EvidiaError(f"{source.path}: the point ({x:g}, {y:g}) is off the {width}×{height} image.")
