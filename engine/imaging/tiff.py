"""TIFF files: the header of any, and the pixels of those that are photographs."""

import io
import math
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml import ElementTree
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile, TiffPage

from engine.errors import EvidiaError
from engine.imaging.header import Header
from engine.imaging.samples import as_rgb, full_scale, over_white, to_bytes
from engine.imaging.scale import MICRONS_IN, mpp_from_resolution, square_mpp
from engine.imaging.source import Pixels

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_BYTES = 1_200_000_000  # Of a photograph's samples: 150 megapixels of four 16-bit channels.
MAX_TILE_PIXELS = 8192**2

_JPEG_PADDING = 16
_COLOUR_CHANNELS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}


def read_header(path: Path) -> Header:
    with TiffFile(path) as file:
        page = file.pages.first
        # Decoders fill in what is missing without a word.
        if max(np.add(page.dataoffsets, page.databytecounts)) > file.filehandle.size:
            raise EOFError("the pixels run past the end of the file")
        # A half-copied slide would otherwise pass for a photograph of its first page.
        if page.is_tiled and _next_page(file) >= file.filehandle.size:
            raise EOFError("the pages run past the end of the file")
        orientation = int(page.tags.valueof("Orientation", 1))
        return Header(int(page.imagewidth), int(page.imagelength), orientation, _mpp(file), page.description)


def check_tiles(path: Path) -> None:
    """OpenSlide decodes a tile whole, and ends the process if there is no memory for it."""
    tiles = []
    # Damage is for OpenSlide to judge: it reads dialects of TIFF that tifffile may not.
    with suppress(Exception), TiffFile(path) as file:
        for page in (each.aspage() for each in file.pages):
            tiles.append((int(page.tilewidth), int(page.tilelength)))
    for width, height in tiles:
        _check_tile(path, width, height)


def _check_tile(path: Path, width: int, height: int) -> None:
    if width * height > MAX_TILE_PIXELS:
        raise EvidiaError(
            f"{path}: its tiles of {width:,} × {height:,} pixels are over the limit of "
            f"{MAX_TILE_PIXELS // 10**6} megapixels. Save it with smaller tiles."
        )


def _check_samples(path: Path, page: TiffPage, copies: int) -> None:
    """Channels, focal planes and the padding of tiles all count, and none shows in the width or height."""
    _check_tile(path, page.tilewidth, page.tilelength)
    chunks = math.prod(page.chunked) * math.prod(page.chunks) if page.is_tiled else 0
    if copies * max(page.size, chunks) * math.ceil(np.max(page.bitspersample) / 8) > MAX_BYTES:
        raise EvidiaError(
            f"{path}: decoded, it is over the limit of {MAX_BYTES / 10**9:g} GB for a photograph; save it as "
            "8-bit RGB, or as a tiled, pyramidal TIFF."
        )
    if page.compression == COMPRESSION.JPEG:  # Each strip states a size of its own, which its decoder trusts.
        most = page.tilewidth * page.tilelength or page.imagewidth * (page.rowsperstrip + _JPEG_PADDING)
        for segment, _ in page.parent.filehandle.read_segments(page.dataoffsets, page.databytecounts):
            width, height = JpegImageFile(io.BytesIO(segment)).size if isinstance(segment, bytes) else (0, 0)
            if width * height > 2 * most:
                raise ValueError("a strip is larger than the image says")


def is_pyramid(path: Path) -> bool:
    """Whether a tiled, smaller copy follows the first page. That is the layout OpenSlide reads."""
    with TiffFile(path) as file:
        width = file.pages.first.imagewidth
        pages = (page.aspage() for page in file.pages)
        return any(page.is_tiled and page.is_reduced and page.imagewidth < width for page in pages)


def decode(path: Path) -> Pixels:
    with TiffFile(path) as file:
        page = file.pages.first
        if page.photometric not in _COLOUR_CHANNELS:
            raise EvidiaError(f"{path}: its colour space is not RGB, grey or CMYK; save it as RGB.")
        series = file.series[0] if page.samplesperpixel == 1 else None
        in_pages = series is not None and series.axes == "CYX" and series.shape == (3, *page.shape)
        _check_samples(path, page, 3 if in_pages else 1)
        if series is not None and in_pages:
            # ImageJ and Bio-Formats save deep colour as three grey pages.
            samples = np.moveaxis(series.asarray(), 0, -1)
            return to_bytes(samples, full_scale(samples))
        # Of (planes, depth, height, width, interleaved), only one of planes and interleaved is above 1.
        planes = page.asarray().reshape(page.shaped)[:, 0]
        return _to_rgb(page, planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1))


def _next_page(file: TiffFile) -> int:
    """Where the last readable page says that another follows; 0 if it says that none does."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return int(struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))[0])


def _to_rgb(page: TiffPage, samples: NDArray[Any]) -> Pixels:
    channels = _COLOUR_CHANNELS[page.photometric]
    extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
    if page.photometric == PHOTOMETRIC.MINISBLACK and samples.shape[2] == 3 and not extra:
        channels = 3  # Scripts often leave colour untagged.
    rgb = _colours(page, samples[..., :channels])
    if extra == EXTRASAMPLE.UNSPECIFIED:
        return rgb
    alpha = to_bytes(samples[..., channels], full_scale(samples))
    return over_white(rgb, alpha, premultiplied=extra == EXTRASAMPLE.ASSOCALPHA)


def _colours(page: TiffPage, colour: NDArray[Any]) -> Pixels:
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return to_bytes(page.colormap.T, full_scale(page.colormap))[colour[..., 0].astype(np.uint16)]
    packed = page.bitspersample in range(1, 16)
    levels = to_bytes(colour, 2**page.bitspersample - 1 if packed else full_scale(colour))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return as_rgb(255 - levels)
    # The JPEG decoder has already turned YCbCr into RGB.
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (
        COMPRESSION.JPEG,
        COMPRESSION.OJPEG,
    ):
        size = (page.imagewidth, page.imagelength)
        return np.asarray(Image.frombytes("YCbCr", size, levels.tobytes()).convert("RGB"))
    return as_rgb(levels)


def _mpp(file: TiffFile) -> float | None:
    page = file.pages.first
    if file.ome_metadata and (stated := _ome_mpp(file.ome_metadata)):
        return stated
    unit = (file.imagej_metadata or {}).get("unit") or _UNITS.get(page.resolutionunit, "")
    across, down = (page.tags.valueof(name, (0, 1)) for name in ("XResolution", "YResolution"))
    if not across[1] or not down[1]:
        return None
    return mpp_from_resolution(across[0] / across[1], down[0] / down[1], str(unit))


def _ome_mpp(xml: str) -> float | None:
    try:
        pixels = ElementTree.fromstring(xml).find(".//{*}Pixels").attrib
        across, down = (
            float(pixels[name]) * MICRONS_IN[pixels.get(f"{name}Unit", "µm")]
            for name in ("PhysicalSizeX", "PhysicalSizeY")
        )
    except (ElementTree.ParseError, AttributeError, KeyError, ValueError):
        return None  # The pixels are still good.
    return square_mpp(across, down)
