"""The experts' word, added to the lines that a project prints for tissue and tables."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.workflows.records.tables import read_entry, stored_setup
from engine.workflows.review.standing import rows_of, standings
from engine.workflows.service import Line


def tiles_beside(project: Project, entry: ImageEntry, line: Line) -> Line:
    """`expert` speaks only of an image that was reviewed as one tile: a verdict on a part is not on all."""
    labels = {anchor.box: each.label for anchor, each in standings(project, entry).items()}
    tiles = [asdict(box) | {"expert": label} for box, label in labels.items()]
    whole = next(iter(labels.values())) if len(labels) == 1 == line.row.get("tiles") else None
    return _beside(line, whole, expert_tiles=tiles)


def rows_beside(project: Project, entry: ImageEntry, lines: Iterable[Line]) -> Iterator[Line]:
    found = standings(project, entry)
    rows = {anchor: anchor.row for anchor in found}
    if found:
        # Where the file has gone or changed, the lines are the stored ones, numbered as they were reviewed.
        with suppress(EvidiaError, OSError):
            rows = rows_of(read_entry(Job(), project, entry, stored_setup(project, entry.id)), found)
    labels = {row + 1: found[anchor].label for anchor, row in rows.items()}
    return (_beside(line, labels.get(line.row["row"])) for line in lines)


def _beside(line: Line, label: str | None, **more: object) -> Line:
    head, parting, rest = line.text.partition("\n")
    text = f"{head}, labelled {label}{parting}{rest}" if label else line.text
    return Line({**line.row, "expert": label, **more}, text, line.error)
