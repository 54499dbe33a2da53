"""PNG, JPEG, BMP, GIF, WebP and JPEG 2000 files."""

import struct
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from engine.files import first_bytes
from engine.imaging.colours import Colours, Space, full_scale, profile_name
from engine.imaging.formats import Format, format_of
from engine.imaging.header import (
    SYNTHETIC_MARK,
    Contents,
    Scene,
    Whole,
    check_scenes,
    check_size,
    upright_info,
)
from engine.imaging.scale import mpp_from_resolution
from engine.imaging.source import Pixels

# `Image.open` is not used, as it has a pixel limit of its own, which is a global and warns.
OPENERS: dict[Format, type[ImageFile]] = {
    Format.PNG: PngImageFile,
    Format.JPEG: JpegImageFile,
    Format.BMP: BmpImageFile,
    Format.GIF: GifImageFile,
    Format.WEBP: WebPImageFile,
    Format.JPEG_2000: Jpeg2KImageFile,
}
_PNG_DEPTH_AT = 24
_CODESTREAM = b"\xff\x4f\xff\x51"
_BAND_ROWS = 128


def read_contents(path: Path, kind: Format) -> Contents:
    """The file's scenes. Each frame of an animation is a scene."""
    if kind is Format.WEBP:  # Pillow sets the whole canvas aside as it opens the file.
        check_size(path, upright_info(webp_size(first_bytes(path))))
    with OPENERS[kind](path) as image:
        # PNG's own `getexif` decodes the whole image, in case the tags follow the pixels.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        across, down = image.info.get("dpi", (0, 0))
        info = upright_info(
            image.size,
            mpp_from_resolution(float(across), float(down), "inch"),
            orientation,
            synthetic=SYNTHETIC_MARK in image.info.get("Description", ""),
            profile=profile_name(_profile(image), _space(image)),
        )
        check_size(path, info)
        size, frames = image.size, getattr(image, "n_frames", 1)
    check_scenes(path, frames)
    decoders = (partial(_decode, path, kind, frame) for frame in range(frames))
    return Contents([Scene(info, partial(Whole, size, decode)) for decode in decoders])


def is_deep_png(start: bytes) -> bool:
    return format_of(start) is Format.PNG and start[_PNG_DEPTH_AT] == 16


def jpeg_2000_shape(stream: bytes) -> tuple[int, int, int, int]:
    """Width, height, channels and bits as the codestream states them, which is what its decoder trusts."""
    right, bottom, left, top, channels, depth = struct.unpack_from(
        ">4x4I16xHB", stream, stream.index(_CODESTREAM) + 4
    )
    return right - left, bottom - top, channels, (depth & 0x7F) + 1


def _decode(path: Path, kind: Format, frame: int) -> Pixels:
    with OPENERS[kind](path) as image:
        # Pillow keeps only the upper byte of deep colour, which leaves a 12-bit image nearly black.
        if is_deep_png(first_bytes(path)):
            stream = path.read_bytes()
            deep = imagecodecs.apng_decode(stream, index=frame) if frame else imagecodecs.png_decode(stream)
            return _deep_to_rgb(deep, image)
        if kind is Format.JPEG_2000:
            stream = path.read_bytes()
            width, height, channels, bits = jpeg_2000_shape(stream)
            if (width, height) != image.size or channels > 4:
                raise ValueError("not the image that the header describes")
            # This decoder applies the palette and the colour profile itself.
            return _deep_to_rgb(imagecodecs.jpeg2k_decode(stream), image, bits)
        image.seek(frame)
        space, alpha = _space(image), image.has_transparency_data
        colours = Colours(space, alpha=alpha, profile=_profile(image))
        mode = f"{space.mode}A" if alpha else space.mode
        # Handing a whole image to numpy holds the GIL for long enough to stall the window.
        pixels = np.empty((image.height, image.width, 3), np.uint8)
        for top in range(0, image.height, _BAND_ROWS):
            bottom = min(top + _BAND_ROWS, image.height)
            band = image.crop((0, top, image.width, bottom)).convert(mode)
            pixels[top:bottom] = colours.to_rgb(np.atleast_3d(np.asarray(band)))
        return pixels


def _deep_to_rgb(decoded: NDArray[Any], image: ImageFile, bits: int = 0) -> Pixels:
    samples = np.atleast_3d(decoded)
    channels = samples.shape[2]
    space = Space.GREY if channels < 3 else Space.CMYK if image.mode == "CMYK" else Space.RGB
    white = (
        2**bits - 1
        if 0 < bits < 8 and image.mode != "P"
        else full_scale(samples[..., : space.channels], bits)
    )
    profile = _profile(image) if image.format == "PNG" else b""
    return Colours(space, white, alpha=channels > space.channels, profile=profile).to_rgb(samples)


def _space(image: ImageFile) -> Space:
    if image.mode in ("1", "L", "LA", "I", "I;16"):
        return Space.GREY
    return Space.CMYK if image.mode == "CMYK" else Space.RGB


def _profile(image: ImageFile) -> bytes:
    return image.info.get("icc_profile") or b""


def webp_size(start: bytes) -> tuple[int, int]:
    if start[12:16] == b"VP8X":
        return int.from_bytes(start[24:27], "little") + 1, int.from_bytes(start[27:30], "little") + 1
    if start[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", start, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<2H", start, 26)
    return width & 0x3FFF, height & 0x3FFF
