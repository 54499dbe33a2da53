"""What a table would teach a model, and what a person should know or say first."""

from dataclasses import dataclass

import numpy as np

from engine.records.labels import Labels, read_labels
from engine.records.leaks import gives_away
from engine.records.numbers import show_number
from engine.records.roles import MOST_LEVELS, Assigned, Roles, assign_roles
from engine.records.setup import Role, Setup
from engine.records.table import Column, Table
from engine.words import counted, listed


@dataclass(frozen=True)
class ColumnView:
    name: str
    role: Role
    reason: str
    kind: str  # number or category.
    missing: int
    summary: str  # Its range or its most common values.
    warning: str


@dataclass(frozen=True)
class Preview:
    table: Table
    roles: Roles
    labels: Labels | None
    columns: tuple[ColumnView, ...]
    notes: tuple[str, ...]

    @property
    def warnings(self) -> list[str]:
        return [f"{column.name}: {column.warning}" for column in self.columns if column.warning]


def preview_table(table: Table, setup: Setup) -> Preview:
    roles = assign_roles(table, setup)
    classes = len(roles.label.levels[0]) if roles.label else 0
    labels = read_labels(roles.label, setup.meanings) if roles.label and 0 < classes <= MOST_LEVELS else None
    columns = tuple(_view(one, labels) for one in roles.all)
    notes = list(table.notes)
    if roles.label and not labels:
        notes.append(
            f"{roles.label.name} has {classes:,} different values; a label needs 2 to {MOST_LEVELS}."
        )
    if not table.has_header:
        notes.append("It has no header, so its columns go by position.")
    if table.ragged:
        notes.append(f"Cells are lacking or left over in {name_rows(np.array(sorted(table.ragged)))}.")
    if labels and (labels.of_row < 0).any():
        notes.append(f"There is no label in {name_rows(np.flatnonzero(labels.of_row < 0))}.")
    if gaps := [
        f"{one.name} ({one.missing:,})" for one in columns if one.missing and one.role is Role.FEATURE
    ]:
        notes.append(f"Values are missing in {listed(gaps)}. Each counts as the training mean.")
    return Preview(table, roles, labels, columns, tuple(notes))


def name_rows(rows: np.ndarray) -> str:
    """Rows count from 1, under the header."""
    return f"row {rows[0] + 1}" if len(rows) == 1 else f"{counted(len(rows), 'row')} ({listed(rows + 1)})"


def _view(assigned: Assigned, labels: Labels | None) -> ColumnView:
    column, warning = assigned.column, ""
    if assigned.role is Role.FEATURE and labels and gives_away(column, labels.of_row):
        warning = "it gives the label away. Ignore it, unless it is known before the diagnosis."
    elif assigned.role is Role.FEATURE and column.is_numeric and column.worded.any():
        rows = np.flatnonzero(column.worded)
        warning = f"text such as “{column.cells[rows[0]][:20]}” in {name_rows(rows)} counts as missing."
    kind = "number" if column.is_numeric else "category"
    missing, summary = int(column.missing.sum()), _summary(column, assigned.role)
    return ColumnView(column.name, assigned.role, assigned.reason, kind, missing, summary, warning)


def _summary(column: Column, role: Role) -> str:
    if column.is_numeric and role in (Role.FEATURE, Role.IGNORED):
        return f"{show_number(np.nanmin(column.numbers))} to {show_number(np.nanmax(column.numbers))}"
    values = column.part(slice(1000)).levels[0]
    return ", ".join(value[:30] for value in values[:4]) + ", …" * (len(values) > 4)
