"""From the samples that a file stores to upright 8-bit RGB."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from engine.imaging.source import Pixels

CAMERA_DEPTHS = (8, 10, 12, 14, 16)


def full_scale(samples: NDArray[Any]) -> int:
    """The value of white.

    Cameras put 10, 12 or 14 bits into 16 and do not say so. A bright-field image always has something
    bright in it, so its brightest sample tells.
    """
    if samples.dtype == np.uint8:
        return 255
    brightest = float(np.max(samples, where=np.isfinite(samples), initial=0))
    if samples.dtype == np.bool_ or (samples.dtype.kind == "f" and brightest < 2):
        return 1  # Sharpening and flat-field correction overshoot 1 a little.
    slack = 1.1 if samples.dtype.kind == "f" else 1
    return next((2**bits - 1 for bits in CAMERA_DEPTHS if brightest <= slack * (2**bits - 1)), 2**32 - 1)


def to_bytes(samples: NDArray[Any], white: int) -> NDArray[np.uint8]:
    """Scale 0 to `white` onto 0 to 255. What is not a number is background."""
    if samples.dtype == np.uint8 and white == 255:
        return samples
    if samples.dtype.kind in "ui" and white >= 255:
        # A shift undoes both ways of widening: multiplying by 256, and by 257.
        return (np.maximum(samples, 0) >> (white.bit_length() - 8)).astype(np.uint8)
    scaled = np.nan_to_num(samples * np.float32(255 / white), copy=False, nan=255)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def as_rgb(colour: NDArray[np.uint8]) -> Pixels:
    """From (height, width, n), where n is 1 for grey, 3 for RGB and 4 for CMYK."""
    if colour.shape[2] == 1:
        return np.repeat(colour, 3, axis=2)
    if colour.shape[2] == 4:
        return _times(255 - colour[..., :3], 255 - colour[..., 3])
    return colour


def over_white(rgb: Pixels, alpha: NDArray[np.uint8], *, premultiplied: bool = False) -> Pixels:
    """Transparent is glass, whatever colour is stored under it."""
    if alpha.min() == 255:
        return rgb
    if premultiplied:
        return np.minimum(rgb, alpha[..., None]) + (255 - alpha[..., None])
    return 255 - _times(255 - rgb, alpha)


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Apply an EXIF or TIFF orientation, 1 to 8."""
    if swaps_axes(orientation):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def swaps_axes(orientation: int) -> bool:
    return orientation in (5, 6, 7, 8)


def _times(rgb: Pixels, share: NDArray[np.uint8]) -> Pixels:
    return np.asarray(cv2.multiply(rgb, cv2.merge([share] * 3), scale=1 / 255), np.uint8)
