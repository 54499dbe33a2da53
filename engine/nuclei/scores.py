"""Scores of a nuclear immunostain: the positive share, intensity grades, H-score, Allred and hottest spot.

DAB is a nucleus's mean optical density (log10), as in QuPath, whose Allred bands these follow.
"""

import math
from bisect import bisect
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from engine.errors import EvidiaError

Limits = tuple[float, float, float]
Grades = NDArray[np.int8]
"""For each nucleus, an index into `GRADES`; or `UNGRADED`, where there is no DAB to measure."""

GRADES = ("negative", "weak", "moderate", "strong")
UNGRADED = -1
DEFAULT_LIMITS: Limits = (0.12, 0.4, 0.6)  # At QuPath's 0.2, pale brown nuclei would count as negative.
HIGHEST_LIMIT = 3.0
SPOT_NUCLEI = 500

_Z = 1.959964
_ALLRED_SHARES, _ALLRED_INTENSITIES = (1 / 100, 1 / 10, 1 / 3, 2 / 3), (1.5, 2.5)
_PATCH, _SPOTS_TRIED = 25, 1000  # Nuclei that the rough search takes together; centres tried exactly.


@dataclass(frozen=True)
class Score:
    grades: tuple[int, ...]  # How many nuclei have each of `GRADES`. They are not all 0.

    @property
    def total(self) -> int:
        return sum(self.grades)

    @property
    def positive(self) -> int:
        return sum(self.grades[1:])

    @property
    def percent(self) -> float:
        return 100 * self.positive / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, in percent. It allows for the number counted, and for no other error."""
        n, share = self.total, self.positive / self.total
        middle, half = share + _Z**2 / (2 * n), _Z * math.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2)
        low, high = (100 * (middle + side) / (1 + _Z**2 / n) for side in (-half, half))
        return max(0.0, min(low, self.percent)), min(100.0, max(high, self.percent))

    @property
    def h_score(self) -> float:
        """From 0 to 300."""
        return 100 * self._intensity / self.total

    @property
    def allred(self) -> tuple[int, int]:
        """The proportion score, from 0 to 5, and the intensity score, from 0 to 3. Allred is their sum."""
        if not self.positive:
            return 0, 0
        share, mean = self.positive / self.total, self._intensity / self.positive
        return 1 + bisect(_ALLRED_SHARES, share), 1 + bisect(_ALLRED_INTENSITIES, mean)

    @property
    def text(self) -> str:
        low, high = self.interval
        basis = f"{self.positive:,} of {self.total:,}; 95% CI {low:.1f}–{high:.1f}"
        return f"{self.percent:.1f}% positive ({basis})"

    @property
    def _intensity(self) -> int:
        return sum(grade * count for grade, count in enumerate(self.grades))


@dataclass(frozen=True)
class HotSpot:
    """A circle in level-0 pixels."""

    x: float
    y: float
    radius: float
    score: Score


def checked_limits(limits: tuple[float, ...]) -> Limits:
    """One limit is that of positive; the default limits of the higher grades are raised to it if need be."""
    if len(limits) == 1:
        limits = (limits[0], *(max(limits[0], limit) for limit in DEFAULT_LIMITS[1:]))
    if len(limits) != 3 or not 0 < limits[0] <= limits[1] <= limits[2] <= HIGHEST_LIMIT:
        raise EvidiaError(
            f"Give one DAB threshold, or three in rising order, each above 0 and at most {HIGHEST_LIMIT:g}."
        )
    return limits[0], limits[1], limits[2]


def grades_of(dab: NDArray, limits: Limits = DEFAULT_LIMITS) -> Grades:
    grades = np.searchsorted(np.array(limits, dab.dtype), dab, side="right")
    return np.where(np.isnan(dab), UNGRADED, grades).astype(np.int8)


def score_of(grades: Grades) -> Score | None:
    """None if no nucleus has a grade."""
    counts = np.bincount(grades[grades != UNGRADED], minlength=len(GRADES))
    return Score(tuple(counts.tolist())) if counts.any() else None


def hottest_spot(points: NDArray, grades: Grades) -> HotSpot | None:
    """The circle of `SPOT_NUCLEI` nuclei with most positive ones. None if there are fewer, or none is."""
    points, grades = points[grades != UNGRADED], grades[grades != UNGRADED]
    if len(points) < SPOT_NUCLEI or not grades.any():
        return None
    tree, positive = KDTree(points, _PATCH, compact_nodes=False, balanced_tree=False), grades > 0

    def best_of(tried: NDArray[np.intp]) -> int:
        return int(tried[positive[tree.query(points[tried], SPOT_NUCLEI)[1]].sum(axis=1).argmax()])

    # The tree lists neighbours together, so each row is a patch of tissue.
    patches = tree.indices[: len(points) // _PATCH * _PATCH].reshape(-1, _PATCH)
    middles = patches[:, _PATCH // 2]
    around = KDTree(points[middles]).query(points[middles], SPOT_NUCLEI // _PATCH)[1]
    hottest = np.argsort(-positive[patches].sum(axis=1)[around].sum(axis=1), kind="stable")[:_SPOTS_TRIED]
    rough = best_of(patches[hottest, :: max(1, _PATCH * len(hottest) // _SPOTS_TRIED)].ravel())
    centre = points[best_of(tree.query(points[rough], SPOT_NUCLEI)[1])]
    distances, inside = tree.query(centre, SPOT_NUCLEI)
    score = score_of(grades[inside])
    assert score is not None
    return HotSpot(float(centre[0]), float(centre[1]), float(distances[-1]), score)
