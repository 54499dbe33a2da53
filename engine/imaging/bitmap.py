"""PNG, JPEG and BMP files."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin

from engine.imaging.header import Header
from engine.imaging.samples import as_rgb, full_scale, over_white, to_bytes
from engine.imaging.scale import mpp_from_resolution
from engine.imaging.source import Pixels

# `Image.open` is not used, as it has a pixel limit of its own, which is a global and warns.
_OPENERS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89PNG": PngImagePlugin.PngImageFile,
    b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
SIGNATURES = tuple(_OPENERS)
_PNG_DEPTH_AT = 24
_BAND_ROWS = 128


def read_header(path: Path) -> Header:
    with _open(path) as image:
        # PNG's own `getexif` decodes the whole image, in case the tags follow the pixels.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        across, down = image.info.get("dpi", (0, 0))
        mpp = mpp_from_resolution(float(across), float(down), "inch")
        return Header(image.width, image.height, orientation, mpp, image.info.get("Description", ""))


def decode(path: Path) -> Pixels:
    with _open(path) as image:
        if image.format == "PNG" and _start(path)[_PNG_DEPTH_AT] == 16:
            return _decode_deep_png(path)
        # Handing a whole image to numpy holds the GIL for long enough to stall the window.
        pixels = np.empty((image.height, image.width, 3), np.uint8)
        for top in range(0, image.height, _BAND_ROWS):
            bottom = min(top + _BAND_ROWS, image.height)
            pixels[top:bottom] = _to_rgb(image.crop((0, top, image.width, bottom)))
        return pixels


def _to_rgb(image: Image.Image) -> Pixels:
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    rgba = np.asarray(image.convert("RGBA"))
    return over_white(rgba[..., :3], rgba[..., 3])


def _decode_deep_png(path: Path) -> Pixels:
    """Pillow keeps only the upper byte, which leaves a 12-bit image nearly black."""
    samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    has_alpha = samples.shape[2] in (2, 4)
    colour = samples[..., :-1] if has_alpha else samples
    rgb = as_rgb(to_bytes(colour, full_scale(colour)))
    return over_white(rgb, to_bytes(samples[..., -1], full_scale(samples))) if has_alpha else rgb


def _open(path: Path) -> ImageFile.ImageFile:
    start = _start(path)
    return next(opener for signature, opener in _OPENERS.items() if start.startswith(signature))(path)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_PNG_DEPTH_AT + 1)
