"""Counts of nuclei, and each measurement's mean, standard error and worst value, as WDBC gives them."""

import numpy as np
from numpy.typing import NDArray

from engine.nuclei.table import MEASUREMENTS, TYPES, Nuclei

STATISTICS = ("mean", "se", "worst")
COLUMNS = tuple(f"{each.key}_{statistic}" for each in MEASUREMENTS for statistic in STATISTICS)

_WORST = 3


def count_types(nuclei: Nuclei, chosen: NDArray[np.intp]) -> dict[str, int]:
    return dict(zip(TYPES, np.bincount(nuclei["type"][chosen], minlength=len(TYPES)).tolist(), strict=True))


def summarise(nuclei: Nuclei, chosen: NDArray[np.intp]) -> dict[str, float | None]:
    """A value for each of `COLUMNS`, over the `chosen` rows that are not cut; None if there are too few.

    The worst value is the mean of the three highest or, where low is worst, of the three lowest.
    """
    whole, found = chosen[~nuclei["cut"][chosen]], list[float | None]()
    for measurement in MEASUREMENTS:
        values = nuclei[measurement.key][whole].astype(np.float64)
        values = np.sort(values[np.isfinite(values)])
        if not len(values):
            found += [None] * len(STATISTICS)
            continue
        error = float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
        worst = values[:_WORST] if measurement.low_is_worst else values[-_WORST:]
        found += [float(values.mean()), error, float(worst.mean())]
    return dict(zip(COLUMNS, found, strict=True))
