"""Manifests: tables that list images with their labels."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from engine.errors import EvidiaError

MOST_BYTES = 64 * 2**20
MOST_LINES = 2_000_000
NOT_UTF8 = (
    "this is not UTF-8 text. Excel on Windows uses other encodings for plain “CSV” and for “Unicode Text”: "
    "save it as “CSV UTF-8” instead."
)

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
}
_NAMES = ("label", "patient", "group", "diagnosis")
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NOT_GIVEN = {"", "na", "n/a", "nan", "null", "?", "-"}


@dataclass(frozen=True)
class ManifestRow:
    path: Path
    label: str
    patient: str | None
    group: str | None
    fold: int | None
    mpp: float | None
    x: float | None = None  # The rest describe a cell.
    y: float | None = None
    mask: Path | None = None
    diagnosis: str | None = None


@dataclass(frozen=True)
class Cells:
    """The cells of one line that are filled in, by their column's usual name."""

    file: Path
    line: int
    given: dict[str, str]

    @property
    def path(self) -> Path:
        return self.file_named("path")

    def file_named(self, name: str) -> Path:
        return self.file.parent / self.given[name].replace("\\", "/")

    def number(self, name: str) -> float | None:
        if name not in self.given:
            return None
        try:
            value = float(self.given[name].replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.wrong(name, "a number")
        return value

    def wrong(self, name: str, expected: str) -> EvidiaError:
        return EvidiaError(
            f"{self.file}, line {self.line}: the {name} “{self.given[name]}” is not {expected}."
        )


def read_manifest(file: Path) -> list[ManifestRow]:
    """`path` and `label` are required; the other fields of a row are used if present."""
    return [_row(cells) for cells in read_columns(file, ("path", "label"))]


def read_columns(file: Path, required: Sequence[str]) -> list[Cells]:
    if file.stat().st_size > MOST_BYTES:
        raise EvidiaError(f"{file}: a manifest may hold at most {MOST_BYTES // 2**20} MB.")
    try:
        text = file.read_text(encoding="utf-8-sig")
        if text.count("\n") > MOST_LINES:
            raise EvidiaError(f"{file}: a manifest may hold at most {MOST_LINES:,} lines. Split it.")
        separator, header_line, columns = _find_header(file, text, required)
        lines = islice(io.StringIO(text), header_line, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        header = next(reader)
        rows = [
            _cells(file, header_line + reader.line_num, columns, cells, required)
            for cells in reader
            if "".join(cells).strip() and cells != header
        ]
    except UnicodeDecodeError:
        raise EvidiaError(f"{file}: {NOT_UTF8}") from None
    except csv.Error as error:
        raise EvidiaError(f"{file}: this is not a readable table ({error}).") from None
    if not rows:
        raise EvidiaError(f"{file}: the manifest lists no images.")
    _refuse_thousands(rows)
    return rows


def _refuse_thousands(rows: Sequence[Cells]) -> None:
    """In a position, 1,066 may be a thousand or one. Only the table's other numbers can settle it."""
    texts = {row.given[name] for row in rows for name in ("x", "y", "mpp") if name in row.given}
    for mark in ",.":
        settled = any(mark in text and not _GROUPED.fullmatch(text) for text in texts)
        if not (settled or (mark == "." and all(mark in text for text in texts))):
            for row, name in product(rows, "xy"):
                if mark in row.given.get(name, ""):
                    raise row.wrong(name, "clear: write it without a thousands separator")


def _find_header(file: Path, text: str, required: Sequence[str]) -> tuple[str, int, dict[str, int]]:
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN)):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator), [])
            names = ["".join(filter(str.isalnum, cell)).casefold() for cell in cells]
            columns = {}
            for column, spellings in _SPELLINGS.items():
                if name := next((name for name in spellings if name in names), None):
                    if names.count(name) > 1:
                        raise EvidiaError(f"{file}: two columns are named {name}. Rename or remove one.")
                    columns[column] = names.index(name)
            if all(name in columns for name in required):
                return separator, number, columns
    wanted = f"{', '.join(required[:-1])} and {required[-1]}"
    raise EvidiaError(f"{file}: no header with the columns {wanted} was found.")


def _cells(
    file: Path, line: int, columns: dict[str, int], texts: list[str], required: Sequence[str]
) -> Cells:
    stated = {name: texts[i].strip() for name, i in columns.items() if i < len(texts)}
    given = {name: text for name, text in stated.items() if text.casefold() not in _NOT_GIVEN}
    # macOS may write ü as two characters. One patient must not stand on both sides of a split.
    given |= {name: unicodedata.normalize("NFC", given[name]) for name in _NAMES if name in given}
    for name in required:
        if name not in given:
            raise EvidiaError(f"{file}, line {line}: the {name} is missing. Fill it in or remove the row.")
    return Cells(file, line, given)


def _row(cells: Cells) -> ManifestRow:
    fold, given = cells.number("fold"), cells.given
    if fold is not None and not (fold.is_integer() and 0 <= fold < 1000):
        raise cells.wrong("fold", "a whole number from 0 to 999")
    return ManifestRow(
        cells.path,
        given["label"],
        given.get("patient"),
        given.get("group"),
        None if fold is None else int(fold),
        cells.number("mpp"),
        cells.number("x"),
        cells.number("y"),
        cells.file_named("mask") if "mask" in given else None,
        given.get("diagnosis"),
    )
