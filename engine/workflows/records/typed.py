"""Patients typed by hand. They live in the project, and are shown and judged as a table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.jobs import Job
from engine.project.layout import TYPED_KEY, TYPED_NAME
from engine.project.project import Project
from engine.records.model import RecordsModel
from engine.records.roles import Setup
from engine.tables.names import pair_names
from engine.tables.numbers import TEXT
from engine.tables.table import Column, Role, Table
from engine.workflows.records.analysis import Analysis, analyse_table

NAME = "Typed patients"
ID_COLUMN = TYPED_NAME


@dataclass(frozen=True)
class Patient:
    number: int
    cells: Mapping[str, str]  # The text typed for `ID_COLUMN` and for each feature.


def patients(project: Project) -> list[Patient]:
    stored = project.choices.all(None, TYPED_KEY)
    found = [Patient(int(key.removeprefix(TYPED_KEY)), cells) for key, cells in stored.items()]
    return sorted(found, key=lambda patient: patient.number)


def add_patient(project: Project, cells: Mapping[str, str]) -> None:
    number = max((patient.number for patient in patients(project)), default=0) + 1
    name = cells.get(ID_COLUMN) or f"Patient {number}"
    project.choices.put(None, {f"{TYPED_KEY}{number}": {**cells, ID_COLUMN: name}}, f"Type in {name}")


def edit_patient(project: Project, row: int, column: str, text: str) -> None:
    patient = patients(project)[row]
    description = f"{patient.cells[ID_COLUMN]}: change {column} to “{text}”"
    project.choices.put(None, {f"{TYPED_KEY}{patient.number}": {**patient.cells, column: text}}, description)


def remove_patient(project: Project, row: int) -> None:
    patient = patients(project)[row]
    project.choices.put(None, {f"{TYPED_KEY}{patient.number}": None}, f"Remove {patient.cells[ID_COLUMN]}")


def undo(project: Project) -> str | None:
    """Take back the last change to a typed patient, and describe it."""
    return project.choices.undo(None, TYPED_KEY)


def analyse_patients(job: Job, records: list[Mapping[str, str]], model: RecordsModel) -> Analysis:
    """Judge typed patients as a table.

    What was typed for another model's features stays, under this model's names where they match.
    """
    features, rows = [feature.name for feature in model.features], []
    for cells in records:
        renamed = {old: new for new, old in pair_names(features, list(cells)).items()}
        rows.append({renamed.get(name, name): text for name, text in cells.items()})
    names = dict.fromkeys([ID_COLUMN, *features, *(name for row in rows for name in row)])
    columns = (
        Column.of(name, name, np.array([row.get(name, "") for row in rows], TEXT), None) for name in names
    )
    setup = Setup(roles={ID_COLUMN: Role.ID}, mapping={name: name for name in features})
    return analyse_table(job, Table(NAME, tuple(columns), mark=None), setup, model)
