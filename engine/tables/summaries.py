"""Finding the rows under a header that are not records: totals, means and the like, and remarks."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from engine.tables.cells import has_digit, is_missing, is_summary, is_value, number_in
from engine.tables.numbers import Flags, Floats, each_text
from engine.tables.table import Column, level_key

_LAST = 20  # Rows in which a summary is looked for, where no id marks the records.
_SAMPLE = 200
_MANY = 1000
_FEWEST = 3  # Rows above, before their statistics mean anything.
_MOST_GROUPS = 12  # Values in a column, for rows to be summed up by it.
_BY_CHANCE = 1e-6
_WITHOUT_DIGITS = re.compile(r"[^\d(]+(?:\(.*\))?")
_DECIMALS = re.compile(r"[.,](\d*)$")

# A record often has the least, the greatest or the middle value, and hardly ever one of these.
_COMPUTED: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "sum": np.sum,
    "standard deviation": partial(np.std, ddof=1),
    "deviation": np.std,
    "variance": partial(np.var, ddof=1),
}
_STATISTICS: dict[str, Callable[[Floats], Any]] = _COMPUTED | {
    "minimum": np.min,
    "maximum": np.max,
    "median": np.median,
    "count": len,
}


def other_rows(columns: Sequence[Column]) -> dict[int, str]:
    """The rows that are no records, each with its name for a note."""
    body = _Body(columns)
    found = dict(body.between_records())
    end = body.count  # Of the records.
    for row in range(max(body.count - _LAST, 1), body.count):
        if name := found.get(row) or body.closing(row, min(row, end), row > end):
            found[row], end = name, min(row, end)
        else:
            end = body.count
    return dict(sorted(found.items())) if len(found) < body.count else {}


def _quoted(text: str) -> str:
    return f"“{text.strip()[:40]}”"


def _is_used(column: Column, row: int, end: int) -> bool:
    """Whether records, which stop at `end`, have that cell's text too."""
    return bool((column.cells[max(end - _MANY, 0) : end] == column.cells[row]).any())


