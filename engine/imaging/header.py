"""What the decoders share: how they describe a file, their limits, and the answer to a damaged file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.resample import Size
from engine.imaging.source import ImageInfo, Pixels

SYNTHETIC_MARK = "Synthetic image drawn by Evidia; not from a patient."
"""The description of a PNG or TIFF that the generator wrote."""

MAX_SIDE = 1_000_000
"""Pixels. A whole glass slide at 100× is 750,000 long."""

MAX_PIXELS = 150_000_000
"""Of a photograph: 450 MB once decoded. Anything larger has to be a tiled slide."""

MAX_BYTES = 1_200_000_000  # Of the samples decoded at once: 150 megapixels of four 16-bit channels.
MAX_TILE_PIXELS = 8192**2
MAX_SCENES = 1000
TRANSPOSED = (5, 6, 7, 8)
"""The EXIF and TIFF orientations that exchange width and height."""


class Pyramid(ABC):
    """A scene's pixels as they are stored, at one resolution or more. Safe to read from several threads.

    It closes its file when it is let go of.
    """

    sizes: Sequence[Size]  # Of each level, the finest first.

    @property
    def downsamples(self) -> Sequence[float]:
        width, height = self.sizes[0]
        return [(width / size[0] + height / size[1]) / 2 for size in self.sizes]

    @abstractmethod
    def read(self, level: int, box: Box) -> Pixels:
        """The pixels of `box`, which is in the level's own pixels and lies on it."""


class Whole(Pyramid):
    """An image that can only be decoded all at once."""

    def __init__(self, size: Size, decode: Callable[[], Pixels]) -> None:
        self.sizes = [size]
        self._decode = decode

    def read(self, level: int, box: Box) -> Pixels:
        pixels = self._decode()
        if pixels.shape[1::-1] != self.sizes[0]:
            raise ValueError("not the size that the header states")
        return pixels[box.y : box.bottom, box.x : box.right]


@dataclass(frozen=True)
class Scene:
    info: ImageInfo
    open: Callable[[], Pyramid]


@dataclass(frozen=True)
class Contents:
    """All that a file holds, as its headers tell."""

    scenes: Sequence[Scene]
    associated: Mapping[str, Scene] = field(default_factory=dict)


def upright_info(
    size: Size, mpp: float | None = None, orientation: object = 1, is_slide: bool = False, **more: Any
) -> ImageInfo:
    """The `ImageInfo` of an image that is stored with `size`, once its orientation is applied."""
    turn = int(orientation) if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
    width, height = size[::-1] if turn in TRANSPOSED else size
    return ImageInfo(width, height, Box(0, 0, width, height), mpp, is_slide, orientation=turn, **more)


def check_size(path: Path, info: ImageInfo) -> None:
    size = f"{path}: at {info.width:,} × {info.height:,} pixels it is over the limit of"
    if not info.is_slide and info.width * info.height > MAX_PIXELS:
        raise EvidiaError(
            f"{size} {MAX_PIXELS // 10**6} megapixels for a photograph; save it as a tiled, pyramidal TIFF."
        )
    if max(info.width, info.height) > MAX_SIDE:
        raise EvidiaError(f"{size} {MAX_SIDE:,} pixels a side.")
    if min(info.width, info.height) <= 0:
        raise EvidiaError(f"{path}: the image has no pixels.")


def check_tile(path: Path, width: int, height: int) -> None:
    if width * height > MAX_TILE_PIXELS:
        raise EvidiaError(
            f"{path}: its tiles of {width:,} × {height:,} pixels are over the limit of "
            f"{MAX_TILE_PIXELS // 10**6} megapixels. Save it with smaller tiles."
        )


def check_bytes(path: Path, decoded: int) -> None:
    if decoded > MAX_BYTES:
        raise EvidiaError(
            f"{path}: decoded, it is over the limit of {MAX_BYTES / 10**9:g} GB for a photograph; save it as "
            "8-bit RGB, or as a tiled, pyramidal TIFF."
        )


def check_scenes(path: Path, count: int) -> None:
    if count > MAX_SCENES:
        raise EvidiaError(
            f"{path}: it is over the limit of {MAX_SCENES:,} scenes, pages or frames. Save those that matter."
        )


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn a decoder's failure into a sentence about the file."""
    try:
        yield
    except (EvidiaError, MemoryError):
        raise
    except Exception as error:  # Decoders raise nearly every type there is on a damaged file.
        raise EvidiaError(f"{path}: the image is damaged or incomplete; copy or export it again.") from error
