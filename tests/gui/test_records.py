"""The Records workspace, in the real window."""

import csv

import pytest
import xlsxwriter
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QComboBox, QFileDialog, QLineEdit

from engine.project.entries import Kind
from engine.project.project import Project
from engine.records.judging import REVIEW
from engine.records.wdbc import write_wdbc
from engine.tables.table import Role
from engine.workflows.records import stored
from tests.gui.test_window import LEFT, drop, until


@pytest.fixture
def held_out(tmp_path):
    return write_wdbc(tmp_path / "held-out.csv", held_out=True)


def rewrite(path, change):
    with path.open(newline="") as file:
        rows = change(list(csv.reader(file)))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def dropped(qtbot, window, path):
    space = window.spaces[Kind.RECORDS]
    drop(window, path)
    until(
        qtbot,
        lambda: space.open_table.entry and space.open_table.entry.path == path and not space.open_table.busy,
    )
    return space


def click(qtbot, table, row, column):
    index = table.model().index(row, column)
    table.scrollTo(index)
    qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(index).center())


def choose(box, text):
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())


def choose_in(qtbot, table, row, text):
    click(qtbot, table, row, 1)
    choose(next(box for box in table.findChildren(QComboBox) if box.isVisible()), text)


def shown(space, title):
    rows = space.rows.rows
    column = [heading.title for heading in rows.headings].index(title)
    return [rows.index(row, column).data() for row in range(rows.rowCount())]


