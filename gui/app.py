"""Starting the window."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

from engine.errors import explain
from engine.folders import cache_folder
from engine.interpreter import switch_threads_sooner
from engine.scratch import clear_leftovers
from gui import theme
from gui.preferences import Preferences
from gui.widgets.messages import tell
from gui.window import MainWindow

_SETTLE_MS = 150  # For the first frame and the project, before anything else is loaded.


def make_window(app: QApplication) -> MainWindow:
    """Build the main window with its first workspace. Its `prepare` builds the rest."""
    switch_threads_sooner()
    # Qt's file dialog keeps its side bar's folders, which may name patients. A purge empties the cache.
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(cache_folder()))
    preferences = Preferences()
    theme.apply(app, preferences.get("dark", app.styleHints().colorScheme() == Qt.ColorScheme.Dark))
    return MainWindow(preferences)


def run(paths: Sequence[Path], demo_folder: Path | None) -> int:
    if sys.platform == "win32":  # Or AltGr counts as Ctrl+Alt, and typing ż or € sets off a shortcut.
        os.environ.setdefault("QT_QPA_PLATFORM", "windows:altgr")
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
    threading.Thread(target=clear_leftovers, daemon=True).start()
    window.start(paths, demo_folder)
    QTimer.singleShot(_SETTLE_MS, window, window.prepare)
    code = app.exec()
    clear_leftovers()  # Closing ends the workers, whatever they were writing.
    return code
