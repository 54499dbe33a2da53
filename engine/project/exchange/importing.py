"""Reading an annotation file, and finding what in it is new."""

import hashlib
import unicodedata
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from engine.errors import EvidiaError
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.project.annotation import Annotation, AnnotationClass, Edit
from engine.project.classes import STARTING_CLASSES
from engine.project.exchange.json_reader import read_json
from engine.project.exchange.reading import BadFile, Reading, check_classes, text
from engine.project.exchange.unpacking import FORMATS, read_text
from engine.project.exchange.xml_reader import read_xml
from engine.project.project import Project
from engine.words import counted

_CHUNK = 500
_MODEL_CLASSES = ("benign", "malignant")  # Verdicts use these spellings.


@dataclass(frozen=True)
class Imported:
    source: str  # The file's name.
    annotations: tuple[Annotation, ...]  # Only those that the image lacked.
    classes: tuple[AnnotationClass, ...]  # Those of `annotations` that the file gives a colour.
    notes: list[str]  # Whatever was repaired, left out, already there or outside the image.
    drawn: tuple[Annotation, ...] = ()  # Those of `annotations` that were not detections.

    @property
    def edit(self) -> Edit:
        """The whole import as one undo step. It is empty if nothing was new."""
        description = f"Import {counted(len(self.annotations), 'annotation')} from {self.source}"
        return Edit(description, added=self.annotations)


def import_annotations(job: Job, project: Project, image_id: int, path: Path) -> Imported:
    """Add a file's annotations and classes to an image, in one transaction. A cancel adds nothing."""
    entry = project.images.get(image_id)
    if entry.kind.is_table:
        raise EvidiaError(f"{entry.name} is a table, so it cannot be annotated.")
    ours, in_use = project.classes.all(), project.classes.in_use()
    # A starting class that nobody has used yet takes the file's spelling, as it takes the file's colour.
    free = {each.name for each in STARTING_CLASSES} - in_use - {*_MODEL_CLASSES}
    settled = [each.name for each in ours if each.name not in free]
    info = replace(entry.info, mpp=entry.info.mpp or entry.mpp)
    imported = read_annotations(job, path, info, project.annotations.load(image_id), settled)
    spellings = {_folded(label): label for label in {each.label for each in imported.annotations} if label}
    respelled = {each.name: spellings[each.name] for each in ours if each.name in free & spellings.keys()}
    respelled = {old: new for old, new in respelled.items() if new != old and new not in settled}
    ours = [replace(each, name=respelled.get(each.name, each.name)) for each in ours]
    differing = [each for each in imported.classes if each not in ours]
    notes = list(imported.notes)
    for each in differing:
        if each.name in in_use:
            notes.append(f"The class {each.name} keeps its colour here; the file's is {each.colour}.")
        elif any(each.name == known.name for known in ours):
            notes.append(f"The class {each.name}, unused so far, takes the file's colour.")
    job.begin("Saving")
    recoloured = [each for each in differing if each.name not in in_use]
    project.annotations.apply(image_id, imported.edit, recoloured, respelled)
    return replace(imported, notes=notes)


def read_annotations(
    job: Job, path: Path, info: ImageInfo, existing: Sequence[Annotation], known_classes: Sequence[str] = ()
) -> Imported:
    """Read a file of any format, for an image that already has `existing`."""
    path = Path(path)
    reading = _read(job, path, info)
    found = reading.annotations
    job.begin("Comparing with what is there", len(found) + len(existing))
    outlines = dict(zip(found, _outlines(job, list(found.values())), strict=True))
    _give_ids(found, outlines)
    _match_classes(reading, known_classes)
    _drop_known(reading, outlines, existing)
    _remark_outside(reading, info)
    labels = dict.fromkeys(each.label for each in found.values() if each.label)
    colours = reading.class_colours
    classes = tuple(AnnotationClass(label, colours[label]) for label in labels if label in colours)
    notes = reading.notes() if reading.number else ["The file holds no annotations."]
    drawn = tuple(each for number, each in found.items() if number not in reading.detections)
    return Imported(reading.origin, tuple(found.values()), classes, notes, drawn)


