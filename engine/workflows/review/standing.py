"""What the experts hold of a file's tiles or rows, to show beside the model's answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.project.anchor import Anchor
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.review.consensus import conclude

if TYPE_CHECKING:
    from engine.records.table import Table


@dataclass(frozen=True)
class Standing:
    label: str | None  # None while reviewers differ.
    verdicts: tuple[ExpertVerdict, ...]  # Those that no settlement has overruled, the oldest first.


def standings(project: Project, entry: ImageEntry) -> dict[Anchor, Standing]:
    held = conclude(project.verdicts.all(entry.kind, entry.id))
    found = {each.anchor: Standing(each.label, tuple(each.upheld)) for each in held.counted}
    return found | {each.anchor: Standing(None, each.verdicts) for each in held.differences}


def rows_of(table: Table, anchors: Iterable[Anchor]) -> dict[Anchor, int]:
    """Where the rows are now. One that was changed or removed in the file is left out."""
    found, moved = {}, []
    for anchor in anchors:
        if anchor.row < len(table) and table.digest(anchor.row) == anchor.content:
            found[anchor] = anchor.row
        else:
            moved.append(anchor)
    free: dict[str, list[int]] = {}
    for row in sorted(set(range(len(table))) - set(found.values()), reverse=True) if moved else ():
        free.setdefault(table.digest(row), []).append(row)
    return found | {anchor: free[anchor.content].pop() for anchor in moved if free.get(anchor.content)}


def row_standings(project: Project, entry: ImageEntry, table: Table) -> dict[int, Standing]:
    """By the rows of the table as it is now, from 0."""
    found = standings(project, entry)
    return {row: found[anchor] for anchor, row in rows_of(table, found).items()}
