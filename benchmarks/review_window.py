"""How fast a review round answers its keys: `python -m benchmarks.review_window PROJECT`.

PROJECT holds analysed files, and is not changed: the verdicts go into a copy. It needs a quiet machine.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks.window import measure
from gui.app import make_window

_ITEMS = 12
_LOOK = 0.5  # Seconds on an item: faster than anyone can judge one.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    given = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    # Beside the original, so that paths relative to it still lead to the images.
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory(dir=given.project.parent) as copy:
        os.environ["EVIDIA_HOME"] = home
        run(Path(shutil.copytree(given.project, copy, dirs_exist_ok=True)))


def run(folder: Path) -> None:
    app = QApplication([])
    window = make_window(app)
    window.show()
    window.activateWindow()
    window.session.reviewer.choose("Simulated reviewer")
    page = window.review.page("Round")
    form, view, speeds = page.form, page.view, []

    def press(key: Qt.Key) -> None:
        QTest.keyClick(app.focusWidget() or window, key)

    def answer_all(times: list[float], ready: list[bool], due: list[float]) -> bool:
        if time.perf_counter() >= due[0] and view.answerable:
            began = time.perf_counter()
            press(Qt.Key.Key_1)
            view.repaint()
            times.append(1000 * (time.perf_counter() - began))
            ready.append(view.answerable)
            due[0] = time.perf_counter() + _LOOK
        return len(times) == min(_ITEMS, len(view.review_round.items) - 1)

    print("| Job | Takes | Longest pause of the window (target 50 ms) |\n|---|---|---|")
    try:
        window.show_workspace("review")
        measure("Opening the project", lambda: window.opener.start([folder]), form.isVisible)
        for kind in [kind for kind, button in form.kinds.items() if button.isEnabled()]:
            form.kinds[kind].click()
            measure(
                f"Starting a round: {kind}",
                form.start.trigger,
                lambda: view.isVisible() and view.isEnabled() and view.answerable,
            )
            times, ready, due = [], [], [time.perf_counter() + _LOOK]
            measure(
                f"Giving verdicts: {kind}", lambda: None, lambda t=times, r=ready, d=due: answer_all(t, r, d)
            )
            speeds.append(f"| {kind} | {statistics.median(times):.0f} ms | {sum(ready)} of {len(ready)} |")
            press(Qt.Key.Key_Escape)
    finally:
        window.close()
    print("\n| Round | From a key to the next item drawn (median) | It was read already |\n|---|---|---|")
    print("\n".join(speeds))


if __name__ == "__main__":
    main()
