"""Rounds of review, by their keys."""

import numpy as np
import pytest
import shapely
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from engine.box import Box
from engine.errors import EvidiaError
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.rounds import Queue, State
from engine.project.verdict_store import Verdicts
from engine.records.wdbc import write_wdbc
from engine.workflows.admin.backlog import Backlog, backlog_of
from engine.workflows.evolution.changes import set_active_model
from gui.cells.outline_tool import is_cell, pulled
from tests import made_case, made_cells
from tests.made_cells import cell
from tests.made_tiles import CARCINOMA

NORMAL, SEVERE, SUSPECTED = (100, 100), (300, 100), (500, 500)


def by_place(verdicts):
    return {each.anchor.at: each.label for each in verdicts}


def test_an_empty_project_says_what_to_do(launch, tmp_path):
    Project.create(tmp_path / "empty").close()
    at = launch(tmp_path / "empty")
    at.until(at.page.empty.text.isVisible)
    assert "Open the demo" in at.page.empty.text.text()
    at.press("Shift+F3")
    agreement = at.window.review.page("Agreement")
    at.until(lambda: agreement.empty.title.text() == "No verdicts yet")


def test_a_file_that_is_not_analysed_yet_is_offered_for_that(launch, tmp_path):
    with Project.create(tmp_path / "new") as project:
        project.images.add(write_wdbc(tmp_path / "fna.csv", held_out=True), Kind.RECORDS)
    at = launch(project.folder)
    at.until(lambda: at.page.backlog.button.isVisible() and at.page.backlog.button.isEnabled())
    assert at.page.backlog.text.text() == "Not analysed yet: 1 table."
    at.page.backlog.button.click()
    at.start(Kind.RECORDS, Queue.TEACH)
    assert at.view.place.text() == "Row 1 of 30"


def test_the_form_offers_the_kind_that_the_user_came_from(launch, folder):
    at = launch(folder)
    for key, kind in (("Ctrl+4", Kind.RECORDS), ("Ctrl+3", Kind.CELLS), ("Ctrl+1", Kind.TISSUE)):
        at.press(key, "Ctrl+5")
        at.until(at.form.kinds[kind].isChecked)


def test_results_of_another_model_are_pointed_out(folder):
    with Project.open(folder) as project:
        assert [each.name for each in backlog_of(project, Kind.CELLS).outdated] == ["field.png"]
        set_active_model(project, Kind.CELLS, made_cells.model(folder.parent / "cell model"))
        assert backlog_of(project, Kind.CELLS) == backlog_of(project, Kind.RECORDS) == Backlog([], [])


def test_a_round_from_the_name_to_the_summary(launch, folder):
    at = launch(folder, reviewer="")
    at.until(at.form.isVisible)
    at.form.start.trigger()
    assert "your name" in at.form.problem.text()
    at.press("Return")  # With no name, the box must keep the keys.
    at.type("  Reviewer   A ")  # The form says that Enter starts the round.
    keys = {NORMAL: "5", SEVERE: "Return", SUSPECTED: "N"}
    for _ in keys:
        at.seated()
        at.press(keys[at.view.current.item.place])
    at.until(at.page.summary.isVisible)
    given = at.verdicts()
    assert by_place(given) == {NORMAL: "HSIL", SEVERE: "ASC-H/HSIL/SCC"}
    assert {(each.reviewer, each.said.label) for each in given} == {
        ("Reviewer A", "Non-ASC-H"),
        ("Reviewer A", "ASC-H"),
    }
    assert "1 confirmed, 1 corrected; 1 skipped" in at.page.summary.text.text()
    assert [bar.name for bar in at.page.summary.changes.bars] == ["Negative → HSIL"]
    assert at.session.access.project.rounds.paused() == []

    at.press("Return", "N")  # Too many presses leave the summary standing.
    assert at.page.summary.isVisible()
    at.press("B")
    at.seated()
    at.go_to(SUSPECTED)
    at.press("3")
    at.until(lambda: at.page.summary.isVisible() and "3 of 3" in at.page.summary.text.text())
    at.press("P")
    assert at.window.place == "review/Changes"