def test_from_dropping_a_table_to_a_rows_reasons(qtbot, launch, held_out):
    space = dropped(qtbot, launch(), held_out)
    until(qtbot, lambda: space.rows.rows.rowCount() == 56)
    assert space.isVisible() and space.rows.summary.text().startswith("56 rows: 35 benign, 21 malignant")

    header = space.rows.table.horizontalHeader()
    for _ in range(2):  # Up, then down.
        qtbot.mouseClick(header.viewport(), LEFT, pos=QPoint(header.sectionViewportPosition(2) + 30, 8))
    until(qtbot, lambda: shown(space, "Verdict") == ["malignant"] * 21 + ["benign"] * 35)
    click(qtbot, space.rows.table, 1, 0)
    until(qtbot, lambda: space.verdict.name.text().endswith(shown(space, "id")[1]))

    reasons, cases = space.verdict.reasons, space.neighbours.cases
    assert space.verdict.box.title.text() == "malignant"
    assert len(reasons.order) == 30 and "multiplies the odds of malignant" in reasons.sentence(
        reasons.order[0]
    )
    assert {cases.item(row, 1).text() for row in range(1, cases.rowCount())} == {"malignant"}
    assert space.neighbours.map.row[0, 0] > 0  # The malignant side of the map.
    picture = reasons.grab().toImage()
    bar = picture.pixelColor(int(0.85 * picture.width()), picture.height() // 60)
    assert bar.red() > 2 * bar.blue()

    choose(space.rows.filter, "Called benign")
    until(qtbot, lambda: set(shown(space, "Verdict")) == {"benign"})
    qtbot.keyClicks(space.rows.search, "wdbc-020")
    until(qtbot, lambda: shown(space, "id") == ["WDBC-020"])


def test_an_edit_is_judged_kept_exported_and_undone(qtbot, launch, held_out, tmp_path, monkeypatch):
    before, window = held_out.read_bytes(), launch()
    space = dropped(qtbot, window, held_out)
    until(qtbot, lambda: space.open_table.explanation and space.rows.rows.rowCount())
    feature = space.open_table.model.features[space.verdict.reasons.order[0]].name
    qtbot.mouseDClick(space.verdict.reasons, LEFT, pos=QPoint(20, 8))
    editor = space.rows.table.findChild(QLineEdit)
    qtbot.keyClicks(editor, "-5")
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    until(qtbot, lambda: f"{feature} is -5, far outside" in space.verdict.box.notes.text())
    assert shown(space, "Status")[0] == "review"
    space.views.setCurrentWidget(space.columns)
    until(qtbot, lambda: any(row[2].startswith("-5 to") for row in space.columns.table.choices.rows))
    window.close()

    window = launch()
    window.show_workspace(Kind.RECORDS)
    space = window.spaces[Kind.RECORDS]
    until(qtbot, lambda: space.rows.rows.rowCount() and shown(space, feature)[0] == "-5")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out"), "CSV (*.csv)"))
    space.export.trigger()
    until(qtbot, (tmp_path / "out.csv").exists)
    assert f"{feature} was edited from" in (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()[1]
    space.undo.trigger()
    until(qtbot, lambda: shown(space, "Status")[0] == "ok")
    assert held_out.read_bytes() == before


def test_a_long_tables_verdicts_are_stored_though_the_window_closes_first(
    qtbot, launch, held_out, monkeypatch
):
    monkeypatch.setattr("gui.records.open_table._LONG_TABLE", 10)
    monkeypatch.setattr("gui.records.open_table._PAUSE_MS", 600_000)
    window = launch()
    open_table = dropped(qtbot, window, held_out).open_table
    folder, entry = window.session.access.project.folder, open_table.entry
    with qtbot.waitSignal(open_table.edited, timeout=90_000):
        open_table.edit(0, "mean radius", "-5")
    window.close()
    with Project.open(folder) as project:
        verdicts, _ = stored.stored_verdicts(project, stored.finished_run(project, entry))
    assert verdicts.statuses[0] == REVIEW and "mean radius is -5" in verdicts.notes[0]


def test_a_typed_patient_is_judged_while_typing_and_kept(qtbot, launch, held_out):
    with held_out.open(newline="") as file:
        record = next(csv.DictReader(file))
    window = launch()
    window.show_workspace(Kind.RECORDS)
    space = window.spaces[Kind.RECORDS]
    until(qtbot, space.type_patient.isEnabled)
    space.type_patient.trigger()
    form = space.form
    qtbot.keyClicks(form.name, "<b>A-1")
    qtbot.keyClicks(form.fields["mean radius"], "12")
    until(qtbot, lambda: "Missing 29 of 30" in form.box.notes.text())
    form.reject()
    space.type_patient.trigger()
    assert space.form is form
    for name, field in form.fields.items():
        field.setText(record[name])
    until(qtbot, lambda: form.box.title.text() == "malignant")
    qtbot.mouseClick(form.save, LEFT)
    until(qtbot, lambda: space.verdict.name.text() == "Row 1 · <b>A-1")

    space.remove.trigger()
    until(qtbot, lambda: space.open_table.analysis is None)
    space.undo.trigger()
    window.close()
    space = launch().spaces[Kind.RECORDS]
    space.open_table.activate()
    space.show_typed.trigger()
    until(qtbot, lambda: space.rows.rows.rowCount() and shown(space, "Verdict") == ["malignant"])


def test_a_missing_column_is_mapped_by_hand_and_a_sheet_is_asked_for(qtbot, launch, held_out, tmp_path):
    rewrite(held_out, lambda rows: [[*rows[0][:2], "r", *rows[0][3:]], *rows[1:]])
    with held_out.open(newline="") as file, xlsxwriter.Workbook(tmp_path / "two.xlsx") as book:
        rows = list(csv.reader(file))
        for name, part in (("March", rows[:4]), ("April", rows[:9])):
            sheet = book.add_worksheet(name)
            for number, row in enumerate(part):
                sheet.write_row(number, 0, row)
    space = dropped(qtbot, launch(), tmp_path / "two.xlsx")
    choose(space.notice.sheets, "April")
    until(qtbot, lambda: "no column for mean radius" in space.notice.text.text())
    qtbot.mouseClick(space.notice.match, LEFT)
    choose_in(qtbot, space.mapping.table, 0, "r")
    until(qtbot, lambda: space.rows.summary.text().startswith("8 rows: "))
    assert not space.notice.text.text() and space.open_table.opened.setup.mapping == {"mean radius": "r"}


def test_training_asks_what_the_labels_mean_then_serves(qtbot, launch, held_out):
    def coded(rows):
        body = ([row[0], 4 if row[1] == "malignant" else 2, *row[2:6]] for row in rows[1:])
        return [["id", "class", "a", "b", "c", "d"], *body]

    window = launch()
    space = dropped(qtbot, window, rewrite(held_out, coded))
    qtbot.mouseClick(space.notice.train, LEFT)
    trainer, columns = space.trainer, space.trainer.columns
    assert trainer.isVisible()
    choose_in(qtbot, columns.table, 5, Role.IGNORED.value)
    until(qtbot, lambda: space.open_table.opened.setup.roles and not space.open_table.busy)
    qtbot.mouseClick(trainer.start, LEFT)
    assert "Say what the label 2 means" in trainer.status.text()
    for value, meaning in (("2", "calm"), ("4", "angry")):
        qtbot.keyClicks(columns.meanings[value], meaning)
        qtbot.keyClick(columns.meanings[value], Qt.Key.Key_Return)
    until(qtbot, lambda: columns.positive.findText("angry") >= 0 and not space.open_table.busy)
    qtbot.mouseClick(trainer.start, LEFT)
    assert "Choose the positive class" in trainer.status.text()
    choose(columns.positive, "angry")
    until(qtbot, lambda: space.open_table.opened.setup.positive and not space.open_table.busy)

    trainer.numbers["epochs"].setValue(3)
    qtbot.mouseClick(trainer.start, LEFT)
    until(qtbot, trainer.use.isVisible)
    assert "Not learned from: d" in trainer.remarks.text() and trainer.status.text().startswith(
        "My model 1 is"
    )
    assert len(trainer.curves[0].lines[-1].points) == 3
    until(qtbot, window.models.use.isEnabled)
    qtbot.mouseClick(window.models.use, LEFT)
    until(qtbot, lambda: "angry" in space.rows.summary.text())
    assert [feature.name for feature in space.open_table.model.features] == ["a", "b", "c"]
    assert space.notice.text.text().startswith("The model was trained on 56 rows here")
    qtbot.mouseClick(window.models.automatic, LEFT)
    until(qtbot, lambda: space.notice.text.text().endswith("cannot judge this table, but My model 1 can."))
    space.notice.switch.click()
    until(qtbot, lambda: "angry" in space.rows.summary.text() and not space.open_table.busy)

    trainer.numbers["epochs"].setValue(1)
    trainer.compare.click()
    until(qtbot, lambda: trainer.study.tree.topLevelItemCount())
    assert trainer.study.tree.topLevelItem(0).child(0).text(0) == "SupCon-MLP"
    trainer.compare.click()
    until(qtbot, lambda: trainer.compare.text() == "Compare")
    assert QApplication.activeModalWidget() is None


def test_a_table_that_lacks_one_column_is_judged_without_it_at_a_click(qtbot, launch, held_out):
    space = dropped(qtbot, launch(), rewrite(held_out, lambda rows: [row[:-1] for row in rows]))
    assert space.open_table.analysis.verdicts is None and not space.notice.train.isVisible()
    qtbot.mouseClick(space.notice.without, LEFT)
    until(qtbot, lambda: "Missing 1 of 30" in space.verdict.box.notes.text())
    assert "trained on" not in space.notice.text.text()

    choose(space.columns.positive, "benign")
    until(qtbot, lambda: "Is “benign” really the positive class" in space.columns.warnings.text())
