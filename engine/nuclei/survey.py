"""The tiles in which nuclei are sought, and what comes of each. No torch.

Tiles lie on one grid from the image's corner, whatever region is asked for, so a tile serves every region.
The network sees a margin round each, wide enough to find the same centres as in the tile beside it. A nucleus
belongs to the tile that holds its centre's peak, so none is doubled, lost or cut at a seam.
"""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.flaws import Flaw
from engine.imaging.source import ImageSource, Mask
from engine.imaging.tiling import MOST_TILES, area_of, mask_under
from engine.imaging.tissue_mask import find_tissue
from engine.nuclei.stains import Stains
from engine.nuclei.table import WORKING_MPP, Nuclei

COARSEST_MPP = 1.1

# Tiles and margins are whole blocks, which the network's coarsest layer sees as one place.
BLOCK = 16
TILE_BLOCKS, MARGIN_BLOCKS = 64, 3


class Unreadable(EvidiaError):
    """There is nothing in the image that can be counted."""


class Section(BaseModel):
    """All that a tile's result depends on, besides its pixels and the model."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    mpp: float = Field(gt=0)
    mpp_estimated: bool = False
    stains: Stains


@dataclass(frozen=True)
class TileResult:
    box: Box
    nuclei: Nuclei
    tissue: NDArray[np.bool_]  # A small mask that spans the box: the tissue in which nuclei were sought.
    unread: NDArray[np.bool_]  # Likewise, the tissue that was left out.
    flaws: tuple[Flaw, ...] = ()  # Why it was.

    def tissue_mm2(self, mpp: float, region: BaseGeometry | None = None) -> float:
        return self._mm2(self.tissue, mpp, region)

    def unread_mm2(self, mpp: float, region: BaseGeometry | None = None) -> float:
        return self._mm2(self.unread, mpp, region)

    def _mm2(self, mask: NDArray[np.bool_], mpp: float, region: BaseGeometry | None) -> float:
        box, area = self.box, float(self.box.area)
        if region is not None and not region.covers(area_of(box)):
            area = region.intersection(area_of(box)).area
            xs = box.x + (np.arange(mask.shape[1]) + 0.5) * box.width / mask.shape[1]
            ys = box.y + (np.arange(mask.shape[0]) + 0.5) * box.height / mask.shape[0]
            mask = mask[shapely.contains_xy(region, xs, ys[:, None])]
        return float(mask.mean()) * area * mpp**2 / 1e6 if mask.size else 0.0


def block_side(mpp: float) -> int:
    """A block in level-0 pixels. It is whole, in a pyramid's next level too, so all tiles resample alike."""
    side = BLOCK * WORKING_MPP / mpp
    step = 4 if side >= 48 else 1
    return max(1, round(side / step) * step)


def tile_at(bounds: Box, mpp: float, x: float, y: float) -> Box:
    """The tile that holds a point, or the nearest one."""
    side = TILE_BLOCKS * block_side(mpp)
    left = int(min(max(x, bounds.x), bounds.right - 1)) // side * side
    top = int(min(max(y, bounds.y), bounds.bottom - 1)) // side * side
    right, bottom = min(left + side, bounds.right), min(top + side, bounds.bottom)
    left, top = max(left, bounds.x), max(top, bounds.y)
    return Box(left, top, right - left, bottom - top)


def tiles_of(source: ImageSource, section: Section, region: BaseGeometry | None = None) -> list[Box]:
    """The tiles that reach into the region, row by row. Of a whole slide, only those with tissue."""
    bounds, side = source.info.bounds, TILE_BLOCKS * block_side(section.mpp)
    if bounds.area > MOST_TILES * side**2:
        raise EvidiaError(
            f"{source.path.name}: it would make over {MOST_TILES:,} tiles. Check the pixel size."
        )
    extent = area_of(bounds) if region is None else region.intersection(area_of(bounds))
    if extent.area == 0:
        return []
    left, top, right, bottom = extent.bounds
    shapely.prepare(extent)
    boxes = [
        tile_at(bounds, section.mpp, column * side, row * side)
        for row in range(int(top // side), math.ceil(bottom / side))
        for column in range(int(left // side), math.ceil(right / side))
    ]
    boxes = [box for box in boxes if extent.intersects(area_of(box)) and not extent.touches(area_of(box))]
    # Finding a slide's tissue takes as long as a few tiles do.
    if not source.info.is_slide or len(boxes) <= 9:
        return boxes
    tissue = find_tissue(source)
    return [box for box in boxes if mask_under(tissue, bounds, box).any()]


def sample_boxes(tissue: Mask, bounds: Box, side: int, count: int) -> list[Box]:
    """Up to `count` squares that stand for the image's tissue, from its fuller parts."""
    width, height = min(side, bounds.width), min(side, bounds.height)
    xs, ys = (
        np.linspace(start, start + length - part, min(math.ceil(length / part), 100)).astype(int).tolist()
        for start, length, part in ((bounds.x, bounds.width, width), (bounds.y, bounds.height, height))
    )
    boxes = [Box(x, y, width, height) for y in ys for x in xs]
    shares = np.array([mask_under(tissue, bounds, box).mean() for box in boxes])
    full = np.flatnonzero(shares > 0.6 * shares.max())
    return [boxes[i] for i in full[np.linspace(0, len(full) - 1, min(count, len(full))).astype(int)]]
