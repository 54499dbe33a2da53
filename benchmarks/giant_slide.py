"""A pyramidal slide of any size, made of real tissue in a second or two.

The picture repeats, so each distinct JPEG tile is stored once and the TIFF's tile table points at it many
times. A reader decodes every tile as it would a scanner's; only the disk has less to do.
"""

import itertools
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.reader import open_image
from engine.imaging.source import Pixels

TILE = 256
PERIOD = 2048
_PIECE = 512
_STEP = 4  # Between levels, as in Aperio's files.


def build_slide(slides: Path, target: Path, side: int = 100_000, mpp: float = 0.5) -> Path:
    """Write a `side` × `side` Aperio slide (name it .svs) from the .svs files in the folder `slides`."""
    return _write(_texture(slides), target, side, mpp)


def build_smear(fields: Path, target: Path, side: int, mpp: float = 0.25) -> Path:
    """Likewise from the middles of the first .jpg fields of a Pap smear in the folder `fields`."""
    count, pieces = PERIOD // _PIECE, []
    for file in sorted(fields.glob("*.jpg"))[: count**2]:
        with open_image(file) as source:
            left, top = (source.info.width - _PIECE) // 2, (source.info.height - _PIECE) // 2
            pieces.append(source.read(Box(left, top, _PIECE, _PIECE)))
    if not pieces:
        raise EvidiaError(f"{fields} has no .jpg field.")
    return _write(_mosaic(pieces), target, side, mpp)


def _write(texture: Pixels, target: Path, side: int, mpp: float) -> Path:
    levels = list(itertools.takewhile(lambda n: n == 0 or side // _STEP**n >= TILE, itertools.count()))
    tiles = [_tiles(texture, _STEP**level) for level in levels]
    with tifffile.TiffWriter(target, bigtiff=True) as writer:
        for level, distinct in zip(levels, tiles, strict=True):
            size = side // _STEP**level
            writer.write(
                itertools.islice(
                    itertools.chain(distinct[:1], itertools.repeat(b"")), (-(-size // TILE)) ** 2
                ),
                shape=(size, size, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                description=f"Aperio Image Library\n{side}x{side}|AppMag = {10 / mpp:g}|MPP = {mpp}",
                metadata=None,
            )
    with target.open("ab") as file:
        places = [np.array([(file.tell(), file.write(tile)) for tile in distinct]) for distinct in tiles]
    with tifffile.TiffFile(target, mode="r+") as tiff:
        for page, place in zip(tiff.pages, places, strict=True):
            period = round(len(place) ** 0.5)
            row, column = np.indices((-(-page.shape[0] // TILE),) * 2) % period
            offsets, lengths = place[(row * period + column).ravel()].T
            page.tags["TileOffsets"].overwrite(offsets.tolist(), dtype="Q")
            page.tags["TileByteCounts"].overwrite(lengths.tolist(), dtype="Q")
    return target


def _texture(slides: Path) -> Pixels:
    """A square of the darkest pieces of the slides, which are the ones with most tissue."""
    files, count = sorted(slides.glob("*.svs")), PERIOD // _PIECE
    if not files:
        raise EvidiaError(f"{slides} has no .svs slide.")
    pieces = []
    for file in files:
        with open_image(file) as source:
            columns, rows = source.info.width // _PIECE, source.info.height // _PIECE
            shades = source.read(Box(0, 0, columns * _PIECE, rows * _PIECE), (columns, rows)).mean(axis=2)
            for cell in np.argsort(shades, axis=None)[: count**2 // 2].tolist():
                pieces.append(
                    source.read(Box(cell % columns * _PIECE, cell // columns * _PIECE, _PIECE, _PIECE))
                )
    return _mosaic(pieces)


def _mosaic(pieces: list[Pixels]) -> Pixels:
    supply, count = itertools.cycle(pieces), PERIOD // _PIECE
    return np.vstack([np.hstack([next(supply) for _ in range(count)]) for _ in range(count)])


def _tiles(texture: Pixels, downsample: int) -> list[bytes]:
    """The distinct tiles of one level, row by row."""
    period = max(1, PERIOD // downsample)
    small = cv2.resize(texture, (period, period), interpolation=cv2.INTER_AREA)
    whole = np.tile(small, (max(1, TILE // period),) * 2 + (1,))
    corners = itertools.product(range(0, len(whole), TILE), repeat=2)
    return [
        bytes(imagecodecs.jpeg8_encode(whole[y : y + TILE, x : x + TILE].copy(), level=80, subsampling="420"))
        for y, x in corners
    ]
