"""Take the manual's pictures, one of each workspace, from the demo: python -m scripts.screenshots"""

import time
from collections.abc import Callable

from PIL import ImageQt
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from benchmarks.driving import new_home
from engine.project.entries import Kind
from gui.app import make_window
from gui.help.manual import FOLDER
from gui.window import MainWindow

SIZE = 1366, 740
_PATIENCE_S, _QUIET_MS = 900, 2500


def settle(window: MainWindow, ready: Callable[[], object] = lambda: True) -> None:
    """Until `ready`, and no job has been running at two looks in a row."""
    deadline, quiet = time.monotonic() + _PATIENCE_S, 0
    while quiet < 2:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The window did not come to rest in {window.place}.")
        loop = QEventLoop()
        QTimer.singleShot(_QUIET_MS, loop.quit)
        loop.exec()
        quiet = quiet + 1 if ready() and not window.engine.tasks else 0


def save(window: MainWindow, name: str) -> None:
    settle(window)
    window.statusBar().clearMessage()
    picture = ImageQt.fromqpixmap(window.grab()).convert("RGB")
    (FOLDER / "images").mkdir(exist_ok=True)
    picture.quantize(192, kmeans=3).save(FOLDER / "images" / f"{name}.png", optimize=True)


def show_worst(window: MainWindow, kind: Kind) -> None:
    window.show_workspace(kind)
    file_selection = window.session.catalogue.file_selection(kind)
    file_selection.select(max(file_selection.listings.values(), key=lambda one: one.suspicion).entry.id)
    settle(window)


def take(window: MainWindow) -> None:
    settle(window, lambda: window.session.catalogue.listings)
    show_worst(window, Kind.TISSUE)
    save(window, "tissue")

    show_worst(window, Kind.NUCLEI)
    window.page("nuclei").start.trigger()
    settle(window, lambda: window.page("nuclei").shown.count)
    save(window, "nuclei")

    show_worst(window, Kind.CELLS)
    window.page("cells").gallery.step(1)
    save(window, "cells")

    show_worst(window, Kind.RECORDS)
    save(window, "records")

    window.show_workspace("review/Round")
    window.session.reviewer.choose("Reviewer A")
    form = window.page("review/Round").form
    settle(window, form.isVisible)
    form.kinds[Kind.CELLS].click()
    form.start.trigger()
    save(window, "review")

    window.show_workspace(Kind.TISSUE)
    window.show_workspace("models")
    save(window, "models")


if __name__ == "__main__":
    with new_home(cached=True) as home:
        app = QApplication([])
        window = make_window(app)
        window.set_dark(False)
        window.resize(*SIZE)
        window.show()
        window.start([], home / "Demo project")
        try:
            take(window)
        finally:
            window.close()
