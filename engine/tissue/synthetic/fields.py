"""Random fields and point patterns. Lengths are in pixels."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Shape = tuple[int, int]
"""(height, width)"""
Field = NDArray[Any]
"""A float32 value for each pixel."""
Mask = NDArray[np.bool_]
Points = NDArray[np.float64]
"""(n, 2), as x and y."""


def noise(rng: Generator, shape: Shape, grain: float) -> Field:
    """Smooth noise with a mean of 0 and a deviation near 1, whose spots are about `grain` wide."""
    knots = rng.standard_normal((int(shape[0] / grain) + 3, int(shape[1] / grain) + 3), np.float32)
    return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)


def blur(field: Field | Mask, sigma: float) -> Field:
    field = field.astype(np.float32, copy=False)
    if sigma < 4:
        return cv2.GaussianBlur(field, (0, 0), sigma)
    side = round(sigma * 2.45) | 1  # Two box filters come close, and cost the same at any width.
    return cv2.blur(cv2.blur(field, (side, side)), (side, side))


def ramp(field: Field, start: float, end: float) -> Field:
    """0 at `start`, rising to 1 at `end`."""
    share = (field - start) * (1 / (end - start))
    return np.clip(share, 0, 1, out=share)


def depth_in(mask: Mask) -> Field:
    """Each pixel's distance from the outside."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)


def shifted(field: Field, dx: Field, dy: Field) -> Field:
    """Each pixel takes the value that lies (dx, dy) away."""
    height, width = dx.shape
    x, y = dx + np.arange(width, dtype=np.float32), dy + np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(field, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def at(field: NDArray[Any], points: Points) -> NDArray[Any]:
    x, y = np.clip(points, 0, (field.shape[1] - 1, field.shape[0] - 1)).astype(int).T
    return field[y, x]


def scattered(rng: Generator, chance: Field, area_each: float) -> Points:
    """One point for each `area_each` pixels where `chance` is 1, and fewer where it is less."""
    points = rng.uniform(0, chance.shape[::-1], (round(chance.size / area_each), 2))
    return points[rng.random(len(points)) < at(chance, points)]


def packed(rng: Generator, shape: Shape, spacing: float, jitter: float) -> Points:
    """A shaken honeycomb: points as evenly spread as cells that touch."""
    rows, columns = np.mgrid[: int(shape[0] / spacing / 0.87) + 1, : int(shape[1] / spacing) + 1]
    points = np.column_stack([(columns + rows % 2 / 2).ravel(), rows.ravel() * 0.87])
    return (points + rng.uniform(-jitter, jitter, points.shape)) * spacing


def territories(points: Points, shape: Shape, values: NDArray[Any]) -> tuple[NDArray[Any], Mask]:
    """Each pixel gets the value of its nearest point. Also the borders between points."""
    x, y = np.clip(points, 0, (shape[1] - 1, shape[0] - 1)).astype(int).T
    seeds = np.ones(shape, np.uint8)
    seeds[y, x] = 0
    _, nearest = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    labels = np.asarray(nearest, np.int32)
    by_label = np.zeros(len(points) + 1, values.dtype)
    by_label[labels[y, x]] = values
    borders = np.zeros(shape, bool)
    borders[1:] = labels[1:] != labels[:-1]
    borders[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return by_label[labels], borders


def along_edge(rng: Generator, mask: Mask, spacing: float) -> tuple[Points, NDArray[np.float64]]:
    """Points about `spacing` apart on the outlines of `mask`, and the outline's direction at each."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    points, steps = [np.empty((0, 2))], [np.empty((0, 2))]
    for outline in outlines:
        ring = outline[:, 0]
        count = round(1.1 * len(ring) / spacing)  # Diagonal steps are longer than a pixel.
        index = ((np.arange(count) + rng.uniform(0, 0.45, count)) * len(ring) / max(count, 1)).astype(int)
        points.append(ring[index])
        steps.append(ring[(index + 3) % len(ring)] - ring[(index - 3) % len(ring)])
    point, step = np.concatenate(points), np.concatenate(steps)
    # The image's frame cuts through a structure, and is no edge of it.
    real = ((point > 0) & (point < np.array(mask.shape[::-1]) - 1)).all(axis=1)
    return point[real] + rng.normal(0, 0.7, (real.sum(), 2)), np.arctan2(step[real, 1], step[real, 0])


def outlines(
    rng: Generator,
    centres: Points,
    radii: NDArray[Any],
    elongation: NDArray[Any],
    angles: NDArray[Any],
    roughness: float,
    corners: int,
) -> NDArray[np.float64]:
    """(n, corners, 2): dented ellipses, each with about the area of a circle of its radius."""
    turn = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    count = (len(centres), 1)
    dents = sum(
        rng.normal(0, 2 / k, count) * np.cos(k * turn + rng.uniform(0, 7, count)) for k in (2, 3, 4, 5)
    )
    reach = radii[:, None] * (1 + roughness * dents)
    stretch = np.sqrt(elongation)[:, None]
    ring = reach * (stretch * np.cos(turn) + 1j * np.sin(turn) / stretch) * np.exp(1j * angles[:, None])
    return np.stack([ring.real, ring.imag], axis=-1) + centres[:, None]
