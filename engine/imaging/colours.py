"""The one path from a file's samples to 8-bit sRGB, whichever library fetched them."""

import io
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from engine.imaging.source import Pixels

# Profiles that describe sRGB differ from each other by this much, through rounding alone.
_ROUNDING = 2

_CAMERA_DEPTHS = (8, 10, 12, 14, 16)

_MOST_SAMPLES = 2**20
_STRAY_SHARE = 0.01
_DRAWN_FROM = 20_000  # Well above the white of 14 bits.
_DRAWN_VALUES = 8


class Space(Enum):
    GREY = auto()
    INVERTED_GREY = auto()
    PALETTE = auto()
    RGB = auto()
    YCBCR = auto()
    CMYK = auto()

    @property
    def channels(self) -> int:
        return {Space.RGB: 3, Space.YCBCR: 3, Space.CMYK: 4}.get(self, 1)

    @property
    def mode(self) -> str:
        """Pillow's name for the colours to which a profile applies."""
        return {Space.GREY: "L", Space.INVERTED_GREY: "L", Space.CMYK: "CMYK"}.get(self, "RGB")


@dataclass(frozen=True, eq=False)
class Colours:
    """What a file's samples mean."""

    space: Space
    white: int = 255
    alpha: bool = False  # It follows the colour's channels.
    premultiplied: bool = False
    palette: NDArray[Any] | None = None  # (entries, 3)
    profile: bytes = b""  # ICC.

    def to_rgb(self, samples: NDArray[Any]) -> Pixels:
        """8-bit sRGB from samples of shape (height, width, channels)."""
        colour = self._colour(samples)
        if transform := _transform(self.profile, self.space.mode):
            colour = _applied(transform, colour)
        if not self.alpha:
            return _as_rgb(colour)
        alpha = samples[..., self.space.channels]
        # A camera's 12 bits may come with an alpha of 16.
        opaque = 65535 if alpha.dtype == np.uint16 and alpha.max() > self.white else self.white
        return _over_white(_as_rgb(colour), _to_bytes(alpha, opaque), premultiplied=self.premultiplied)

    def _colour(self, samples: NDArray[Any]) -> NDArray[np.uint8]:
        if self.palette is not None:
            return _to_bytes(self.palette, full_scale(self.palette))[samples[..., 0].astype(np.uint16)]
        if samples.dtype == np.uint8 and (self.space.channels, samples.shape[2]) == (3, 4):
            samples = cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB)  # Many times as fast as copying a slice.
        levels = _to_bytes(samples[..., : self.space.channels], self.white)
        if self.space is Space.YCBCR:
            return np.asarray(_image("YCbCr", levels).convert("RGB"))
        return 255 - levels if self.space is Space.INVERTED_GREY else levels


def profile_name(profile: bytes, space: Space) -> str:
    """The name of a colour profile; empty unless it changes some colour."""
    if _transform(profile, space.mode) is None:
        return ""
    return (ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile.profile_description or "unnamed")[:100]


@lru_cache(8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """A profile's transform to sRGB.

    None for sRGB itself, and for a profile that is damaged or made for other channels.
    """
    if not profile:
        return None
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    steps = [np.arange(0, 256, 17, dtype=np.uint8)] * len(mode)
    probes = np.stack(np.meshgrid(*steps), axis=-1).reshape(1, -1, len(mode))
    change = np.abs(_applied(transform, probes).astype(int) - _as_rgb(probes)).max()
    return transform if change > _ROUNDING else None


def _applied(transform: ImageCms.ImageCmsTransform, colour: NDArray[np.uint8]) -> Pixels:
    return np.asarray(transform.apply(_image(transform.input_mode, colour)))


def _image(mode: str, colour: NDArray[np.uint8]) -> Image.Image:
    return Image.frombytes(mode, (colour.shape[1], colour.shape[0]), colour.tobytes())


def full_scale(samples: NDArray[Any], stated_bits: int = 0) -> int:
    """The value of white.

    Cameras put 10, 12 or 14 bits into 16, and seldom say so. A bright-field image always has something
    bright in it, so its brightest samples tell. Those of a hot pixel, a scale bar or a caption do not.
    """
    if samples.dtype == np.uint8:
        return 255
    # The step is prime to the number of channels, so that it meets them all.
    some = samples.reshape(-1)[:: samples.size // _MOST_SAMPLES // 6 * 6 + 1]
    some = some[np.isfinite(some) & (some > 0)]
    some = _without_drawn(some)
    brightest = float(np.quantile(some.astype(np.float64), 1 - _STRAY_SHARE)) if some.size else 0
    if 8 < stated_bits < 16 and brightest < 2**stated_bits:
        return 2**stated_bits - 1
    return depth_holding(brightest, samples.dtype)


def _without_drawn(samples: NDArray[Any]) -> NDArray[Any]:
    """The samples, less those of a scale bar or a caption.

    Programs draw in a few flat colours, on the scale of 16 bits. A picture that bright has many shades.
    """
    is_high = samples > _DRAWN_FROM
    low, counts = samples[~is_high], np.sort(np.unique(samples[is_high], return_counts=True)[1])
    flat, shaded = counts[-_DRAWN_VALUES:].sum(), counts[:-_DRAWN_VALUES].sum()  # Letters have soft edges.
    is_drawn = flat > 2 * shaded and shaded < 0.1 * low.size and len(np.unique(low)) > 2 * _DRAWN_VALUES
    return low if is_drawn else samples


def depth_holding(brightest: float, dtype: np.dtype[Any]) -> int:
    """The white of the smallest usual depth that holds `brightest`."""
    if dtype == np.bool_ or (dtype.kind == "f" and brightest < 2):
        return 1  # Sharpening and flat-field correction overshoot 1 a little.
    slack = 1.1 if dtype.kind == "f" else 1
    return next((2**bits - 1 for bits in _CAMERA_DEPTHS if brightest <= slack * (2**bits - 1)), 2**32 - 1)


def _to_bytes(samples: NDArray[Any], white: int) -> NDArray[np.uint8]:
    """Scale 0 to `white` onto 0 to 255. What is not a number is background."""
    if samples.dtype == np.uint8 and white == 255:
        return samples
    if samples.dtype.kind in "ui" and white >= 255:
        # A shift undoes both ways of widening: multiplying by 256, and by 257.
        return np.clip(samples >> (white.bit_length() - 8), 0, 255).astype(np.uint8)
    scaled = np.nan_to_num(samples * np.float32(255 / white), copy=False, nan=255)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def _as_rgb(colour: NDArray[np.uint8]) -> Pixels:
    """RGB from (height, width, n), where n is 1 for grey, 3 for RGB and 4 for CMYK."""
    if colour.shape[2] == 1:
        return np.repeat(colour, 3, axis=2)
    if colour.shape[2] == 4:
        return _times(255 - colour[..., :3], 255 - colour[..., 3])
    return colour


def _over_white(rgb: Pixels, alpha: NDArray[np.uint8], *, premultiplied: bool = False) -> Pixels:
    """Lay the image on white: what is transparent is glass, whatever colour is stored under it."""
    if alpha.min() == 255:
        return rgb
    if premultiplied:
        return np.minimum(rgb, alpha[..., None]) + (255 - alpha[..., None])
    return 255 - _times(255 - rgb, alpha)


def _times(rgb: Pixels, share: NDArray[np.uint8]) -> Pixels:
    return np.asarray(cv2.multiply(rgb, cv2.merge([share] * 3), scale=1 / 255), np.uint8)
