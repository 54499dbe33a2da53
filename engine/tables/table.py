"""A table as its file has it: text, which is kept for export, and the numbers read from that text."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

import numpy as np

from engine.errors import EvidiaError
from engine.tables.cells import Mark, Quantity, has_two_readings, number_in, quantity, to_number
from engine.tables.names import find_name
from engine.tables.numbers import Flags, Floats, Ints, Texts, each_text, has_mark, to_numbers
from engine.words import listed

K = TypeVar("K")

_MOST_GRADES = 7
_MOST_WORDINGS = 3  # Of "not measured", in a column that has more of them than numbers.
_SAMPLE = 1000
_DASHES = str.maketrans("–—", "--")
_MINUSES = ("-", "--", "---", "−", "–", "—", "－")
_PLUS = re.compile(r"\(?(?:\d?\++|\+\d|\+/?-|±)\)?(?: ?[(~/].*)?")
_INTENSITY = r"weak(?:ly)?|strong(?:ly)?|faint|schwach|stark|faible|forte?|débil|fuerte|debole|[弱强強]"
# “weak”, “focally positive (20%)”, “80%+”, “弱+” and “+ 80%”; but not 3+4, an age of 50+ or “chemo + radio”.
_POSITIVE = re.compile(
    rf"(?:{_INTENSITY})(?: staining)?|(?:[^\W\d]+ ?)?(?:pos(?:iti[vf][eo]?)?|[阳陽]性)(?:\W.*%\)?)?"
    r"|[^+]*(?:[^\W\d]|%)[ (,]*\d?\++\)?(?:\W.*%\)?)?|\d?\++[ ,]*(?:[<>]?\d.*%|[^\W\d]+)"
)
_NEGATIVE = re.compile(r"n[eé]g.*|[阴陰]性|无|none|absent|no|0|.*[^\W\d] ?\(?-\)?")
_HIGHEST_GRADE = 4
_LONGEST_RESULT = 100


class Role(StrEnum):
    ID = "id"  # Names the patient: never learned from, and its rows stay in one fold.
    FEATURE = "feature"
    LABEL = "label"
    IGNORED = "ignored"


@dataclass(frozen=True, eq=False)
class Column:
    """One column's text, and the numbers read from it."""

    name: str  # Unique in its table, and never empty.
    heading: str  # As in the file.
    cells: Texts
    numbers: Floats  # NaN where a cell is not a plain number.
    worded: Flags  # Cells with text that is neither a plain number nor a sign of a missing value.
    mark: Mark = None
    settled: bool = False  # Whether the file shows that this is its decimal mark.
    stored: Texts | None = None  # What a workbook holds, where merging or a format shows something else.

    @classmethod
    def of(cls, name: str, heading: str, cells: Texts, mark: Mark, settled: bool = False) -> "Column":
        numbers, worded = to_numbers(cells, mark)
        return cls(name, heading, cells, numbers, _with_signs(cells, numbers, worded), mark, settled)

    @cached_property
    def missing(self) -> Flags:
        return np.isnan(self.numbers) & ~self.worded

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """The cells such as `35%`, `<0.5` and `12 mm`, by their text.

        A long column of words, such as ids, is not searched.
        """
        rows = np.flatnonzero(self.worded)
        some = set(self.cells[rows[:: len(rows) // _SAMPLE + 1]].tolist())
        if 2 * len(some) > _SAMPLE and not any(map(quantity, some)):
            return {}
        return {text: found for text in set(each_text(self.cells[rows])) if (found := quantity(text))}

    @cached_property
    def amounts(self) -> Floats:
        """`numbers`, with those of the quantities."""
        if not self.quantities:
            return self.numbers
        known = {text: to_number(one.number, self.mark) for text, one in self.quantities.items()}
        amounts = self.numbers.copy()
        amounts[self.worded] = [known.get(text, np.nan) for text in each_text(self.cells[self.worded])]
        return amounts

    @cached_property
    def unclear(self) -> Flags:
        """Cells such as 1.063, where the file does not show whether the mark parts thousands."""
        unclear = np.zeros(len(self.cells), bool)
        if not self.settled:
            rows = np.flatnonzero(has_mark(self.cells))
            known = {text: has_two_readings(number_in(text)) for text in set(each_text(self.cells[rows]))}
            unclear[rows] = [known[text] for text in each_text(self.cells[rows])]
        return unclear

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it holds measurements, and not categories.

        A few words among numbers are slips. Grades (0, 1+, 2+) and bands (<50, ≥50) are categories.
        """
        is_word = self.worded & np.isnan(self.amounts)
        words, amounts = is_word.sum(), self.amounts[~np.isnan(self.amounts)]
        if not len(amounts) or self._has_bands():
            return False
        if not words:
            return True
        wordings = {level_key(text) for text in self.cells[np.flatnonzero(is_word)[:_SAMPLE]].tolist()}
        is_stain = has_plus(wordings) or any(map(is_minus, wordings))
        if len(set(self.cells[:_SAMPLE].tolist())) <= _MOST_GRADES and (words > 2 or is_stain):
            return False
        is_varied = len(np.unique(amounts[:_SAMPLE])) > _MOST_GRADES
        return bool(words < len(amounts) or (is_varied and len(wordings) <= _MOST_WORDINGS))

    def _has_bands(self) -> bool:
        """Whether its limits cannot stand for numbers: it has nothing else, or they meet."""
        bounds = [(one.bound, to_number(one.number, self.mark)) for one in self.quantities.values()]
        below, above = ([limit for bound, limit in bounds if bound == side] for side in "<>")
        if len(below) + len(above) == len(bounds) and np.isnan(self.numbers).all():
            return True
        meet = bool(below and above and max(below) >= min(above))
        return meet and len(set(self.cells[:_SAMPLE].tolist())) <= _MOST_GRADES

    @cached_property
    def levels(self) -> tuple[list[str], Ints]:
        """The distinct values, most common first, and each row's index among them or -1."""
        firsts: dict[str, int] = {}  # Each text's number, in the order first met.
        texts = zip(each_text(self.cells), self.missing.tolist(), strict=True)
        numbered = np.fromiter(
            (firsts.setdefault("" if gap else t, len(firsts)) for t, gap in texts), np.int64
        )
        distinct, spellings, level_of = list(firsts), list[str](), np.empty(len(firsts), np.int64)
        place: dict[str, int] = {"": -1}
        for number in np.argsort(-np.bincount(numbered), kind="stable").tolist():
            text = distinct[number]
            if (key := level_key(text)) not in place:
                place[key] = len(spellings)
                spellings.append(key if key.lstrip("-").isdigit() else " ".join(text.split()))
            level_of[number] = place[key]
        return spellings, level_of[numbered]

    def edited(self, texts: Mapping[int, str], mark: Mark) -> "Column":
        rows, cells, numbers, worded = list(texts), self.cells.copy(), self.numbers.copy(), self.worded.copy()
        cells[rows] = list(texts.values())
        numbers[rows], worded[rows] = to_numbers(cells[rows], mark)
        return replace(self, cells=cells, numbers=numbers, worded=_with_signs(cells, numbers, worded))

    def part(self, rows: slice | Flags) -> "Column":
        stored = None if self.stored is None else self.stored[rows]
        return replace(
            self, cells=self.cells[rows], numbers=self.numbers[rows], worded=self.worded[rows], stored=stored
        )


def has_plus(keys: Collection[str]) -> bool:
    """Whether these levels are a stain's results, among which a minus is a result too and not a gap."""
    keys = [key for key in keys if len(key) <= _LONGEST_RESULT]
    if any(map(_PLUS.fullmatch, keys)):
        return True
    return any(map(_POSITIVE.fullmatch, keys)) and not has_negative(keys)


def has_negative(keys: Collection[str]) -> bool:
    """Whether these levels have another way than a bare minus to say that nothing was found."""
    return any(map(_NEGATIVE.fullmatch, keys))


def is_minus(text: str) -> bool:
    return text.strip() in _MINUSES


def _with_signs(cells: Texts, numbers: Floats, worded: Flags) -> Flags:
    """`worded`, with the minuses of a column of stain results.

    +1, +2 and +3 are a stain's results too, unless the column has other numbers, such as −1 or +12.
    """
    is_graded = np.isin(numbers[~np.isnan(numbers)], range(_HIGHEST_GRADE + 1)).all()
    rows = np.flatnonzero(worded | (numbers > 0) if is_graded else worded)
    if not has_plus({level_key(text) for text in set(cells[rows[:: len(rows) // _SAMPLE + 1]].tolist())}):
        return worded
    return worded | np.fromiter(map(is_minus, each_text(cells)), bool, len(cells))


def level_key(text: str) -> str:
    """A category's key, which ignores case, spaces, a full stop and a whole number's ".0"."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).replace("−", "-")
    key = key if key.strip("–—") else key.translate(_DASHES)
    key = key.removesuffix(".") or key
    whole, mark, zeros = key.replace(",", ".").partition(".")
    return whole if mark and whole.lstrip("-").isdigit() and not zeros.strip("0") else key


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # For messages: the file, and the sheet if it has several.
    columns: tuple[Column, ...]
    file: Path | None = None
    has_header: bool = True
    mark: Mark = "."
    separator: str = ","
    ragged: frozenset[int] = frozenset()  # Rows with another number of cells than the rest.
    notes: tuple[str, ...] = ()  # What was skipped, and why.
    sheets: tuple[str, ...] = ()
    originals: Mapping[tuple[int, str], str] = field(default_factory=dict)  # Of edited cells.
    declared: Mapping[str, Role] = field(default_factory=dict)  # The roles that the file itself gives.

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @cached_property
    def named(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def find(self, name: str) -> Column:
        """The column with this name in any spelling, or at this position from 1."""
        found = find_name(name, list(self.named))
        if found is None and name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        if found is None:
            raise EvidiaError(f"{self.name}: it has no column “{name}”. It has {listed(list(self.named))}.")
        return self.named[found]

    def row(self, row: int) -> "Table":
        """A table of that row alone."""
        columns = tuple(column.part(slice(row, row + 1)) for column in self.columns)
        return replace(
            self, columns=columns, ragged=frozenset([0] if row in self.ragged else []), originals={}
        )

    def edited(self, edits: Mapping[tuple[int, str], str]) -> "Table":
        """A copy with other text in these (row, column) cells."""
        originals, by_column = dict(self.originals), dict[str, dict[int, str]]()
        for (row, name), text in edits.items():
            by_column.setdefault(name, {})[row] = text
            if originals.setdefault((row, name), self.named[name].cells[row]) == text:
                del originals[row, name]
        columns = tuple(
            column.edited(by_column[column.name], column.mark) if column.name in by_column else column
            for column in self.columns
        )
        return replace(self, columns=columns, originals=originals)

    def digest(self, row: int) -> str:
        return row_digest(self.file_texts(row))

    def file_texts(self, row: int) -> list[str]:
        """The row's cells as the file holds them, without edits or number formats."""
        return [
            self.originals.get((row, one.name), one.cells[row]) if one.stored is None else one.stored[row]
            for one in self.columns
        ]


def row_digest(texts: Iterable[str]) -> str:
    """A digest of a row's cells. Projects store these, so the recipe must not change."""
    return blake2b("\x1f".join(texts).encode(), digest_size=12).hexdigest()


def rows_by_key(keys: Iterable[K]) -> dict[K, list[int]]:
    """For each key, the rows that have it."""
    rows: dict[K, list[int]] = {}
    for row, key in enumerate(keys):
        rows.setdefault(key, []).append(row)
    return rows
