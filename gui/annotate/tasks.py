"""Reads and writes of a project, strictly in order and off the GUI thread."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from engine.errors import Cancelled, explain
from gui.background import Background
from gui.widgets.messages import tell

_CANCELLED = "You cancelled it."


@dataclass(eq=False)
class Task:
    title: str  # Of the message, should it fail.
    work: Callable[[], Any]
    on_done: Callable[[Any], object]
    exclusive: bool = False  # It reads or replaces a document's objects, so no edit may be made meanwhile.
    take_back: Callable[[], object] | None = None  # For an edit that the view shows already.
    on_error: Callable[[str], object] | None = None  # In place of a message box.
    outcome: tuple[Any, str | None] | None = None  # The result, or the sentence of a failure.

    def attempt(self) -> None:
        try:
            self.outcome = (self.work(), None)
        except Cancelled:
            self.outcome = (None, _CANCELLED)
        except Exception as error:
            self.outcome = (None, explain(error))


class Tasks(QObject):
    """An edit that cannot be saved halts the queue until the user retries it or gives it up."""

    changed = Signal()
    cancelled = Signal(str)  # The task's title.

    def __init__(self, window: QWidget, parent: QObject) -> None:
        super().__init__(parent)
        self._window = window
        self._queue: deque[Task] = deque()
        self._background = Background(self)
        self._running = False
        self._question: QMessageBox | None = None

    @property
    def is_idle(self) -> bool:
        return not self._queue

    @property
    def is_exclusive(self) -> bool:
        return any(task.exclusive for task in self._queue)

    def add(self, task: Task) -> None:
        self._queue.append(task)
        self._start()
        if task.exclusive:
            self.changed.emit()

    def flush(self) -> None:
        """Finish everything now, on this thread: the project is about to be closed."""
        if self._question is not None:
            self._question.finished.disconnect()
            self._question.reject()
            self._question = None
        self._background.close()
        self._background.deleteLater()
        self._background = Background(self)
        self._running = True
        while self._queue:
            if self._queue[0].outcome is None:
                self._queue[0].attempt()
            if question := self._settle():
                question.exec()
                self._obey(question)
        self._running = False

    def _start(self) -> None:
        if self._queue and not self._running and self._question is None:
            self._running = True
            self._background.run(self._queue[0].attempt, self._ended, self._ended)

    def _ended(self, _: object) -> None:
        self._running = False  # First, as the outcome may open a dialog that has tasks of its own.
        if question := self._settle():
            self._question = question
            question.finished.connect(partial(self._answered, question))
            question.open()
        self._start()

    def _answered(self, question: QMessageBox, _: int) -> None:
        self._question = None
        self._obey(question)
        self._start()

    def _settle(self) -> QMessageBox | None:
        """Deliver the first task's outcome, or return what to ask the user about it."""
        task = self._queue[0]
        assert task.outcome is not None
        (result, failure), task.outcome = task.outcome, None
        if failure is not None and task.take_back is not None:
            return self._ask(task.title, failure)
        self._queue.popleft()
        if failure is None:
            task.on_done(result)
        elif failure == _CANCELLED:
            self.cancelled.emit(task.title)
        elif task.on_error is not None:
            task.on_error(failure)
        else:
            tell(self._window, task.title, failure)
        self.changed.emit()
        return None

    def _ask(self, title: str, failure: str) -> QMessageBox:
        buttons = QMessageBox.StandardButton
        box = QMessageBox(QMessageBox.Icon.Warning, title, "", buttons.Retry | buttons.Discard, self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setText(
            f"Your last change is not saved. {failure}\n\n"
            "Put that right and retry, or discard the change and go back to what is on disk."
        )
        box.setDefaultButton(buttons.Retry)
        box.setEscapeButton(buttons.Retry)  # Closing the box must not throw work away.
        return box

    def _obey(self, question: QMessageBox) -> None:
        question.deleteLater()
        if question.clickedButton() is not question.button(QMessageBox.StandardButton.Discard):
            return
        # Later edits were made on top of the one that failed, so they go with it.
        edits = [task for task in self._queue if task.take_back is not None]
        self._queue = deque(task for task in self._queue if task.take_back is None)
        for task in reversed(edits):
            assert task.take_back is not None
            task.take_back()
        self.changed.emit()
