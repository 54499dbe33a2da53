"""A round at a glance: a mark for each item. A click goes there."""

from collections.abc import Sequence
from enum import Enum

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from gui.theme import alarm_colour


class Mark(Enum):
    WAITING = "to come"
    CONFIRMED = "confirmed"
    CORRECTED = "corrected"
    SKIPPED = "skipped"


class Progress(QWidget):
    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.marks: Sequence[Mark] = ()
        self._at = 0
        self.setFixedHeight(14)
        self.setToolTip("Blue: confirmed. Orange: corrected. Thin: skipped.\nClick a mark to go to its item.")

    def show_marks(self, marks: Sequence[Mark], at: int) -> None:
        self.marks, self._at = marks, at
        self.setAccessibleName(", ".join(f"{marks.count(mark)} {mark.value}" for mark in Mark))
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.marks:
            self.picked.emit(
                min(int(event.position().x() / self.width() * len(self.marks)), len(self.marks) - 1)
            )

    def paintEvent(self, event: QPaintEvent) -> None:
        palette, step = self.palette(), self.width() / max(1, len(self.marks))
        colours: dict[Mark, QColor] = {
            Mark.WAITING: palette.mid().color(),
            Mark.CONFIRMED: alarm_colour(False),
            Mark.CORRECTED: alarm_colour(True),
            Mark.SKIPPED: palette.placeholderText().color(),
        }
        width = step - 2 if step > 6 else step
        with QPainter(self) as painter:
            for at, mark in enumerate(self.marks):
                top, height = (3, 2) if mark is Mark.SKIPPED else (0, 8)
                painter.fillRect(QRectF(at * step, top, width, height), colours[mark])
            painter.fillRect(QRectF(self._at * step, 10, max(width, 3), 3), palette.windowText())
