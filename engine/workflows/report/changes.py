"""What a case holds, and what has changed in it since it was signed. No image is opened."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass

from engine.project.entries import Case, ImageEntry, Kind
from engine.project.project import Project
from engine.reports.case_document import Basis
from engine.workflows.evolution.versions import version
from engine.workflows.records import typed

CASE, TYPED, RULES = "case", "typed", "rules"  # Keys of bases, beside the files' ids.


@dataclass(frozen=True)
class Holdings:
    case: Case | None  # None for what has no case.
    entries: list[ImageEntry]
    patients: list[typed.Patient]


def holdings(project: Project, case: Case | None) -> Holdings:
    """A typed patient belongs to the cases that have its name as their number or their patient."""
    names = names_of(case) if case else {name for each in project.cases.all() for name in names_of(each)}
    patients = [
        patient
        for patient in typed.patients(project)
        if (patient.cells[typed.ID_COLUMN].strip().casefold() in names) == (case is not None)
    ]
    entries = [entry for entry in project.images.all() if entry.case_id == (case.id if case else None)]
    return Holdings(case, entries, patients)


def names_of(case: Case | None) -> set[str]:
    return {name.strip().casefold() for name in (case.accession, case.patient)} - {""} if case else set()


def bases(project: Project, held: Holdings) -> dict[str, Basis]:
    """Signed reports store these, so a change of recipe would make every signed case seem changed.

    Whether a file can be found today is no part of it: a lost image changes no finding.
    """
    found = {}
    if case := held.case:
        details = case.accession, case.patient, case.site, case.side, str(case.collected)
        found[CASE] = Basis("The case's details", _digest(details))
    # By what a version holds and not by its number: one that changes no finding here is no change.
    setup = version(project).setup
    for entry in held.entries:
        drawn = project.annotations.load(entry.id)
        runs = [(run.key, run.done) for run in project.runs.for_image(entry.id)]
        rules = setup.judging if runs and entry.kind is Kind.CELLS else ""
        if rules:
            found[RULES] = Basis("The parameters and rules", rules)
        depends = (
            (entry.fingerprint, entry.kind, entry.label, entry.mpp),
            [(each.geometry.wkb_hex, each.label, each.name, each.note) for each in drawn],
            project.choices.all(entry.id),
            runs,
            rules,
            [verdict.id for verdict in project.verdicts.all(entry.kind, entry.id)],
        )
        found[str(entry.id)] = Basis(entry.name, _digest(depends))
    if held.patients:
        model = setup.models[Kind.RECORDS].id if Kind.RECORDS in setup.models else None
        found[TYPED] = Basis(typed.NAME, _digest([[each.cells for each in held.patients], model]))
    return found


def changes(signed: Mapping[str, Basis], now: Mapping[str, Basis]) -> dict[str, str]:
    """A sentence for each key that differs."""
    found = {key: f"Taken out of the case: {was.name}" for key, was in signed.items() if key not in now}
    for key, basis in now.items():
        if key not in signed:
            found[key] = f"Added: {basis.name}"
        elif signed[key].digest != basis.digest:
            found[key] = f"Changed: {basis.name}"
    if RULES not in signed or RULES not in now:  # They come and go with the cell images, which are named.
        found.pop(RULES, None)
    return found


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
