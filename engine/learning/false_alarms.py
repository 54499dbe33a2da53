"""How many of a healthy specimen's tiles a model calls positive, confidently and by mistake.

Mistakes gather in a few patients, so the share of mistaken tiles is taken to vary from one patient to the
next, as a beta distribution. The count among n tiles is then beta-binomial.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field

_STEPS = 60
_LEAST = 1e-6


class FalseAlarms(BaseModel):
    """A model's mistakes, out of fold. Cards and analyses store it, so fields are only ever added."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    share: float = Field(gt=0, lt=1)  # Of a new patient's tiles, on average.
    correlation: float = Field(gt=0, lt=1)  # Between the mistakes on two tiles of one patient.
    patients: int  # Or the groups that stood in for them.

    def chance(self, count: int, tiles: int) -> float:
        """The probability of `count` mistakes or more among one patient's `tiles`.

        It is never less than if mistakes were independent: a model measured on one tile a patient must not
        gain from a correlation that nobody saw.
        """
        return max(_tail(count, tiles, self.share, each) for each in (self.correlation, _LEAST))


def measure_false_alarms(
    probabilities: NDArray[np.float64], labels: ArrayLike, groups: ArrayLike, positive: int, sure_from: float
) -> FalseAlarms | None:
    """Estimate them from out-of-fold predictions; None if all are of the positive class.

    It averages over the distributions that the counts allow, so a few patients without a mistake promise
    little.
    """
    healthy = np.asarray(labels) != positive
    if not healthy.any():
        return None
    patient = np.unique(np.asarray(groups)[healthy], return_inverse=True)[1]
    tiles = np.bincount(patient)
    wrong = np.bincount(patient[probabilities[healthy, positive] >= sure_from], minlength=len(tiles))
    steps = (np.arange(_STEPS) + 0.5) / _STEPS
    # Jeffreys's prior for the share, and a flat one for the correlation.
    share, correlation = (axis.ravel() for axis in np.meshgrid(np.sin(steps * np.pi / 2) ** 2, steps))
    a, b = _shapes(share, correlation)
    logs = np.zeros(len(share))
    for first, counts, sign in ((a, wrong, 1), (b, tiles - wrong, 1), (a + b, tiles, -1)):
        for step in range(counts.max()):
            logs += sign * np.count_nonzero(counts > step) * np.log(first + step)
    weights = np.exp(logs - logs.max())
    mean = np.average(share, weights=weights)
    variance = np.average(share * (1 - share) * correlation + (share - mean) ** 2, weights=weights)
    return FalseAlarms(
        share=round(mean, 5), correlation=round(variance / (mean * (1 - mean)), 5), patients=len(tiles)
    )


def _shapes(share: ArrayLike, correlation: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    total = 1 / np.asarray(correlation, np.float64) - 1
    first = total * np.asarray(share, np.float64)
    return first, total - first


def _tail(count: int, tiles: int, share: float, correlation: float) -> float:
    # By the ratio of neighbouring terms, as the window must not wait for SciPy to load.
    (a, b), k = _shapes(share, correlation), np.arange(tiles)
    logs = np.r_[0.0, np.log((tiles - k) * (k + a) / ((k + 1) * (tiles - k - 1 + b))).cumsum()]
    terms = np.exp(logs - logs.max())
    return float(terms[count:].sum() / terms.sum())
