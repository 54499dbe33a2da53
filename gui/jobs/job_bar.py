"""The running jobs, in the status bar."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QToolButton, QWidget

from engine.jobs import time_left
from gui.jobs.engine import Engine, Lane, Task
from gui.theme import icon
from gui.widgets.labels import text_label

_TEXT_WIDTH = 420


class JobBar(QWidget):
    """One lane's current task: its stage, a bar, the time left and a cancel button."""

    def __init__(self, engine: Engine, lane: Lane) -> None:
        super().__init__()
        self._engine, self._lane = engine, lane
        self.label = text_label()
        self.label.setWordWrap(False)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedSize(90, 10)
        self.cancel = QToolButton(autoRaise=True)
        self.cancel.setToolTip("Cancel")
        self.cancel.setIcon(icon("mdi6.close-circle-outline"))
        self.cancel.setAccessibleName("Cancel")
        self.cancel.clicked.connect(self._cancel)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 0, 0, 0)
        layout.addStretch()
        for widget in (self.label, self.bar, self.cancel):
            layout.addWidget(widget)
        engine.changed.connect(self._show)
        self._show()

    def _tasks(self) -> list[Task]:
        return [task for task in self._engine.tasks if task.lane is self._lane and not task.cancelled]

    def _show(self) -> None:
        tasks = self._tasks()
        self.setVisible(bool(tasks))
        if not tasks:
            return
        now, parts = tasks[0].progress, [tasks[0].title]
        if now and now.stage not in parts[0]:
            parts.append(now.stage)
        if now and now.total > 1:
            parts += [f"{now.done:,} of {now.total:,}", time_left(now.seconds_left)]
        if len(tasks) > 1:
            parts.append(f"{len(tasks) - 1} waiting")
        text = " · ".join(filter(None, parts))
        self.label.setText(self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, _TEXT_WIDTH))
        self.bar.setRange(0, now.total if now and now.total > 1 else 0)
        self.bar.setValue(now.done if now else 0)

    def _cancel(self) -> None:
        for task in self._tasks()[:1]:
            task.cancel()
        self._engine.changed.emit()
