"""Label masks: an indexed image in which a pixel's value is the class of the area over its centre."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry

from engine.errors import EvidiaError
from engine.files import replacing
from engine.jobs import Job
from engine.project.annotation import AREAS, Annotation
from engine.project.entries import ImageEntry
from engine.project.exchange import LEGEND_SUFFIX
from engine.words import counted

MAX_PIXELS = 8192**2
UNCLASSIFIED = 255
_CROSSINGS_AT_ONCE = 2_000_000


def write_mask(
    job: Job, path: Path, entry: ImageEntry, annotations: Sequence[Annotation], colours: Mapping[str, str]
) -> list[str]:
    """Write a mask and its legend. Values follow the order of `colours`, so all images' masks agree."""
    values = class_values(path, colours)
    downsample = 1
    while math.prod(size := _size(entry, downsample)) > MAX_PIXELS:
        downsample *= 2
    mask = np.zeros(size[::-1], np.uint8)
    areas = in_painting_order([each for each in annotations if each.shape in AREAS])
    unseen = 0
    for each in job.each("Painting the mask", areas):
        unseen += not paint(
            mask, each.geometry, downsample, values[each.label] if each.label else UNCLASSIFIED
        )

    legend = {
        "image": entry.name,
        "downsample": downsample,
        "mpp": entry.mpp and entry.mpp * downsample,
        "labels": legend_rows(colours),
    }
    legend_path = path.with_suffix(LEGEND_SUFFIX)
    with replacing(path) as draft, replacing(legend_path) as legend_draft:
        indexed(mask, colours).save(draft, compression="tiff_adobe_deflate")
        legend_draft.write_text(json.dumps(legend, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")

    notes = [
        f"The mask is {size[0]} × {size[1]} pixels, at a downsample of {downsample}. "
        f"0 is unlabelled; {legend_path.name} names the other values."
    ]
    if entry.info.orientation != 1:
        notes.append("The mask is upright, like the photograph after its EXIF rotation.")
    if flat := sum(not each.geometry.area for each in annotations):
        notes.append(f"Left out, as lines and points have no area: {counted(flat, 'object')}.")
    if unseen:
        notes.append(
            f"Left out, as outside the image or too small for the mask: {counted(unseen, 'object')}."
        )
    return notes


def class_values(path: Path, colours: Mapping[str, str]) -> dict[str, int]:
    if len(colours) >= UNCLASSIFIED:
        raise EvidiaError(f"{path}: a mask holds {UNCLASSIFIED - 1} classes, and there are {len(colours)}.")
    return {name: value for value, name in enumerate(colours, 1)}


def in_painting_order(areas: Sequence[Annotation]) -> list[Annotation]:
    """The smaller of two areas is the more exact statement, so it is painted last."""
    return sorted(areas, key=lambda each: (bool(each.label), -each.geometry.area))


def legend_rows(colours: Mapping[str, str]) -> list[dict[str, object]]:
    return [
        {"value": 0, "name": "unlabelled", "colour": "#ffffff"},
        *({"value": value, "name": name, "colour": colours[name]} for value, name in enumerate(colours, 1)),
        {"value": UNCLASSIFIED, "name": "annotated without a class", "colour": "#808080"},
    ]


def indexed(mask: NDArray[np.uint8], colours: Mapping[str, str]) -> Image.Image:
    palette = ["#ffffff", *colours.values()] + ["#808080"] * (UNCLASSIFIED - len(colours))
    picture = Image.fromarray(mask)
    picture.putpalette(bytes.fromhex("".join(colour[1:] for colour in palette)))
    return picture


def _size(entry: ImageEntry, downsample: int) -> tuple[int, int]:
    return math.ceil(entry.info.width / downsample), math.ceil(entry.info.height / downsample)


def paint(
    mask: NDArray[np.uint8],
    area: BaseGeometry,
    downsample: float,
    value: int,
    corner: tuple[int, int] = (0, 0),
) -> bool:
    """Fill between pairs of edge crossings, row by row. Return whether any pixel was painted.

    OpenCV's and Pillow's fills also paint the pixels that an outline only touches, which swells a nucleus.
    """
    height, width = mask.shape
    points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(area)), return_index=True)
    points = (points - corner) / downsample - 0.5  # Pixel centres are now at whole numbers.
    is_edge = ring[:-1] == ring[1:]
    (x0, y0), (x1, y1) = points[:-1][is_edge].T, points[1:][is_edge].T
    first, stop = (np.ceil(y).clip(0, height).astype(int) for y in (np.minimum(y0, y1), np.maximum(y0, y1)))
    band = max(1, _CROSSINGS_AT_ONCE // len(x0))
    painted = False
    for top in range(first.min(), stop.max(), band):
        rows = np.arange(top, min(top + band, stop.max()))[:, None]
        row, edge = np.nonzero((first <= rows) & (rows < stop))
        row += top
        x = x0[edge] + (row - y0[edge]) * (x1[edge] - x0[edge]) / (y1[edge] - y0[edge])
        columns = np.ceil(x[np.lexsort((x, row))]).clip(0, width).astype(int).tolist()
        for y, left, right in zip(row[::2].tolist(), columns[::2], columns[1::2], strict=True):
            mask[y, left:right] = value
            painted = painted or left < right
    return painted
