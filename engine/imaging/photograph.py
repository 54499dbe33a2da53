"""Images small enough to hold in memory."""

import threading
from pathlib import Path

import cv2
import numpy as np

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging import bitmap, tiff
from engine.imaging.header import Header, check_sides, decoding
from engine.imaging.resample import Size, on_level, read_on_white, resized
from engine.imaging.samples import upright
from engine.imaging.source import ImageSource, Pixels

MAX_PIXELS = 150_000_000
"""450 MB once decoded. Anything larger has to be a tiled slide."""

SIGNATURES = bitmap.SIGNATURES + tiff.SIGNATURES

# Up to this many pixels, averaging is quick, and is more exact than going to a coarser level.
_DIRECT_PIXELS = 2_000_000


class Photograph(ImageSource):
    def __init__(self, path: Path) -> None:
        header = read_header(path)
        with decoding(path):
            pixels = tiff.decode(path) if _is_tiff(path) else bitmap.decode(path)
        self.path = path
        self.info = header.info
        self._levels = [upright(pixels, header.orientation)]
        self._lock = threading.Lock()

    def read(self, box: Box, size: Size | None = None) -> Pixels:
        return read_on_white(self.info, box, size, self._read_inside)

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


def read_header(path: Path) -> Header:
    with decoding(path):
        header = tiff.read_header(path) if _is_tiff(path) else bitmap.read_header(path)
    if header.width * header.height > MAX_PIXELS:
        raise EvidiaError(
            f"{path}: at {header.width:,} × {header.height:,} pixels it is over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels for a photograph; save it as a tiled, pyramidal TIFF."
        )
    check_sides(path, header.width, header.height)
    if not header.width or not header.height:
        raise EvidiaError(f"{path}: the image has no pixels.")
    return header


def _halved(pixels: Pixels) -> Pixels:
    """An odd last row or column is left out, so that every level keeps an exact power of two."""
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    even = pixels[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in tiff.SIGNATURES
