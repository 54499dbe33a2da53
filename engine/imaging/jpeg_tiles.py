"""The full resolution of a JPEG-compressed Aperio or TIFF slide, decoded directly.

OpenSlide paints each tile through Cairo and converts it twice, which takes several times as long as the
decoding. The pixels here are the same. Whatever is unusual or damaged is left to OpenSlide to judge.
"""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import simplejpeg
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from engine.box import Box
from engine.imaging.source import Pixels

VENDORS = ("aperio", "generic-tiff")

_MOST_SIDE = 1024
_CACHE_BYTES = 12 * 2**20  # Neighbouring reads share the tiles on their border.
# By the TIFF's word: the colour space as the decoder names it, and the Adobe marker that tells it so.
_ADOBE = b"\xff\xd8\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
_COLOURS: dict[int, tuple[str, bytes]] = {
    PHOTOMETRIC.RGB: ("RGB", _ADOBE + b"\0"),
    PHOTOMETRIC.YCBCR: ("YCbCr", _ADOBE + b"\1"),
}


class JpegTiles:
    """Safe to read from several threads."""

    def __init__(self, path: Path, page: TiffPage) -> None:
        self._width, self._height = page.tilewidth, page.tilelength
        self._columns = -(-page.imagewidth // self._width)
        self._places = np.array([page.dataoffsets, page.databytecounts], np.int64).T
        colours, start = _COLOURS[page.photometric]
        start += (page.jpegtables or b"")[2:-2]
        decode = partial(_decode, path.absolute(), start, (self._height, self._width, colours))
        self._decode = lru_cache(_CACHE_BYTES // (3 * self._width * self._height))(decode)

    def read(self, box: Box) -> Pixels | None:
        """For a box that lies on the image. None if one of its tiles is absent or does not decode cleanly."""
        pixels = np.empty((box.height, box.width, 3), np.uint8)
        for top in range(box.y - box.y % self._height, box.bottom, self._height):
            for left in range(box.x - box.x % self._width, box.right, self._width):
                number = top // self._height * self._columns + left // self._width
                try:
                    tile = self._decode(*self._places[number].tolist())
                except (OSError, ValueError, IndexError, KeyError):
                    return None
                x, y = max(left, box.x), max(top, box.y)
                part = tile[y - top : box.bottom - top, x - left : box.right - left]
                pixels[y - box.y :, x - box.x :][: part.shape[0], : part.shape[1]] = part
        return pixels


def jpeg_tiles(path: Path, size: tuple[int, int]) -> JpegTiles | None:
    """If the first page is of the plain kind, and has the `size` that OpenSlide found."""
    with suppress(Exception), TiffFile(path) as file:  # OpenSlide reads dialects that tifffile may not.
        page = file.pages.first
        if (
            page.shape == (size[1], size[0], 3)
            and page.compression == COMPRESSION.JPEG
            and page.planarconfig == PLANARCONFIG.CONTIG
            and page.photometric in _COLOURS
            and page.bitspersample == 8
            and page.is_tiled
            and max(page.tilewidth, page.tilelength) <= _MOST_SIDE
        ):
            return JpegTiles(path, page)
    return None


def _decode(path: Path, start: bytes, expected: tuple[int, int, str], offset: int, length: int) -> Pixels:
    if offset <= 0 or not 0 < length <= 8 * _MOST_SIDE**2:
        raise ValueError("an absent tile")
    with path.open("rb", buffering=0) as file:
        file.seek(offset)
        stored = file.read(length)
    stream = start + stored[2:]
    if stored[:2] != start[:2] or simplejpeg.decode_jpeg_header(stream)[:3] != expected:
        raise ValueError("not the tile that the TIFF describes")
    # Strict, as OpenSlide is: other decoders fill in what is damaged without a word.
    return np.asarray(simplejpeg.decode_jpeg(stream, "RGB", fastdct=False, fastupsample=False, strict=True))