class _Body:
    """The columns under a header, searched for rows that sum up the others."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns, self.count = columns, len(columns[0].cells)

    @cached_property
    def _coded(self) -> list[Column]:
        """The columns whose cells nearly all have a digit, as ids and measurements do."""
        samples = ((one, one.cells[:_SAMPLE][~one.part(slice(_SAMPLE)).missing]) for one in self._columns)
        return [
            column
            for column, cells in samples
            if sum(map(has_digit, cells)) > sum(not has_digit(c) and not is_summary(c) for c in cells) * 3
        ]

    @cached_property
    def _ids(self) -> Column | None:
        """The first column of codes, if each of the first rows has one."""
        for column in self._coded:
            start = column.part(slice(max(min(self.count // 2, _SAMPLE), 1)))
            is_code = not start.is_numeric or (column is self._columns[0] and not (start.numbers % 1).any())
            if is_code and not start.missing.any() and 3 * len(start.levels[0]) > len(start.cells):
                return column
        return None

    @cached_property
    def _groups(self) -> dict[str, list[tuple[Column, str]]]:
        """The values by which records may be summed up, such as diagnoses, with their columns and texts."""
        groups: dict[str, list[tuple[Column, str]]] = {}
        for column in self._columns:
            counts = Counter(column.cells[:: self.count // _MANY + 1].tolist())
            repeated = [text for text, count in counts.items() if count > 1 and not is_missing(text)]
            for text in repeated if len(repeated) <= _MOST_GROUPS else ():
                groups.setdefault(level_key(text), []).append((column, text))
        return groups

    def _groups_in(self, text: str) -> tuple[list[str], str]:
        """The groups that a text such as “Mean benign” names, and the rest of it."""
        named, rest = [], level_key(text[:80])
        for key in sorted((key for key in self._groups if key in rest), key=len, reverse=True):
            rest, count = re.subn(rf"(?<![a-z\d]){re.escape(key)}(?![a-z\d])", " ", rest)
            if count:
                named.append(key)
        return named, rest

    def between_records(self) -> Iterator[tuple[int, str]]:
        """Subtotals, the titles of sections or pages, and reference ranges, known by their first cell."""
        first, rest = self._columns[0], self._columns[1:]
        if first not in self._coded or len(rest) < 2:
            return
        rows = np.flatnonzero(first.worded)
        has_spaces = 2 * sum(" " in text.strip() for text in first.cells[:_SAMPLE]) > min(self.count, _SAMPLE)
        for row, text in zip(rows.tolist(), each_text(first.cells[rows]), strict=True):
            is_sentence = " " in text.strip() and not has_spaces
            if not (is_sentence or _WITHOUT_DIGITS.fullmatch(text)) or is_value(text):
                continue
            cells = [column.cells[row] for column in rest if not column.missing[row]]
            no_numbers = first is self._ids and all(np.isnan(column.numbers[row]) for column in rest)
            is_title = is_sentence and not cells
            is_range = no_numbers and not has_digit(text) and sum(map(has_digit, cells)) > 1
            is_named = is_summary(text) or is_summary(self._groups_in(text)[1])
            if is_title or is_range or is_named or text.strip().casefold().endswith(" total"):
                yield row, _quoted(text)

    def closing(self, row: int, end: int, is_under_summary: bool) -> str:
        """What to call one of the last rows if it is no record. `end` is where the records stop."""
        filled, ids = [column for column in self._columns if not column.missing[row]], self._ids
        if not filled:
            return ""
        start, texts = filled[0].cells[row], [one for one in filled if not is_value(one.cells[row])]
        numbers = [column for column in filled if column not in texts]
        if ids in texts and has_digit(ids.cells[row]) and not is_summary(ids.cells[row]):
            return ""
        lacks_id = ids is not None and ids not in numbers
        if name := self._by_group(texts, numbers, row, end):
            return name
        statistic, chance = self._statistic(numbers, row, slice(end))
        # A word that the records use too, such as a diagnosis, makes it one of them.
        is_worded = any(_is_used(one, row, end) for one in texts)
        if is_worded and not (lacks_id and chance < _BY_CHANCE**2):
            return ""
        if filled[0] in texts:
            # Alone, Max may be a name and SD a diagnosis.
            is_alone = not is_under_summary and not any(map(is_summary, filled[0].cells[row + 1 : row + 2]))
            is_clear = statistic or filled[0] in self._coded or len(start.strip()) > 3 or not is_alone
            is_named = is_summary(start) and is_clear
            is_remark = start.strip().endswith(":") or (lacks_id and is_under_summary)
            is_computed = bool(statistic) and (lacks_id or chance < _BY_CHANCE)
            return _quoted(start) if is_named or is_remark or is_computed else ""
        if statistic and (lacks_id or chance < _BY_CHANCE or (is_under_summary and len(numbers) > 1)):
            return f"row {row + 1}, the {statistic} of the rows above"
        return _quoted(start) if is_under_summary and is_summary(start) else ""

    def _by_group(self, texts: Sequence[Column], numbers: Sequence[Column], row: int, end: int) -> str:
        """What to call a row that sums up one group of the records, or the heading over such rows."""
        if len(texts) > 1 and not numbers and not _is_used(texts[0], row, end):
            words, names = [one.cells[row] for one in texts], {level_key(one.name) for one in self._columns}
            return _quoted(words[0]) if all(is_summary(w) or level_key(w) in names for w in words) else ""
        lacks_id = self._ids is not None and self._ids.missing[row]
        for own in texts if numbers and len(texts) <= 2 else ():
            (keys, rest), is_new = self._groups_in(own.cells[row]), not _is_used(own, row, end)
            # “benign, 20”, or “Benign cases, 20, 50%”, in any columns.
            may_count = len(texts) == 1 and len(numbers) <= 2 and is_summary(f"n {rest}")
            for column, text in (one for key in keys for one in self._groups[key]):
                group = (column.cells == text) & (np.arange(self.count) < end)
                if may_count and (is_new or lacks_id) and numbers[0].numbers[row] == group.sum() > 1:
                    return f"row {row + 1}, the count of {_quoted(text)}"
                statistic, chance = self._statistic(numbers, row, group)
                if statistic and (chance < _BY_CHANCE or (is_new and is_summary(rest))):
                    return f"row {row + 1}, the {statistic} of {_quoted(text)}"
        return ""

    def _statistic(self, columns: Sequence[Column], row: int, records: slice | Flags) -> tuple[str, float]:
        """The statistic of the records that all these cells hold, and how likely a record is to hold it."""
        chances = dict.fromkeys(_STATISTICS if columns else (), 1.0)
        for column in columns:
            if not chances:
                break
            # A spreadsheet's formulas leave out a limit such as <0.5, but not a percentage.
            values = column.amounts if column.worded[row] else column.numbers
            above = values[records][~np.isnan(values[records])]
            if len(above) < _FEWEST:
                return "", 1.0
            decimals = _DECIMALS.search(number_in(column.cells[row]).strip())
            step = max(10.0 ** -len(decimals[1]) if decimals else 1.0, abs(values[row]) * 1e-9)
            with np.errstate(all="ignore"):
                share = min(step / above.std(), 1) if math.isfinite(above.std()) else 1
                chances = {
                    name: chance * share if name in _COMPUTED else 1.0
                    for name, chance in chances.items()
                    if abs(_STATISTICS[name](above) - values[row]) <= step * 0.5001
                }
        return next(iter(chances.items()), ("", 1.0))
