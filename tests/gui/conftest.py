import threading

import pytest

from gui.preferences import Preferences
from gui.window import MainWindow


@pytest.fixture
def launch(qtbot):
    """Opens real windows. Once they are closed, no thread of theirs may be left."""
    windows, threads = [], set(threading.enumerate())

    def start(*paths, workspace=None):
        window = MainWindow(Preferences())
        windows.append(window)
        window.resize(1366, 740)  # A remembered size is cut to the small screen of the offscreen platform.
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        if workspace:
            window.show_workspace(workspace)
        window.opener.start(paths)
        qtbot.waitUntil(lambda: window.session.access.project is not None, timeout=180_000)
        return window

    yield start
    for window in windows:
        window.close()
        window.deleteLater()
    assert set(threading.enumerate()) <= threads
