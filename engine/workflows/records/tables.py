"""Opening a table: a file, or a project's with what people have said of it and corrected in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.project import Project, is_project
from engine.records.preview import Preview, preview_table
from engine.records.reader import read_table
from engine.records.setup import Setup
from engine.records.table import Table
from engine.words import listed
from engine.workflows.service import entries_of

_SETUP, _EDIT = "table setup", "edit "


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
        return Setup.model_validate(project.choices.get(image_id, _SETUP, {}))
    except ValidationError:
        raise EvidiaError(f"{project.folder}: this table was set up by a newer Evidia.") from None


def store_setup(project: Project, image_id: int, setup: Setup, description: str) -> None:
    project.choices.put(image_id, {_SETUP: setup.model_dump(mode="json")}, description)


def stored_edits(project: Project, image_id: int) -> dict[str, Any]:
    return project.choices.all(image_id, _EDIT)


def store_edit(project: Project, image_id: int, table: Table, row: int, column: str, text: str) -> None:
    """`table` is as it was before. The edit is tied to the row's content, and follows it if it moves."""
    digest, was = table.digest(row), table.named[column].cells[row]
    edit = {"digest": digest, "row": row, "column": column, "text": text}
    description = f"Row {row + 1}: change {column} from “{was}” to “{text}”"
    project.choices.put(image_id, {f"{_EDIT}{digest} {row} {column}": edit}, description)


def read_entry(job: Job, project: Project, entry: ImageEntry, setup: Setup) -> Table:
    """With its edits."""
    state = project.images.state(entry)
    if state is FileState.MISSING:
        raise EvidiaError(f"{entry.name} is missing from {entry.path.parent}.")
    if state is FileState.REPLACED:
        raise EvidiaError(f"{entry.path} has changed since it was added.")
    table = read_table(job, entry.path, setup.sheet, setup.header)
    return _with_edits(table, stored_edits(project, entry.id))


def _with_edits(table: Table, edits: Mapping[str, Any]) -> Table:
    @cache
    def rows_by_digest() -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for row in range(len(table)):
            digest = table.digest(row)
            found[digest] = None if digest in found else row
        return found

    placed, strays = {}, []
    for edit in edits.values():
        row = edit["row"]
        if row >= len(table) or table.digest(row) != edit["digest"]:
            row = rows_by_digest().get(edit["digest"])
        if row is not None and edit["column"] in table.named:
            placed[row, edit["column"]] = edit["text"]
        else:
            strays.append(f"{edit['column']} = {edit['text']} in former row {edit['row'] + 1}")
    if strays:
        note = f"These edits are kept, but their rows are no longer here: {listed(strays)}."
        table = replace(table, notes=(*table.notes, note))
    return table.edited(placed)


def requested_entry(project: Project, name: str | None) -> ImageEntry:
    tables = entries_of(project, Kind.RECORDS)
    if name:
        tables = [entry for entry in tables if entry.id == project.images.find(name).id]
    if len(tables) != 1:
        hint = f"Name one with --table: {listed([one.name for one in tables])}." if tables else "Add one."
        raise EvidiaError(f"{project.folder}: it holds {len(tables) or 'no such'} tables. {hint}")
    return tables[0]
