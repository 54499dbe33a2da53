"""The welcome page, the command list, the sheet of keys and the manual, in the real window."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QAction, QImage, QKeySequence
from PySide6.QtWidgets import QApplication, QCommandLinkButton, QFileDialog, QLabel

import engine
from engine.project.project import Project
from gui.help import manual, page_view
from gui.help.menu import TOPICS
from gui.preferences import Preferences
from gui.widgets.actions import action
from gui.widgets.keys import key_name
from gui.window import MainWindow

LEFT = Qt.MouseButton.LeftButton


def until(qtbot, condition):
    qtbot.waitUntil(lambda: bool(condition()), timeout=180_000)


def press(qtbot, window, key):
    window.activateWindow()
    until(qtbot, window.isActiveWindow)
    qtbot.keySequence(QApplication.focusWidget() or window, QKeySequence(key))


@pytest.fixture
def start(qtbot, monkeypatch):
    """Starts as the program does, but warms no engine."""
    windows = []
    monkeypatch.setattr("gui.jobs.engine.Engine.submit", lambda _, task: task)

    def run(*paths):
        if windows:
            windows[-1].close()
        windows.append(window := MainWindow(Preferences()))
        window.show()
        window.start(paths)
        until(qtbot, lambda: window.session.access.project)
        return window

    yield run
    windows[-1].close()
    for window in windows:
        window.deleteLater()


def test_start_up_imports_only_the_menu():
    code = "import sys, gui.app; print(*(m for m in sys.modules if m.startswith(('gui.help.', 'markdown'))))"
    root = Path(__file__).parents[3]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split() == [
        "gui.help.menu"
    ]


def test_the_welcome_comes_once_and_leads_to_a_project(qtbot, start, tmp_path, monkeypatch):
    window = start()
    assert window.place == "welcome" and window.welcome.isVisible()
    assert not window.bars.workspaces.checkedAction()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "R&D <b>"), ""))
    ways = {way.text(): way for way in window.welcome.findChildren(QCommandLinkButton)}
    assert set(ways) == {"Open the demo", "Open files…", "Open project…", "New project…"}
    qtbot.keyClick(ways["New project…"], Qt.Key.Key_Return)
    until(qtbot, lambda: window.place == "tissue")
    assert window.session.access.project.name == "R&D <b>"

    window = start()
    assert window.place == "tissue"
    window.show_welcome()
    recent = window.welcome.recent
    assert [recent.item(row).text().split("\n")[0] for row in range(2)] == ["R&D <b>", "Unfiled work"]
    window.welcome.always.click()
    qtbot.mouseClick(recent.viewport(), LEFT, pos=recent.visualItemRect(recent.item(1)).center())
    until(qtbot, lambda: window.place == "tissue")
    assert window.session.access.project.name == "Unfiled work"
    assert start().place == "welcome"
    assert start(tmp_path / "R&D <b>").place == "tissue"


def test_a_file_on_the_command_line_skips_the_first_welcome(start, tmp_path):
    (tmp_path / "rows.csv").write_text("id,a\n1,2\n")
    window = start(tmp_path / "rows.csv")
    assert window.place == "records" and "welcome" not in vars(window)


def test_the_command_list_runs_what_is_typed(qtbot, launch, tmp_path):
    Project.create(tmp_path / "p").close()
    window = launch(tmp_path / "p")
    listing = window.help.windows.command_list
    until(qtbot, lambda: window.help.windows.commands.complete)

    def find(typed):
        if not listing.isVisible():
            press(qtbot, window, "Ctrl+L")
        listing.search.clear()
        qtbot.keyClicks(listing.search, typed)
        return listing.current

    merge = find("merge")
    assert (merge.where, merge.keys, merge.enabled) == ("Tissue ▸ Edit", ("Ctrl+M",), False)
    qtbot.keyClick(listing.search, Qt.Key.Key_Return)
    assert listing.isVisible() and "Not available" in listing.remark.text()
    qtbot.keyClick(listing.search, Qt.Key.Key_Down)
    assert listing.current.where == "Nuclei ▸ Edit"
    assert find("ctrl+shift+d").name == "Dark theme"
    assert find("no such thing") is None

    outlines = find("every outline")
    assert not outlines.checked
    qtbot.keyClick(listing.search, Qt.Key.Key_Return)
    until(qtbot, lambda: window.place == "cells")
    assert find("every outline").checked

    # A page's own button is not pressed unseen.
    assert find("revert to this").where == "Review ▸ Timeline"
    pressed = []
    window.page("review/Timeline").revert.triggered.connect(pressed.append)
    qtbot.keyClick(listing.search, Qt.Key.Key_Return)
    until(qtbot, lambda: window.place == "review/Timeline")
    assert not pressed and "Revert to this version" in window.statusBar().currentMessage()

    find("no such thing")
    qtbot.keyClick(listing.search, Qt.Key.Key_F1)
    until(qtbot, lambda: "browser" in vars(window.help.windows))
    assert not listing.isVisible()


def test_keys_are_listed_and_none_is_taken_twice(qtbot, launch):
    window = launch(workspace="cells")
    commands = window.help.windows.commands
    until(qtbot, lambda: commands.complete)
    everything = commands.all()
    for place in commands.places:
        # Review's tabs hold views that take turns, so there only what is enabled can clash.
        live = [one for one in everything if one.is_in(place) and (one.enabled or one.menus)]
        keys = Counter(key for one in live for key in one.keys)
        assert [key for key, count in keys.items() if count > 1] == [], place
    real = {key_name(key) for each in window.findChildren(QAction) for key in each.shortcuts()}
    for file in manual.FOLDER.glob("*.md"):
        named = re.findall(r"Ctrl\+(?:\w+\+)*[\w/]+", file.read_text(encoding="utf-8"))
        assert {key_name(key) for key in named} <= real, file.name

    window.page("cells").menus[0].addAction(action(window, "Count <mitoses>", print, "Ctrl+Alt+9"))
    press(qtbot, window, "Ctrl+/")
    until(qtbot, window.help.windows.key_sheet.text.toPlainText)
    sheet = window.help.windows.key_sheet.text.toPlainText()
    assert "Count <mitoses>\nCtrl+Alt+9" in sheet and "Rectangle\nR" in sheet
    assert "Next suspicious tile" not in sheet


def test_the_manual_opens_at_the_workspace_and_is_searched(qtbot, launch):
    window = launch(workspace="review/Timeline")
    press(qtbot, window, "F1")
    until(qtbot, lambda: "browser" in vars(window.help.windows) and window.help.windows.browser.pages)
    browser = window.help.windows.browser
    text = browser.text
    assert browser.rows.currentItem().text(0) == "Versions" and text.verticalScrollBar().value() > 0
    known = {one for page in browser.pages.values() for s in page.sections for one in (s.address, s.page)}
    assert set(TOPICS.values()) <= known

    qtbot.keyClicks(browser.search, "FREEHAND backsp")
    assert "Viewing and annotating ▸ Tools" in text.toPlainText()
    qtbot.keyClick(browser.search, Qt.Key.Key_Return)
    assert browser.isVisible() and browser.address == "annotation.md#tools"
    assert {mark.cursor.selectedText().lower() for mark in text.extraSelections()} == {"freehand", "backsp"}
    text.anchorClicked.emit(QUrl("#pixel-size"))
    assert browser.address == "annotation.md#pixel-size"
    for _ in range(3):
        browser.back.trigger()
    assert browser.address == TOPICS["review/Timeline"] and not browser.back.isEnabled()
    browser.search.setText("(<[*")
    assert "No section" in text.toPlainText()


def test_a_picture_fits_the_page(qtbot, tmp_path, monkeypatch):
    picture = QImage(1366, 768, QImage.Format.Format_RGB32)
    picture.fill(Qt.GlobalColor.red)
    picture.save(str(tmp_path / "wide.png"))
    (tmp_path / "page.md").write_text("# A page\n\n![Red](wide.png)\n\n<b>Text</b>\n")
    monkeypatch.setattr(page_view, "FOLDER", tmp_path)
    qtbot.addWidget(view := page_view.PageView())
    view.resize(500, 400)
    view.show()
    view.show_markup(manual.read_page(tmp_path / "page.md").markup)
    assert view.grab().toImage().pixelColor(400, 200) == Qt.GlobalColor.red
    assert view.horizontalScrollBar().maximum() == 0 and "<b>Text</b>" in view.toPlainText()


def test_about_gives_the_version_and_the_terms(qtbot, launch):
    about = launch().help.windows.about
    until(qtbot, lambda: about.parts)
    parts = {part.name: part for part in about.parts}
    assert "Apache-2.0" in parts["Evidia"].terms and "TERMS.md" in parts["Evidia"].full_text()
    assert "Non-commercial" in parts["Starter model tissue-backbone"].terms
    assert "LGPL" in parts["PySide6_Essentials"].terms
    about.rows.setCurrentItem(about.rows.topLevelItem(list(parts).index("markdown-it-py")))
    until(qtbot, lambda: "Permission is hereby granted" in about.text.toPlainText())
    assert any(engine.__version__ in label.text() for label in about.findChildren(QLabel))
