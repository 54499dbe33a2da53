"""The same section as another laboratory would stain and scan it, or as an immunostain would show it."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from skimage.color import hed_from_rgb, rgb_from_hed

from engine.imaging.resample import resized
from engine.imaging.source import Pixels
from engine.imaging.stain import optical_density

_HAEMATOXYLIN, _, _DAB = rgb_from_hed
_BLUES = np.array([_HAEMATOXYLIN, [0.78, 0.56, 0.28]])
_BROWNS = np.array([[0.18, 0.46, 0.87], [0.38, 0.6, 0.7]])
_WIDEST_RADIUS = 11  # Pixels.


def restained(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """With other amounts and hues of both dyes."""
    strengths = np.exp(rng.uniform(-0.35, 0.3) + rng.uniform(-0.4, 0.35, 3))
    hues = rgb_from_hed * np.exp(rng.normal(0, 0.17, (3, 3)))
    hues[1] += rng.uniform(-0.12, 0.15) * rgb_from_hed[0] + rng.uniform(0, 0.35) ** 2 * _DAB
    density = cv2.transform(optical_density(pixels), (hed_from_rgb @ np.diag(strengths) @ hues).T)
    return _lit(density, rng)


def immunostained(
    pixels: Pixels, nuclei: NDArray[np.int32], positive: NDArray, rng: np.random.Generator
) -> Pixels:
    """Without eosin, and with DAB in the nuclei whose number is true in `positive`."""
    density = optical_density(pixels)
    blue = _nuclear_stain(density)
    inside = nuclei > 0
    blue = np.clip(blue / max(float(np.median(blue[inside])) if inside.any() else 1.0, 0.3), 0, 1.8)
    matter = np.minimum(density[..., 1] / max(float(density[..., 1].mean()), 0.5), 2)
    amounts = positive * np.exp(rng.uniform(np.log(0.3), np.log(3.5), len(positive)))
    amounts[0] = 0
    softness, grain = rng.uniform(0.6, 1.3), rng.uniform(0.2, 0.8)
    brown, covered = (
        cv2.GaussianBlur(each.astype(np.float32)[nuclei], (0, 0), softness) for each in (amounts, amounts > 0)
    )
    speckles = cv2.GaussianBlur(rng.standard_normal(blue.shape, np.float32), (0, 0), rng.uniform(0.9, 2))
    brown *= (1 - grain + grain * blue) * np.exp(speckles * (rng.uniform(0, 0.45) / speckles.std()))
    brown += matter * rng.uniform(0, 0.5) ** 2
    # DAB keeps much of the counterstain out of a nucleus.
    blue = blue ** rng.uniform(0.9, 1.6) * (1 - covered * min(rng.uniform(0, 1.4), 0.95))
    blue = np.exp(rng.uniform(np.log(0.22), np.log(1.4))) * (blue + matter * rng.uniform(0, 0.22))
    if rng.uniform() < 0.5:
        blue = cv2.GaussianBlur(blue, (0, 0), rng.uniform(0.5, 1.3))
    hues = np.array([ends[0] + rng.uniform() * (ends[1] - ends[0]) for ends in (_BLUES, _BROWNS)])
    stains = np.stack([blue, brown], axis=-1).astype(np.float32)
    return _lit(cv2.transform(stains, (hues * np.exp(rng.normal(0, 0.06, (2, 3)))).T), rng, dimmest=0.3)


def rough_mask(pixels: Pixels, points: NDArray[np.float32]) -> NDArray[np.int32]:
    """For nuclei that are marked only by points: the blue pixels round each, numbered from 1."""
    height, width = pixels.shape[:2]
    if not len(points):
        return np.zeros((height, width), np.int32)
    blue = cv2.GaussianBlur(_nuclear_stain(optical_density(pixels)), (0, 0), 1.2)
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5
    distance, nearest = KDTree(points).query(grid, distance_upper_bound=_WIDEST_RADIUS)
    core, count = distance < 4, len(points) + 1
    level = np.bincount(nearest[core], blue[core], count) / np.maximum(
        np.bincount(nearest[core], None, count), 1
    )
    limit = (level[nearest] + cv2.blur(blue, (41, 41)) * 0.9) / 2
    is_nucleus = (distance < 3) | (np.isfinite(distance) & (blue > limit))
    is_nucleus = cv2.morphologyEx(is_nucleus.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    return np.where(is_nucleus & np.isfinite(distance), nearest + 1, 0).astype(np.int32)


def rescanned(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Through another lens, sensor and compression."""
    size = (pixels.shape[1], pixels.shape[0])
    optics = rng.uniform()
    if optics < 0.2:
        shrink = rng.uniform(1.3, 2.1)
        pixels = resized(resized(pixels, (round(size[0] / shrink), round(size[1] / shrink))), size)
    elif optics < 0.4:
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 2)), np.uint8)
    elif optics < 0.75:
        gain = rng.uniform(0.3, 1.3)
        soft = cv2.GaussianBlur(pixels, (0, 0), 0.9)
        pixels = np.asarray(cv2.addWeighted(pixels, 1 + gain, soft, -gain, 0), np.uint8)
    if rng.uniform() < 0.2:
        noise = rng.standard_normal(pixels.shape, np.float32) * rng.uniform(1, 6)
        pixels = np.clip(pixels + noise, 0, 255).astype(np.uint8)
    return compressed(pixels, int(rng.integers(45, 95))) if rng.uniform() < 0.35 else pixels


def compressed(pixels: Pixels, quality: int) -> Pixels:
    stored = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR_RGB), np.uint8)


def _nuclear_stain(density: NDArray[np.float32]) -> NDArray[np.float32]:
    """Haematoxylin absorbs red light, which eosin hardly does."""
    return np.maximum(1.5 * density[..., 0] - 0.2 * density[..., 1] - 0.12, 0)


def _lit(density: NDArray, rng: np.random.Generator, dimmest: float = 0.16) -> Pixels:
    lamp = (rng.uniform(-0.05, dimmest) + rng.normal(0, 0.03, 3)).astype(np.float32)
    return np.clip(256 * np.exp(-density - lamp) - 1, 0, 255).astype(np.uint8)
