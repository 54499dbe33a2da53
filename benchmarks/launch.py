"""From starting the process to a usable window, beside a bare PySide6 and pyqtgraph window.

Usable means that the window has been painted, that its project is open, and that it answers events.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.driving import MAIN, new_home
from benchmarks.row import Row, spoken

_REPEATS = 9
_TARGET = 1.5

# Part of either program: it says when the window is usable, and closes it.
_PROBE = """
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMainWindow

def probed_exec(app, usual=QApplication.exec):
    window = next(each for each in app.topLevelWidgets() if isinstance(each, QMainWindow))
    timer = QTimer(interval=1)

    def look():
        has_project = not hasattr(window, "session") or window.session.access.project
        if window.windowHandle().isExposed() and has_project:
            timer.stop()
            window.repaint()
            print("usable", flush=True)
            window.close()

    timer.timeout.connect(look)
    timer.start()
    return usual()

QApplication.exec = probed_exec
"""
_BARE = f"""{_PROBE}
import pyqtgraph
app, window = QApplication([]), QMainWindow()
window.setCentralWidget(pyqtgraph.PlotWidget())
window.resize(1366, 740)
window.show()
app.exec()
"""
_EVIDIA = f"import main; main.load_window(){_PROBE}main.main()"


def rows(data: Path) -> Iterator[Row]:
    with new_home(cached=True):
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed copy has its byte code.
        pairs = [(_seconds(_EVIDIA), _seconds(_BARE)) for _ in range(1 + _REPEATS)][1:]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    yield Row(
        "Launch to a usable window",
        spoken(ours),
        f"a bare PySide6 and pyqtgraph window, {spoken(bare)}",
        f"{ours / bare:.2f}× as long",
        f"within {_TARGET:g}×",
        ours <= _TARGET * bare,
    )


def _seconds(program: str) -> float:
    start, command = time.perf_counter(), [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=MAIN.parent, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout and process.stdout.readline() == "usable\n", "The window did not open."
        return time.perf_counter() - start
