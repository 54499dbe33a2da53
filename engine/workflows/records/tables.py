"""Opening a table: a file, or a project's with its set-up and edits, and without its purged rows."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from engine.errors import EvidiaError
from engine.identifiers import id_key
from engine.jobs import Job
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.layout import EDIT_KEY, OWN_TABLE_KEY, PURGED_KEY
from engine.project.project import Project, is_project
from engine.records.identity import id_columns
from engine.records.marks import RowMark, RowMarker
from engine.records.model import id_digests
from engine.records.preview import Preview, preview_table
from engine.records.roles import Setup, assign_roles
from engine.tables.reader import read_table
from engine.tables.table import Table
from engine.words import counted, listed
from engine.workflows.core.service import entries_of
from engine.workflows.records.following import SETUP_KEY, RowLocator, choice_mark


@dataclass(frozen=True)
class TableRequest:
    """A table, and what a script says of it. Columns go by any spelling, or by position."""

    path: Path  # A file or a project.
    table: str | None = None  # Which of a project's.
    setup: Setup = field(default_factory=Setup)


def open_table(job: Job, request: TableRequest) -> tuple[Table, Setup]:
    told = request.setup
    if is_project(request.path):
        with Project.open(request.path, read_only=True) as project:
            entry = requested_entry(project, request.table)
            stated = {
                name: value for name in ("sheet", "header") if (value := getattr(told, name)) is not None
            }
            setup = stored_setup(project, entry.id).changed(**stated)
            table = read_entry(job, project, entry, setup)
    else:
        table, setup = read_table(job, request.path, told.sheet, told.header), told.changed(roles={})
    for name, role in told.roles.items():
        setup = setup.with_role(table.find(name).name, role)
    mapping = {feature: column and table.find(column).name for feature, column in told.mapping.items()}
    return table, setup.changed(
        meanings=setup.meanings | told.meanings,
        positive=told.positive or setup.positive,
        mapping=setup.mapping | mapping,
    )


def inspect(job: Job, request: TableRequest) -> Preview:
    return preview_table(*open_table(job, request))


def stored_setup(project: Project, image_id: int) -> Setup:
    try:
        return Setup.model_validate(project.choices.get(image_id, SETUP_KEY, {}))
    except ValidationError:
        raise EvidiaError(f"{project.folder}: this table was set up by a newer Evidia.") from None


def store_setup(project: Project, image_id: int, setup: Setup, description: str) -> None:
    project.choices.put(image_id, {SETUP_KEY: setup.model_dump(mode="json")}, description)


def stored_edits(project: Project, image_id: int) -> dict[str, Any]:
    return project.choices.all(image_id, EDIT_KEY)


def store_edit(project: Project, image_id: int, table: Table, row: int, column: str, text: str) -> None:
    """Store an edit of a cell in `table`, which lacks it as yet. It follows its row, as a verdict does."""
    mark, was = RowMarker(table, stored_setup(project, image_id)).of(row), table.named[column].cells[row]
    edit = {"digest": mark.digest, "mark": mark.text, "row": row, "column": column, "text": text}
    description = f"Row {row + 1}: change {column} from “{was}” to “{text}”"
    project.choices.put(image_id, {f"{EDIT_KEY}{mark.digest} {row} {column}": edit}, description)


def read_entry(job: Job, project: Project, entry: ImageEntry, setup: Setup) -> Table:
    """Read a project's table, with its edits and without its purged rows."""
    state = project.images.state(entry)
    if state is FileState.MISSING:
        raise EvidiaError(f"{entry.name} is missing from {entry.path.parent}.")
    if state is FileState.REPLACED:
        raise EvidiaError(f"{entry.path} has changed since it was added.")
    table = read_table(job, entry.path, setup.sheet, setup.header)
    if entry.fingerprint != project.state.get(OWN_TABLE_KEY):  # A purge rewrites Evidia's own table.
        table = without_purged(project, entry.id, table, setup)
    return _with_edits(
        RowLocator(project, entry.id, RowMarker(table, setup)), stored_edits(project, entry.id)
    )


