"""Rows go by all their ids: to cases, through changes of their table, and in a purge."""

import json
from dataclasses import replace

import pytest

from engine.jobs import Job
from engine.project.anchor import Anchor
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.records.model import choose_model
from engine.records.roles import Setup
from engine.workflows.admin.catalogue import read_listing
from engine.workflows.admin.purge import plan, purge
from engine.workflows.evolution.changes import set_active_model
from engine.workflows.records import stored
from engine.workflows.records.case_rows import case_table
from engine.workflows.records.service import service
from engine.workflows.report.jobs import open_report
from tests.engine.workflows.records.test_following import states
from tests.engine.workflows.records.test_purging import trained
from tests.made_tables import (
    HEADER,
    add_table,
    analyse,
    change_file,
    reversed_rows,
    review,
    rows_for,
    with_column,
    with_value,
)

USUAL = ("patient", "accession")


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "project") as project:
        yield project


def lines(headings, *ids):
    pairs = zip(ids, rows_for(ids), strict=True)
    return [[*headings, *HEADER[1:]], *([*own.split(","), *row[1:]] for own, row in pairs)]


def rows_of(project, *case):
    case = project.cases.add(*case)
    rows = case_table(project, project.images.find("lab")).rows_of(case)
    project.cases.remove(case.id)
    return rows


def notes(project):
    return [each.note for each in project.verdicts.all()]


def holders(project, *texts):
    files = (file for file in project.folder.rglob("*") if file.is_file())
    return [file.name for file in files if any(text.encode() in file.read_bytes() for text in texts)]


@pytest.mark.parametrize(
    "headings",
    [USUAL, ("Patient ID", "Specimen No"), ("MRN", "Sample ID"), ("Patient", "Lab No"), ("住院号", "病理号")],
)
def test_a_case_has_the_rows_of_its_specimen_and_a_purge_takes_only_those(project, headings):
    add_table(project, lines(headings, "MRN-1,A-1", "MRN-1,A-2", "MRN-2,A-3", "MRN-9,A-4"))
    for case, rows in (
        (["A-2"], [1]),
        (["A-1", "MRN-1"], [0]),
        (["A-1", "Jane Doe"], [0]),
        (["MRN-1"], [0, 1]),
        (["A-7", "MRN-2"], []),
        (["A-4", "MRN-4"], []),
    ):
        assert rows_of(project, *case) == rows
    for row, note in enumerate(("first", "second", "whisper", "fourth")):
        review(project, row, note=note)
    project.cases.add("A-3")
    purge(Job(), project, plan(project, "A-3"))
    assert notes(project) == ["first", "second", "fourth"] and not holders(project, "whisper")


@pytest.mark.parametrize("has_another_case", [False, True])
def test_a_row_of_another_specimen_or_patient_is_neither_shown_nor_purged(project, has_another_case):
    add_table(project, lines(USUAL, "P1,A-2", "P9,A-4"))
    review(project, 0, note="first"), review(project, 1, note="second")
    project.cases.add("A-1", "P1")
    if has_another_case:
        project.cases.add("A-5", "P4")
    content = open_report(Job(), project, project.cases.add("A-4", "P4")).draft.content
    assert "P9" not in repr(content) and "Row 2 has this case's number" in " ".join(content.gaps)
    for number, words in (("A-1", "Row 1 of lab.csv, which is the patient's"), ("A-4", "Row 2 of lab.csv")):
        assert words in " ".join(purge(Job(), project, plan(project, number)).stays)
    analyse(project)
    assert notes(project) == ["first", "second"]
    assert [line.row["id"] for line in service.results(project)] == ["P1", "P9"]


