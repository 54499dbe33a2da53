"""Writing an image's annotations for other programs."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import shapely

from engine.errors import EvidiaError
from engine.files import replacing
from engine.imaging.address import file_of
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.project.annotation import Annotation, AnnotationClass, Shape, measure, tilt
from engine.project.entries import ImageEntry
from engine.project.exchange import LEGEND_SUFFIX
from engine.project.exchange.geometry import to_qupath
from engine.project.exchange.qupath_reader import ARROW_KEY, NOTE_KEY, SHAPE_KEY

_CHUNK = 500
_ARROWHEADS = {Shape.ARROW: ">", Shape.DISTANCE: "<>"}
_MASK_SUFFIXES = (".png", ".tif", ".tiff")
_NO_CLASS_COLOUR = "#808080"  # QuPath refuses a class that has no colour.


def export_annotations(
    job: Job,
    path: Path,
    entry: ImageEntry,
    annotations: Sequence[Annotation],
    classes: Sequence[AnnotationClass],
) -> list[str]:
    """Write the format that the suffix names, and return what the user should know about the file."""
    from engine.project.exchange.mask import write_mask  # It loads Pillow, which the window starts without.

    path = Path(path)
    if entry.kind.is_table:
        raise EvidiaError(f"{entry.name} is a table, so it has no annotations.")
    refuse_overwriting(path, [entry])
    colours = {each.name: each.colour for each in classes}
    for annotation in annotations:
        if annotation.label:
            colours.setdefault(annotation.label, _NO_CLASS_COLOUR)
    try:
        match path.suffix.lower():
            case ".geojson" | ".json":
                return write_geojson(job, path, entry.info, annotations, colours)
            case suffix if suffix in _MASK_SUFFIXES:
                return write_mask(job, path, entry, annotations, colours)
            case ".csv" | ".tsv":
                return _write_measurements(job, path, entry, annotations)
    except OSError as error:
        raise EvidiaError(f"{path} cannot be written: {error.strerror or error}.") from error
    raise EvidiaError(
        f"{path}: end the name with .geojson for QuPath, .png or .tif for a label mask, "
        "or .csv or .tsv for measurements."
    )


def files_written(path: Path) -> list[Path]:
    return [path, path.with_suffix(LEGEND_SUFFIX)] if path.suffix.lower() in _MASK_SUFFIXES else [path]


def refuse_overwriting(path: Path, entries: Sequence[ImageEntry]) -> None:
    """Refuse to write over one of the project's images, whose name a mask is easily given."""
    files = (file_of(entry.path) for entry in entries)
    if path.exists() and any(file.exists() and path.samefile(file) for file in files):
        raise EvidiaError(f"{path} is one of the project's own files. Export under another name.")


def write_geojson(
    job: Job, path: Path, info: ImageInfo, annotations: Sequence[Annotation], colours: Mapping[str, str]
) -> list[str]:
    job.begin("Writing", len(annotations))
    bounds, z, t = info.bounds, info.focal_plane, info.time_point
    plane = {"plane": {"c": -1, "z": z, "t": t}} if z or t else {}
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, (annotation, geometry) in enumerate(_with_geojson(annotations, info)):
            file.write(",\n" if index else "\n")
            file.write(
                json.dumps(_feature(annotation, json.loads(geometry) | plane, colours), allow_nan=False)
            )
            job.step()
        file.write("\n]}\n")
    if bounds.x or bounds.y:
        return [f"As in QuPath, coordinates start at the scanned part's corner ({bounds.x}, {bounds.y})."]
    if info.orientation != 1:
        return ["As in QuPath, coordinates are those of the stored pixels, before their EXIF rotation."]
    return []


def _with_geojson(annotations: Sequence[Annotation], info: ImageInfo) -> Iterator[tuple[Annotation, str]]:
    for start in range(0, len(annotations), _CHUNK):
        chunk = annotations[start : start + _CHUNK]
        shifted = shapely.transform([each.geometry for each in chunk], lambda xy: to_qupath(xy, info))
        yield from zip(chunk, shapely.to_geojson(shifted), strict=True)


def _feature(annotation: Annotation, geometry: dict[str, Any], colours: Mapping[str, str]) -> dict[str, Any]:
    metadata = {NOTE_KEY: annotation.note} if annotation.note else {}
    if annotation.shape in _ARROWHEADS:
        metadata[ARROW_KEY] = _ARROWHEADS[annotation.shape]
    elif annotation.shape in (Shape.TEXT, Shape.FRAME) or tilt(annotation):
        metadata[SHAPE_KEY] = annotation.shape  # QuPath's rectangles and ellipses are upright.
    elif annotation.shape is Shape.ELLIPSE:
        geometry["isEllipse"] = True
    properties: dict[str, Any] = {"objectType": "annotation"}
    if annotation.name:
        properties["name"] = annotation.name
    if annotation.colour:
        properties["color"] = _channels(annotation.colour)
    if annotation.label:
        # QuPath splits a name at its colons into a derived class.
        properties["classification"] = {
            "name": annotation.label,
            "color": _channels(colours[annotation.label]),
        }
    if annotation.locked:
        properties["isLocked"] = True
    if metadata:
        properties["metadata"] = metadata
    return {"type": "Feature", "id": annotation.id, "geometry": geometry, "properties": properties}


def _channels(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def _write_measurements(
    job: Job, path: Path, entry: ImageEntry, annotations: Sequence[Annotation]
) -> list[str]:
    unit = "um" if entry.mpp else "px"
    sizes = [
        f"area_{unit}2",
        *(f"{size}_{unit}" for size in ("perimeter", "length", "centroid_x", "centroid_y")),
    ]
    # Excel needs the byte order mark to read UTF-8.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, "excel-tab" if path.suffix.lower() == ".tsv" else "excel")
        writer.writerow(["image", "id", "name", "class", "shape", *sizes, "points", "note"])
        for each in job.each("Writing", annotations):
            size = measure(each, entry.mpp)
            words = (entry.name, each.id, each.name, each.label or "", each.shape)
            numbers = (size.area, size.perimeter, size.length, size.x, size.y, size.points)
            rounded = (None if number is None else round(number, 4) for number in numbers)
            writer.writerow([*map(inert, words), *rounded, inert(each.note)])
    return [] if entry.mpp else [f"Sizes are in pixels, as the pixel size of {entry.name} is unknown."]


def inert(words: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{words}" if words.lstrip().startswith(("=", "+", "-", "@")) else words
