"""Short work that waits on a disk, kept off the GUI thread. Computing belongs to the engine thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import explain

T = TypeVar("T")


class Background(QObject):
    """Runs functions one after another on a thread, and calls back on the GUI thread."""

    _finished = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, thread_name_prefix="background")
        self._closed = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(
        self, work: Callable[[], T], on_done: Callable[[T], object], on_error: Callable[[str], object]
    ) -> None:
        """Queue `work`. `on_error` gets a plain sentence; neither callback runs after `close`."""

        def attempt() -> None:
            try:
                self._finished.emit(partial(on_done, work()))
            except Exception as error:
                self._finished.emit(partial(on_error, explain(error)))

        if not self._closed:
            self._pool.submit(attempt)

    def close(self, finish: bool = False) -> None:
        """Wait for what has begun. What has not is dropped, unless `finish` is set."""
        self._closed = True
        self._pool.shutdown(cancel_futures=not finish)

    def _deliver(self, callback: Callable[[], object]) -> None:
        if not self._closed:
            callback()