def test_going_back_amends_and_withdraws(launch, folder):
    at = launch(folder)
    at.start()
    first = at.view.current.item.place
    at.until(lambda: len(at.view.prefetch.ready) == 3)
    at.press("2")
    assert at.view.review_round.at == 1 and at.view.answerable  # With no turn of the event loop between.
    at.answer("B", "Return")  # Enter keeps one's own verdict.
    assert by_place(at.verdicts(ended=True)) == {first: "ASC-US"}
    at.answer("B", "7")
    assert [(each.label, each.ended) for each in at.verdicts(ended=True)] == [
        ("ASC-US", True),
        ("AGC", False),
    ]
    at.answer("B", "Shift+Return")
    assert by_place(at.verdicts()) == {first: at.view.review_round.items[0].said.confirmed}
    at.answer("B", "X")
    assert at.verdicts() == [] and at.view.review_round.state(0) is State.WAITING


def test_a_held_key_answers_once(launch, folder):
    at = launch(folder)
    at.start()
    at.until(lambda: len(at.view.prefetch.ready) == 3)
    for key, text in ((Qt.Key.Key_1, "1"), (Qt.Key.Key_Return, "\r")):
        for repeated in (False, True, True):
            event = QKeyEvent(QEvent.Type.KeyPress, key, Qt.KeyboardModifier.NoModifier, text, repeated)
            QApplication.sendEvent(QApplication.focusWidget(), event)
    assert len(at.verdicts()) == 2


def test_findings_outline_and_note_are_stored_with_the_verdict(launch, folder):
    at = launch(folder)
    at.start()
    at.go_to(NORMAL)
    canvas, numbers = at.view.view.canvas, [number for *_, number in at.view.view.findings.rows]
    at.press("Alt+3")
    assert at.view.view.findings.rules.text() == "From your findings the rules conclude low grade."
    start, end = (canvas.camera.to_screen(x, 100).toPoint() for x in (114, 134))
    QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(canvas, end)
    QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=end)
    shown = numbers[2].text()
    at.press("W")
    at.type("5 <b>nuclei</b>")
    assert at.verdicts() == []  # Neither the 5 nor the Enter has reached the round.
    at.press("3")
    (given,) = at.verdicts()
    assert (given.label, given.note, given.cytoplasm) == ("LSIL", "5 <b>nuclei</b>", ())
    assert given.findings == {**given.said.findings, "Nucleus_size": "nu_l"}
    nucleus = shapely.Polygon(given.nucleus)
    assert nucleus.bounds == pytest.approx((86, 86, 134, 114), abs=1)
    assert float(shown.removesuffix(" times normal")) == pytest.approx(nucleus.area * 0.25**2 / 35, abs=0.15)

    at.go_to(NORMAL)
    at.press("Ctrl+Z")
    assert [(each.findings, each.nucleus) for each in at.verdicts()] == [({}, ())]
    at.press("A")
    assert at.verdicts()[0].findings == given.said.findings


def test_an_outline_cannot_be_pulled_out_of_shape():
    made = cell(0, 0)
    nucleus, whole = np.array(made.nucleus), np.array(made.cytoplasm)
    assert is_cell(pulled(nucleus, 0, (30, 0)), whole)
    assert not is_cell(pulled(nucleus, 0, (120, 0)), whole)  # Out of its cell.
    assert not is_cell(pulled(nucleus, 0, (-60, 0)), whole)  # Through itself.
    assert pulled(nucleus, 0, (3, 4), np.inf) == pytest.approx(nucleus + np.array([3, 4]))


