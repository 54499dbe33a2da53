"""An image cut into tiles at halving resolutions, and a bounded cache of them."""

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage

from engine.box import Box

TILE = 512
CACHE_BYTES = 200 * 2**20  # Holds all the tiles of a 4K view, at the least favourable zoom.


class Tile(NamedTuple):
    level: int  # A tile's pixel is 2**level image pixels wide.
    column: int
    row: int

    def parent(self) -> "Tile":
        return Tile(self.level + 1, self.column // 2, self.row // 2)

    def children(self) -> list["Tile"]:
        return [Tile(self.level - 1, 2 * self.column + i, 2 * self.row + j) for j in (0, 1) for i in (0, 1)]


@dataclass(frozen=True)
class Pyramid:
    bounds: Box

    @property
    def top(self) -> Tile:
        """The one tile that shows everything."""
        return Tile(max(0, math.ceil(math.log2(max(self.bounds.width, self.bounds.height) / TILE))), 0, 0)

    def level_for(self, scale: float) -> int:
        """The level to show at `scale` device pixels an image pixel. Enlarging by 7% goes unseen."""
        return min(self.top.level, max(0, math.floor(0.1 - math.log2(scale))))

    def covering(self, view: QRectF, level: int) -> list[Tile]:
        """The tiles in view, the central ones first."""
        side = TILE << level
        view = view.translated(-self.bounds.x, -self.bounds.y)
        view = view.intersected(QRectF(0, 0, self.bounds.width, self.bounds.height))
        columns = range(int(view.left() // side), math.ceil(view.right() / side))
        rows = range(int(view.top() // side), math.ceil(view.bottom() / side))
        middle = (view.center().x() / side - 0.5, view.center().y() / side - 0.5)
        tiles = [Tile(level, column, row) for row in rows for column in columns]
        return sorted(tiles, key=lambda tile: math.dist(tile[1:], middle))

    def box(self, tile: Tile, margin: int = 0) -> Box:
        side, bounds = TILE << tile.level, self.bounds
        x, y = bounds.x + tile.column * side, bounds.y + tile.row * side
        left, top = max(bounds.x, x - margin), max(bounds.y, y - margin)
        right, bottom = min(bounds.right, x + side + margin), min(bounds.bottom, y + side + margin)
        return Box(left, top, right - left, bottom - top)

    def read_box(self, tile: Tile) -> Box:
        """Level 0 gets enlarged, so it carries a pixel of its neighbours to interpolate across the joins."""
        return self.box(tile, margin=1 if tile.level == 0 else 0)

    def read_size(self, tile: Tile) -> tuple[int, int]:
        box = self.read_box(tile)
        return math.ceil(box.width / 2**tile.level), math.ceil(box.height / 2**tile.level)


class TileCache:
    """Forgets the least recently used tiles beyond `limit` bytes."""

    def __init__(self, limit: int = CACHE_BYTES) -> None:
        self._limit = limit
        self._images: OrderedDict[Tile, QImage] = OrderedDict()
        self._bytes = 0

    def get(self, tile: Tile) -> QImage | None:
        if tile in self._images:
            self._images.move_to_end(tile)
        return self._images.get(tile)

    def put(self, tile: Tile, image: QImage) -> None:
        if tile in self._images:
            return
        self._images[tile] = image
        self._bytes += image.sizeInBytes()
        while self._bytes > self._limit:
            self._bytes -= self._images.popitem(last=False)[1].sizeInBytes()

    def clear(self) -> None:
        self._images.clear()
        self._bytes = 0
