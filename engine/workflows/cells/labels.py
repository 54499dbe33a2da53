"""What experts say of cells.

A label is a point annotation whose class is a Bethesda term. So it belongs to an image and a position, not
to an analysis, and it has the history, the undo and the exchange formats of any annotation.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import shapely

from engine.cells.bethesda import rank_of, term_named
from engine.cells.dataset import Item
from engine.cells.perceived import Point
from engine.errors import EvidiaError
from engine.imaging.source import ImageInfo
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.entries import FileState, Kind
from engine.project.project import Project
from engine.workflows.cells.knowledge import project_knowledge
from engine.workflows.service import entries_of

ADDED = "Added cell"
"""The name of a point that only says that there is a cell."""


@dataclass(frozen=True)
class Mark:
    """A person's point on a cell."""

    at: Point
    term: str | None
    annotation: Annotation  # Which may hold other points too.


def marks_of(annotations: Iterable[Annotation], info: ImageInfo) -> list[Mark]:
    """Those on the image. Of several at one position, the last drawn."""
    marks = {}
    for annotation in annotations:
        if annotation.shape is Shape.POINTS and (
            (term := term_named(annotation.label)) or annotation.name == ADDED
        ):
            for x, y in shapely.get_coordinates(annotation.geometry).tolist():
                if 0 <= x < info.width and 0 <= y < info.height:
                    marks[x, y] = Mark((x, y), term, annotation)
    return list(marks.values())


def adding(at: Point) -> Edit:
    return Edit("Add a cell", added=(_point(at, None, ADDED),))


def labelling(cells: Sequence[tuple[Point, Mark | None]], term: str | None) -> Edit:
    """Give a term to cells, each with the mark that it has now. None takes their labels away."""
    changing = [(at, mark) for at, mark in cells if (mark.term if mark else None) != term]
    marks = [mark for _, mark in changing if mark]
    if any(mark.annotation.locked for mark in marks):
        raise EvidiaError("That label is locked. Unlock it among the annotations first.")
    holders = {mark.annotation.id: mark.annotation for mark in marks}
    leaving = {mark.at for mark in marks}
    added = []
    for holder in holders.values():
        if rest := [
            xy for xy in shapely.get_coordinates(holder.geometry).tolist() if tuple(xy) not in leaving
        ]:
            added.append(replace(holder, geometry=shapely.MultiPoint(rest)))
    for at, mark in changing:
        if mark is None:
            added.append(_point(at, term))
        elif term or mark.annotation.name == ADDED:
            added.append(_point(mark.at, term, mark.annotation.name, mark.annotation.note))
    which = "a cell" if len(changing) == 1 else f"{len(changing)} cells"
    description = f"Label {which} {term}" if term else f"Take the label from {which}"
    return Edit(description, tuple(holders.values()), tuple(added))


def labelled_cells(folder: Path) -> tuple[list[Item], list[str]]:
    """A project's labels as training data, each under its class, and sentences on what was left out."""
    items, notes = [], []
    uncovered: Counter[str] = Counter()
    with Project.open(folder, read_only=True) as project:
        cases = {case.id: case for case in project.cases.all()}
        outcomes = project_knowledge(project).base.schema.outcomes
        for entry in entries_of(project, Kind.CELLS):
            terms = [
                (mark.at, mark.term)
                for mark in marks_of(project.annotations.load(entry.id), entry.info)
                if mark.term
            ]
            if terms and (state := project.images.state(entry)) is not FileState.PRESENT:
                notes.append(f"{entry.name}: left out, as its file is {state}.")
                continue
            case = cases.get(entry.case_id or 0)
            patient, group = (
                (case.patient or None, f"case {case.id}") if case else (None, f"image {entry.id}")
            )
            for (x, y), term in terms:
                if (rank := rank_of(term, outcomes)) is None:
                    uncovered[term] += 1
                else:
                    items.append(Item(entry.path, outcomes[rank].name, x, y, patient, group, mpp=entry.mpp))
        notes += [f"Left out, as no class stands for it: {term} ({n})." for term, n in uncovered.items()]
        if not items:
            cause = notes[0] if notes else "Label cells in the Cells workspace first."
            raise EvidiaError(f"{project.name}: it has no labelled cell to learn from. {cause}")
    return items, notes


def _point(at: Point, term: str | None, name: str = "", note: str = "") -> Annotation:
    return Annotation(shapely.MultiPoint([at]), Shape.POINTS, term, name, note)
