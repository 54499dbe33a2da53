"""Verdicts and edits stay on their patients when a table changes."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.schema import MIGRATIONS, migrate
from engine.records.roles import Setup
from engine.workflows.core.retraining import Target
from engine.workflows.records import tables
from engine.workflows.records.case_rows import case_table
from engine.workflows.records.row_states import row_states
from engine.workflows.records.service import service
from engine.workflows.report.jobs import open_report
from engine.workflows.retraining.material import gather
from engine.workflows.review.counting import counted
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

RELEASES = sorted((Path(__file__).parents[3] / "release").glob("*/stored.tar.xz"))
TABLES = {
    "ids": [HEADER, *rows_for(["101001", "101002", "101003", "101004"])],
    "repeated ids": [HEADER, *rows_for(["P-1"] * 4)],
    "no ids": [line[1:] for line in (HEADER, *rows_for("abcd"))],
}


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "project") as project:
        yield project


def states(project):
    found = row_states(project, project.verdicts.all(Kind.RECORDS)).values()
    return [(state.row, state.columns if state.changed else None) for state in found]


def table(project, name="lab"):
    return case_table(project, project.images.find(name)).table


def edit(project, row, column, text):
    tables.store_edit(project, project.images.find("lab").id, table(project), row, column, text)


def saved_again(lines):
    """As a spreadsheet writes numbers."""
    return [[f"{cell}0" if "." in cell and "e" not in cell else cell for cell in line] for line in lines]


@pytest.mark.parametrize("kind", TABLES)
def test_a_verdict_and_an_edit_follow_their_row_through_every_change(project, kind):
    add_table(project, TABLES[kind])
    edit(project, 1, "mean area", "555")
    review(project, 1)
    for change, row, changed in (
        (with_column, 1, None),
        (reversed_rows, 2, None),
        (lambda lines: [line[::-1] for line in lines], 2, None),
        (saved_again, 2, None),
        (lambda lines: with_value(lines, 2, "mean radius", "9"), 2, ("mean radius",)),
        (lambda lines: [lines[0], *lines[2:]], 1, ("mean radius",)),
    ):
        change_file(project, change)
        assert states(project) == [(row, changed)]
        assert list(table(project).originals) == [(row, "mean area")]
    analyse(project)
    lines = [line.row for line in service.results(project)]
    assert [(row["expert"], row["expert_values_changed"]) for row in lines] == [
        (None, False),
        ("benign", True),
        (None, False),
    ]
    material = gather(Job(), project, Target(Kind.RECORDS))
    assert [item.values[0] for item in material.items] == [9] and "values have changed" in material.notes[0]


@pytest.mark.parametrize("kind", TABLES)
def test_the_verdict_of_a_removed_row_goes_to_no_other_and_returns_with_it(project, kind):
    add_table(project, TABLES[kind])
    edit(project, 1, "mean area", "555")
    review(project, 1)
    change_file(project, lambda lines: [lines[0], lines[1], lines[3]])
    assert states(project) == [(None, None)] and counted(project, Kind.RECORDS) == []
    assert not table(project).originals and "no longer here" in table(project).notes[-1]
    change_file(project, lambda lines: [*lines, TABLES[kind][2]])
    assert states(project) == [(2, None)] and len(counted(project, Kind.RECORDS)) == 1


def test_a_patient_with_the_same_values_does_not_inherit_a_verdict(project):
    values = TABLES["ids"][1][1:]
    add_table(project, [HEADER, ["P-1", *values], ["P-2", *values]])
    review(project, 0)
    change_file(project, lambda lines: [lines[0], lines[2]])
    assert states(project) == [(None, None)]


def test_an_id_is_followed_as_a_spreadsheet_writes_it_and_beside_a_new_id_column(project):
    add_table(project, [["sample id", *HEADER[1:]], *TABLES["ids"][1:]])
    review(project, 0)
    change_file(project, lambda lines: reversed_rows(with_value(lines, 0, "sample id", "101001.0")))
    change_file(
        project, lambda lines: [[f"P-{n}" if n else "patient", *each] for n, each in enumerate(lines)]
    )
    assert states(project) == [(3, None)]


def test_an_edit_after_a_verdict_is_said_until_the_verdict_is_given_again(project):
    case = project.cases.add("101002")
    add_table(project, TABLES["ids"])
    review(project, 1)
    edit(project, 1, "mean radius", "9")
    assert states(project) == [(1, ("mean radius",))]
    content = open_report(Job(), project, case).draft.content
    assert "has changed: mean radius" in content.gaps[0] and "changed since" in repr(content.evidence)
    review(project, 1)
    assert states(project) == [(1, None)] and not open_report(Job(), project, case).draft.content.gaps


def test_a_value_that_the_file_has_since_corrected_stands_over_an_edit(project):
    add_table(project, TABLES["ids"])
    edit(project, 1, "mean radius", "9")
    change_file(project, lambda lines: with_value(lines, 1, "mean radius", "11"))
    assert table(project).named["mean radius"].cells[1] == "11" and "newer values" in table(project).notes[-1]


def test_the_list_of_verdicts_says_what_has_become_of_each_row(project, command):
    add_table(project, TABLES["ids"])
    for row in range(3):
        review(project, row)
    change_file(project, lambda lines: with_column(with_value([lines[0], *lines[2:]], 0, "mean radius", "9")))
    keys = ("row", "id", "standing", "values_changed")
    assert [tuple(map(row.get, keys)) for row in command("review", "verdicts", project.folder)[1]] == [
        (None, "101001", "row gone", False),
        (1, "101002", "counts", True),
        (2, "101003", "counts", False),
    ]


@pytest.mark.parametrize("release", RELEASES, ids=lambda file: file.parent.name)
def test_an_earlier_releases_verdicts_follow_their_ids(release, tmp_path):
    with tarfile.open(release) as archive:
        archive.extractall(tmp_path, filter="data")
    with Project.open(tmp_path / "study") as project:
        name, before = "patients.csv", states(project)
        last, column = len(table(project, name)) - 1, table(project, name).columns[3].name
        assert len(before) >= 24 and not any(changed for _, changed in before)
        change_file(
            project, lambda lines: reversed_rows(with_column(with_value(lines, 2, column, "9"))), name
        )
        changed = (column,) if int(release.parent.name) >= 3 else ()  # Earlier ones did not keep which.
        expected = [(last - row, changed if row == 2 else None) for row, _ in before]
        assert states(project) == expected
        service.analyse(Job(), project, [project.images.find(name)], None)
        assert states(project) == expected
        change_file(project, reversed_rows, name)
        assert [row for row, _ in states(project)] == [row for row, _ in before]


def test_a_renumbering_is_known_by_what_changed_and_not_by_its_wording(project):
    entry = add_table(project, TABLES["no ids"])

    def count():
        return len(tables.locator_of(project, entry).renumberings)

    tables.store_setup(project, entry.id, Setup(positive="malignant"), "Read the sheet and choose a class")
    assert count() == 0
    tables.store_setup(project, entry.id, Setup(header=False), "Ohne Kopfzeile lesen")
    assert count() == 1
    for _ in range(2):
        project.choices.undo(entry.id)
    assert count() == 2
    change_file(project, reversed_rows)
    assert count() == 3


def test_an_earlier_releases_replacement_of_a_file_counts_as_a_renumbering():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"{MIGRATIONS[0]}; PRAGMA user_version = 1")
        entry = "INSERT INTO history (at, author, subject, description) VALUES ('', '', 'image', ?)"
        database.executemany(entry, [("Add lab.csv",), ("Accept the changed lab.csv",)])
        database.commit()
        migrate(database)
        assert database.execute("SELECT subject FROM history").fetchall() == [("image",), ("replacement",)]
