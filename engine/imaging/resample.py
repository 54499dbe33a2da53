"""Resizing pixels, and finding a box on a level of a pyramid."""

import cv2
import numpy as np

from engine.box import Box
from engine.imaging.source import Mask, Pixels

Size = tuple[int, int]
"""(width, height)"""


def resized(pixels: Pixels, size: Size) -> Pixels:
    """A new array: averaged by area when it shrinks, interpolated when it grows."""
    shrinks = size[0] < pixels.shape[1] or size[1] < pixels.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)


def resized_mask(mask: Mask, size: Size) -> Mask:
    """True where most of a new pixel was."""
    return resized(mask.astype(np.uint8) * np.uint8(255), size) > 127


def on_level(box: Box, downsample: float, level: Size) -> Box:
    """The pixels of a pyramid level that are nearest to `box`; at least one."""
    x = min(round(box.x / downsample), level[0] - 1)
    y = min(round(box.y / downsample), level[1] - 1)
    right = min(round(box.right / downsample), level[0])
    bottom = min(round(box.bottom / downsample), level[1])
    return Box(x, y, max(1, right - x), max(1, bottom - y))
