"""A case's result in the real window, with scripted outputs."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from engine.cells.bethesda import LEUCOCYTE
from engine.project.entries import Kind
from engine.workflows.evolution.changes import set_active_model
from tests import made_cells
from tests.gui.cells.test_workspace import ALT, CTRL, LEFT, launch, networks, opened  # noqa: F401
from tests.gui.screen_text import described

SHIFT = Qt.KeyboardModifier.ShiftModifier


def test_from_the_gallery_to_the_cell_and_on_to_the_category(opened):  # noqa: F811
    driver = opened()
    driver.settled()
    space = driver.space
    panel, gallery = space.case, space.gallery.telling
    driver.until(lambda: panel.analyse.isVisible() and panel.analyse.text() == "Analyse 1 image")
    assert panel.title.text() == "Suggested: ASC-H" and "Not analysed: b.png" in panel.notes.text()
    driver.qtbot.mouseClick(panel.analyse, LEFT)
    driver.until(lambda: len(gallery.cells) == 10 and all(gallery.pictures.values()))

    driver.qtbot.mouseClick(gallery.viewport(), LEFT, pos=gallery.visualItemRect(gallery.item(1)).center())
    driver.until(lambda: driver.shown.cell)
    assert (driver.shown.entry.name, driver.shown.cell.at) == ("b.png", (300, 100)) and panel.isVisible()
    driver.press("5")
    driver.until(lambda: panel.title.text() == "Suggested: HSIL" and gallery.item(1).text() == "✓ HSIL")

    driver.press(Qt.Key.Key_Return, CTRL)
    driver.until(lambda: panel.category.text() == "HSIL")
    driver.press("4", CTRL | SHIFT)
    driver.until(lambda: panel.category.text() == "ASC-H")
    for expected in ("HSIL", "Not given"):
        driver.press("z", CTRL)
        driver.until(lambda expected=expected: panel.category.text() == expected)
    assert driver.terms() == {(300, 100): "HSIL"}
    driver.press("z", CTRL)
    assert driver.terms() == {}


def test_a_kind_is_given_with_a_key_and_counted(opened):  # noqa: F811
    driver = opened()
    driver.settled()
    driver.click(300, 100)
    driver.press("k", SHIFT)
    assert driver.terms() == {(300, 100): LEUCOCYTE} and driver.counts()["    leucocyte"][0] == 2
    driver.space.gallery.filter.setCurrentText("Leucocyte")
    assert {each.at for each in driver.space.gallery.list.rows.cells} == {(300, 100), (700, 200)}
    assert QApplication.activeModalWidget() is None


def test_after_a_change_of_model_opening_one_field_renews_the_whole_case(opened, tmp_path):  # noqa: F811
    driver = opened()
    driver.settled()
    space, access = driver.space, driver.window.session.access
    driver.until(space.case.analyse.isVisible)
    driver.qtbot.mouseClick(space.case.analyse, LEFT)
    driver.until(lambda: not space.shown_case.result.screening.missing and not driver.window.engine.tasks)
    said, newer = [], made_cells.model(tmp_path / "newer", "Newer")
    space.shown_case.changed.connect(lambda: said.append(space.case.renewal.text()))
    access.write(lambda project: set_active_model(project, Kind.CELLS, newer))
    access.after_pending(access.model_changed.emit)
    driver.until(lambda: said and not space.shown_case.result.outdated)
    found = space.shown_case.result.screening
    assert (found.tally.model_id, found.missing, found.category) == (newer.id, (), "ASC-H")
    assert said[0].startswith("The model has changed") and not space.case.renewal.isVisible()

    driver.press("v", CTRL | ALT)
    (side,) = space.views.sides
    driver.until(lambda: described(side.viewer, 300, 100).startswith("High grade"))
    driver.qtbot.keyClick(side.viewer, "d")
    assert side.entry.name == "b.png" and not described(side.viewer, 300, 100) and space.marks.visible
