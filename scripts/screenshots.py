"""Follow the manual's walk-throughs in the demo, and take its pictures: python -m scripts.screenshots"""

import time
from collections.abc import Callable

from PIL import Image, ImageQt
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from benchmarks.driving import new_home
from engine.project.entries import Kind
from gui.app import make_window
from gui.help.manual import FOLDER
from gui.window import MainWindow

SIZE = 1366, 740
_PATIENCE_S, _QUIET_MS, _KEY_MS = 900, 2500, 700


def pause(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def settle(window: MainWindow, ready: Callable[[], object] = lambda: True, key: str = "") -> None:
    """Until `ready`, and no job has been running at two looks in a row. Until then, press the `key`."""
    deadline, quiet = time.monotonic() + _PATIENCE_S, 0
    while quiet < 2:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The window did not come to rest in {window.place}.")
        if key and not ready():
            press(window, key)
        else:
            pause(_QUIET_MS)
        quiet = quiet + 1 if ready() and not window.engine.tasks else 0


def press(window: MainWindow, *keys: str) -> None:
    for key in keys:
        window.activateWindow()
        pause(_KEY_MS)
        QTest.keySequence(window.focusWidget() or window, QKeySequence(key))


def save(window: MainWindow, name: str, part: QWidget | None = None) -> None:
    settle(window)
    window.statusBar().clearMessage()
    picture = ImageQt.fromqpixmap((part or window).grab()).convert("RGB")
    small = picture.quantize(256, Image.Quantize.FASTOCTREE)  # It keeps a legend's rare colours apart.
    small.save(FOLDER / "images" / f"{name}.png", optimize=True)


def show(window: MainWindow, kind: Kind, name: str) -> None:
    window.show_workspace(kind)
    files = window.session.catalogue.file_selection(kind)
    files.select(next(each.entry.id for each in files.listings.values() if each.entry.name == name))
    settle(window)
    window.page(kind).viewer.setFocus()


def ki67(window: MainWindow) -> None:
    show(window, Kind.NUCLEI, "synthetic-ki67.png")
    settings = window.page(Kind.NUCLEI).settings
    for choice, text in ((settings.marker, "Ki-67"), (settings.counted, "Epithelial nuclei only")):
        next(each for each in choice.menu.actions() if each.text() == text).trigger()
        settle(window)
    press(window, "H")
    save(window, "ki67")


def biopsy(window: MainWindow) -> None:
    show(window, Kind.TISSUE, "synthetic-slide.tif")
    press(window, "N")
    save(window, "biopsy")
    press(window, "F12", "Ctrl+P")
    settle(window)
    report = QApplication.activeModalWidget()
    report.form.writing.text.insertPlainText("Invasive carcinoma (a drawing).")
    save(window, "report", report)
    report.reject()


def pap_case(window: MainWindow) -> None:
    show(window, Kind.CELLS, "synthetic-pap-1.png")
    press(window, "N")
    save(window, "pap-case")


def teaching(window: MainWindow) -> None:
    window.show_workspace(Kind.TISSUE)
    press(window, "Ctrl+5")
    window.session.reviewer.choose("Reviewer A")
    page = window.page("review/Round")
    settle(window, page.form.isVisible)
    page.form.kinds[Kind.TISSUE].click()
    page.form.start.trigger()
    save(window, "review")
    settle(window, page.summary.isVisible, "Return")

    press(window, "Ctrl+6")
    save(window, "models")
    window.models.list.setCurrentRow([model.card.synthetic for model in window.models.models].index(True))
    press(window, "Ctrl+U")
    settle(window)
    press(window, "Ctrl+1", "Ctrl+Shift+R")
    settle(window)
    press(window, "Ctrl+5", "F3")
    settle(window)
    save(window, "candidate")


def records(window: MainWindow) -> None:
    window.show_workspace(Kind.RECORDS)
    save(window, "records")


if __name__ == "__main__":
    with new_home(cached=True) as home:
        app = QApplication([])
        window = make_window(app)
        window.set_dark(False)
        window.resize(*SIZE)
        window.show()
        window.start([], home / "Demo project")
        try:
            settle(window, lambda: window.session.catalogue.listings)
            for take in (ki67, biopsy, pap_case, records, teaching):
                take(window)
        finally:
            window.close()
