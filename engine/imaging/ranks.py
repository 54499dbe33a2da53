"""Quantiles of a tile's pixels, equal to NumPy's in a fraction of the time."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def quantile(values: NDArray[Any], share: float) -> float:
    # NumPy sorts these types with SIMD, and selects or sorts bytes without.
    ordered = values.astype(np.float32).ravel()
    ordered.sort()
    place = share * (len(ordered) - 1)
    below, above = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return below + (above - below) * (place % 1)


def median(values: NDArray[Any]) -> float:
    return quantile(values, 0.5)