@pytest.mark.parametrize("kind", [Kind.CELLS, Kind.TISSUE])
def test_a_blind_item_looks_the_same_whatever_the_model_said(launch, tmp_path, kind):
    hidden, revealed = [], []
    for rank in (0, 2):
        (tmp_path / str(rank)).mkdir()
        with Project.create(tmp_path / str(rank) / "project") as project:
            if kind is Kind.CELLS:
                field = made_cells.field(tmp_path / str(rank) / "field.png")
                entry = project.images.add(field, kind, mpp=0.25)
                made_case.judge_cells(project, entry, [cell(500, 400, rank, sure=0.98 - rank / 4)])
            else:
                made_case.judge_tissue(project, made_case.add_tissue(project, "tile.png"), [0.1 + rank / 4])
        at = launch(project.folder)
        at.start(kind, Queue.TEACH, blind=True)
        at.press("C", "V", "J", "Return", "Shift+Return", "Alt+1", "A")
        canvas = at.view.view.canvas
        at.until(lambda canvas=canvas: canvas.is_open and not canvas.is_loading())
        assert at.verdicts() == [] and at.view.isVisible() and not at.view.current.draft.findings
        hidden.append(at.view.grab().toImage())
        at.press("1")
        assert [each.blind for each in at.verdicts()] == [True]
        revealed.append((at.view.opinion.title.text(), bool(at.view.views[Kind.CELLS].outlines.rings)))
        at.window.close()
    assert hidden[0] == hidden[1]
    assert revealed[0] != revealed[1] and revealed[0][1] == (kind is Kind.CELLS)


def test_a_blind_record_shows_its_reasons_after_the_verdict(launch, folder):
    at = launch(folder)
    at.start(Kind.RECORDS, blind=True)
    ranges = at.view.view.ranges
    assert not ranges.shows_effects and at.view.opinion.title.text() == "Hidden"
    assert not any("odds" in ranges.sentence(feature) for feature in ranges.order)
    at.press("1")
    assert at.view.review_round.at == 0 and "odds" in ranges.sentence(0)
    assert at.view.opinion.title.text().startswith(at.view.current.item.said.label.capitalize())
    at.press("W")
    at.type("sure")
    assert [(each.note, each.blind) for each in at.verdicts()] == [("sure", True)]
    at.press("X", "2")  # Whoever has seen the answer is no longer blind.
    assert [(each.label, each.blind) for each in at.verdicts()] == [("malignant", False)]
    assert at.view.review_round.at == 1 and not ranges.shows_effects
    at.press("B")
    assert at.verdicts()[0].blind_label == "benign" and "Your blind answer, benign" in at.view.blind.text()


def test_a_tiles_finding_is_corrected_and_kept_with_the_verdict(launch, folder):
    with Project.open(folder) as project:
        made_case.judge_tissue(project, project.images.find("tile.png"), [0.9], measurements=[CARCINOMA])
    at = launch(folder)
    at.start(Kind.TISSUE)
    view = at.view.view
    at.until(view.findings.isVisible)
    assert view.sentence.text().startswith("Epithelial nuclei are enlarged")
    at.press("Alt+1", "Alt+5")
    assert view.findings.rules.text() == "From your findings the rules conclude benign."
    at.answer("1")
    at.until(at.verdicts)
    (verdict,) = at.verdicts()
    assert (verdict.findings["Nuclear_size"], verdict.said.findings["Nuclear_size"]) == ("small", "enlarged")


def test_a_tile_shows_its_attention_on_a_key(launch, folder):
    at = launch(folder)
    at.start(Kind.TISSUE)
    canvas = at.view.view.canvas

    def halves():
        picture = canvas.picture()
        return [picture.pixelColor(canvas.camera.to_screen(x, 50).toPoint()).getRgb()[:3] for x in (20, 180)]

    assert halves() == [(230, 150, 100)] * 2
    at.press("C")
    looked_at, passed_over = halves()
    assert sum(looked_at) > sum(passed_over) + 100
    at.press("C")
    assert halves() == [(230, 150, 100)] * 2


