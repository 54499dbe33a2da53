"""Training windows: cut from the examples or drawn, then changed as laboratories and cameras differ."""

import cv2
import numpy as np
from numpy.random import Generator

from engine.cells.scene import random_turn
from engine.imaging.source import Pixels
from engine.imaging.stain import stain_densities
from engine.learning.preparation_check import SIDE, shows_something

HELD_MPP = 0.5
"""µm a pixel of the images that windows are cut from."""

_HAEMATOXYLIN, _DAB = (0.65, 0.70, 0.29), (0.27, 0.57, 0.78)  # Ruifrok and Johnston, 2001.


def cut(pixels: Pixels, rng: Generator) -> Pixels:
    """A window at any angle, from that of one small cell to that of a low-power objective."""
    size = np.array(pixels.shape[1::-1])
    for _ in range(8):
        octaves = rng.uniform(-2.2, 2) if rng.random() < 0.5 else rng.normal(0, 0.5)
        side = int(min(SIDE * 2**octaves / HELD_MPP, size.min()))
        x, y = rng.integers(0, size - side + 1)
        method = cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
        window = cv2.resize(pixels[y : y + side, x : x + side], (SIDE, SIDE), interpolation=method)
        if shows_something(window):
            break
    return np.ascontiguousarray(np.rot90(window, rng.integers(4))[:: rng.choice((-1, 1))])


def immunostained(section: Pixels, rng: Generator) -> Pixels:
    """A window of H&E with blue nuclei, and brown in some nuclei, in some cytoplasm or nowhere."""
    nuclei, eosin = np.moveaxis(np.maximum(stain_densities(section), 0), -1, 0)
    nuclei = np.maximum(nuclei - np.quantile(nuclei, 0.05) * rng.random(), 0)
    dark = np.clip(3 * (nuclei / (np.quantile(nuclei, 0.95) + 0.05) - 0.45), 0, 1)
    positive = np.clip(6 * (_cloud(rng, rng.integers(2, 12))[..., 0] - rng.uniform(0.1, 1)), 0, 1)
    brown = (
        positive * (dark if rng.random() < 0.65 else (1 - dark) * (eosin + nuclei)) * rng.uniform(0.6, 2.5)
    )
    blue = nuclei * rng.uniform(0.3, 1) + eosin * rng.uniform(0, 0.2)
    dyes = np.array([_HAEMATOXYLIN, _DAB]) * np.exp(rng.normal(0, 0.15, (2, 3)))
    return (rng.uniform(200, 250) * np.exp(-np.dstack([blue, brown]) @ dyes)).astype(np.uint8)


def pattern(rng: Generator) -> Pixels:
    """Noise of any grain, stripes, writing or flat shapes, in any colours."""
    kind = rng.integers(6)
    if kind == 5:  # What is out of focus behind a photograph's subject.
        shades = rng.uniform(0, 255, (2, 3))
        blend = np.clip((_cloud(rng, rng.integers(2, 6))[..., :1] - 0.5) * rng.uniform(1, 4) + 0.5, 0, 1)
        return (shades[0] + blend * (shades[1] - shades[0])).astype(np.uint8)
    if kind < 2:
        grain = _cloud(rng, int(rng.choice((4, 6, 8, 12, 16, 32, 64, 64)))) - 0.5
        grain = grain[..., :1] * rng.uniform(0.3, 1, 3) if rng.random() < 0.3 else grain
        return (rng.uniform(60, 230, 3) + grain * rng.uniform(25, 255)).clip(0, 255).astype(np.uint8)
    ground = rng.integers(0, 256, 3) if rng.random() < 0.5 else np.full(3, rng.integers(225, 256))
    canvas = np.full((2 * SIDE, 2 * SIDE, 3), ground, np.uint8)
    for _ in range(rng.integers(2, 25)):
        colour, (start, end) = rng.integers(0, 256, 3).tolist(), rng.integers(-20, 150, (2, 2)).tolist()
        if kind == 2:
            text = bytes(rng.integers(48, 123, 20).tolist()).decode()
            cv2.putText(canvas, text, (0, start[1]), int(rng.integers(4)), rng.uniform(0.15, 0.9), colour)
        elif kind == 3:
            cv2.rectangle(canvas, start, end, colour, int(rng.choice((-1, -1, 2))))
        else:
            cv2.line(canvas, start, end, colour, int(rng.integers(1, 20)))
    return np.asarray(cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def recoloured(photograph: Pixels, rng: Generator) -> Pixels:
    """There are few photographs, so each must stand for many."""
    mixed = photograph[..., rng.permutation(3)] * rng.uniform(0.6, 1.2, 3)
    mixed = mixed.clip(0, 255).astype(np.uint8)
    return mixed if rng.random() < 0.8 else 255 - mixed


def photographed(window: Pixels, rng: Generator) -> Pixels:
    """Under another lamp and focus, and now and then at the edge of the specimen or of an eyepiece."""
    light = window.astype(np.float32)
    if rng.random() < 0.15:
        y, x = np.ogrid[:SIDE, :SIDE]
        way = random_turn(rng)[0]
        beyond = (x - SIDE / 2) * way[0] + (y - SIDE / 2) * way[1] > rng.uniform(-15, 25)
        light[beyond] = (
            rng.uniform(0, 20) if rng.random() < 0.25 else rng.uniform(max(light.max() - 5, 0), 255)
        )
    if rng.random() < 0.4:
        light = np.asarray(cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 1.2)), np.float32)
    grey = light.mean(axis=-1, keepdims=True)
    light = (grey + (light - grey) * np.exp(rng.normal(0, 0.3))) * np.exp(rng.normal(-0.04, 0.07, 3))
    return (light + rng.normal(0, rng.uniform(0, 2), light.shape)).clip(0, 255).astype(np.uint8)


def _cloud(rng: Generator, grains: int) -> np.ndarray:
    return cv2.resize(
        rng.random((grains, grains, 3), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
    )
