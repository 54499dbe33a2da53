"""Rows of text from each kind of file: delimited text, ARFF, web pages and workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, time
from functools import partial
from itertools import chain, islice
from pathlib import Path
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from engine.errors import EvidiaError
from engine.files import first_bytes
from engine.tables.arff import read_arff
from engine.tables.cells import is_value
from engine.tables.delimited import SAMPLE, Row, read_text, split_rows
from engine.tables.other_formats import WORKBOOK_SIGNATURES, refuse_other_format
from engine.tables.web_table import web_rows
from engine.tables.xlsx import Formats, as_shown, check_size, formula_rows, sheet_formats
from engine.words import listed

MOST_BYTES = 2**30
MOST_CELLS = 100_000_000
MOST_COLUMNS = 2000

_WEB_PAGE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|meta|style|body|table)\b", re.I)


class ShownRow(Row):
    """A sheet's row as it is seen, where merged cells or number formats make that differ from `stored`."""

    stored: Row


@dataclass(frozen=True)
class Source:
    """A file's rows as text, with what its format says of them."""

    name: str
    rows: Iterator[Row]
    separator: str = ","  # Empty where there is none.
    header: Row | None = None  # Where the format itself states it.
    sheets: tuple[str, ...] = ()
    has_points: bool = False  # It holds true numbers, which come out with a point whatever its text uses.
    skipped: Sequence[str] = ()  # What to call the rows that are known to be no records.
    notes: list[str] = field(default_factory=list)  # Complete once the rows are read.


class SheetNeeded(EvidiaError):
    """The workbook has several tables, or lacks the sheet that was asked for."""

    def __init__(self, message: str, sheets: tuple[str, ...]) -> None:
        super().__init__(message)
        self.sheets = sheets


@contextmanager
def open_source(path: Path, sheet: str | None) -> Iterator[Source]:
    """Open a table's file.

    A workbook is known by its content, as laboratory systems give the name .xls to much else.
    """
    if not path.is_file():
        raise EvidiaError(f"{path}: {'this is not a file' if path.exists() else 'there is no such file'}.")
    if path.stat().st_size > MOST_BYTES:
        raise EvidiaError(f"{path}: a table may hold at most {MOST_BYTES // 2**30} GB. Split it.")
    refuse_other_format(path)
    try:
        yield (
            _workbook(path, sheet) if first_bytes(path).startswith(WORKBOOK_SIGNATURES) else _text_file(path)
        )
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        ExpatError,
        EOFError,
        NotImplementedError,
    ) as error:
        raise EvidiaError(f"{path}: the workbook cannot be read ({error}). Save it again as xlsx.") from None


def _text_file(path: Path) -> Source:
    text = read_text(path)
    first, notes = list(islice(text.lines, 10)), list(text.notes)
    lines, start = chain(first, text.lines), "".join(line[:1000] for line in first)
    if path.suffix.lower() == ".arff":
        names, rows = read_arff(path, lines, notes)
        return Source(str(path), rows, header=names, has_points=True, notes=notes)
    if _WEB_PAGE.match(start):
        return Source(str(path), web_rows(lines, MOST_COLUMNS), "", notes=notes)
    if start.startswith("<?xml"):
        raise EvidiaError(f"{path}: this is XML. Open it in Excel, and save it as xlsx.")
    if re.match(r"\s*(?:\[\s*)?\{\s*\"", start):
        raise EvidiaError(f"{path}: this is JSON. Save its table as CSV.")
    separator, numbered = split_rows(path, lines)
    return Source(str(path), (row for _, row in numbered), separator, notes=notes)


def _workbook(path: Path, asked: str | None) -> Source:
    if zipfile.is_zipfile(path):
        check_size(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    names = tuple(one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible)
    if asked is None:
        sheets = [sheet for sheet in map(load, names) if sheet.height]
        sheets = [sheet for sheet in sheets if _holds_numbers(sheet)] or sheets
        if len(sheets) > 1:
            tables = tuple(sheet.name for sheet in sheets)
            message = f"{path}: several sheets hold a table ({listed(tables)}). Name one with --sheet."
            raise SheetNeeded(message, tables)
    else:
        sheets = [load(name) for name in book.sheet_names if name.lower() == asked.lower()]
        if not sheets:
            raise SheetNeeded(f"{path}: it has no sheet “{asked}”. It has {listed(names)}.", names)
    if not sheets or not sheets[0].height:
        return Source(str(path), iter(()))
    name = f"{path}, sheet {sheets[0].name}" if len(names) > 1 else str(path)
    points = any(isinstance(cell, float) and cell % 1 for row in sheets[0].iter_rows() for cell in row)
    is_xlsx = first_bytes(path).startswith(b"PK")
    formats = sheet_formats(path, sheets[0].name) if is_xlsx else {}
    computed = formula_rows(path, sheets[0].name) if is_xlsx else {}
    merged = _merged_down(sheets[0])
    rows = _shown_rows(sheets[0], merged, formats) if merged or formats else _sheet_rows(sheets[0])
    records = (row for number, row in enumerate(rows) if number not in computed)
    skipped = [f"the sheet's row {number + 1} ({formula[:30]})" for number, formula in computed.items()]
    return Source(name, records, "", sheets=names, has_points=points, skipped=skipped)


def _holds_numbers(sheet: CalamineSheet) -> bool:
    """Whether the sheet looks like a table, and not like a cover or notes."""
    rows = islice(_sheet_rows(sheet), SAMPLE)
    return any(sum(map(is_value, row)) > 1 for row in rows)


def _sheet_rows(sheet: CalamineSheet) -> Iterator[Row]:
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _merged_down(sheet: CalamineSheet) -> dict[int, dict[int, int]]:
    """The last row of each cell that is merged downwards, by its first row and column."""
    merged: dict[int, dict[int, int]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if bottom > top:
            merged.setdefault(top, {})[left] = bottom
    return merged


def _shown_rows(sheet: CalamineSheet, merged: dict[int, dict[int, int]], formats: Formats) -> Iterator[Row]:
    left = sheet.start[1] if sheet.start else 0  # The library leaves out the empty columns, not the rows.
    from_above: dict[int, tuple[str, int]] = {}
    for number, cells in enumerate(sheet.iter_rows()):
        stored = [_text(cell) for cell in cells]
        row = ShownRow(stored)
        row.stored = stored
        for column, code in formats.pop(number, {}).items():
            cell = cells[column - left] if 0 <= column - left < len(cells) else None
            if isinstance(cell, int | float) and not isinstance(cell, bool):
                row[column - left] = as_shown(cell, code) or stored[column - left]
        from_above = {place: cell for place, cell in from_above.items() if cell[1] >= number}
        for place, (text, _) in from_above.items() if any(stored) else ():
            row[place] = text
        for column, bottom in merged.get(number, {}).items():
            if 0 <= column - left < len(row):
                from_above[column - left] = row[column - left], bottom
        yield row


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # A spreadsheet's own precision.
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
