"""Manifests: tables that list images with their labels."""

import csv
import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from engine.errors import EvidiaError

MOST_BYTES = 64 * 2**20

_HEADER_WITHIN = 50  # Lines; a title or a remark may stand above the header.
_SPELLINGS = {
    "path": ("path", "file", "filename", "filepath", "image", "imagepath"),
    "label": ("label", "class"),
    "patient": ("patient", "patientid"),
    "group": ("group",),
    "fold": ("fold",),
    "mpp": ("mpp",),
}
_NOT_GIVEN = {"", "na", "n/a", "nan", "null", "?", "-"}


@dataclass(frozen=True)
class ManifestRow:
    path: Path
    label: str
    patient: str | None
    group: str | None
    fold: int | None
    mpp: float | None


def read_manifest(file: Path) -> list[ManifestRow]:
    """`path` and `label` are required; `patient`, `group`, `fold` and `mpp` are used if present."""
    if file.stat().st_size > MOST_BYTES:
        raise EvidiaError(f"{file}: a manifest may hold at most {MOST_BYTES // 2**20} MB.")
    try:
        text = file.read_text(encoding="utf-8-sig")
        separator, header_line, columns = _find_header(file, text)
        lines = islice(io.StringIO(text), header_line, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        header = next(reader)
        rows = [
            _row(file, header_line + reader.line_num, columns, cells)
            for cells in reader
            if "".join(cells).strip() and cells != header
        ]
    except UnicodeDecodeError:
        raise EvidiaError(f"{file}: this is not UTF-8 text. Save the manifest as CSV UTF-8.") from None
    except csv.Error as error:
        raise EvidiaError(f"{file}: this is not a readable table ({error}).") from None
    if not rows:
        raise EvidiaError(f"{file}: the manifest lists no images.")
    return rows


def _find_header(file: Path, text: str) -> tuple[str, int, dict[str, int]]:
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
            if "path" in columns and "label" in columns:
                return separator, number, columns
    raise EvidiaError(f"{file}: no header with the columns path and label was found.")


def _row(file: Path, line: int, columns: dict[str, int], cells: list[str]) -> ManifestRow:
    stated = {name: cells[i].strip() for name, i in columns.items() if i < len(cells)}
    given = {name: text for name, text in stated.items() if text.casefold() not in _NOT_GIVEN}
    for name in ("path", "label"):
        if name not in given:
            raise EvidiaError(f"{file}, line {line}: the {name} is missing. Fill it in or remove the row.")

    def number(name: str) -> float | None:
        try:
            value = float(given[name].replace(",", ".")) if name in given else None
            if name == "fold" and value is not None and not (value.is_integer() and 0 <= value < 1000):
                raise ValueError
        except ValueError:
            kind = "a whole number from 0 to 999" if name == "fold" else "a number"
            raise EvidiaError(f"{file}, line {line}: the {name} “{given[name]}” is not {kind}.") from None
        return value

    fold = number("fold")
    return ManifestRow(
        file.parent / given["path"].replace("\\", "/"),
        given["label"],
        given.get("patient"),
        given.get("group"),
        None if fold is None else int(fold),
        number("mpp"),
    )
