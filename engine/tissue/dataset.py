"""Labelled images for training and evaluation, from a manifest or from folders."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from shapely.geometry.base import BaseGeometry

from engine.errors import EvidiaError
from engine.imaging.address import file_of
from engine.imaging.discovery import left_out
from engine.imaging.reader import find_images, scenes_of
from engine.imaging.scale import checked_mpp
from engine.learning.manifest import read_manifest

# SOB_<B|M>_<subtype>-<year>-<slide>-<magnification>-<n>. A slide's trailing letters name no other patient.
_BREAKHIS = re.compile(r"SOB_([BM])_[A-Z]+[-_](\d+-\d+)[A-Z]*-\d+-\d+", re.IGNORECASE)

_POSITIVE_NAMES = {"malignant", "tumor", "tumour", "cancer", "carcinoma", "metastasis", "positive"}


@dataclass(frozen=True)
class Item:
    """A labelled image, or a labelled region of one."""

    path: Path
    label: str
    patient: str | None = None
    group: str | None = None  # What must stay together where the patient is unknown.
    fold: int | None = None
    mpp: float | None = None  # Overrides the file's.
    region: BaseGeometry | None = None
    laboratory: str | None = None


@dataclass(frozen=True)
class Dataset:
    name: str
    items: tuple[Item, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, items: Iterable[Item], notes: Iterable[str] = ()) -> "Dataset":
        """Make one, joining labels that differ only in letter case. Lower case wins."""
        items = [_with_its_file(item) for item in items]
        spelling = {label.casefold(): label for label in sorted({item.label for item in items})}
        return cls(name, tuple(replace(i, label=spelling[i.label.casefold()]) for i in items), tuple(notes))

    @property
    def classes(self) -> list[str]:
        return sorted({item.label for item in self.items}, key=str.casefold)

    def positive(self, asked: str | None) -> str | None:
        """The class that must not be missed: the one asked for, or the only one whose name says so."""
        names = {asked.casefold()} if asked else _POSITIVE_NAMES
        found = [label for label in self.classes if label.casefold() in names]
        if asked and not found:
            raise EvidiaError(f"{self.name}: “{asked}” is not among its classes ({', '.join(self.classes)}).")
        return found[0] if len(found) == 1 else None


def read_dataset(path: Path) -> Dataset:
    """Read a manifest, a folder with a `manifest.csv`, a folder a class, or BreaKHis as distributed."""
    if not path.exists():
        raise EvidiaError(f"{path}: there is no such file or folder.")
    manifest = path / "manifest.csv" if path.is_dir() else path
    if not manifest.is_file():
        return _from_folders(path)
    items = []
    for row in read_manifest(manifest):
        try:
            mpp = None if row.mpp is None else checked_mpp(row.mpp)
        except EvidiaError as error:
            raise EvidiaError(f"{manifest}, {row.path.name}: {error}") from None
        patient = row.patient or _patient(row.path)
        item = Item(row.path, row.label, patient, row.group, row.fold, mpp, laboratory=row.laboratory)
        items += [replace(item, path=scene) for scene in scenes_of(row.path)]
    return Dataset.of(f"{manifest.resolve().parent.name}/{manifest.name}", items)


def _from_folders(folder: Path) -> Dataset:
    files = [file for file in find_images([folder]) if file != folder]
    filed = {file: parts[0] for file in files if len(parts := file.relative_to(folder).parts) > 1}
    if len(set(filed.values())) < 2 and any(map(_patient, files)):
        names = {file: match for file in files if (match := _BREAKHIS.match(file.name))}
        filed = {file: "benign" if match[1] in "Bb" else "malignant" for file, match in names.items()}
    if not filed:
        raise EvidiaError(f"{folder}: it holds neither a manifest.csv nor a folder of images for each class.")
    loose = len(files) - len(filed)
    notes = [f"{loose} images outside the class folders have no label and were left out."] if loose else []
    items = (Item(file, label, _patient(file)) for file, label in filed.items())
    return Dataset.of(folder.resolve().name, items, [*notes, *left_out([folder])])


def _with_its_file(item: Item) -> Item:
    """Group a scene by its file, so that the file stays on one side of a split."""
    file = file_of(item.path)
    return item if item.group or file == item.path else replace(item, group=str(file))


def _patient(file: Path) -> str | None:
    match = _BREAKHIS.match(file.name)
    return match[2] if match else None
