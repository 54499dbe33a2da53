"""Manifests: tables that list images with their labels."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from engine.errors import EvidiaError
from engine.files import first_bytes
from engine.identifiers import id_key
from engine.tables.cells import (
    Mark,
    has_two_readings,
    is_missing,
    is_summary,
    is_unit,
    is_value,
    shown_mark,
    to_number,
)
from engine.tables.delimited import Row, read_text, split_rows
from engine.tables.other_formats import WORKBOOK_SIGNATURES, refuse_other_format

MOST_BYTES = 64 * 2**20
MOST_LINES = 2_000_000

_HEADER_WITHIN = 50  # Lines; a title or a remark may stand above the header.
_SPELLINGS = {
    "path": ("path", "file", "filename", "filepath", "image", "imagepath"),
    "label": ("label", "class"),
    "patient": ("patient", "patientid"),
    "group": ("group",),
    "fold": ("fold",),
    "mpp": ("mpp",),
    "x": ("x", "centroidx", "centroidxpx", "xpx", "nucleusx"),
    "y": ("y", "centroidy", "centroidypx", "ypx", "nucleusy"),
    "mask": ("mask", "maskpath"),
    "diagnosis": ("diagnosis",),
    "field_diagnosis": ("fielddiagnosis",),
    "laboratory": ("laboratory", "lab"),
    "site": ("site",),
    "type": ("type", "class", "classification", "label"),
}
_HAS_SUFFIX = re.compile(r"\.[^\W\d_]\w{1,5}$")
_NAMES = ("label", "patient", "group", "diagnosis", "field_diagnosis", "laboratory", "site", "type")
_KEPT_TOGETHER = ("patient", "group", "laboratory", "site")


@dataclass(frozen=True)
class ManifestRow:
    path: Path
    label: str
    patient: str | None
    group: str | None
    fold: int | None
    mpp: float | None
    x: float | None = None  # This and the next three describe a cell.
    y: float | None = None
    mask: Path | None = None
    diagnosis: str | None = None
    laboratory: str | None = None


@dataclass(frozen=True)
class Cells:
    """The cells of one line that are filled in, by their column's usual name."""

    file: Path
    line: int
    given: dict[str, str]
    mark: Mark = None  # Of its positions.

    @property
    def path(self) -> Path:
        return self.file_named("path")

    def file_named(self, name: str) -> Path:
        return self.file.parent / self.given[name].replace("\\", "/")

    def number(self, name: str) -> float | None:
        if name not in self.given:
            return None
        value = to_number(self.given[name], self.mark if name in ("x", "y") else None)
        if math.isnan(value):
            raise self.wrong(name, "a number")
        return value

    def wrong(self, name: str, expected: str) -> EvidiaError:
        return EvidiaError(
            f"{self.file}, line {self.line}: the {name} “{self.given[name]}” is not {expected}."
        )


class NoHeader(EvidiaError):
    """No line of the table names the required columns."""


def read_manifest(file: Path, label: str = "label") -> list[ManifestRow]:
    """Read a manifest. The column `path` and that of the labels are required, and the others are optional."""
    rows = [_row(cells, label) for cells in read_columns(file, ("path", label))]
    # A stray full stop or full-width letters make no new class.
    labels = {row.label for row in rows}
    plain = {label: unicodedata.normalize("NFKC", label).removesuffix(".") for label in labels}
    same = {label: other for label, other in plain.items() if other != label and other in labels}
    return [replace(row, label=same[row.label]) if row.label in same else row for row in rows]


def read_columns(file: Path, required: Sequence[str]) -> list[Cells]:
    """Read the known columns of each row, of which the `required` must be filled in."""
    if file.stat().st_size > MOST_BYTES:
        raise EvidiaError(f"{file}: a manifest may hold at most {MOST_BYTES // 2**20} MB.")
    refuse_other_format(file)
    if first_bytes(file).startswith(WORKBOOK_SIGNATURES):
        raise EvidiaError(f"{file}: this is a workbook or an archive. Save its table as “CSV UTF-8”.")
    text = read_text(file)
    if text.count > MOST_LINES:
        raise EvidiaError(f"{file}: a manifest may hold at most {MOST_LINES:,} lines. Split it.")
    lines = split_rows(file, text.lines)[1]
    header, columns = _find_header(file, lines, required)
    rows = [
        _cells(file, line, columns, cells, required)
        for line, cells in _records(file, lines, header, columns.get("path"))
    ]
    if not rows:
        raise EvidiaError(f"{file}: the manifest lists no images.")
    return _with_mark(_spelled_alike(rows))


