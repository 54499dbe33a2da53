"""Which columns of a table of verdicts hold what, however they are headed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isnan

from engine.errors import EvidiaError
from engine.project.entries import ImageEntry
from engine.tables.cells import is_missing
from engine.tables.names import words
from engine.tables.table import Column, Table
from engine.words import listed
from engine.workflows.core.review import SheetLine, Where, is_called
from ontology.schema import Feature

# Of a part's headings, the first that a table has is taken: beside a `verdict`, `label` is the model's.
_HEADINGS = {
    "image": "image, image name, file, file name, path, file path, image path, slide, field, table",
    "verdict": "verdict, expert, expert label, diagnosis, dx, bethesda, label, classification, class",
    "reviewer": "reviewer, reviewed by, reviewer name, reader, pathologist, cytologist, observer, author",
    "x": "x, centroid x, centre x, center x, nucleus x, x coordinate, position x",
    "y": "y, centroid y, centre y, center y, nucleus y, y coordinate, position y",
    "kind": "engine",
    "width": "width",
    "height": "height",
    "row": "row, row number, row no",
    "id": "id, row id, record id, patient id, sample id, case id, patient, sample, accession",
    "mark": "row mark",
    "note": "note, notes, comment, comments, remark, remarks",
    "findings": "findings",
    "nucleus": "nucleus outline",
    "cytoplasm": "cytoplasm outline, cell outline",
    "blind": "blind",
    "blind_verdict": "blind verdict, blind answer",
    "settles": "settles",
    "standing": "standing",
}
_OWN_HEADINGS = ({"model_said"}, {"row_mark"}, {"image", "row", "verdict", "note"})
_PIXELS, _MICRONS = {"px", "pixel", "pixels"}, {"μm", "um", "micron", "microns"}
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0"}


@dataclass(frozen=True)
class Question:
    """What a table leaves unsaid, for a window to ask."""

    part: str  # The field of the request that takes the answer.
    text: str
    choices: tuple[str, ...]


class MissingColumn(EvidiaError):
    """A table lacks a column. The message names the option that stands in for it."""

    def __init__(self, message: str, question: Question) -> None:
        super().__init__(message)
        self.question = question


@dataclass(frozen=True)
class Columns:
    parts: Mapping[str, Column]  # By the keys of `_HEADINGS`.
    features: Mapping[str, Column]  # Headed by a feature of the knowledge base.
    saved: datetime | None = None
    is_filled_in: bool = False  # It has the headings of a sheet that Evidia writes.

    def text(self, part: str, row: int) -> str:
        return _text(self.parts.get(part), row)

    def is_set(self, part: str, row: int) -> bool:
        text = self.text(part, row)
        if text and text.casefold() not in _YES | _NO:
            raise EvidiaError(f"“{self.parts[part].name}” is “{text[:40]}”, which is neither yes nor no.")
        return text.casefold() in _YES

    def findings(self, row: int) -> list[tuple[str | None, str]]:
        parts = [part.strip() for part in self.text("findings", row).replace(",", ";").split(";")]
        # Names such as nc_l may be parted by spaces; wordings hold spaces themselves.
        named = [each for part in parts for each in (part.split() if "_" in part else [part]) if each]
        own = [(name, text) for name, column in self.features.items() if (text := _text(column, row))]
        return [*((None, each) for each in named), *own]

    def where(self, row: int, entry: ImageEntry) -> Where:
        number = self._number("row", row)
        if number is not None and not number.is_integer():
            raise EvidiaError(f"{number:g} is not a row's number.")
        x, y, width, height = (self._length(part, row, entry) for part in ("x", "y", "width", "height"))
        line = SheetLine(self.text("mark", row), self.saved, self.is_filled_in)
        place = None if number is None else int(number) - 1
        return Where(x, y, width, height, place, self.text("id", row) or None, line)

    def _number(self, part: str, row: int) -> float | None:
        if not (text := self.text(part, row)):
            return None
        column = self.parts[part]
        is_unclear = column.unclear[row] and ("," in text or column.mark == ",")
        if isnan(number := float(column.numbers[row])) or is_unclear:
            raise EvidiaError(f"“{self.parts[part].name}” is “{text[:40]}”, which is not a clear number.")
        return number

    def _length(self, part: str, row: int, entry: ImageEntry) -> float | None:
        number = self._number(part, row)
        if number is None or not _MICRONS & set(words(self.parts[part].name.casefold())):
            return number
        if not entry.mpp:
            raise EvidiaError(f"Its position is in µm, and the pixel size of {entry.name} is unknown.")
        return number / entry.mpp


def find_columns(table: Table, findings: Sequence[Feature], verdict: str | None = None) -> Columns:
    """Find each part's column. `verdict` names that column, where its heading does not say so."""
    parts = {"verdict": table.find(verdict)} if verdict else {}
    for part, headings in _HEADINGS.items():
        for heading in () if part in parts else headings.split(", "):
            fits = [c for c in table.columns if _is_headed(c, heading) and c not in parts.values()]
            if len(fits) > 1 and part not in ("x", "y"):  # QuPath gives a position in two units.
                raise EvidiaError(f"{table.name}: {listed([c.name for c in fits])} could each be the {part}.")
            if fits:
                parts[part] = fits[0]
                break
    if "verdict" not in parts:
        raise MissingColumn(
            f"{table.name}: no column is headed “verdict”, “diagnosis” or “label”. It has "
            f"{listed(list(table.named))}. Name the one that holds the verdicts with --column.",
            Question("column", "Which column holds the verdicts?", tuple(table.named)),
        )
    features = {f.name: c for f in findings for c in table.columns if is_called(f, c.name)}
    saved = datetime.fromtimestamp(table.file.stat().st_mtime, UTC) if table.file else None
    is_filled_in = any(headings <= table.named.keys() for headings in _OWN_HEADINGS)
    return Columns(parts, features, saved, is_filled_in)


def _is_headed(column: Column, heading: str) -> bool:
    spellings = {column.heading, column.heading.casefold()}  # Only the first can be camelCase.
    found = ([word for word in words(each) if word not in _PIXELS | _MICRONS] for each in spellings)
    return any(
        sorted(each) == sorted(heading.split()) or "".join(each) == heading.replace(" ", "") for each in found
    )


def _text(column: Column | None, row: int) -> str:
    text = "" if column is None else str(column.cells[row]).strip()
    # An export puts an apostrophe before what a spreadsheet would run.
    return "" if is_missing(text) else text[1:] if text[:2] in ("'=", "'+", "'-", "'@") else text
