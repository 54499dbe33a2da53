"""From a column's cells to a feature's values, in training and in prediction alike.

A cell's value depends on its text, its column's decimal mark and the feature, and never on the other rows. So
a typed patient is read as a row of a long table is.
"""

import math
from collections import Counter
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from engine.learning.splits import Floats
from engine.records.features import Feature, is_far
from engine.tables.cells import (
    Quantity,
    has_two_readings,
    is_missing,
    names_unit,
    quantity,
    readings,
    to_number,
)
from engine.tables.names import is_age
from engine.tables.numbers import Flags, each_text
from engine.tables.table import Column, has_plus, is_minus, level_key
from engine.words import listed

Doubts = NDArray[np.int8]

_NINES = (99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9999999, 99999999)
_HIGH_CODES = (*_NINES, 888, 998, 8888, 9998)
_CODES = sorted({*_HIGH_CODES, *(-code for code in _HIGH_CODES), -1, -9, -77, -88, -98}, key=abs)
# These are codes only beside one of the usual: 97 and 98 with 99, or -7 and -8 with -9.
_HIGH_NEIGHBOURS = {10**digits - 1 - step for digits in range(2, 7) for step in range(1, 5)}
_HIGH_NEIGHBOURS |= {77, 88, 777, 7777, 77777, 88888, 99.8, 999.8, *range(990, 995)}
_NEIGHBOURS = sorted({*_HIGH_NEIGHBOURS, *(-code for code in _HIGH_NEIGHBOURS), -2, -3, -7, -8} - {*_CODES})
_CODE_FROM = 4  # A code is at least this many times the greatest value.
_FEWEST = 5  # Other values, before a code stands out among them.
_MOST_FRACTION = 1.5


class Doubt(IntEnum):
    """Why a cell's value is in doubt. Those after `SETTLED` put its row up for review."""

    NONE = 0
    SETTLED = 1  # It has two readings, and the training range allows only one.
    TWOFOLD = 2
    LIMIT = 3  # `<50`, where much of the training range is.
    FRACTION = 4  # 0.35 among percentages.
    CODE = 5
    UNREADABLE = 6


def numeric_feature(column: Column) -> Feature:
    """The feature that a training column of numbers stands for."""
    plain = column.numbers[~np.isnan(column.numbers)]
    bare = Feature(name=column.name, unit=_unit_of(column), span=_span(plain))
    values = read_values(replace(column, settled=True), bare)[0]
    like_codes = np.isin(column.numbers, [*_CODES, *_NEIGHBOURS])
    others = values[~like_codes & ~np.isnan(values)]
    if len(others) < _FEWEST or others.min() == others.max():
        others = values[~np.isnan(values)]
    feature = bare.model_copy(update={"span": _span(others)})
    present = set(column.numbers[like_codes].tolist())
    for code in sorted(present, key=abs):
        if code in _NEIGHBOURS and _is_in_a_run(code, present, feature):
            feature = feature.model_copy(update={"codes": (*feature.codes, code)})
        if code not in _codes_of(feature):
            others = np.append(others, code)
            feature = feature.model_copy(update={"span": _span(others)})
    return feature.model_copy(update={"whole": bool(len(others) and (others == others.round()).all())})


def _is_in_a_run(code: float, present: set[float], feature: Feature) -> bool:
    """Whether the code cannot be a value, and the column has a usual code near it."""
    low, high = feature.span or (0, 0)
    if code in (-2, -3) and 5 * low < high:
        return False  # Values that come near zero may well go on below it.
    codes = present.intersection(_codes_of(feature.model_copy(update={"codes": (code,)})))
    return code in codes and any(abs(code - usual) <= max(2, abs(usual) / 4) for usual in codes - {code})


def read_values(column: Column, feature: Feature) -> tuple[Floats, Doubts]:
    """The column as that feature's values, and each cell's `Doubt`."""
    values, doubts = column.numbers, np.zeros(len(column.cells), np.int8)
    if feature.levels:
        special = np.ones(len(values), bool)
    else:
        special = column.worded | column.unclear | np.isin(values, _codes_of(feature))
        if feature.unit == "%":
            special |= (values > 0) & (values < 1)
    if special.any():
        cells, values = column.cells[special], values.copy()
        texts = set(each_text(cells))
        known = _levels(texts, feature) if feature.levels else {t: _number(t, column, feature) for t in texts}
        values[special] = [known[text][0] for text in each_text(cells)]
        doubts[special] = [known[text][1] for text in each_text(cells)]
    return values, doubts


def possible_codes(column: Column, feature: Feature) -> Flags:
    """Cells that are kept as values, though they look like codes and stand apart from the rest."""
    usual = np.isin(column.numbers, [9, *_CODES])
    like_codes = usual | np.isin(column.numbers, [7, 8, *_NEIGHBOURS])
    others = column.amounts[~like_codes & ~np.isnan(column.amounts)]
    if len(others) < _FEWEST:
        return np.zeros(len(like_codes), bool)
    low, high = others.min(), others.max()
    apart = (column.numbers > 2 * high - low) | (column.numbers < 2 * low - high)
    if low >= 0 and not np.isin(column.numbers, [-2, -3]).any():
        apart |= column.numbers <= -7
    apart &= like_codes & (~np.isin(column.numbers, [7, 8, 9]) | (high < 5))
    # A single 97 is no more likely a code than any other high value is.
    return apart & (usual | (apart.sum() > 1)) & ~np.isin(column.numbers, _codes_of(feature))


