"""The pixels of a TIFF's pages, a tile or a strip at a time, in a file of any size."""

import math
import struct
import threading
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.bitmap import jpeg_2000_shape, webp_size
from engine.imaging.colours import Colours, Space, full_scale
from engine.imaging.header import Pyramid, check_bytes, check_tile
from engine.imaging.resample import Size
from engine.imaging.source import Pixels

CACHE_BYTES = 16 * 2**20  # For all open files. Neighbouring reads share the tiles on their border.

_SPACES: dict[int, Space] = {
    PHOTOMETRIC.MINISWHITE: Space.INVERTED_GREY,
    PHOTOMETRIC.MINISBLACK: Space.GREY,
    PHOTOMETRIC.PALETTE: Space.PALETTE,
    PHOTOMETRIC.RGB: Space.RGB,
    PHOTOMETRIC.YCBCR: Space.YCBCR,
    PHOTOMETRIC.SEPARATED: Space.CMYK,
}
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_JPEG_2000S = (33003, 33004, 33005, 34712)
# An Adobe marker tells the decoder the TIFF's colour space. A marker in the tile itself overrules it.
_ADOBE = b"\xff\xd8\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
_JPEG_STARTS: dict[int, bytes] = {PHOTOMETRIC.RGB: _ADOBE + b"\0", PHOTOMETRIC.YCBCR: _ADOBE + b"\1"}
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PADDING = 16  # Rows by which a compressed strip may be longer than it need be.
_SAMPLED_TILES = 24


