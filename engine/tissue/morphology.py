"""What the nuclei of a superpixel show. No feature depends on the tile's orientation, and none of the causal
ones on its colours. Stored models depend on every number here.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from engine.imaging.source import Pixels
from engine.learning.splits import Floats
from engine.nuclei.table import DIRECTIONS, EPITHELIAL, STROMAL, TYPES, WORKING_MPP, Nuclei, centres
from engine.tissue.superpixels import Labels

GRAPH_MPP = 1.0
"""Superpixels are drawn at this many µm a pixel."""

CRITERIA = {
    "size": 2.0,
    "large": 1.0,
    "small_neighbours": -1.0,
    "round_neighbours": 1.0,
    "stromal_neighbours": -0.5,
    "spacing": 1.0,
    "lumen": -1.0,
    "cover": 1.0,
    "atlas": 12.0,
}
"""The features whose direction is known, each with its weight before training. Positive is malignant."""

ARCHITECTURE = (*TYPES, "glass", "in_line", "at_edge", "aligned", "size_spread")
STAIN = ("lightness", "red_green", "yellow_blue", "haematoxylin", "chromatin")
CHANNELS = (*CRITERIA, *ARCHITECTURE, *STAIN)
CAUSAL = len(CRITERIA) + len(ARCHITECTURE)
EPITHELIUM, ATLAS = CHANNELS.index("epithelial"), CHANNELS.index("atlas")

_NEIGHBOURS, _NEAREST = 8, 3
_USUAL_UM2, _SMALL_UM2, _LARGE_UM2 = 30.0, 20.0, 45.0
_FARTHEST_UM = 15.0  # Nuclei further apart than this belong to cells that do not touch.
_LUMEN_UM = 10.0
_CLEAR = 0.25  # Glass has under this share of the nuclei's density.
_PRIOR_NUCLEI = 0.25
# What stands in for a measurement where a superpixel has no epithelial nucleus.
_WITHOUT = {
    "small_neighbours": 0.3,
    "round_neighbours": 0.65,
    "stromal_neighbours": 0.4,
    "spacing": 11.0,
    "lumen": 0.15,
    "in_line": 0.4,
    "at_edge": 0.35,
    "size_spread": 0.5,
}


def morphology_features(
    nuclei: Nuclei, pixels: Pixels, labels: Labels, colours: NDArray, atlas: NDArray
) -> NDArray[np.float32]:
    """(superpixels, CHANNELS). `pixels` and `labels` are at GRAPH_MPP; `colours` are mean CIELAB."""
    count, places = len(colours), centres(nuclei) * (WORKING_MPP / GRAPH_MPP)
    columns, rows = np.clip(places, 0, np.array(labels.shape[::-1]) - 1).astype(int).T
    owner, area = labels[rows, columns], np.bincount(labels.ravel(), minlength=count)
    epithelial = nuclei["probabilities"][:, EPITHELIAL].astype(np.float64)
    weight = epithelial**2 * ~nuclei["cut"]

    def total(values: NDArray) -> Floats:
        return np.bincount(owner, values, count).astype(np.float64)

    green = np.ascontiguousarray(pixels[..., 1])
    density = cv2.blur(cv2.LUT(green, np.log((np.quantile(green, 0.99) + 1) / (np.arange(256) + 1))), (3, 3))
    glass = (density < _CLEAR * (np.median(density[rows, columns]) if len(nuclei) else 1)).astype(np.float32)
    own = _of_each_nucleus(nuclei) | {"lumen": cv2.GaussianBlur(glass, (0, 0), _LUMEN_UM)[rows, columns]}
    features = {
        name: (total(weight * values) + _PRIOR_NUCLEI * _WITHOUT.get(name, 0))
        / (total(weight) + _PRIOR_NUCLEI)
        for name, values in own.items()
    }
    features |= {name: total(nuclei["type"] == index) for index, name in enumerate(TYPES)}
    features |= dict(zip(STAIN, colours.T, strict=False))
    features["cover"] = np.sqrt(total(epithelial * nuclei["area_um2"]) / (area * GRAPH_MPP**2))
    features["glass"] = np.bincount(labels.ravel(), glass.ravel(), count) / area
    features["atlas"] = atlas
    return np.stack([features.get(name, np.zeros(count) + _WITHOUT.get(name, 0)) for name in CHANNELS], 1)


def _of_each_nucleus(nuclei: Nuclei) -> dict[str, NDArray]:
    size = np.log(nuclei["area_um2"] / _USUAL_UM2)
    own = {
        "size": size,
        "large": np.log(np.maximum(nuclei["area_um2"] / _LARGE_UM2, 1)),
        "haematoxylin": nuclei["haematoxylin"],
        "chromatin": nuclei["texture"],
    }
    if len(nuclei) <= _NEIGHBOURS:
        return own
    places = centres(nuclei) * WORKING_MPP
    distances, others = (each[:, 1:] for each in KDTree(places).query(places, _NEIGHBOURS + 1))
    # Directions are unit complex numbers. Squared, opposite directions agree, as along a line or an axis.
    towards = (places[others] - places[:, None]) @ [1, 1j] / np.maximum(distances, 1e-3)
    axis = np.exp(1j * np.angle(nuclei["radii"].astype(np.float64) ** 2 @ (DIRECTIONS @ [1, 1j]) ** 2))
    is_small = 1 / (1 + (nuclei["area_um2"] / _SMALL_UM2) ** 4)
    return own | {
        "small_neighbours": is_small[others].mean(axis=1),
        "round_neighbours": (nuclei["minor_axis_um"] / nuclei["major_axis_um"])[others].mean(axis=1),
        "stromal_neighbours": nuclei["probabilities"][others, STROMAL].mean(axis=1, dtype=np.float64),
        "spacing": np.minimum(distances[:, :_NEAREST], _FARTHEST_UM).mean(axis=1),
        "in_line": np.abs((towards[:, :_NEAREST] ** 2).mean(axis=1)),
        "at_edge": np.abs(towards.mean(axis=1)),
        "aligned": (axis[:, None] * axis[others[:, :_NEAREST]].conj()).real.mean(axis=1),
        "size_spread": np.abs(size[:, None] - size[others]).mean(axis=1),
    }


def epithelial_count(features: NDArray) -> int:
    return round(float(features[:, EPITHELIUM].sum(dtype=np.float64)))


def epithelial_mean(features: NDArray) -> Floats:
    """A tile's features, averaged over its epithelial nuclei."""
    return np.average(features.astype(np.float64), axis=0, weights=features[:, EPITHELIUM] + np.float64(0.01))
