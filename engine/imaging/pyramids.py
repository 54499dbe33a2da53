"""The two kinds of `ImageSource`: a photograph held in memory, and a slide read from its pyramid."""

import math
import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.header import TRANSPOSED, Pyramid
from engine.imaging.resample import Size, on_level, resized
from engine.imaging.source import ImageInfo, ImageSource, Pixels

# Up to this many pixels, averaging is quick, and is more exact than going to a coarser level.
_DIRECT_PIXELS = 2_000_000

# Some libraries hold the GIL while they convert what they have read, so they are given little at a time.
_CHUNK = 1024
# Levels are seldom exact powers of two: one at 4.0003 should still serve a read at 4.
_LEVEL_SLACK = 1.01


class Photograph(ImageSource):
    """An image that is decoded whole, and halved as coarser views are asked for."""

    def __init__(self, path: Path, info: ImageInfo, stored: Pyramid) -> None:
        self.path = path
        self.info = info
        self._levels = [_upright(stored.read(0, Box(0, 0, *stored.sizes[0])), info.orientation)]
        self._lock = threading.Lock()

    def read(self, box: Box, size: Size | None = None) -> Pixels:
        return _read_on_white(self.info, box, size, self._read_inside)

    def close(self) -> None:
        with self._lock:
            self._levels = []

    def _read_inside(self, box: Box, size: Size) -> Pixels:
        shrink = min(box.width // size[0], box.height // size[1])
        halvings = 0
        while shrink >> halvings >= 2 and box.area > _DIRECT_PIXELS * 4**halvings:
            halvings += 1
        level = self._level(halvings)
        part = on_level(box, 2**halvings, (level.shape[1], level.shape[0]))
        return resized(level[part.y : part.bottom, part.x : part.right], size)

    def _level(self, halvings: int) -> Pixels:
        with self._lock:
            if not self._levels:
                raise EvidiaError(f"{self.path}: the image has been closed.")
            while len(self._levels) <= halvings:
                self._levels.append(_halved(self._levels[-1]))
            return self._levels[halvings]


def _halved(pixels: Pixels) -> Pixels:
    """Half the size, less an odd last row or column, so that every level keeps an exact power of two."""
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    even = pixels[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


class Slide(ImageSource):
    """An image that is read in chunks, from the nearest level of its pyramid."""

    def __init__(self, path: Path, info: ImageInfo, pyramid: Pyramid) -> None:
        self.path = path
        self.info = info
        self._pyramid: Pyramid | None = pyramid
        self._levels = list(zip(pyramid.downsamples, pyramid.sizes, strict=True))

    def read(self, box: Box, size: Size | None = None) -> Pixels:
        return _read_on_white(self.info, box, size, self._read_inside)

    def close(self) -> None:
        # Closing a file under a read would crash. It closes itself when the last reader lets go of it.
        self._pyramid = None

    def _read_inside(self, box: Box, size: Size) -> Pixels:
        turn = self.info.orientation
        stored = _as_stored(box, self.info.width, self.info.height, turn)
        return _upright(self._read_stored(stored, size[::-1] if turn in TRANSPOSED else size), turn)

    def _read_stored(self, box: Box, size: Size) -> Pixels:
        wanted = min(box.width / size[0], box.height / size[1]) * _LEVEL_SLACK
        level = max((i for i, (downsample, _) in enumerate(self._levels) if downsample <= wanted), default=0)
        part = on_level(box, *self._levels[level])

        # Each chunk is shrunk as it arrives, but not all the way: the last step then evens out the rounding.
        shrink_x = min(_CHUNK, max(1, part.width // max(2 * size[0], _CHUNK // 2)))
        shrink_y = min(_CHUNK, max(1, part.height // max(2 * size[1], _CHUNK // 2)))
        pixels = np.empty((math.ceil(part.height / shrink_y), math.ceil(part.width / shrink_x), 3), np.uint8)
        columns, rows = _CHUNK // shrink_x, _CHUNK // shrink_y
        for row in range(0, pixels.shape[0], rows):
            for column in range(0, pixels.shape[1], columns):
                x, y = part.x + column * shrink_x, part.y + row * shrink_y
                chunk = Box(
                    x, y, min(columns * shrink_x, part.right - x), min(rows * shrink_y, part.bottom - y)
                )
                target = pixels[row : row + rows, column : column + columns]
                target[:] = resized(self._read_chunk(level, chunk), (target.shape[1], target.shape[0]))
        return resized(pixels, size)

    def _read_chunk(self, level: int, chunk: Box) -> Pixels:
        pyramid = self._pyramid
        if pyramid is None:
            raise EvidiaError(f"{self.path}: the image has been closed.")
        try:
            return pyramid.read(level, chunk)
        except MemoryError:
            raise
        except Exception as error:  # Decoders raise nearly every type there is on a damaged file.
            x, y = (round(each * self._levels[level][0]) for each in (chunk.x, chunk.y))
            raise EvidiaError(
                f"{self.path}: the slide is damaged near x = {x}, y = {y} ({error})."
            ) from error


def _read_on_white(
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


def _upright(pixels: Pixels, orientation: int) -> Pixels:
    """Apply an EXIF or TIFF orientation, 1 to 8."""
    if orientation in TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _as_stored(box: Box, width: int, height: int, orientation: int) -> Box:
    """Where a box of an upright image of `width` and `height` lies among the stored pixels."""
    x = width - box.right if orientation in (2, 3, 6, 7) else box.x
    y = height - box.bottom if orientation in (3, 4, 7, 8) else box.y
    return Box(y, x, box.height, box.width) if orientation in TRANSPOSED else Box(x, y, box.width, box.height)
