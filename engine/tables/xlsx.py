"""What an xlsx file's XML says and its loader does not: its size, its number formats and its formulas."""

import re
import zipfile
from array import array
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from posixpath import normpath
from typing import IO, NoReturn
from xml.parsers import expat

from engine.errors import EvidiaError
from engine.files import first_bytes

MOST_BYTES = 2**30  # Unpacked, and again for the text of all cells.
MOST_CELLS = 50_000_000  # In all sheets.

_PLACE = re.compile(r"([A-Za-z]{1,7})(\d{1,10})")
_STRINGS = "xl/sharedstrings.xml"
_OTHER_KINDS = ("content.xml", ".bin")  # The sheets of ods and xlsb, which are not measured.

Formats = dict[int, dict[int, str]]  # By row and column, from 0.

_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERAL = r'"[^"]*"|\\.'
_PADDED = re.compile(rf"(?:{_LITERAL}|[-/ ()0])+")
_PART = re.compile(rf"{_LITERAL}|.")

_TAIL = 2**19  # Bytes of the sheet that are searched.
_MOST_FORMULA_ROWS = 20  # More are a column of running figures.
_CELL = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"([^<>]*)>(?:<(?:\w+:)?(f)\b[^<>]*>([^<]*)|<(?:\w+:)?v>)'
)


def check_size(path: Path) -> None:
    """Refuse a workbook that is too large to load.

    The loader holds a sheet as a rectangle, with a copy of its text in each cell, and ends the process if it
    runs out of memory. So one stray far cell, or one long text used often, must be found first.
    """
    with zipfile.ZipFile(path) as archive:
        parts = sorted(archive.infolist(), key=lambda part: part.filename.lower() != _STRINGS)
        names = {part.filename.lower() for part in parts}
        # An xls from Excel passes for an archive too, as it holds its theme in one.
        if "xl/workbook.xml" not in names and any(name.endswith(_OTHER_KINDS) for name in names):
            raise EvidiaError(f"{path}: this is another kind of workbook. Save it as xlsx or CSV.")
        if "xl/workbook.xml" not in names and first_bytes(path).startswith(b"PK"):
            raise EvidiaError(
                f"{path}: this is an archive or a document, not a workbook. Take its table out."
            )
        if sum(part.file_size for part in parts) > MOST_BYTES:
            raise EvidiaError(f"{path}: unpacked, it is over {MOST_BYTES // 2**30} GB. Save it as CSV.")
        measure = _Measure(path)
        # A sheet may have any name, so every part is tried.
        for part in parts:
            with archive.open(part) as content:
                measure.read(content, is_strings=part.filename.lower() == _STRINGS)


