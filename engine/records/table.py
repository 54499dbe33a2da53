"""A table as its file has it: text, which is kept for export, and the numbers read from that text."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

import numpy as np

from engine.errors import EvidiaError
from engine.learning.splits import Floats, Ints
from engine.records.names import find_name
from engine.records.numbers import Flags, Mark, Texts, each_text, to_numbers
from engine.words import listed

_MOST_GRADES = 7


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # Unique in its table, and never empty.
    heading: str  # As in the file.
    cells: Texts
    numbers: Floats  # NaN where a cell is not a number.
    worded: Flags  # Cells with text that is neither a number nor a sign of a missing value.

    @classmethod
    def of(cls, name: str, heading: str, cells: Texts, mark: Mark) -> "Column":
        numbers, worded = to_numbers(cells, mark)
        return cls(name, heading, cells, numbers, _with_signs(cells, worded))

    @cached_property
    def missing(self) -> Flags:
        return np.isnan(self.numbers) & ~self.worded

    @cached_property
    def is_numeric(self) -> bool:
        """A few words among numbers are slips, such as "<0.5". Grades such as 0, 1+, 2+ are categories."""
        words = self.worded.sum()
        graded = words > 2 and len(set(self.cells[:1000].tolist())) <= _MOST_GRADES
        return bool(2 * words < (~self.missing).sum() and not graded)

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
        return Column(self.name, self.heading, cells, numbers, _with_signs(cells, worded))

    def part(self, rows: slice) -> "Column":
        return Column(self.name, self.heading, self.cells[rows], self.numbers[rows], self.worded[rows])


def _with_signs(cells: Texts, worded: Flags) -> Flags:
    """Beside a plus, a minus is a result and not a gap."""
    return worded | (cells == "-") if worded.any() and (cells == "+").any() else worded


def level_key(text: str) -> str:
    """The same for spellings that differ only in case, spaces, a full stop or a whole number's ".0"."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).replace("−", "-")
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

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @cached_property
    def named(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def find(self, name: str) -> Column:
        """By name in any spelling, or by position from 1."""
        found = find_name(name, list(self.named))
        if found is None and name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        if found is None:
            raise EvidiaError(f"{self.name}: it has no column “{name}”. It has {listed(list(self.named))}.")
        return self.named[found]

    def row(self, row: int) -> "Table":
        """A table of that row alone."""
        columns = tuple(column.part(slice(row, row + 1)) for column in self.columns)
        return replace(self, columns=columns, ragged=frozenset([0] * (row in self.ragged)), originals={})

    def edited(self, edits: Mapping[tuple[int, str], str]) -> "Table":
        """A copy with other text in these (row, column) cells."""
        originals, by_column = dict(self.originals), dict[str, dict[int, str]]()
        for (row, name), text in edits.items():
            by_column.setdefault(name, {})[row] = text
            if originals.setdefault((row, name), self.named[name].cells[row]) == text:
                del originals[row, name]
        columns = tuple(
            column.edited(by_column[column.name], self.mark) if column.name in by_column else column
            for column in self.columns
        )
        return replace(self, columns=columns, originals=originals)

    def digest(self, row: int) -> str:
        """Of the row as the file has it. Projects store these, so the recipe must not change."""
        texts = (self.originals.get((row, column.name), column.cells[row]) for column in self.columns)
        return blake2b("\x1f".join(texts).encode(), digest_size=12).hexdigest()