def _read(job: Job, path: Path, info: ImageInfo) -> Reading:
    reading = Reading(job, text(path.name))
    try:
        source = read_text(path)
        if source.startswith("<"):
            read_xml(source, info, reading)
        elif source.startswith(("{", "[")):
            read_json(source, info, reading)
        else:
            raise BadFile(f"it is neither JSON nor XML. Import {FORMATS}")
        check_classes(each.label for each in reading.annotations.values())
    except OSError as error:
        raise EvidiaError(f"{path}: {error.strerror}.") from error
    except BadFile as cause:
        raise EvidiaError(f"{path}: {cause}.") from None
    if reading.number and not reading.annotations:
        raise EvidiaError(f"{path}: none of its objects can be read. {' '.join(reading.notes())}")
    return reading


def _outlines(job: Job, annotations: Sequence[Annotation]) -> list[bytes]:
    """Digests that are equal for shapes that agree to QuPath's 0.01 pixel, from any starting vertex."""
    digests: list[bytes] = []
    for start in range(0, len(annotations), _CHUNK):
        geometries = [each.geometry for each in annotations[start : start + _CHUNK]]
        rounded = shapely.transform(geometries, lambda points: points.round(2) + 0.0)  # Adding 0 ends -0.
        digests += (hashlib.sha256(wkb).digest() for wkb in shapely.to_wkb(shapely.normalize(rounded)))
        job.step(len(geometries))
    return digests


def _give_ids(found: dict[int, Annotation], outlines: dict[int, bytes]) -> None:
    """Derive missing ids from the file, so that an object is still recognised after an edit here."""
    taken: set[str] = set()
    repeats: Counter[tuple[bytes, str | None]] = Counter()
    for number, annotation in found.items():
        key = outlines[number], annotation.label
        identity = annotation.id
        while not identity or identity in taken:
            repeats[key] += 1
            identity = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{key[0].hex()} {repeats[key]} {key[1] or ''}"))
        taken.add(identity)
        if identity != annotation.id:
            found[number] = replace(annotation, id=identity)


def _match_classes(reading: Reading, known: Sequence[str]) -> None:
    """Merge classes that differ only in letter case or spacing, or a model would learn them as two."""
    spellings = {_folded(name): name for name in reversed(known)}
    changed = {}
    for label in dict.fromkeys(each.label for each in reading.annotations.values() if each.label):
        if label not in known and (ours := spellings.setdefault(_folded(label), label)) != label:
            changed[label] = ours
            reading.file_notes.append(f"The file's class {label} is the class {ours} here.")
            if label in reading.class_colours:
                reading.class_colours.setdefault(ours, reading.class_colours[label])
    for number, each in reading.annotations.items():
        if each.label in changed:
            reading.annotations[number] = replace(each, label=changed[each.label])


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _drop_known(reading: Reading, outlines: dict[int, bytes], existing: Sequence[Annotation]) -> None:
    """Pair the file's objects one to one with the image's, surest match first, and drop the paired."""
    unpaired = dict(enumerate(zip(existing, _outlines(reading.job, existing), strict=True)))
    matches: Iterable[Callable[[Annotation, bytes], Hashable]] = (
        lambda annotation, _: annotation.id,
        lambda annotation, outline: (outline, annotation.label),
        lambda _, outline: outline,
    )
    for match in matches:
        waiting: defaultdict[Hashable, list[int]] = defaultdict(list)
        for index, pair in reversed(unpaired.items()):
            waiting[match(*pair)].append(index)
        for number, theirs in list(reading.annotations.items()):
            if twins := waiting.get(match(theirs, outlines[number])):
                ours, outline = unpaired.pop(twins.pop())
                del reading.annotations[number]
                if (outline, ours.label, ours.name) == (outlines[number], theirs.label, theirs.name):
                    reading.remark("Already there", number)
                else:
                    reading.remark(
                        "Already there with another outline, class or name, and left as they are "
                        "(to take the file's, delete them and import again)",
                        number,
                    )


def _remark_outside(reading: Reading, info: ImageInfo) -> None:
    geometries = [each.geometry for each in reading.annotations.values()]
    bounds = shapely.bounds(geometries).reshape(-1, 4)
    low, high, size = bounds[:, :2], bounds[:, 2:], np.array([info.width, info.height])
    wholly = ((high < 0) | (low > size)).any(axis=1)
    partly = ((low < 0) | (high > size)).any(axis=1)
    for number, is_wholly, is_partly in zip(reading.annotations, wholly, partly, strict=True):
        if is_wholly:
            reading.remark("Kept, but outside the image (is the file another image's?)", number)
        elif is_partly:
            reading.remark("Kept, but partly outside the image", number)
