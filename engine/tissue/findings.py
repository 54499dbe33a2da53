"""What a tile's nuclei show: measurements of its epithelium, each with a standard error. No torch.

A knowledge base turns them into findings by their limits. One that too few nuclei show is left out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.imaging.source import Pixels
from engine.nuclei.table import DIRECTIONS, EPITHELIAL, LYMPHOCYTE, NEIGHBOURHOOD_UM, Nuclei, centres
from engine.reasoning.domain import Domain, Quantity

LEAST_EPITHELIAL = 10
"""A tile with fewer epithelial nuclei has no epithelium: so many can be other nuclei that were mistyped."""
LEAST_ASSESSED = 20
"""Nuclei that the tile's edge does not cut."""
_LEAST_LYMPHOCYTES = 5

COUNT, AREA, LYMPHOCYTE_RATIO, ERROR = "epithelial_nuclei", "nuclear_area", "lymphocyte_ratio", "_error"

# The columns of a table of epithelial nuclei. Places and radii are in µm, but for the first two.
_X, _Y, _WIDTH, _HEIGHT, _AREA, _IRREGULARITY, _NEIGHBOURS, _ARRANGEMENT, _RADII = range(9)
_LOOSE, _GLAND, _SHEET, _FILE = range(4)

Table = NDArray[np.float32]


@dataclass(frozen=True)
class _Measure:
    quantity: Quantity
    value: Callable[[Table], float]
    behind: Callable[[Table, float], NDArray[np.bool_]]  # The nuclei that speak for a value over a limit.
    sampling: Callable[[Table, float], float]  # The standard error of one nucleus, given the value.
    floor: float  # The error that more nuclei do not lessen: of outlines, types and the plane of section.


def _quantile(column: int, share: float, quantity: Quantity, floor: float) -> _Measure:
    spread = 1.25 if share == 0.5 else 1.7  # Of a normal distribution's quantile, against its mean.
    return _Measure(
        quantity,
        lambda table: float(np.quantile(table[:, column], share)),
        lambda table, limit: table[:, column] > limit,
        lambda table, _: spread * float(table[:, column].std()),
        floor,
    )


def _share(kind: int, wording: str) -> _Measure:
    return _Measure(
        Quantity(wording, "%"),
        lambda table: 100 * float(np.mean(table[:, _ARRANGEMENT] == kind)),
        lambda table, _: table[:, _ARRANGEMENT] == kind,
        lambda _, value: 2 * math.sqrt(value * (100 - value)),  # Doubled, as neighbours are arranged alike.
        3.0,
    )


def _deviations(table: Table) -> NDArray:
    """How far each nucleus's area is from the median, in per cent on a logarithmic scale."""
    logs = np.log(table[:, _AREA])
    return np.asarray(100 * np.abs(logs - np.median(logs)))


_MEASURES = {
    AREA: _quantile(_AREA, 0.5, Quantity("median nuclear area", "µm²"), 2.5),
    "nuclear_area_90": _quantile(_AREA, 0.9, Quantity("90th percentile of nuclear area", "µm²"), 4.0),
    "size_variation": _Measure(
        Quantity("variation of nuclear area", "%"),
        lambda table: float(np.sqrt(np.mean(_deviations(table) ** 2))),
        lambda table, limit: _deviations(table) > limit,
        lambda _, value: value / math.sqrt(2),
        2.0,
    ),
    "irregularity": _quantile(_IRREGULARITY, 0.9, Quantity("irregularity of contour", "%"), 0.2),
    "crowding": _quantile(
        _NEIGHBOURS, 0.5, Quantity(f"crowding within {NEIGHBOURHOOD_UM} µm", "neighbours"), 0.5
    ),
    "in_glands": _share(_GLAND, "nuclei round a lumen"),
    "in_sheets": _share(_SHEET, "nuclei in sheets"),
    "in_files": _share(_FILE, "nuclei in single file"),
}

DOMAIN = Domain(
    "tile",
    {
        COUNT: Quantity("epithelium", "nuclei"),
        LYMPHOCYTE_RATIO: Quantity("nuclear area", "times the lymphocytes"),
        **{name: each.quantity for name, each in _MEASURES.items()},
    },
)


def measure(nuclei: Nuclei, mpp: float, pixels: Pixels, table: Table | None = None) -> dict[str, float]:
    """The measurements of `DOMAIN`, each with its error under its name and `ERROR`.

    `table` is the tile's `epithelium`, if that is known already.
    """
    table = epithelium(nuclei, mpp, pixels) if table is None else table
    count = np.count_nonzero(nuclei["type"] == EPITHELIAL)
    found = {COUNT: (float(count), math.hypot(0.15 * count, math.sqrt(count + 1)))}
    if len(table) >= LEAST_ASSESSED:
        for name, each in _MEASURES.items():
            value = each.value(table)
            found[name] = value, math.hypot(each.sampling(table, value) / math.sqrt(len(table)), each.floor)
        reference = nuclei["area_um2"][(nuclei["type"] == LYMPHOCYTE) & ~nuclei["cut"]]
        if len(reference) >= _LEAST_LYMPHOCYTES:
            (area, error), small = found[AREA], float(np.median(reference))
            doubt = 1.25 * float(reference.std()) / math.sqrt(len(reference)) / small
            found[LYMPHOCYTE_RATIO] = area / small, area / small * math.hypot(error / area, doubt)
    return {
        key: round(number, 3)
        for name, numbers in found.items()
        for key, number in zip((name, name + ERROR), numbers, strict=True)
    }


def epithelium(nuclei: Nuclei, mpp: float, pixels: Pixels) -> Table:
    """A row for each whole epithelial nucleus, which a project keeps for `outlines_behind`."""
    from engine.tissue import arrangement  # It loads scipy, which the window opens without.

    own = nuclei[nuclei["type"] == EPITHELIAL]
    table = np.zeros((len(own), _RADII + len(DIRECTIONS[::2])), np.float32)
    if not len(own):
        return table
    points = centres(own) * mpp
    table[:, _AREA], table[:, _IRREGULARITY] = own["area_um2"], 100 * own["irregularity"]
    table[:, _NEIGHBOURS] = arrangement.neighbours(points)
    table[:, _ARRANGEMENT] = np.select(
        arrangement.arranged(points, pixels, mpp), [_GLAND, _FILE, _SHEET], _LOOSE
    )
    return placed(table[~own["cut"]], nuclei, mpp, pixels)


def placed(table: Table, nuclei: Nuclei, mpp: float, pixels: Pixels) -> Table:
    """An `epithelium` with the places and outlines of the same nuclei, which may have been turned since."""
    own, table = nuclei[(nuclei["type"] == EPITHELIAL) & ~nuclei["cut"]], table.copy()
    size = np.array(pixels.shape[1::-1]) * mpp
    table[:, [_X, _Y]], table[:, [_WIDTH, _HEIGHT]] = centres(own) * mpp / size, size
    table[:, _RADII:] = own["radii"][:, ::2] * mpp
    return table


def outlines_behind(table: NDArray, name: str | None = None, limit: float = 0.0) -> NDArray[np.float32]:
    """(nuclei, corners, 2), in shares of the tile: those behind a measurement over a limit, or all."""
    table = table.astype(np.float32)
    if name in _MEASURES and len(table):
        table = table[_MEASURES[name].behind(table, limit)]
    rays = table[:, _RADII:, None] * DIRECTIONS[::2] / table[:, None, [_WIDTH, _HEIGHT]]
    return np.asarray(table[:, None, [_X, _Y]] + rays, np.float32)
