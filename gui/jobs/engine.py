"""The engine threads: each queues jobs, runs them in its worker, and relays their events to the window."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from queue import SimpleQueue
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import Cancelled, explain
from engine.jobs import Job, Progress
from gui.jobs.worker import Worker

log = logging.getLogger(__name__)


class Lane(Enum):
    INTERACTIVE = auto()  # A process kept warm for what the user is waiting on.
    BATCH = auto()  # A process for slides, folders and training.
    FILES = auto()  # No process: jobs that wait on a disk and use the open project.


def _ignore(_: Any = None) -> None:
    pass


@dataclass(eq=False)
class Task:
    """One job to run. The `on_` callbacks run on the GUI thread; after a cancel, only `on_end` does."""

    title: str
    lane: Lane
    function: Callable[..., Any]
    arguments: Callable[[], tuple[Any, ...]]  # Called on the engine thread, when its turn comes.
    on_error: Callable[[str], object]
    on_done: Callable[[Any], object] = _ignore
    on_partial: Callable[[Any], object] = _ignore
    on_end: Callable[[], object] = _ignore
    record: Callable[[Any], object] = _ignore  # Stores each partial result, on the engine thread.
    progress: Progress | None = None
    cancelled: bool = False
    in_use: threading.Lock = field(default_factory=threading.Lock)

    def cancel(self) -> None:
        self.cancelled = True

    def detach(self) -> None:
        """Cancel, and wait until nothing of this task touches the project any more."""
        self.cancel()
        with self.in_use:
            pass


class Engine(QObject):
    changed = Signal()  # A task was added, moved on or ended.
    _event = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.tasks: list[Task] = []
        self.workers = {Lane.INTERACTIVE: Worker("interactive", 5), Lane.BATCH: Worker("batch", 10)}
        self._queues: dict[Lane, SimpleQueue[Task | None]] = {lane: SimpleQueue() for lane in Lane}
        self._closed = False
        self._event.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._threads = [
            threading.Thread(target=self._serve, args=(lane,), name=f"engine {lane.name}", daemon=True)
            for lane in Lane
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, task: Task) -> Task:
        self._queues[task.lane].put(task)
        self._added(task)
        return task

    @contextmanager
    def following(self, title: str) -> Iterator[Job]:
        """Show work that runs on another thread as a task, with progress and a cancel button."""
        task = Task(title, Lane.FILES, _ignore, tuple, _ignore)
        self._event.emit(partial(self._added, task))
        try:
            yield Job(partial(self._progressed, task), is_cancelled=lambda: task.cancelled)
        finally:
            self._event.emit(partial(self._ended, task))

    def close(self) -> None:
        self._closed = True
        for task in self.tasks:
            task.cancel()
        for worker in self.workers.values():
            worker.kill()
        for queue in self._queues.values():
            queue.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self, lane: Lane) -> None:
        while task := self._queues[lane].get():
            try:
                self._relay(task, task.on_done, self._run(task))
            except Cancelled:
                pass
            except Exception as error:
                log.info("%s failed", task.function.__name__)  # The sentence may name a patient's file.
                self._relay(task, task.on_error, explain(error))
            self._event.emit(partial(self._ended, task))
        if worker := self.workers.get(lane):
            worker.end()

    def _run(self, task: Task) -> Any:
        on_progress = partial(self._progressed, task)

        def on_partial(part: Any) -> None:
            with task.in_use:
                if not task.cancelled:
                    task.record(part)
            self._relay(task, task.on_partial, part)

        with task.in_use:
            if task.cancelled:
                raise Cancelled
            log.info("%s starts", task.function.__name__)
            arguments = task.arguments()
            if task.lane is Lane.FILES:
                job = Job(on_progress, partial(self._relay, task, task.on_partial), lambda: task.cancelled)
                return task.function(job, *arguments)
        worker = self.workers[task.lane]
        return worker.run(task.function, arguments, on_progress, on_partial, lambda: task.cancelled)

    def _relay(self, task: Task, callback: Callable[[Any], object], value: Any) -> None:
        self._event.emit(lambda: task.cancelled or callback(value))

    def _added(self, task: Task) -> None:
        self.tasks.append(task)
        self.changed.emit()

    def _progressed(self, task: Task, now: Progress) -> None:
        task.progress = now
        self._event.emit(self.changed.emit)

    def _ended(self, task: Task) -> None:
        self.tasks.remove(task)
        task.on_end()
        self.changed.emit()

    def _deliver(self, event: Callable[[], object]) -> None:
        if not self._closed:
            event()