def describe_doubt(column: Column, row: int, feature: Feature) -> str:
    """The sentence on a doubtful cell; empty for any other."""
    text = column.cells[row].strip()
    value, doubt = _levels({text}, feature)[text] if feature.levels else _number(text, column, feature)
    wanted = f"one of {listed(feature.levels)}" if feature.levels else "a clear number"
    if not feature.levels and (found := quantity(text)) and found.unit:
        wanted = f"in {feature.unit}" if feature.unit else "a number without a unit"
    ending = {
        Doubt.SETTLED: f"which is read as {value:.10g}, as that fits the training range.",
        Doubt.TWOFOLD: f"which is read as {value:.10g}, though its mark may part decimals or thousands.",
        Doubt.LIMIT: f"which is read as {value:.10g}, though the true value may be far from that.",
        Doubt.FRACTION: f"which is read as {value:.10g}%, though it could mean {100 * value:.10g}%.",
        Doubt.CODE: f"which is taken for a code, and counts as missing. If it was measured, write “={text}”.",
        Doubt.UNREADABLE: f"not {wanted}, and counts as missing.",
    }
    return f"{feature.name} is “{text[:30]}”, {ending[doubt]}" if doubt else ""


def _levels(texts: set[str], feature: Feature) -> dict[str, tuple[float, Doubt]]:
    places = {level_key(level): float(place) for place, level in enumerate(feature.levels)}
    signs = has_plus(places)

    def read(text: str) -> tuple[float, Doubt]:
        if (place := places.get(level_key(text))) is not None:
            return place, Doubt.NONE
        is_gap = is_missing(text) and not (signs and is_minus(text))
        return math.nan, Doubt.NONE if is_gap else Doubt.UNREADABLE

    return {text: read(text) for text in texts}


def _number(text: str, column: Column, feature: Feature) -> tuple[float, Doubt]:
    found = Quantity(text, "", "") if readings(text) else quantity(text)
    if found is None or (per := _units_in_one(found.unit, feature)) is None:
        return math.nan, Doubt.NONE if is_missing(text) else Doubt.UNREADABLE
    value, doubt = to_number(found.number, column.mark) / per, Doubt.NONE
    if feature.span is None:
        return value, doubt
    low, high = feature.span
    if not column.settled and has_two_readings(found.number):
        both = [each / per for each in readings(found.number).values()]
        fit = [v for v in both if not is_far(v, low, high) and (v.is_integer() or not feature.whole)]
        if len(fit) == 2:
            doubt = Doubt.TWOFOLD
        elif fit:
            value = fit[0]
            doubt = Doubt.NONE if "." in found.number and value == min(both, key=abs) else Doubt.SETTLED
    if not found.bound and not found.unit:
        if value in _codes_of(feature):
            return math.nan, Doubt.CODE
        if feature.unit == "%" and 0 < value < 1 and high > 10:
            doubt = Doubt.FRACTION
    left_open = {"<": value - low, ">": high - value}.get(found.bound, 0)
    return value, Doubt.LIMIT if left_open > (high - low) / 4 else doubt


def _units_in_one(unit: str, feature: Feature) -> int | None:
    """100 for a percentage, where the feature was learned as a fraction; None for a foreign unit."""
    if not unit or unit == feature.unit:
        return 1
    high = feature.span[1] if feature.span else math.inf
    if unit == "%" and not feature.unit:
        return 100 if high <= _MOST_FRACTION else 1 if high <= 100 or names_unit(feature.name, unit) else None
    return 1 if names_unit(feature.name, unit) else None


def _unit_of(column: Column) -> str:
    """The unit of most of its values; or per cent, if its heading or any of them says so."""
    cells = each_text(column.cells[column.worded]) if column.quantities else ()
    units = Counter(found.unit for text in cells if (found := column.quantities.get(text)) and found.unit)
    plain = column.numbers[~np.isnan(column.numbers)]
    unit, count = next(iter(units.most_common(1)), ("", 0))
    if count and count >= len(plain):
        return unit
    if units["%"]:
        return "%" if plain.max() > _MOST_FRACTION else ""
    return "%" if names_unit(column.name, "%") else ""


def _span(values: Floats) -> tuple[float, float] | None:
    if not len(values):
        return None
    low = Context(2, ROUND_FLOOR).create_decimal(repr(float(values.min())))
    return float(low), float(Context(2, ROUND_CEILING).create_decimal(repr(float(values.max()))))


@lru_cache(maxsize=4096)
def _codes_of(feature: Feature) -> list[float]:
    """The codes for "not measured" that cannot be values of this feature."""
    if feature.span is None:
        return []
    low, high = feature.span
    reach = _CODE_FROM * max(high, -low)
    if feature.unit == "%" or is_age(feature.name):
        reach = max(reach, 100)
    codes = [*_CODES, *feature.codes]
    if low < 0:
        return [code for code in codes if abs(code) >= max(reach, 2)]
    # In a short scale, -1 may be one more grade.
    return [code for code in codes if code >= reach or code < -1 or (code == -1 and high >= 5)]
