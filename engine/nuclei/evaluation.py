"""How well the nuclei that were found match those that people marked. No torch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from engine.learning.card import Estimate
from engine.nuclei.dataset import UNTYPED, MarkedImage
from engine.nuclei.table import TYPES, Nuclei, centres, outlines

WITHIN_UM = 3.0

_RESAMPLINGS = 1000

_WORDS = {
    "detection_f1": "detection F1",
    **{f"{name}_f1": name for name in TYPES},
    "panoptic_quality": "panoptic quality of outlines",
    "positive_error_points": "error of the positive share in points",
}

Figures = dict[str, dict[str, Estimate]]
"""For each collection of images, the figures that its marks allow."""

Tally = dict[str, tuple[float, float]]
"""For each figure, what one image adds to its numerator and to its denominator."""


@dataclass(frozen=True)
class Detections:
    """What a method found in one image, in the image's pixels."""

    points: NDArray
    types: NDArray
    mask: NDArray[np.int32]
    positive: NDArray[np.bool_]


def detections_of(nuclei: Nuclei, shape: tuple[int, ...], dab_from: float) -> Detections:
    """Where outlines overlap, the likelier nucleus gets the pixel."""
    mask, corners = np.zeros(shape, np.int32), outlines(nuclei)
    for row in np.argsort(nuclei["score"], kind="stable").tolist():
        # OpenCV also fills the pixels that the outline passes through, so it is drawn in by half of one.
        ray = corners[row] - corners[row].mean(axis=0)
        inner = corners[row] - 0.4 * ray / np.maximum(np.linalg.norm(ray, axis=1, keepdims=True), 0.5)
        cv2.fillPoly(mask, [np.round((inner - 0.5) * 16).astype(np.int32)], (row + 1,), shift=4)
    return Detections(centres(nuclei), nuclei["type"], mask, nuclei["dab"] >= dab_from)


def tally(image: MarkedImage, found: Detections) -> Tally:
    def f1(marked: NDArray, points: NDArray) -> tuple[float, float]:
        return 2 * matches(marked, points, WITHIN_UM / image.mpp), len(marked) + len(points)

    counts = {"detection_f1": f1(image.points, found.points)}
    if len(image.types) and (image.types != UNTYPED).all():
        for number, name in enumerate(TYPES):
            counts[f"{name}_f1"] = f1(
                image.points[image.types == number], found.points[found.types == number]
            )
    if image.mask is not None and image.mask.any():
        counts["panoptic_quality"] = panoptic_quality(image.mask, found.mask), 1
    if image.positive is not None:
        share = found.positive.mean() if len(found.positive) else 0.0
        counts["positive_error_points"] = 100 * abs(share - image.positive.mean()), 1
    return counts


def figures(images: Iterable[MarkedImage], find: Callable[[MarkedImage], Detections]) -> Figures:
    """F1 pools the nuclei, and the others are means over the images."""
    sums: dict[str, dict[str, dict[str, NDArray]]] = {}
    for image in images:
        for name, counts in tally(image, find(image)).items():
            groups = sums.setdefault(image.collection, {}).setdefault(name, {})
            groups[image.group] = groups.get(image.group, np.zeros(2)) + counts
    return {
        collection: {name: _estimate(np.array(list(groups.values()))) for name, groups in named.items()}
        for collection, named in sums.items()
    }


def figures_text(figures: Figures) -> str:
    return "; ".join(
        f"in {collection}, "
        + ", ".join(f"{_WORDS[name]} {figure.decimal()}" for name, figure in named.items())
        for collection, named in figures.items()
    )


def matches(marked: NDArray, found: NDArray, within: float) -> int:
    """The most pairs that can be made of a marked and a found point, with no point in two."""
    near = KDTree(marked).sparse_distance_matrix(KDTree(found), within, output_type="ndarray")
    pairs = coo_array((np.ones(len(near)), (near["i"], near["j"])), (len(marked), len(found)))
    return int((maximum_bipartite_matching(pairs.tocsr()) >= 0).sum()) if len(near) else 0


def panoptic_quality(marked: NDArray, found: NDArray) -> float:
    """The overlaps over 0.5, summed, against the mean number of nuclei in the two (Kirillov et al., 2019)."""
    marked_areas, found_areas = np.bincount(marked.ravel()), np.bincount(found.ravel())
    both = (marked > 0) & (found > 0)
    pairs, shared = np.unique(
        marked[both].astype(np.int64) * len(found_areas) + found[both], return_counts=True
    )
    overlaps = shared / (
        marked_areas[pairs // len(found_areas)] + found_areas[pairs % len(found_areas)] - shared
    )
    count = np.count_nonzero(marked_areas[1:]) + np.count_nonzero(found_areas[1:])
    return float(2 * overlaps[overlaps > 0.5].sum() / count)


def _estimate(groups: NDArray) -> Estimate:
    """The interval comes from resampling the patients."""
    draws = np.random.default_rng(0).integers(len(groups), size=(_RESAMPLINGS, len(groups)))
    sums = np.vstack([groups.sum(axis=0), groups[draws].sum(axis=1)])
    ratios = sums[:, 0] / np.maximum(sums[:, 1], 1)
    low, high = np.quantile(ratios[1:], [0.025, 0.975])
    return Estimate(value=round(ratios[0], 4), low=round(low, 4), high=round(high, 4))
