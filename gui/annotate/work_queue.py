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
class Work:
    """One read or write, and what to do with its outcome."""

    title: str  # Of the message, should it fail.
    function: Callable[[], Any]
    on_done: Callable[[Any], object]
    exclusive: bool = False  # It reads or replaces a document's objects, so no edit may be made meanwhile.
    take_back: Callable[[], object] | None = None  # For an edit that the view shows already.
    on_error: Callable[[str], object] | None = None  # In place of a message box.
    outcome: tuple[Any, str | None] | None = None  # The result, or the sentence of a failure.

    def attempt(self) -> None:
        try:
            self.outcome = (self.function(), None)
        except Cancelled:
            self.outcome = (None, _CANCELLED)
        except Exception as error:
            self.outcome = (None, explain(error))


class WorkQueue(QObject):
    """Runs work in order on a thread. An edit that fails halts it until it is retried or discarded."""

    changed = Signal()
    cancelled = Signal(str)  # The work's title.

    def __init__(self, window: QWidget, parent: QObject) -> None:
        super().__init__(parent)
        self._window = window
        self._queue: deque[Work] = deque()
        self._background = Background(self)
        self._running = False
        self._question: QMessageBox | None = None

    @property
    def is_idle(self) -> bool:
        return not self._queue

    @property
    def is_exclusive(self) -> bool:
        return any(work.exclusive for work in self._queue)

    def add(self, work: Work) -> None:
        self._queue.append(work)
        self._start()
        if work.exclusive:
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
            if question := self._deliver():
                question.exec()
                self._apply_answer(question)
        self._running = False

    def _start(self) -> None:
        if self._queue and not self._running and self._question is None:
            self._running = True
            self._background.run(self._queue[0].attempt, self._ended, self._ended)

    def _ended(self, _: object) -> None:
        self._running = False  # First, as the outcome may open a dialog that queues work of its own.
        if question := self._deliver():
            self._question = question
            question.finished.connect(partial(self._answered, question))
            question.open()
        self._start()

    def _answered(self, question: QMessageBox, _: int) -> None:
        self._question = None
        self._apply_answer(question)
        self._start()

    def _deliver(self) -> QMessageBox | None:
        """Deliver the oldest work's outcome, or return what to ask the user about it."""
        work = self._queue[0]
        assert work.outcome is not None
        (result, failure), work.outcome = work.outcome, None
        if failure is not None and work.take_back is not None:
            return self._ask(work.title, failure)
        self._queue.popleft()
        if failure is None:
            work.on_done(result)
        elif failure == _CANCELLED:
            self.cancelled.emit(work.title)
        elif work.on_error is not None:
            work.on_error(failure)
        else:
            tell(self._window, work.title, failure)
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

    def _apply_answer(self, question: QMessageBox) -> None:
        question.deleteLater()
        if question.clickedButton() is not question.button(QMessageBox.StandardButton.Discard):
            return
        # Later edits were made on top of the one that failed, so they go with it.
        edits = [work for work in self._queue if work.take_back is not None]
        self._queue = deque(work for work in self._queue if work.take_back is None)
        for work in reversed(edits):
            assert work.take_back is not None
            work.take_back()
        self.changed.emit()