@dataclass(frozen=True)
class Level:
    """One resolution of an image: a page, or a page for each channel."""

    pages: tuple[TiffPage, ...]

    @property
    def page(self) -> TiffPage:
        return self.pages[0]

    @property
    def size(self) -> Size:
        return int(self.page.imagewidth), int(self.page.imagelength)

    @property
    def area(self) -> int:
        return math.prod(self.size)

    @property
    def channels(self) -> int:
        return len(self.pages) * int(self.page.samplesperpixel)

    @property
    def tile(self) -> Size:
        """The size of a tile. A strip is a tile as wide as the image."""
        page = self.page
        if page.is_tiled:
            return int(page.tilewidth), int(page.tilelength)
        return self.size[0], min(int(page.rowsperstrip) or self.size[1], self.size[1])

    @property
    def grid(self) -> Size:
        return -(-self.size[0] // self.tile[0]), -(-self.size[1] // self.tile[1])

    @property
    def has_alpha(self) -> bool:
        extra = self.page.extrasamples
        return bool(extra) and extra[0] != EXTRASAMPLE.UNSPECIFIED

    def decoded_bytes(self, tiles: int) -> int:
        """The memory that so many tiles take.

        Channels and the padding of tiles count, and neither shows in the width or height.
        """
        return tiles * math.prod(self.tile) * self.channels * math.ceil(np.max(self.page.bitspersample) / 8)

    def space(self, channels: Sequence[int] = ()) -> Space | None:
        """The colour space of the samples as they leave the decoder."""
        if len(channels) == 3:
            return Space.RGB
        space = _SPACES.get(self.page.photometric)
        return Space.RGB if space is Space.YCBCR and self.page.compression in _JPEGS else space


class TiffPyramid(Pyramid):
    def __init__(
        self,
        path: Path,
        levels: Sequence[Level],
        channels: Sequence[int] = (),
        bits: int = 0,
        profile: bytes = b"",
    ) -> None:
        """`channels` are those to read, as grey or as red, green and blue; by default, the page says."""
        for level in levels:
            _check(path, level)
        self.sizes = [level.size for level in levels]
        self._files: dict[str, TiffFile] = {}  # An OME-TIFF's channels may lie in several.
        self._lock, self._number = threading.Lock(), next(_numbers)
        self._levels = [Level(tuple(map(self._reopened, level.pages))) for level in levels]
        self._channels = list(channels)
        self.white = self._white(bits)
        self._colours = [self._colours_of(level, profile) for level in self._levels]

    def read(self, level: int, box: Box) -> Pixels:
        (width, height), columns = self._levels[level].tile, self._levels[level].grid[0]
        pixels = np.empty((box.height, box.width, 3), np.uint8)
        is_whole = (box.width, box.height) == self.sizes[level]  # Then no tile is needed twice.
        for top in range(box.y - box.y % height, box.bottom, height):
            for left in range(box.x - box.x % width, box.right, width):
                x, y = max(left, box.x), max(top, box.y)
                right, bottom = min(left + width, box.right), min(top + height, box.bottom)
                tile = self._tile(level, top // height * columns + left // width, keep=not is_whole)
                part = 255 if tile is None else tile[y - top : bottom - top, x - left : right - left]
                pixels[y - box.y : bottom - box.y, x - box.x : right - box.x] = part
        return pixels

    def samples(self, level: int, number: int) -> NDArray[Any] | None:
        """A tile as (height, width, channels); None if the scanner left it out."""
        stored = self._levels[level]
        planes = stored.page.samplesperpixel if stored.page.planarconfig == PLANARCONFIG.SEPARATE else 1
        step, parts = math.prod(stored.grid), []
        for page in stored.pages:
            for index in range(number, number + planes * step, step):
                if (part := self._segment(page, index, stored.tile)) is None:
                    return None
                parts.append(part)
        samples = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
        (width, height), columns = stored.size, stored.grid[0]
        rows, across = height - number // columns * stored.tile[1], width - number % columns * stored.tile[0]
        return samples[:rows, :across, self._channels or slice(None)]

    def _tile(self, level: int, number: int, keep: bool) -> Pixels | None:
        key = (self._number, level, number)
        if (tile := _cache.get(key)) is None and (samples := self.samples(level, number)) is not None:
            tile = self._colours[level].to_rgb(samples)
            if keep:
                _cache.put(key, tile)
        return tile

    def _segment(self, page: TiffPage, index: int, tile: Size) -> NDArray[Any] | None:
        offset, length = page.dataoffsets[index], page.databytecounts[index]
        if not offset or not length:
            return None
        if length > 2**20 + 16 * math.prod(tile) * page.samplesperpixel:
            raise ValueError("a tile is larger than the image says")
        with self._lock:
            page.parent.filehandle.seek(offset)
            stream = page.parent.filehandle.read(length)
        most = 2 * tile[0] * (tile[1] + _PADDING)  # A stream states its own size, which its decoder trusts.
        if page.compression == COMPRESSION.JPEG and _is_plain_colour(page):
            return _decode_jpeg(page, stream, most)
        if _stated_pixels(page, stream) > most:
            raise ValueError("a tile is larger than the image says")
        decoded = page.decode(stream, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0]
        assert decoded is not None
        return np.asarray(decoded[0])

    def _reopened(self, page: TiffPage) -> TiffPage:
        path = page.parent.filehandle.path
        if path not in self._files:
            self._files[path] = TiffFile(path)
            weakref.finalize(self, self._files[path].close)
        self._files[path].filehandle.seek(page.offset)
        own = TiffPage(self._files[path], page.treeindex)
        _ = own.decode  # Making it reads the file, which threads may not do unguarded.
        return own

    def _white(self, bits: int) -> int:
        """The image's value of white, from tiles that are spread over it and those that hold the most."""
        level = self._levels[0]
        if level.page.bitspersample in range(1, 16):
            return int(2**level.page.bitspersample - 1)
        tiles = math.prod(level.grid)
        wanted = max(1, min(tiles, _SAMPLED_TILES * 512**2 // math.prod(level.tile)))
        fullest = np.argsort(level.page.databytecounts[:tiles], kind="stable")[-wanted:]
        numbers = np.union1d(np.linspace(0, tiles - 1, wanted).astype(int), fullest).tolist()
        colours = (level.space(self._channels) or Space.RGB).channels
        found = (self.samples(0, number) for number in numbers)
        some = [samples[..., :colours].ravel() for samples in found if samples is not None]
        return full_scale(np.concatenate(some), bits) if some else 255

    def _colours_of(self, level: Level, profile: bytes) -> Colours:
        page, space = level.page, level.space(self._channels)
        assert space is not None
        alpha = level.has_alpha and not self._channels
        premultiplied = alpha and page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA
        palette = page.colormap.T if space is Space.PALETTE and page.colormap is not None else None
        return Colours(space, self.white, alpha, premultiplied, palette, profile)


class _TileCache:
    """The most recently used tiles, up to `CACHE_BYTES`."""

    def __init__(self) -> None:
        self._tiles: OrderedDict[object, Pixels] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: object) -> Pixels | None:
        with self._lock:
            if key in self._tiles:
                self._tiles.move_to_end(key)
            return self._tiles.get(key)

    def put(self, key: object, tile: Pixels) -> None:
        with self._lock:
            if key not in self._tiles:
                self._tiles[key] = tile
                self._bytes += tile.nbytes
            while self._bytes > CACHE_BYTES and len(self._tiles) > 1:
                self._bytes -= self._tiles.popitem(last=False)[1].nbytes


_cache, _numbers = _TileCache(), count()


def _check(path: Path, level: Level) -> None:
    if level.space() is None:
        raise EvidiaError(f"{path}: its colour space is not RGB, grey or CMYK; save it as RGB.")
    if level.page.imagedepth > 1:
        raise EvidiaError(f"{path}: it holds a volume in one page; save each plane as a page of its own.")
    check_tile(path, level.page.tilewidth, level.page.tilelength)
    check_bytes(path, level.decoded_bytes(1))
    if any((page.shape, page.chunks) != (level.page.shape, level.page.chunks) for page in level.pages):
        raise ValueError("the channels are not laid out alike")


def _stated_pixels(page: TiffPage, stream: bytes) -> int:
    if page.compression == COMPRESSION.JPEG:
        return math.prod(_jpeg_size(stream))
    if page.compression in _JPEG_2000S:
        return math.prod(jpeg_2000_shape(stream)[:3]) // int(page.samplesperpixel)
    return math.prod(webp_size(stream)) if page.compression == COMPRESSION.WEBP else 0


def _jpeg_size(stream: bytes) -> tuple[int, ...]:
    """Height and width from the frame's header. Pillow will not read that of a 12-bit image."""
    at = 2
    while stream[at + 1] not in _JPEG_FRAMES:
        at += 2 + int.from_bytes(stream[at + 2 : at + 4])
    return struct.unpack_from(">2H", stream, at + 5)


def _is_plain_colour(page: TiffPage) -> bool:
    is_interleaved = page.planarconfig == PLANARCONFIG.CONTIG and page.samplesperpixel == 3
    return is_interleaved and page.bitspersample == 8 and page.photometric in _JPEG_STARTS


def _decode_jpeg(page: TiffPage, stored: bytes, most_pixels: int) -> Pixels:
    tables = (page.jpegtables or b"")[2:-2]
    stream = _JPEG_STARTS[page.photometric] + tables + stored[2:]
    height, width, space, subsampling = simplejpeg.decode_jpeg_header(stream)
    if stored[:2] != b"\xff\xd8" or width * height > most_pixels:
        raise ValueError("not the tile that the TIFF describes")
    if space == "RGB" and subsampling != "444":  # Only YCbCr is ever subsampled, whatever the TIFF says.
        stream = _JPEG_STARTS[PHOTOMETRIC.YCBCR] + tables + stored[2:]
    # Strict, as other decoders fill in what is damaged without a word.
    return np.asarray(simplejpeg.decode_jpeg(stream, "RGB", fastdct=False, fastupsample=False, strict=True))
