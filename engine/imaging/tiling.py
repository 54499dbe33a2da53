"""Cutting an image into the tiles that a model sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.source import ImageInfo, ImageSource, Pixels
from engine.imaging.specimen import hidden_part
from engine.imaging.tissue_mask import overview_of, tissue_in

LEAST_TISSUE = 0.05
"""Below this share of tissue there is nothing to judge."""

MOST_TILES = 500_000

# An image up to this many times a tile's side is taken in one piece.
_WHOLE_UP_TO = 1.5


class Fit(StrEnum):
    """How an image was brought to the model's size."""

    WHOLE = "whole"
    SHRUNK = "shrunk"
    TILED = "tiled"


@dataclass(frozen=True)
class Tile:
    box: Box
    downsample: float  # Level-0 pixels to one of the model's.
    tissue_share: float = 1.0  # Of the box, counting only tissue within `region`.
    region: BaseGeometry | None = None  # If given, only this part of the box is judged.

    @property
    def size(self) -> tuple[int, int]:
        width, height = (round(side / self.downsample) for side in (self.box.width, self.box.height))
        return max(1, width), max(1, height)

    def read(self, source: ImageSource) -> tuple[Pixels, NDArray[np.bool_] | None]:
        """The pixels at the model's scale, and which of them are specimen and lie in the region."""
        inside = None if self.region is None else _rasterise(self.region, self.box, self.size)
        if (hidden := hidden_part(source, self.box, self.size)) is not None:
            inside = ~hidden if inside is None else inside & ~hidden
        return source.read(self.box, self.size), inside


@dataclass(frozen=True)
class Tiling:
    fit: Fit
    downsample: float
    tiles: tuple[Tile, ...]
    tissue_outside: float = 0.0  # Square pixels of tissue outside the chosen region.
    overview: Pixels | None = field(
        default=None, compare=False, repr=False
    )  # Spans the image, if it is tiled.


def shrink_factor(info: ImageInfo, tile: tuple[int, int]) -> float:
    """How far to shrink a photograph of unknown scale, which shows one field however large it is."""
    ratio = math.sqrt(info.bounds.area / (tile[0] * tile[1]))
    return ratio if ratio > _WHOLE_UP_TO else 1.0


def cut_up(
    source: ImageSource, tile: tuple[int, int], downsample: float, region: BaseGeometry | None = None
) -> Tiling:
    """Cover the tissue of an image, or of `region`, with tiles of about `tile` pixels after downsampling.

    Tiles divide their area evenly, so that none is a sliver and none overlaps another.
    """
    bounds = source.info.bounds
    step = (tile[0] * downsample, tile[1] * downsample)
    count = bounds.area / (step[0] * step[1])
    if region is None and count <= _WHOLE_UP_TO**2 and not source.info.is_slide:
        return Tiling(Fit.SHRUNK if downsample > 1.01 else Fit.WHOLE, downsample, (Tile(bounds, downsample),))
    if count > MOST_TILES:
        raise EvidiaError(
            f"{source.path.name}: at this pixel size it would make {count:,.0f} tiles, and the limit is "
            f"{MOST_TILES:,}. Check the pixel size and the field of view."
        )
    overview = overview_of(source)
    tissue = _TissueMap(tissue_in(overview), bounds)
    tiles = []
    for box, part in grid_over(bounds, step, region):
        share = tissue.share(box, part)
        if share > 0 and share >= LEAST_TISSUE * (1 if part is None else part.area / box.area):
            tiles.append(Tile(box, downsample, share, part))
    whole = tissue.share(bounds, None)
    outside = 0.0 if region is None else (whole - tissue.share(bounds, region)) * bounds.area
    return Tiling(Fit.TILED, downsample, tuple(tiles), outside, overview)


def grid_over(
    bounds: Box, step: tuple[float, float], region: BaseGeometry | None
) -> Iterator[tuple[Box, BaseGeometry | None]]:
    """Boxes of about `step`, each with its part of `region`, or None where it lies wholly inside."""
    if region is None:
        yield from ((box, None) for box in _grid(bounds, step))
        return
    for part in shapely.get_parts(region.intersection(area_of(bounds))):
        if part.area == 0:
            continue
        left, top = map(math.floor, part.bounds[:2])
        right, bottom = map(math.ceil, part.bounds[2:])
        shapely.prepare(part)
        for box in _grid(Box(left, top, right - left, bottom - top), step):
            outline = area_of(box)
            if part.covers(outline):
                yield box, None
            elif part.intersects(outline) and (piece := part.intersection(outline)).area > 0:
                yield box, piece


def _grid(area: Box, step: tuple[float, float]) -> Iterator[Box]:
    columns, rows = max(1, round(area.width / step[0])), max(1, round(area.height / step[1]))
    xs = [area.x + area.width * i // columns for i in range(columns + 1)]
    ys = [area.y + area.height * i // rows for i in range(rows + 1)]
    for row in range(rows):
        for column in range(columns):
            yield Box(xs[column], ys[row], xs[column + 1] - xs[column], ys[row + 1] - ys[row])


def mask_under(mask: NDArray, bounds: Box, box: Box) -> NDArray:
    """The part under `box` of a reduced mask or picture that spans `bounds`."""
    down, across = mask.shape[0] / bounds.height, mask.shape[1] / bounds.width
    return mask[
        int((box.y - bounds.y) * down) : math.ceil((box.bottom - bounds.y) * down),
        int((box.x - bounds.x) * across) : math.ceil((box.right - bounds.x) * across),
    ]


def area_of(box: Box) -> shapely.Polygon:
    return shapely.box(box.x, box.y, box.right, box.bottom)


def box_of(region: BaseGeometry) -> Box:
    """The bounding box in whole pixels, at least one each way."""
    left, top, right, bottom = map(round, region.bounds)
    return Box(left, top, max(1, right - left), max(1, bottom - top))


def _rasterise(region: BaseGeometry, box: Box, size: tuple[int, int]) -> NDArray[np.bool_]:
    scale = np.array([size[0] / box.width, size[1] / box.height])
    rings = [
        np.round(((shapely.get_coordinates(ring) - (box.x, box.y)) * scale - 0.5) * 16).astype(np.int32)
        for ring in shapely.get_rings(shapely.get_parts(region))
    ]
    mask = np.zeros(size[::-1], np.uint8)
    cv2.fillPoly(mask, rings, 1, shift=4)  # Even-odd filling leaves the holes out.
    return mask.astype(bool)


@dataclass(frozen=True)
class _TissueMap:
    mask: NDArray[np.bool_]
    bounds: Box

    def share(self, box: Box, region: BaseGeometry | None) -> float:
        window = mask_under(self.mask, self.bounds, box)
        if region is not None:
            window = window & _rasterise(region, box, (window.shape[1], window.shape[0]))
        return float(window.mean())
