"""Haematoxylin and eosin as optical densities."""

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.color import hed_from_rgb, rgb_from_hed

from engine.imaging.source import Pixels

_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)


def optical_density(pixels: Pixels) -> NDArray[np.float32]:
    """How much light each channel has lost, as a natural logarithm."""
    return np.asarray(cv2.LUT(pixels, _DENSITY), np.float32)


def stain_densities(pixels: Pixels) -> NDArray[np.float32]:
    """(height, width, 2): how much haematoxylin and eosin each pixel holds.

    This is scikit-image's separation (Ruifrok and Johnston, 2001). Its `rgb2hed` also clips negative
    amounts, which models have learned from.
    """
    return np.asarray(cv2.transform(optical_density(pixels), hed_from_rgb.T[:2]), np.float32)


def glass_colour(samples: Pixels) -> tuple[float, float, float]:
    """The brightest of a list of pixels if they can be glass. If tissue fills the view, a white as bright."""
    light = samples.sum(axis=1)
    brightest = np.median(samples[light >= np.quantile(light, 0.98)], axis=0)
    red, green, blue = np.maximum(brightest, 1).tolist()
    is_pink = (red + blue) / 2 - green > 12
    return (max(red, green, blue),) * 3 if is_pink else (red, green, blue)


def relight(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """The same section under a warmer or cooler lamp, through another camera."""
    warmth = rng.choice([-1, 1]) * rng.uniform(0.06, 0.12)
    gains = np.exp(warmth * np.array([1, 0, -1]) + rng.normal(0, 0.007, 3))
    levels = (np.arange(256) / 255) ** np.exp(rng.uniform(-0.1, 0.1))
    table = (255 * levels[:, None, None] * gains / gains.max()).round().astype(np.uint8)
    return np.asarray(cv2.LUT(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.2, 0.7)), table), np.uint8)


def restain(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """The same tissue as another laboratory might stain and light it."""
    strengths = np.diag(np.exp(rng.uniform(-0.45, 0.45, 3)))
    hues = rgb_from_hed * np.exp(rng.normal(0, 0.15, (3, 3)))
    lamp = rng.uniform(-0.08, 0.08, (3, 1))
    density = cv2.transform(optical_density(pixels), np.hstack([(hed_from_rgb @ strengths @ hues).T, lamp]))
    return np.clip(256 * np.exp(-density) - 1, 0, 255).astype(np.uint8)