def locator_of(project: Project, entry: ImageEntry, table: Table | None = None) -> RowLocator:
    """The table's locator. `table` spares reading the file; if that fails, stored results stand in."""
    try:
        setup = stored_setup(project, entry.id)
        return RowLocator(
            project, entry.id, RowMarker(table or read_entry(Job(), project, entry, setup), setup)
        )
    except (EvidiaError, OSError):
        return RowLocator(project, entry.id, None)


def _with_edits(locator: RowLocator, edits: dict[str, Any]) -> Table:
    """The table with its edits. Where the file has since given a cell another value, that stands."""
    marker = locator.marker
    assert marker is not None
    table, placed = marker.table, dict[tuple[int, str], str]()
    strays, overtaken = list[str](), dict[tuple[int, str], str]()
    for edit in edits.values():
        mark, column, text = locator.completed(choice_mark(edit)), edit["column"], edit["text"]
        row = marker.find(mark)
        if row is None or column not in table.named:
            strays.append(f"{column} = {text} in former row {edit['row'] + 1}")
        elif table.digest(row) == mark.digest or column not in marker.changed_in_file(mark, row):
            placed[row, column] = text
            overtaken.pop((row, column), None)
        elif table.named[column].cells[row] != text:
            overtaken[row, column] = f"{column} = {text} in row {row + 1}"
    unapplied = {"their rows are no longer here": strays, "the file has newer values": [*overtaken.values()]}
    notes = [f"These edits are kept, but {why}: {listed(each)}." for why, each in unapplied.items() if each]
    return replace(table, notes=(*table.notes, *notes)).edited(placed)


def requested_entry(project: Project, name: str | None) -> ImageEntry:
    tables = entries_of(project, Kind.RECORDS)
    if name:
        tables = [entry for entry in tables if entry.id == project.images.find(name).id]
    if len(tables) != 1:
        hint = f"Name one with --table: {listed([one.name for one in tables])}." if tables else "Add one."
        raise EvidiaError(f"{project.folder}: it holds {len(tables) or 'no such'} tables. {hint}")
    return tables[0]


def with_purge(project: Project, image_id: int, ids: Iterable[str], marks: Collection[RowMark]) -> list[Any]:
    """What the project is to keep of a table's purges, with one more. It holds only digests."""
    purge = {
        "ids": id_digests(ids).tolist(),
        "rows": [(mark.row, mark.digest) for mark in marks],
        "last case": max((case.id for case in project.cases.all()), default=0),
    }
    return [*project.state.get(f"{PURGED_KEY}{image_id}", []), purge]


def without_purged(project: Project, image_id: int, table: Table, setup: Setup) -> Table:
    """The table with its purged rows empty, as its file still has them.

    A row comes back if a case with its id has been made since.
    """
    if not (purges := project.state.get(f"{PURGED_KEY}{image_id}")):
        return table
    columns, marker, rows = id_columns(assign_roles(table, setup)), RowMarker(table, setup), set[int]()
    naming, cases = list(columns.naming()), project.cases.all()
    digests = id_digests(key for _, key in naming)
    for purge in purges:
        found = [naming[at][0] for at in np.flatnonzero(np.isin(digests, np.array(purge["ids"], np.uint64)))]
        found += marker.place(RowMark(*each) for each in purge["rows"]).values()
        newer = (case for case in cases if case.id > purge["last case"])
        back = {id_key(name) for case in newer for name in (case.accession, case.patient)}
        rows |= {row for row in found if not columns.identity(row).keys & back}
    if not rows:
        return table
    emptied = table.edited({(row, name): "" for row in rows for name in table.named})
    note = (
        f"Left empty, as the patient was purged: {counted(len(rows), 'row')}. The file itself is unaltered."
    )
    return replace(emptied, originals={}, ragged=table.ragged - rows, notes=(*table.notes, note))