class _Measure:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lengths = array("q")  # Of the shared strings.
        self._cells_before = self._text = 0
        self._row = self._column = self._rows = self._columns = 0
        self._is_shared = False
        self._seen_cell = False

    def read(self, content: IO[bytes], is_strings: bool) -> None:
        self._cells_before += self._rows * self._columns
        self._row = self._column = self._rows = self._columns = 0
        self._is_shared = self._seen_cell = False
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._refuse_declarations
        parser.StartElementHandler = self._string if is_strings else self._element
        parser.CharacterDataHandler = self._characters if is_strings else self._value
        try:
            while block := content.read(2**20):
                parser.Parse(block, False)
        except (expat.ExpatError, ValueError, LookupError):
            if is_strings or self._seen_cell:  # Any other part may be a picture.
                raise EvidiaError(f"{self._path}: the workbook is damaged. Save it again as xlsx.") from None

    def _refuse_declarations(self, *_: object) -> NoReturn:
        raise EvidiaError(f"{self._path}: it declares XML entities, which are unsafe. Save it again as xlsx.")

    def _string(self, tag: str, _: dict[str, str]) -> None:
        if tag == "si" or tag.endswith(":si"):
            self._lengths.append(0)
            if len(self._lengths) > MOST_CELLS:
                raise EvidiaError(f"{self._path}: it holds over {MOST_CELLS:,} texts. Save it as CSV.")

    def _characters(self, text: str) -> None:
        if self._lengths:
            self._lengths[-1] += len(text)

    def _element(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            self._column += 1
            self._is_shared, self._seen_cell = attributes.get("t") == "s", True
            if place := _PLACE.fullmatch(attributes.get("r", "")):
                self._column, self._row = _column_number(place[1]), int(place[2])
        elif tag in ("v", "is"):  # A cell that only has a colour is not held.
            if self._row > self._rows or self._column > self._columns:
                self._grow()
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "sheetData":
            self._seen_cell = True

    def _value(self, text: str) -> None:
        if self._is_shared and text.strip().isdecimal() and int(text) < len(self._lengths):
            self._text += self._lengths[int(text)]
            if self._text > MOST_BYTES:
                raise EvidiaError(f"{self._path}: its cells hold over {MOST_BYTES // 2**30} GB of text.")

    def _grow(self) -> None:
        self._rows, self._columns = max(self._rows, self._row), max(self._columns, self._column)
        if self._cells_before + self._rows * self._columns > MOST_CELLS:
            raise EvidiaError(
                f"{self._path}: a sheet has cells as far as column {_letters(self._columns)} and row "
                f"{self._rows:,}, which makes over {MOST_CELLS:,} cells. Delete the stray ones, or save it "
                "as CSV."
            )


@lru_cache(maxsize=2**14)
def _column_number(letters: str) -> int:
    return sum((ord(c) - 64) * 26**i for i, c in enumerate(letters.upper()[::-1]))


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""


def sheet_formats(path: Path, sheet: str) -> Formats:
    """The number formats that change what a cell says: per cent, and leading zeros.

    The workbook must have passed `check_size`, which refuses XML entities.
    """
    formats: Formats = {}
    with zipfile.ZipFile(path) as archive:
        if styles := _styles(archive):
            row = column = 0

            def visit(tag: str, attributes: dict[str, str]) -> None:
                nonlocal row, column
                if tag == "row":
                    row, column = int(attributes.get("r", row + 1)), 0
                elif tag == "c":
                    place = _PLACE.fullmatch(attributes.get("r", ""))
                    row, column = (int(place[2]), _column_number(place[1])) if place else (row, column + 1)
                    if code := styles.get(attributes.get("s", "0")):
                        formats.setdefault(row - 1, {})[column - 1] = code

            _visit(archive, _sheet_part(archive, sheet), visit)
    return formats


def as_shown(number: float, code: str) -> str | None:
    """The number as that format shows it, or None if it does not fit. A percentage keeps all its digits."""
    if _is_percent(code):
        return f"{100 * number:.13g}%"
    if number < 0 or not float(number).is_integer():
        return None
    parts = _PART.findall(code)
    digits = list(f"{number:.0f}".zfill(parts.count("0")))
    extra = len(digits) - parts.count("0")
    digits[: extra + 1] = ["".join(digits[: extra + 1])]  # The first zero takes those that have no place.
    return "".join(digits.pop(0) if part == "0" else part.strip('"').removeprefix("\\") for part in parts)


def _is_percent(code: str) -> bool:
    return "%" in re.sub(_LITERAL, "", code)


def _is_padded(code: str) -> bool:
    return bool(_PADDED.fullmatch(code)) and re.sub(_LITERAL, "", code).count("0") > 1


def _styles(archive: zipfile.ZipFile) -> dict[str, str]:
    """The code of each cell style that has such a format."""
    codes, used, section = dict(_BUILT_IN), list[str](), ""

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal section
        if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
            section = tag
        elif (section, tag) == ("numFmts", "numFmt"):
            codes[attributes.get("numFmtId", "")] = attributes.get("formatCode", "")[:255].partition(";")[0]
        elif (section, tag) == ("cellXfs", "xf"):
            used.append(attributes.get("numFmtId", ""))

    _visit(archive, "xl/styles.xml", visit)
    codes = {key: code for key, code in codes.items() if _is_percent(code) or _is_padded(code)}
    return {str(style): codes[key] for style, key in enumerate(used) if key in codes}


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> str:
    """The archive's member that holds the sheet, or nothing."""
    links, targets = list[str](), list[str]()

    def visit(tag: str, attributes: dict[str, str]) -> None:
        if tag == "sheet" and attributes.get("name") == sheet:
            links.extend(value for name, value in attributes.items() if name.endswith(":id"))
        elif tag == "Relationship" and attributes.get("Id") in links:
            targets.append(attributes.get("Target", ""))

    for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"):
        _visit(archive, part, visit)
    target = next(iter(targets), "")
    return _member(archive, normpath(target[1:] if target.startswith("/") else f"xl/{target}"))


def _member(archive: zipfile.ZipFile, part: str) -> str:
    return next((name for name in archive.namelist() if name.lower() == part.lower()), "")


def _visit(archive: zipfile.ZipFile, part: str, visit: Callable[[str, dict[str, str]], None]) -> None:
    if name := _member(archive, part):
        parser = expat.ParserCreate()
        parser.StartElementHandler = lambda tag, attributes: visit(tag.rpartition(":")[2], attributes)
        with archive.open(name) as content:
            parser.ParseFile(content)


def formula_rows(path: Path, sheet: str) -> dict[int, str]:
    """The closing rows, from 0, whose formulas sum up the rows above, each with one of those formulas.

    A row with mostly typed numbers is a record.
    """
    tail = b""
    with zipfile.ZipFile(path) as archive:
        if part := _sheet_part(archive, sheet):
            with archive.open(part) as content:
                while block := content.read(_TAIL):
                    tail = tail[-_TAIL:] + block
    found, computed = dict[int, str](), dict[int, int]()
    for letters, number, attributes, is_formula, formula in _CELL.findall(tail):
        row, text = int(number) - 1, formula.decode(errors="replace")
        if is_formula or b't="s' not in attributes:
            computed[row] = computed.get(row, 0) + (1 if is_formula else -1)
        if _sums_up(text, letters.decode(), row):
            found.setdefault(row, text)
    found = {row: text for row, text in found.items() if computed[row] > 0}
    return found if len(found) <= _MOST_FORMULA_ROWS else {}


def _sums_up(formula: str, column: str, row: int) -> bool:
    """Whether it is a function of a run of cells above it in its own column, or a table's total."""
    if re.fullmatch(r"SUBTOTAL\(\d+,\w*\[.*\]\)", formula):
        return True
    run = re.search(rf"[(,]\$?{column}\$?(\d{{1,7}}):\$?{column}\$?(\d{{1,7}})[,)]", formula)
    return bool(run and int(run[1]) < int(run[2]) <= row and formula.endswith(")"))
