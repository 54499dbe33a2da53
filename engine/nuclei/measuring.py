"""The size, shape, stain and neighbours of outlined nuclei, all at once. No torch.

The definitions are those of scikit-image's `regionprops`, against which they are tested. It measures one
nucleus at a time, which takes longer than finding them does.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from engine.nuclei.stains import Stain
from engine.nuclei.table import NEIGHBOURHOOD_UM, RAYS, star_polygons

Columns = dict[str, NDArray]

# Shares of the radius, in the middle of rings of equal area.
_RINGS = np.sqrt((np.arange(4) + 0.5) / 4).astype(np.float32)
_LOWEST_DENSITY = 0.05


def shapes(radii_um: NDArray) -> Columns:
    corners = star_polygons(np.zeros((len(radii_um), 2)), radii_um).astype(np.float64)
    (x, y), (next_x, next_y) = corners.T, np.roll(corners, -1, axis=1).T
    # Each pair of rays spans a triangle, whose area and moments are exact.
    triangles = (x * next_y - next_x * y) / 2
    area = triangles.sum(axis=0)

    def mean(over_triangles: NDArray) -> NDArray:
        return np.asarray((over_triangles * triangles).sum(axis=0) / area)

    mean_x, mean_y = mean((x + next_x) / 3), mean((y + next_y) / 3)
    xx = mean((x * x + x * next_x + next_x * next_x) / 6) - mean_x**2
    yy = mean((y * y + y * next_y + next_y * next_y) / 6) - mean_y**2
    xy = mean((2 * x * y + x * next_y + next_x * y + 2 * next_x * next_y) / 12) - mean_x * mean_y
    middle, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    major, minor = 4 * np.sqrt(middle + spread), 4 * np.sqrt(middle - spread)
    perimeter = np.hypot(next_x - x, next_y - y).sum(axis=0)
    # In the frame where the nucleus's own ellipse is a circle, every corner of a smooth one is equally far.
    x, y = x - mean_x, y - mean_y
    distances = np.sqrt((yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy**2))
    return {
        "area_um2": area,
        "perimeter_um": perimeter,
        "major_axis_um": major,
        "minor_axis_um": minor,
        "roundness": 4 * np.pi * area / perimeter**2,
        "irregularity": distances.std(axis=0) / distances.mean(axis=0),
    }


def staining(amounts: NDArray[np.float32], stain: Stain, points: NDArray, radii: NDArray) -> Columns:
    """`amounts` are the separated stains; the points and radii are in their pixels."""
    places = np.concatenate([star_polygons(points - 0.5, radii * ring) for ring in _RINGS], axis=1)
    samples = np.asarray(cv2.remap(amounts, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))
    weights = np.tile(radii**2 / (radii**2).sum(axis=1, keepdims=True), len(_RINGS)) / len(_RINGS)
    haematoxylin, second = np.einsum("ns,nsk->kn", weights, samples[..., :2])
    # The outermost ring is left out: it would measure the edge, and not the chromatin.
    inner = samples[:, :-RAYS]
    chromatin = inner[..., 0] + inner[..., 1] if stain is Stain.HDAB else inner[..., 0]
    return {
        "haematoxylin": haematoxylin,
        "dab": second if stain is Stain.HDAB else np.full(len(points), np.nan),
        "texture": chromatin.std(axis=1) / np.maximum(chromatin.mean(axis=1), _LOWEST_DENSITY),
    }


def neighbours(points_um: NDArray, all_um: NDArray) -> NDArray:
    """How many of all the nuclei lie near each point, without the one that is at the point itself."""
    tree = KDTree(all_um)
    near, same = (
        tree.query_ball_point(points_um, reach, return_length=True) for reach in (NEIGHBOURHOOD_UM, 1)
    )
    return np.asarray(near - same)
