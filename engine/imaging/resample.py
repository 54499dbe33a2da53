"""The part of reading a box that photographs and slides share."""

from collections.abc import Callable

import cv2
import numpy as np

from engine.box import Box
from engine.imaging.source import ImageInfo, Pixels

Size = tuple[int, int]
"""(width, height)"""


def resized(pixels: Pixels, size: Size) -> Pixels:
    """A new array: averaged by area when it shrinks, interpolated when it grows."""
    shrinks = size[0] < pixels.shape[1] or size[1] < pixels.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)


def read_on_white(
    info: ImageInfo, box: Box, size: Size | None, read_inside: Callable[[Box, Size], Pixels]
) -> Pixels:
    """Read the part of `box` that is on the image, and leave the rest white."""
    width, height = size or (box.width, box.height)
    left, top = max(box.x, 0), max(box.y, 0)
    inside = Box(left, top, min(box.right, info.width) - left, min(box.bottom, info.height) - top)
    if inside.width <= 0 or inside.height <= 0:
        return np.full((height, width, 3), 255, np.uint8)
    if inside == box:
        return read_inside(box, (width, height))

    x0, x1 = (round((x - box.x) * width / box.width) for x in (inside.x, inside.right))
    y0, y1 = (round((y - box.y) * height / box.height) for y in (inside.y, inside.bottom))
    pixels = np.full((height, width, 3), 255, np.uint8)
    if x1 > x0 and y1 > y0:
        pixels[y0:y1, x0:x1] = read_inside(inside, (x1 - x0, y1 - y0))
    return pixels


def on_level(box: Box, downsample: float, level: Size) -> Box:
    """The pixels of a pyramid level that are nearest to `box`; at least one."""
    x = min(round(box.x / downsample), level[0] - 1)
    y = min(round(box.y / downsample), level[1] - 1)
    right = min(round(box.right / downsample), level[0])
    bottom = min(round(box.bottom / downsample), level[1])
    return Box(x, y, max(1, right - x), max(1, bottom - y))
