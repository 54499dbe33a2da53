"""Reading an image on threads."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import explain
from engine.imaging.source import ImageSource

THREADS = 2


@dataclass(frozen=True)
class Request:
    key: Hashable
    read: Callable[[ImageSource], Any]
    on_done: Callable[[Any], object]
    on_error: Callable[[str], object]


class Loader(QObject):
    """Reads an image source on threads, answers on the GUI thread, and closes the source in the end."""

    _answered = Signal(object, object)

    def __init__(self, source: ImageSource) -> None:
        super().__init__()
        self._source = source
        self._wake = threading.Condition()
        self._first: deque[Request] = deque()
        self._wanted: deque[Request] = deque()
        self._started: set[Hashable] = set()
        self._stopping = False
        self._working = THREADS
        self._answered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._threads = [
            threading.Thread(target=self._work, name="tiles", daemon=True) for _ in range(THREADS)
        ]
        for thread in self._threads:
            thread.start()

    def read_next(self, requests: Iterable[Request]) -> None:
        """Queue these in place of the tiles that are waiting, which were for an earlier view."""
        with self._wake:
            self._wanted = deque(request for request in requests if request.key not in self._started)
            self._wake.notify_all()

    def read_first(self, request: Request) -> None:
        """Queue a request ahead of the tiles. A change of view does not drop it."""
        with self._wake:
            self._first.append(request)
            self._wake.notify()

    def is_busy(self) -> bool:
        with self._wake:
            return bool(self._first or self._wanted or self._started)

    def stop(self) -> None:
        """Ask the threads to end, without waiting. The last thread to end closes the source."""
        with self._wake:
            self._stopping = True
            self._wanted.clear()
            self._wake.notify_all()

    def has_ended(self) -> bool:
        return not self.is_busy() and not any(thread.is_alive() for thread in self._threads)

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while request := self._next():
            try:
                answer = partial(request.on_done, request.read(self._source))
            except Exception as error:
                answer = partial(request.on_error, explain(error))
            self._answered.emit(request, answer)
        with self._wake:
            self._working -= 1
            last = self._working == 0
        if last:
            self._source.close()

    def _next(self) -> Request | None:
        with self._wake:
            self._wake.wait_for(lambda: self._first or self._wanted or self._stopping)
            queue = self._first or self._wanted
            if not queue:
                return None
            self._started.add(queue[0].key)
            return queue.popleft()

    def _deliver(self, request: Request, answer: Callable[[], object]) -> None:
        with self._wake:
            self._started.discard(request.key)
        answer()
