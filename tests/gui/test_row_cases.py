"""Choosing a row's case, and a verdict whose values change, in the real window."""

from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.records.case_rows import case_table
from tests.gui.test_window import until
from tests.made_tables import HEADER, add_table, review, rows_for


def test_a_row_is_given_to_a_case_and_its_verdict_says_when_a_value_is_edited(qtbot, launch, tmp_path):
    with Project.create(tmp_path / "project") as project:
        case = project.cases.add("B-1", "Müller")
        project.cases.add("842517")
        entry = add_table(project, [HEADER, *rows_for(["Q-1001", "842517.0", "Q-3003"])], case)
        review(project, 0)
    window = launch(tmp_path / "project", workspace="records")
    space = window.spaces[Kind.RECORDS]
    panel, cases = space.verdict, space.verdict.cases
    until(qtbot, lambda: cases.isVisible() and panel.expert.isVisible())
    assert cases.words.text() == "In no case's report" and not panel.since.isVisible()

    cases.menu.aboutToShow.emit()
    assert [each.text() for each in cases.menu.actions()] == [
        "B-1 · Müller",
        "Give every row to B-1",
        "",
        "842517",
    ]
    cases.menu.actions()[0].trigger()
    until(qtbot, lambda: cases.words.text() == "In the report of case B-1")
    assert case_table(window.session.access.project, entry).rows_of(case) == [0]

    space.open_table.edit(0, "mean radius", "9")
    until(qtbot, lambda: panel.since.text() == "Values have changed since: mean radius.")
    for _ in range(2):
        space.undo.trigger()
    until(qtbot, lambda: cases.isVisible() and "no case" in cases.words.text() and panel.expert.isVisible())
    assert not panel.since.isVisible()
    space.rows.table.selectRow(1)
    until(qtbot, lambda: cases.words.text() == "In the report of case 842517")
