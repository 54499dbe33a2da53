"""From a row's values to the network's inputs. Everything here is fitted on training rows alone.

Values are (rows, features): a number, or the index of a category's level, or NaN where unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict

from engine.learning.splits import Floats, Ints
from engine.records.network import Array
from engine.tables.numbers import show_number
from engine.words import listed

_MOST_DEVIATIONS = 8.0
_STRAY = 10  # A training value this many times the bulk's width from the median is taken for a slip.
_FAR_BELOW = 3  # For a quantity that was always positive: this many times under the least seen.


class Feature(BaseModel):
    """One measurement or category that a model learned from."""

    model_config = ConfigDict(frozen=True)

    name: str
    levels: tuple[str, ...] = ()  # Empty for a number.
    # How a number was written in training, so that a lone cell can be read as its column was.
    unit: str = ""
    whole: bool = False
    span: tuple[float, float] | None = None  # Its least and greatest value, rounded outwards.
    codes: tuple[float, ...] = ()  # For “not measured”, beyond the usual ones: 97 and 98 beside 99.

    def show(self, value: float, missing: str = "missing") -> str:
        """One of its values, as text."""
        if np.isnan(value):
            return missing
        return self.levels[int(value)] if self.levels else show_number(value)


@dataclass(frozen=True)
class Scaling:
    """Turns values into the network's inputs, and knows their training range."""

    features: tuple[Feature, ...]
    centre: Floats  # For each input.
    spread: Floats
    low: Floats  # For each feature: the range seen in training.
    high: Floats

    def __post_init__(self) -> None:
        """The cards of the first releases give no spans."""
        features = tuple(
            one if one.levels or one.span else one.model_copy(update={"span": (float(low), float(high))})
            for one, low, high in zip(self.features, self.low, self.high, strict=True)
        )
        object.__setattr__(self, "features", features)

    @cached_property
    def owners(self) -> Ints:
        """The feature behind each input."""
        return _layout(self.features)[0]

    def __call__(self, values: Floats) -> Array:
        """Standard scores, and 0 (the training mean) for what is unknown."""
        scores = (_spread_out(self.features, values) - self.centre) / self.spread
        return np.nan_to_num(scores.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)).astype(np.float32)

    def seen(self, feature: int) -> str:
        """What the feature was in training, in words."""
        span = f"{show_number(self.low[feature])} to {show_number(self.high[feature])}"
        return listed(self.features[feature].levels) or span

    def far(self, values: Floats) -> np.ndarray:
        """Which values lie far outside the training range."""
        numbers = np.array([not feature.levels for feature in self.features])
        return numbers & is_far(values, self.low, self.high)


def is_far(values: Floats | float, low: Floats | float, high: Floats | float) -> np.ndarray:
    """Whether values lie far outside a range.

    A size in mm for µm is near zero, which is no great distance from a range such as 7 to 28. So below the
    range, a quantity that was never negative is judged by its ratio.
    """
    width = high - low
    floor = np.where(low >= 0, np.maximum(low / _FAR_BELOW, low - width), low - width)
    return (values < floor) | (values > high + width)


def fit_scaling(features: Sequence[Feature], values: Floats) -> Scaling:
    values = np.where(np.isnan(values).all(axis=0), 0.0, values)
    numbers = np.array([not feature.levels for feature in features])
    quantile = np.nanquantile if np.isnan(values).any() else np.quantile
    low, middle, high = quantile(values, [0.1, 0.5, 0.9], axis=0)
    reach = np.where(numbers & (high > low), _STRAY * (high - low), np.inf)
    values = values.clip(middle - reach, middle + reach)

    inputs, (owners, _) = _spread_out(features, values), _layout(features)
    # A rare level must not be blown up by its small deviation. A constant says nothing.
    spread = np.where(numbers[owners], np.nanstd(inputs, axis=0), 0.5)
    spread[np.nanmin(inputs, axis=0) == np.nanmax(inputs, axis=0)] = np.inf
    least, most = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    return Scaling(tuple(features), np.nanmean(inputs, axis=0), spread, least, most)


def _layout(features: Sequence[Feature]) -> tuple[Ints, Ints]:
    """For each input: its feature, and its level or -1."""
    pairs = [
        (place, level)
        for place, feature in enumerate(features)
        for level in range(len(feature.levels)) or [-1]
    ]
    owners, levels = np.array(pairs).T
    return owners, levels


def _spread_out(features: Sequence[Feature], values: Floats) -> Floats:
    owners, levels = _layout(features)
    wide = values[:, owners]
    return np.where((levels < 0) | np.isnan(wide), wide, wide == levels)
