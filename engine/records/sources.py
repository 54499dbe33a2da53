"""Rows of text from each kind of file: delimited text, ARFF and workbooks."""

import csv
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from engine.errors import EvidiaError
from engine.learning.manifest import NOT_UTF8
from engine.records.numbers import readings
from engine.records.workbook_size import check_size
from engine.words import listed

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".arff", *WORKBOOKS)
MOST_BYTES = 2**30
MOST_CELLS = 100_000_000
MOST_COLUMNS = 2000
SAMPLE = 200  # Rows from which a file's layout is worked out.

_LONGEST_LINE = 2**20
_ATTRIBUTE = re.compile(
    r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*"""
    r"(\{[^{}]*\}|(?:numeric|real|integer)(?:\s*[\[(][^\])]*[\])])?|string|date\b.*)?\s*(.*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    name: str
    rows: Iterator[list[str]]
    separator: str = ","
    header: list[str] | None = None  # Where the format itself states it.
    sheets: tuple[str, ...] = ()
    has_points: bool = False  # It holds true numbers, which come out with a point whatever its text uses.


class SheetNeeded(EvidiaError):
    def __init__(self, message: str, sheets: tuple[str, ...]) -> None:
        super().__init__(message)
        self.sheets = sheets


@contextmanager
def open_source(path: Path, sheet: str | None) -> Iterator[Source]:
    if not path.is_file():
        raise EvidiaError(f"{path}: {'this is not a file' if path.exists() else 'there is no such file'}.")
    if path.stat().st_size > MOST_BYTES:
        raise EvidiaError(f"{path}: a table may hold at most {MOST_BYTES // 2**30} GB. Split it.")
    try:
        if path.suffix.lower() in (*WORKBOOKS, ".ods", ".xlsb"):  # The last two are told how to be saved.
            yield _workbook(path, sheet)
            return
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = _short_lines(path, iter(lambda: file.readline(_LONGEST_LINE), ""))
            yield _arff(path, lines) if path.suffix.lower() == ".arff" else _delimited(path, lines)
    except UnicodeDecodeError:
        raise EvidiaError(f"{path}: {NOT_UTF8}") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise EvidiaError(f"{path}: the workbook cannot be read ({error}). Save it again as xlsx.") from None


def _short_lines(path: Path, lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) == _LONGEST_LINE or "\0" in line:
            raise EvidiaError(f"{path}, line {number}: this is not a line of a table in UTF-8 text.")
        yield line


def _delimited(path: Path, lines: Iterator[str]) -> Source:
    first = list(islice(lines, SAMPLE))

    def fitting(separator: str) -> int:
        """How many lines it cuts into the same number of cells."""
        cut = (next(csv.reader([line[:100_000].strip("\r\n")], delimiter=separator), []) for line in first)
        return max(Counter(len(cells) for cells in cut if len(cells) > 1).values(), default=0)

    # A comma comes last, as it may be the decimal mark.
    separator = max("\t;|,", key=fitting)
    everything: Iterable[str] = chain(first, lines)
    if not fitting(separator):
        separator = " " if path.suffix.lower() in (".data", ".txt") else ","
        everything = (line.strip() for line in everything)
    return Source(str(path), _cut(path, everything, separator, '"'), separator)


def _cut(path: Path, lines: Iterable[str], separator: str, quote: str) -> Iterator[list[str]]:
    # Without `strict`, a quote that is never closed would swallow the rest of the file.
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise EvidiaError(
            f"{path}, line {reader.line_num}: a quotation mark is misplaced or not closed ({error})."
        ) from None


def _arff(path: Path, lines: Iterator[str]) -> Source:
    names = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.lower().startswith("@data"):
            break
        if not line.lower().startswith("@attribute"):
            continue
        found = _ATTRIBUTE.fullmatch(line)
        if found is None or found[2] is None:
            raise EvidiaError(f"{path}, line {number}: this attribute has no type that ARFF knows.")
        if stray := found[3].partition("%")[0].strip():
            raise EvidiaError(
                f"{path}, line {number}: a stray “{stray[:20]}” follows the attribute {found[1]}. "
                "Remove it from each @attribute line."
            )
        names.append(found[1].strip("'\""))
    else:
        raise EvidiaError(f"{path}: this is not ARFF, as it has no @data line.")
    data = (line for line in lines if line.strip() and not line.lstrip().startswith("%"))
    first = list(islice(data, SAMPLE))
    if any(line.lstrip().startswith("{") for line in first):
        raise EvidiaError(f"{path}: sparse ARFF is not read. Save it as ordinary ARFF or CSV.")
    quote = "'" if any("'" in line for line in first) else '"'
    return Source(str(path), _cut(path, chain(first, data), ",", quote), header=names, has_points=True)


def _workbook(path: Path, asked: str | None) -> Source:
    if zipfile.is_zipfile(path):
        check_size(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    names = tuple(one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible)
    if asked is None:
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
        sheets = [sheet for sheet in sheets if _holds_numbers(sheet)] or sheets
        if len(sheets) > 1:
            tables = tuple(sheet.name for sheet in sheets)
            message = f"{path}: several sheets hold a table ({listed(tables)}). Name one with --sheet."
            raise SheetNeeded(message, tables)
    else:
        sheets = [book.get_sheet_by_name(name) for name in book.sheet_names if name.lower() == asked.lower()]
        if not sheets:
            raise SheetNeeded(f"{path}: it has no sheet “{asked}”. It has {listed(names)}.", names)
    if not sheets or not sheets[0].height:
        return Source(str(path), iter(()))
    name = f"{path}, sheet {sheets[0].name}" if len(names) > 1 else str(path)
    points = any(isinstance(cell, float) and cell % 1 for row in sheets[0].iter_rows() for cell in row)
    return Source(name, _sheet_rows(sheets[0]), sheets=names, has_points=points)


def _holds_numbers(sheet: CalamineSheet) -> bool:
    """Unlike a cover sheet or one of notes."""
    rows = islice(_sheet_rows(sheet), SAMPLE)
    return any(sum(bool(readings(cell)) for cell in row) > 1 for row in rows)


def _sheet_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # A spreadsheet's own precision.
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