@pytest.mark.parametrize(
    ("headings", "ids", "case", "rows"),
    [
        (("id", "accession"), ("1,A-7", "2,A-8"), ["2"], []),
        (("patient", "Ward ID"), ("P1,117", "P2,204"), ["204"], []),
        (("patient", "Doctor ID"), ("P1,D-7", "P2,D-7"), ["D-7"], []),
        (("patient", "Study ID"), ("P1,ST-7", "P2,ST-8"), ["ST-8"], [1]),
        (("patient", "Lab No"), ("P1,24117", "P2,24204"), ["24204"], [1]),
        (("patient", "Sample"), ("P1,core", "P2,smear"), ["B-1", "P2"], [1]),
        (("patient", "Sample No"), ("P1,1", "P1,2", "P2,1"), ["2"], []),
        (("patient", "Sample No"), ("P1,1", "P1,2", "P2,1"), ["2", "P1"], [1]),
        (("patient", "Sample No"), ("P1,1", "P1,2", "P2,1"), ["B-1", "P1"], [0, 1]),
        (("MRN", "Name"), ("P1,Jane Doe", "P2,Jane Doe", "P3,Al", "P4,Bo"), ["B-1", "Jane Doe"], []),
    ],
)
def test_nothing_matches_by_accident(project, headings, ids, case, rows):
    add_table(project, lines(headings, *ids))
    assert rows_of(project, *case) == rows


def test_a_verdict_stays_with_its_specimen(project):
    add_table(project, lines(USUAL, "P1,A-1", "P1,A-2", "P2,A-3"))
    review(project, 1), review(project, 2)
    change_file(project, lambda old: with_value(old, 2, "accession", "A-9"))
    assert states(project) == [(1, None), (None, None)]
    change_file(project, lambda _: lines(USUAL, "P1,A-2", "P1,A-1", "P2,A-9"))
    assert [row for row, _ in states(project)] == [0, None]


def test_a_verdict_follows_its_specimen_when_rows_are_numbered_anew(project):
    add_table(project, lines(("id", "accession"), "1,A-1", "2,A-2", "3,A-3"))
    review(project, 0), review(project, 1)
    change_file(project, lambda _: lines(("id", "accession"), "1,A-2", "2,A-3"))
    assert [row for row, _ in states(project)] == [None, 0]


@pytest.mark.parametrize("is_reviewed", [True, False])
def test_a_purge_finds_a_row_that_has_left_its_table(project, tmp_path, is_reviewed):
    entry = add_table(project, lines(USUAL, *(f"PT-{n:03},ACC-{n:03}" for n in range(40))))
    set_active_model(project, Kind.RECORDS, trained(entry.path, tmp_path / "m", keep_ids=True))
    project.cases.add("ACC-006")
    review(project, 7, note="aloud")
    if is_reviewed:
        review(project, 6, note="whisper")
    project.backup()
    change_file(project, lambda old: [*old[:7], *old[8:]])
    analyse(project)
    assert "card.json" in holders(project, "PT-006")
    done = purge(Job(), project, plan(project, "ACC-006"))
    assert not holders(project, "PT-006", "pt-006", "acc-006", "whisper") and notes(project) == ["aloud"]
    assert len(choose_model(service.serving_model(project).path).rows.names) == 39
    assert "Its ids and values in the project's copy of m." in done.goes
    assert "the original of m" in " ".join(done.stays)


@pytest.mark.parametrize("is_twice", [False, True])
def test_a_mark_that_is_only_a_digest_survives_sorting_with_new_columns(project, is_twice):
    entry = add_table(project, [line[1:] for line in lines(["id"], *"abcd")])
    anchor = Anchor.of_row(entry.id, 1, case_table(project, entry).table.digest(1))
    project.verdicts.give([ExpertVerdict(anchor, "A", "benign")])
    change_file(project, lambda old: reversed_rows(with_column(with_column(old, 20) if is_twice else old)))
    assert states(project) == [(2, None)]
    analyse(project)
    change_file(project, reversed_rows)
    assert states(project) == [(1, None)]


def test_results_of_an_earlier_reader_are_not_shown_against_other_rows(project):
    """That reader took one line more for a row."""
    entry = add_table(project, lines(["patient"], "P1", "P2", "P3"))
    review(project, 0)
    expected = [line.row for line in service.results(project)]
    table = case_table(project, entry).table
    columns = tuple(column.part([0, 0, 1, 2]) for column in table.columns)
    former = stored.analyse_table(Job(), replace(table, columns=columns), Setup(), choose_model(None))
    stored.store_analysis(project, entry, former)
    run = stored.finished_run(project, entry)
    with project._database.write() as connection:
        plan_then = {key: value for key, value in run.plan.items() if key != "reader"}
        connection.execute("UPDATE run SET plan = ?", (json.dumps(plan_then),))
    assert [line.row for line in service.results(project)] == expected
    assert read_listing(project, entry.id).finding.text == "3 malignant"