def _spelled_alike(rows: list[Cells]) -> list[Cells]:
    """Give each patient, group and laboratory its first spelling, or a split could put it on both sides."""
    for name in _KEPT_TOGETHER:
        first: dict[str, str] = {}
        spellings = dict.fromkeys(row.given[name] for row in rows if name in row.given)
        usual = {text: first.setdefault(id_key(text.removesuffix(".")) or text, text) for text in spellings}
        for row in rows:
            if name in row.given:
                row.given[name] = usual[row.given[name]]
    return rows


def _with_mark(rows: list[Cells]) -> list[Cells]:
    """Settle the decimal mark of positions such as 1,066 from the table's other numbers."""
    positions = {row.given[name] for row in rows for name in "xy" if name in row.given}
    unclear = {text for text in positions if ("," in text or "." in text) and has_two_readings(text)}
    if not unclear:
        return rows
    # A pixel size has no thousands.
    sizes = {sign for row in rows for sign in ".," if sign in row.given.get("mpp", "")}
    marks = {mark for text in positions if (mark := shown_mark(text))} or sizes
    if not marks and all("." in text for text in positions):
        return rows
    if len(marks) != 1:
        row, name = next((row, name) for row in rows for name in "xy" if row.given.get(name) in unclear)
        raise row.wrong(name, "clear: write it without a thousands separator")
    return [replace(row, mark="." if "." in marks else ",") for row in rows]


def _find_header(
    file: Path, lines: Iterator[tuple[int, Row]], required: Sequence[str]
) -> tuple[Row, dict[str, int]]:
    for _, cells in islice(lines, _HEADER_WITHIN):
        plain = (unicodedata.normalize("NFKC", cell) for cell in cells)
        names = ["".join(filter(str.isalnum, cell)).casefold() for cell in plain]
        found = {
            column: name
            for column, spellings in _SPELLINGS.items()
            if (name := next((name for name in spellings if name in names), None))
        }
        if all(column in found for column in required):
            if twice := next((name for name in found.values() if names.count(name) > 1), None):
                raise EvidiaError(f"{file}: two columns are named {twice}. Rename or remove one.")
            return cells, {column: names.index(name) for column, name in found.items()}
    wanted = f"columns {', '.join(required[:-1])} and" if required[:-1] else "column"
    raise NoHeader(f"{file}: no header with the {wanted} {required[-1]} was found.")


def _records(
    file: Path, lines: Iterator[tuple[int, Row]], header: Row, path: int | None
) -> Iterator[tuple[int, Row]]:
    """Yield the rows that name an image: no empty ones, repeated headers, units, totals or remarks."""
    for line, cells in lines:
        texts = [text for cell in cells if (text := cell.strip())]
        if not texts or cells == header:
            continue
        name = cells[path].strip() if path is not None and path < len(cells) else ""
        if not _HAS_SUFFIX.search(name):
            is_remark = texts == [cells[0].strip()] and (" " in texts[0] or not texts[0][0].isalnum())
            is_total = is_summary(texts[0]) and all(map(is_value, texts[1:]))
            if is_remark or is_total or texts[0][0] == "#" or (not name and all(map(is_unit, texts))):
                continue
        if any(map(str.strip, cells[len(header) :])):
            raise EvidiaError(
                f"{file}, line {line}: it has {len(cells)} cells and the header {len(header)}. Look for a "
                "separator or a decimal comma inside a value."
            )
        yield line, cells


def _cells(file: Path, line: int, columns: dict[str, int], texts: Row, required: Sequence[str]) -> Cells:
    stated = {name: texts[i].strip() for name, i in columns.items() if i < len(texts)}
    given = {name: text for name, text in stated.items() if not is_missing(text)}
    # macOS may write ü as two characters. One patient must not stand on both sides of a split.
    given |= {name: unicodedata.normalize("NFC", given[name]) for name in _NAMES if name in given}
    for name in required:
        if name not in given:
            raise EvidiaError(f"{file}, line {line}: the {name} is missing. Fill it in or remove the row.")
    return Cells(file, line, given)


def _row(cells: Cells, label: str) -> ManifestRow:
    fold, given = cells.number("fold"), cells.given
    if fold is not None and not (fold.is_integer() and 0 <= fold < 1000):
        raise cells.wrong("fold", "a whole number from 0 to 999")
    return ManifestRow(
        cells.path,
        given[label],
        given.get("patient"),
        given.get("group"),
        None if fold is None else int(fold),
        cells.number("mpp"),
        cells.number("x"),
        cells.number("y"),
        cells.file_named("mask") if "mask" in given else None,
        given.get("diagnosis"),
        given.get("laboratory"),
    )
