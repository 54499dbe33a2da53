from PySide6.QtCore import Qt

from engine.project.project import Project
from gui.project.browser import Browser
from gui.project.purge_dialog import PurgeDialog
from tests import made_case


def test_a_case_in_view_is_purged_only_after_the_box_is_ticked(launch, qtbot, tmp_path):
    with Project.create(tmp_path / "project") as project:
        made_case.add_tissue(project, "Szymborska.png", project.cases.add("<b>Q-4711"))
        made_case.add_tissue(project, "kept.png")
    window = launch(project.folder)
    browser = next(each for each in window.findChildren(Browser) if each.isVisible())
    qtbot.waitUntil(lambda: bool(browser.selected()))
    browser.case_menu.aboutToShow.emit()
    next(each for each in browser.case_menu.actions() if each.text().startswith("Purge")).trigger()
    qtbot.waitUntil(lambda: window.findChild(PurgeDialog) is not None, timeout=60_000)
    dialog = window.findChild(PurgeDialog)
    assert "Szymborska.png" in dialog.goes.text() and "files themselves" in dialog.stays.text()
    assert not dialog.go.isEnabled()
    dialog.understood.click()
    qtbot.mouseClick(dialog.go, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: dialog.title.text() == "Purged", timeout=60_000)
    qtbot.waitUntil(lambda: [entry.name for entry in browser.selected()] == ["kept.png"], timeout=60_000)
    assert window.session.catalogue.cases == [] and window.session.access.writable
    dialog.leave.click()
    window.close()
    files = [file for file in project.folder.rglob("*") if file.is_file()]
    assert files and not any(name in f.read_bytes() for f in files for name in (b"Szymborska", b"Q-4711"))
