"""Labelled cells, from a manifest or from folders. No torch."""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from engine.cells import bethesda
from engine.cells.perceived import BARE_NUCLEUS, COLUMNAR, DEBRIS, LEUCOCYTE, METAPLASTIC, NOT_CELLS, SQUAMOUS
from engine.errors import EvidiaError
from engine.imaging.address import file_of
from engine.imaging.discovery import left_out
from engine.imaging.reader import find_images
from engine.imaging.scale import checked_mpp
from engine.learning.manifest import ManifestRow, NoHeader, read_manifest
from engine.reasoning.domain import term_key
from ontology.schema import Schema

_MASK_ENDING = "-mask"
# Words in a normal cell's diagnosis, and the kind that each names.
_KIND_WORDS = {
    "columnar": COLUMNAR,
    "endocervical": COLUMNAR,
    "parabasal": METAPLASTIC,
    "metaplas": METAPLASTIC,
    "superfici": SQUAMOUS,
    "intermediate": SQUAMOUS,
}
_KIND_LABELS = {
    bethesda.MATURE: SQUAMOUS,
    bethesda.GLANDULAR: COLUMNAR,
    bethesda.IMMATURE: METAPLASTIC,
    bethesda.LEUCOCYTE: LEUCOCYTE,
    bethesda.BARE_NUCLEUS: BARE_NUCLEUS,
    bethesda.DEBRIS: DEBRIS,
    bethesda.NOT_EPITHELIAL: bethesda.NOT_EPITHELIAL,
}


class TooFewCells(EvidiaError):
    """These cells cannot both teach a model and validate it."""


@dataclass(frozen=True)
class Item:
    """A nucleus at (x, y) in a field or, without them, an image of one cell or a `whole` field."""

    path: Path
    label: str  # A class of the knowledge base, a term that one covers, or one of `bethesda.KINDS`.
    x: float | None = None
    y: float | None = None
    patient: str | None = None
    group: str | None = None  # What must stay together where the patient is unknown.
    fold: int | None = None
    mpp: float | None = None  # Overrides the file's.
    mask: Path | None = None  # Of an image of one cell: 0 background, 1 cytoplasm, 2 nucleus.
    kind: str | None = None  # Of what is not abnormal: one of `KINDS`, or `bethesda.NOT_EPITHELIAL`.
    laboratory: str | None = None
    in_case: bool = False  # `group` is a project's case, which may stand in for a patient.
    whole: bool = False  # A field with its slide's diagnosis. If that is abnormal, only some cells are.

    @property
    def single(self) -> bool:
        return self.x is None and not self.whole

    @property
    def is_cell(self) -> bool:
        """Whether it is one epithelial cell."""
        return not self.whole and self.kind not in (*NOT_CELLS, bethesda.NOT_EPITHELIAL)


@dataclass(frozen=True)
class Dataset:
    name: str
    items: tuple[Item, ...]  # Each label is a class of the knowledge base.
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, items: Iterable[Item], schema: Schema, notes: Iterable[str] = ()) -> "Dataset":
        """A data set in which terms become the classes that cover them, whatever their case and hyphens."""
        names = [(term, each.name) for each in schema.outcomes for term in (*each.covers, each.name)]
        classes = {term_key(term): label for term, label in names}
        mapped = []
        for item in items:
            if kind := _KIND_LABELS.get(bethesda.term_named(item.label) or ""):
                item = replace(item, label=schema.outcomes[0].name, kind=kind)
            if term_key(item.label) not in classes:
                known = ", ".join(dict(names))
                raise EvidiaError(f"{name}: the label “{item.label}” is not one of {known}.")
            # The scenes of one file stay on one side of a split.
            group = item.group or (str(file) if (file := file_of(item.path)) != item.path else None)
            label = classes[term_key(item.label)]
            kind = item.kind if label == schema.outcomes[0].name else None
            mapped.append(replace(item, label=label, group=group, kind=kind))
        if not mapped:
            raise EvidiaError(f"{name}: it holds no labelled cells.")
        return cls(name, tuple(mapped), tuple(notes))


def read_dataset(path: Path, schema: Schema) -> Dataset:
    """A manifest, a folder with a `manifest.csv`, or a folder of single cells for each class."""
    if not path.exists():
        raise EvidiaError(f"{path}: there is no such file or folder.")
    manifest = path / "manifest.csv" if path.is_dir() else path
    if not manifest.is_file():
        return _from_folders(path, schema)
    items, (rows, whole) = [], _rows(manifest)
    for row in rows:
        try:
            mpp = None if row.mpp is None else checked_mpp(row.mpp)
            if (row.x is None) != (row.y is None) or not math.isfinite((row.x or 0) + (row.y or 0)):
                raise EvidiaError("A nucleus needs a number for both x and y.")
            if whole and (row.mask or row.x is not None):
                raise EvidiaError("A field's diagnosis is of all of it, so it has no mask, x or y.")
            if row.mask and row.x is not None:
                raise EvidiaError("A mask belongs to an image of one cell, which has no x and y.")
        except EvidiaError as error:
            raise EvidiaError(f"{manifest}, {row.path.name}: {error}") from None
        kind = next((k for word, k in _KIND_WORDS.items() if word in (row.diagnosis or "").casefold()), None)
        item = Item(row.path, row.label, row.x, row.y, row.patient, row.group, row.fold, mpp, row.mask)
        items.append(replace(item, kind=kind, laboratory=row.laboratory, whole=whole))
    dataset = Dataset.of(f"{manifest.resolve().parent.name}/{manifest.name}", items, schema)
    _refuse_fields_without_places(manifest, dataset.items)
    return dataset


def _refuse_fields_without_places(manifest: Path, items: Iterable[Item]) -> None:
    """An image of one cell may be listed twice by mistake. More rows, or two labels, mean a field."""
    labels = defaultdict(list)
    for item in items:
        if item.single:
            labels[item.path].append(item.label)
    for path, given in labels.items():
        if len(given) > 2 or len(set(given)) > 1:
            raise EvidiaError(
                f"{manifest}, {path.name}: an image of one cell is labelled {len(given)} times. If it is a "
                "field, give each nucleus's place in the columns x and y, in pixels."
            )


def _rows(manifest: Path) -> tuple[list[ManifestRow], bool]:
    """A manifest's rows, and whether they are whole fields."""
    try:
        return read_manifest(manifest), False
    except NoHeader:
        with suppress(NoHeader):
            return read_manifest(manifest, "field_diagnosis"), True
        raise


def _from_folders(folder: Path, schema: Schema) -> Dataset:
    files = [file for file in find_images([folder]) if file != folder]
    masks = {file.with_name(file.stem): file for file in files if file.stem.endswith(_MASK_ENDING)}
    cells = [file for file in files if not file.stem.endswith(_MASK_ENDING)]
    items = [
        Item(file, parts[0], mask=masks.get(file.with_name(file.stem + _MASK_ENDING)))
        for file in cells
        if len(parts := file.relative_to(folder).parts) > 1
    ]
    if not items:
        raise EvidiaError(f"{folder}: it holds neither a manifest.csv nor a folder of images for each class.")
    loose = len(cells) - len(items)
    notes = [f"{loose} images outside the class folders have no label and were left out."] if loose else []
    return Dataset.of(folder.resolve().name, items, schema, [*notes, *left_out([folder])])
