"""A label column's classes, and features that give them away. What a number stands for is never guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.errors import EvidiaError
from engine.learning.splits import Ints
from engine.tables.cells import readings
from engine.tables.table import Column, level_key
from engine.words import listed

_ROWS = slice(20_000)
_LEAST_ROWS = 20
# No single measurement of the Wisconsin sets gets past 0.94 and 0.98.
_RIGHT_FROM, _AUC_FROM = 0.98, 0.995


@dataclass(frozen=True)
class Labels:
    classes: list[str]  # In alphabetical order.
    of_row: Ints  # -1 where a row has none.
    class_of: dict[str, str]  # For each value in the column.

    @property
    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.of_row[self.of_row >= 0], minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    @property
    def unexplained(self) -> list[str]:
        """The classes that are still only numbers."""
        return [name for name in self.classes if readings(name)]

    def find(self, name: str) -> str | None:
        """The class of that name, or that this value of the column stands for."""
        spellings = {**self.class_of, **{one: one for one in self.classes}}
        return {level_key(spelling): one for spelling, one in spellings.items()}.get(level_key(name))


def read_labels(column: Column, meanings: Mapping[str, str]) -> Labels:
    """Read a label column. Values that differ only in case, or have one meaning, are one class."""
    values, codes = column.levels
    told = {level_key(value): meaning.strip() for value, meaning in meanings.items() if meaning.strip()}
    spelling: dict[str, str] = {}
    class_of = {}
    for value in values:
        name = told.get(level_key(value), value)
        class_of[value] = spelling.setdefault(level_key(name), name)
    classes = sorted(spelling.values(), key=str.casefold)
    places = np.array([*(classes.index(class_of[value]) for value in values), -1])
    return Labels(classes, places[codes], dict(sorted(class_of.items(), key=lambda pair: pair[0].casefold())))


def model_labels(table: str, labels: Labels, classes: Sequence[str]) -> Ints:
    """Each row's label as an index into a model's classes. A letter stands for the only class it begins."""
    places, initials = [], [level_key(name)[0] for name in labels.classes if len(name) > 1]
    for name in labels.classes:
        key = level_key(name)
        fits = [place for place, one in enumerate(classes) if level_key(one) == key] or [
            place
            for place, one in enumerate(classes)
            if key[0].isalpha()
            and (key == level_key(one)[0] or (key[0] == level_key(one) and initials.count(key[0]) == 1))
        ]
        if len(fits) != 1:
            example = ",".join(f"{value}=CLASS" for value in list(labels.class_of)[:3])
            raise EvidiaError(
                f"{table}: the label “{name}” is not one of the model's classes ({listed(classes)}). "
                f"Say what each value means, with --classes {example}."
            )
        places.append(fits[0])
    return np.array([*places, -1])[labels.of_row]


def gives_away(whole: Column, labels: Ints) -> bool:
    """Whether the column alone tells the classes apart nearly without fail, if only by being empty."""
    column, labels = whole.part(_ROWS), labels[_ROWS]
    known = labels >= 0
    classes, labels = np.unique(labels[known], return_inverse=True)
    if len(labels) < _LEAST_ROWS or len(classes) < 2:
        return False
    _, codes = np.unique(
        (column.amounts if column.is_numeric else column.levels[1])[known], return_inverse=True
    )
    if codes.max() < len(labels) / 10:
        return _recall(codes, labels) >= _RIGHT_FROM
    if _recall(column.missing[known].astype(np.int64), labels) >= _RIGHT_FROM:
        return True
    numbers = column.amounts[known]
    one, rest = (np.sort(numbers[side & ~np.isnan(numbers)]) for side in (labels == 0, labels > 0))
    if len(classes) > 2 or 2 * min(len(one), len(rest)) < _LEAST_ROWS:
        return False
    below = np.searchsorted(rest, one, "left") + np.searchsorted(rest, one, "right")
    return bool(abs(below.mean() / len(rest) - 1) >= 2 * _AUC_FROM - 1)


def _recall(codes: Ints, labels: Ints) -> float:
    """The balanced accuracy of calling each value by the class that it is most typical of."""
    counts = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(counts, (codes, labels), 1)
    return float((counts / counts.sum(axis=0)).max(axis=1).sum() / counts.shape[1])
