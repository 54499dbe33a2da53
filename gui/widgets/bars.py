"""Named values as rows of bars."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget


@dataclass(frozen=True)
class Bar:
    name: str
    share: float
    text: str
    colour: QColor


class Bars(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.bars: Sequence[Bar] = ()

    def show_bars(self, bars: Sequence[Bar]) -> None:
        self.bars = bars
        self.setFixedHeight(len(bars) * (self.fontMetrics().height() + 4))
        self.setAccessibleName(", ".join(f"{bar.name} {bar.text}" for bar in bars))
        self.setVisible(bool(bars))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.bars:
            return
        metrics, step, middle = (
            self.fontMetrics(),
            self.height() / len(self.bars),
            Qt.AlignmentFlag.AlignVCenter,
        )
        names = min(self.width() // 2, max(metrics.horizontalAdvance(bar.name) for bar in self.bars) + 10)
        values = max(metrics.horizontalAdvance(bar.text) for bar in self.bars) + 10
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place, bar in enumerate(self.bars):
                row = QRectF(0, place * step, self.width(), step)
                painter.setPen(self.palette().windowText().color())
                painter.drawText(
                    row, middle, metrics.elidedText(bar.name, Qt.TextElideMode.ElideRight, names - 6)
                )
                painter.drawText(row, middle | Qt.AlignmentFlag.AlignRight, bar.text)
                painter.setPen(Qt.PenStyle.NoPen)
                for share, colour in ((1.0, self.palette().mid().color()), (bar.share, bar.colour)):
                    painter.setBrush(colour)
                    track = QRectF(names, row.center().y() - 3.5, (self.width() - names - values) * share, 7)
                    painter.drawRoundedRect(track, 3.5, 3.5)
