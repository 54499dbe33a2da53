"""Starting the window."""

import gc
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from engine.errors import explain
from gui import theme
from gui.preferences import Preferences
from gui.widgets.messages import tell
from gui.window import MainWindow


def make_window(app: QApplication) -> MainWindow:
    """Everything slow that the GUI thread must do happens here, before the window is seen."""
    # Each call into Qt gives up the GIL; at the usual 5 ms, a busy loader thread would starve the window.
    sys.setswitchinterval(0.0005)
    preferences = Preferences()
    theme.apply(app, preferences.get("dark", app.styleHints().colorScheme() == Qt.ColorScheme.Dark))
    window = MainWindow(preferences)
    for page in (window, *window.spaces.values(), window.models.card, *window.models.trainers.values()):
        page.grab()  # Loads fonts, icons and styles.
    gc.collect()
    gc.freeze()  # Later collections need not walk the libraries' objects.
    return window


def run(paths: Sequence[Path], demo_folder: Path | None) -> int:
    app = QApplication(["evidia"])
    app.setApplicationName("Evidia")
    window = make_window(app)

    def report(_kind: type[BaseException], error: BaseException, _trace: TracebackType | None) -> None:
        sentence = explain(error)
        if app.activeModalWidget() is None:  # A fault in painting would otherwise pile up boxes.
            tell(window, "Evidia", sentence)

    sys.excepthook = report
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    heartbeat = QTimer(app, interval=250)  # Python sees a signal only while it runs.
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    window.show()
    window.start(paths, demo_folder)
    return app.exec()
