"""Drawn sections whose nuclei are known."""

from dataclasses import dataclass

import cv2
import numpy as np

HAEMATOXYLIN, EOSIN, DAB = np.array([[0.65, 0.70, 0.29], [0.2, 0.9, 0.35], [0.27, 0.57, 0.78]])


@dataclass(frozen=True)
class Drawn:
    pixels: np.ndarray
    points: np.ndarray  # x and y of each nucleus.
    mask: np.ndarray
    positive: np.ndarray
    mpp: float


def drawn_section(width=400, height=300, mpp=0.5, positive_share=None, radius_um=4.0, seed=0):
    """H&E; or, with a `positive_share`, haematoxylin and DAB. Nuclei lie about 16 µm apart."""
    rng = np.random.default_rng(seed)
    step = 16 / mpp
    xs, ys = (np.arange(0.7 * step, side - 0.5 * step, step) for side in (width, height))
    points = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    points += rng.uniform(-0.15, 0.15, points.shape) * step
    mask = np.zeros((height, width), np.int32)
    for number, point in enumerate(points, 1):
        long = rng.uniform(1, 1.2)
        axes = (2 * radius_um * long / mpp - 1, 2 * radius_um / long / mpp - 1)
        cv2.ellipse(mask, (tuple(point - 0.5), axes, rng.uniform(0, 180)), number, -1)
    positive = rng.permutation(len(points)) < round((positive_share or 0) * len(points))

    def soft(values, um):
        return cv2.GaussianBlur(values.astype(np.float32), (0, 0), um / mpp)[..., None]

    def grain(um):
        noise = soft(rng.standard_normal(mask.shape), um)
        return noise / noise.std()

    nuclear = soft(mask > 0, 0.3)
    density = (nuclear * (1.25 + 0.2 * grain(0.5)) + 0.12) * HAEMATOXYLIN
    if positive_share is None:
        density += (1 - 0.6 * nuclear) * (0.5 + 0.07 * grain(0.8)) * EOSIN
    else:
        brown = soft(np.r_[False, positive][mask], 0.3)
        density = (0.6 * density + 0.02 * grain(0.8)) * (1 - 0.5 * brown) + 1.8 * brown * DAB
    return Drawn((250 * np.exp(-density)).clip(0, 255).astype(np.uint8), points, mask, positive, mpp)