def test_a_paused_round_outlives_the_window_and_stays_its_reviewers(launch, folder):
    at = launch(folder)
    at.start()
    at.answer("1", "N", "F", "W")
    QTest.keyClicks(at.view.note, "half writt")
    at.window.close()

    at = launch(folder, reviewer=None)
    at.until(lambda: at.form.resume)
    at.form.resume[0].click()
    at.seated()
    assert [at.view.review_round.state(each) for each in range(3)] == [
        State.ANSWERED,
        State.SKIPPED,
        State.WAITING,
    ]
    assert at.view.place.text() == "Cell 3 of 3"
    assert at.view.flag.isChecked() and at.view.note.text() == "half writt"
    at.press("Esc")
    at.written()
    at.press("Ctrl+R")
    at.seated()
    at.name("Reviewer B")
    assert at.form.isVisible() and not at.form.resume
    assert len(at.verdicts()) == 1


def test_a_flag_brings_the_item_to_a_senior(launch, folder):
    at = launch(folder)
    at.start()
    at.go_to(SUSPECTED)
    at.press("F", "W")
    at.type("koilocyte?")
    at.name("Reviewer B")
    at.start(queue=Queue.FLAGGED)
    assert [item.place for item in at.view.review_round.items] == [SUSPECTED]
    assert at.view.others.text() == "Flagged by Reviewer A. “koilocyte?”"
    at.press("3")
    at.until(at.page.summary.isVisible)
    assert at.session.access.project.flags.all() == []


def test_each_kind_of_item_is_found_in_its_own_workspace(launch, folder):
    at = launch(folder)
    cells, records = at.window.spaces[Kind.CELLS], at.window.spaces[Kind.RECORDS]
    at.start()
    at.go_to(SUSPECTED)
    at.press("3")
    at.go_to(SUSPECTED)
    at.press("J")
    at.until(lambda: cells.shown.cell and cells.shown.sheet.term(cells.shown.cell))
    assert cells.isVisible() and (cells.shown.cell.at, cells.shown.sheet.term(cells.shown.cell)) == (
        SUSPECTED,
        "LSIL",
    )
    at.press("Ctrl+5")
    at.seated()
    assert at.view.current.item.place == SUSPECTED

    at.press("Esc")
    at.start(Kind.RECORDS)
    at.go_to(2)
    at.press("J")
    at.until(lambda: records.open_table.row == 2 and records.rows.table.currentIndex().row() >= 0)
    assert records.isVisible() and records.rows.rows.place_of(2) == records.rows.table.currentIndex().row()

    at.press("Ctrl+5")
    at.seated()
    at.press("Esc")
    made_case.judge_tissue(
        at.session.access.project, at.session.access.project.images.find("tile.png"), [0.1, 0.9]
    )
    at.start(Kind.TISSUE)
    at.go_to(Box(100, 0, 100, 100))
    at.press("J")
    at.until(lambda: at.window.tissue.viewer.view_state()[:2] == [150, 50])


def test_a_verdict_that_was_not_saved_does_not_look_given(launch, folder, monkeypatch):
    def full(*_):
        raise EvidiaError("The disk is full.")

    at = launch(folder)
    at.start()
    monkeypatch.setattr(Verdicts, "give", full)
    at.press("1")
    at.until(lambda: at.failures and at.view.review_round.state(0) is State.WAITING)
    assert at.failures.pop() == "That was not saved. The disk is full."


def test_an_item_whose_file_has_gone_can_only_be_skipped(launch, folder):
    at = launch(folder)
    at.start()
    at.press("Esc")
    (folder.parent / "field.png").unlink()
    at.written()
    at.press("Ctrl+R")
    at.until(lambda: at.view.isVisible() and at.view.isEnabled() and "missing" in at.view.problem.text.text())
    at.press("1", "Return", "N")
    assert at.verdicts() == [] and at.view.review_round.at == 1
