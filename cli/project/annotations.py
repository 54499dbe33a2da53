"""`evidia project import`, `export`, `counts` and `undo`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.options import (
    Author,
    ProjectFolder,
    opened,
)
from cli.output import (
    JsonFlag,
    ReplaceFlag,
    close_batch,
    running,
    show,
    tell,
)
from engine.errors import EvidiaError
from engine.outputs import guarded
from engine.project.counting import count_frames
from engine.project.entries import Kind
from engine.project.exchange.exporting import export_annotations, files_written, refuse_overwriting
from engine.project.exchange.importing import import_annotations
from engine.workflows.core.service import service_of

ImageName = Annotated[
    str, typer.Option(metavar="NAME", help="The image's name in the project; the extension may be left off.")
]


def import_file(
    folder: ProjectFolder,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="GeoJSON, labelme JSON, NDPA, or ASAP, ImageScope or HALO XML; plain, zipped or gzipped.",
        ),
    ],
    image: ImageName,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Add a file's annotations to an image, as one undo step. Those already there are not doubled.

    JSON keys: path, image, imported, notes.
    """
    with opened(folder, author=author) as project, running() as job:
        entry = project.images.find(image)
        imported = import_annotations(job, project, entry.id, file)
    count = len(imported.annotations)
    row = {"path": file, "image": entry.name, "imported": count, "notes": imported.notes}
    show(as_json, row, f"Annotations added to {entry.name}: {count}")
    for note in imported.notes:
        tell(note)


def export_file(
    folder: ProjectFolder,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help=".geojson for QuPath, .png or .tif for a mask, .csv or .tsv for measurements.",
        ),
    ],
    image: ImageName,
    kind: Annotated[
        Kind | None, typer.Option(help="Write this engine's results instead: `nuclei`, also as .xlsx.")
    ] = None,
    within: Annotated[
        str | None, typer.Option(metavar="CLASS", help="With --kind: only inside these annotations.")
    ] = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write an image's annotations, in the format that the file's extension names.

    JSON keys: path, image, notes and, without --kind, annotations.
    """
    if within and not kind:
        raise EvidiaError("--within is for results: add --kind.")
    with opened(folder, read_only=True) as project, running() as job:
        entry = project.images.find(image)
        if kind:
            notes = service_of(kind).export(job, project, entry, file, within, replace)
            show(as_json, {"path": file, "image": entry.name, "notes": notes}, f"Wrote {file}")
            close_batch(notes)
            return
        refuse_overwriting(file, project.images.all())
        annotations = project.annotations.load(entry.id)
        # An export from a moment that the image's history lacks, as after a restore, may be the only copy.
        now, *earlier = [
            f"annotations {entry.fingerprint} {step.when}" for step in project.history.entries(entry.id)
        ]
        with guarded(files_written(file), replace, now, earlier=earlier, alike=lambda _: True):
            notes = export_annotations(job, file, entry, annotations, project.classes.all())
    row = {"path": file, "image": entry.name, "annotations": len(annotations), "notes": notes}
    show(as_json, row, f"Wrote {file}")
    for note in notes:
        tell(note)


def counts(
    folder: ProjectFolder,
    image: Annotated[str | None, typer.Option(metavar="NAME", help="Only this image's.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List what was counted in each counting frame, and per mm².

    JSON keys: image, frame, area_mm2, fields, counts, per_mm2, note.
    """
    with opened(folder, read_only=True) as project:
        entries = [project.images.find(image)] if image else project.images.all()
        found = [
            (entry, number, count)
            for entry in entries
            for number, count in enumerate(
                count_frames(project.annotations.load(entry.id), entry.info.bounds, entry.mpp), 1
            )
        ]
    for entry, number, count in found:
        row = {"image": entry.name, "frame": number, "area_mm2": count.area_mm2, "fields": count.fields}
        row |= {"counts": count.counts, "per_mm2": count.per_mm2, "note": count.frame.note}
        show(as_json, row, f"{entry.name}, frame {number}: {count.sentence()}")
    if not found:
        tell("There is no counting frame. Place one in the window: Tools ▸ Counting frame.")


def undo(folder: ProjectFolder, image: ImageName, author: Author = "", as_json: JsonFlag = False) -> None:
    """Take back the last change to an image's annotations. Repeat it to go further back.

    JSON keys: image, undone.
    """
    with opened(folder, author=author) as project:
        entry = project.images.find(image)
        edit = project.annotations.undo(entry.id)
    if edit is None:
        raise EvidiaError(f"{entry.name} has no change of annotations to undo.")
    show(as_json, {"image": entry.name, "undone": edit.description}, f"Undone: {edit.description}")
