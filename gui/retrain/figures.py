"""The active model's figures beside the candidate's, each with its interval drawn."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPalette, QPen
from PySide6.QtWidgets import QWidget

from engine.learning.card import Estimate
from engine.workflows.retraining.comparison import Row

_SIDES = ("Active", "Candidate")
_ROLES = (QPalette.ColorRole.PlaceholderText, QPalette.ColorRole.Link)
_GAP, _END, _LONGEST_TRACK = 28, 20, 380
_MIDDLE = Qt.AlignmentFlag.AlignVCenter


class Figures(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []

    def show_rows(self, rows: list[Row]) -> None:
        self.rows = rows
        self.setFixedHeight((len(rows) + 1) * (self.fontMetrics().height() + 10))
        self.setAccessibleName(
            "; ".join(f"{row.name}: active {row.texts[0]}, candidate {row.texts[1]}" for row in rows)
        )
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.rows:
            return
        advance, palette = self.fontMetrics().horizontalAdvance, self.palette()
        step = self.height() / (len(self.rows) + 1)
        names = max(advance(row.name) for row in self.rows) + _GAP
        values = max(advance(text) for row in self.rows for text in (*row.texts, *_SIDES)) + _GAP
        start = names + 2 * values
        length = max(0, min(_LONGEST_TRACK, self.width() - start - _END))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place, row in enumerate([Row("", _SIDES), *self.rows]):
                top = place * step
                if place % 2:
                    painter.fillRect(QRectF(0, top, start + length + _END, step), palette.alternateBase())
                painter.setPen(palette.windowText().color())
                painter.drawText(QRectF(6, top, names, step), _MIDDLE, row.name)
                for side, text in enumerate(row.texts):
                    colour = palette.color(_ROLES[side])
                    painter.setPen(palette.windowText().color() if place else colour)
                    painter.drawText(QRectF(names + side * values, top, values, step), _MIDDLE, text)
                    if row.estimates and length:
                        track = QRectF(start, top + step * (1 + side) / 3, length, 0)
                        _interval(painter, track, row.estimates[side], colour, filled=bool(side))
            drawn = sum(row.estimates is not None for row in self.rows)
            for share in (0, 0.5, 1) if length else ():
                x = start + share * length
                painter.setPen(palette.placeholderText().color())
                painter.drawText(QRectF(x - 30, 0, 60, step), Qt.AlignmentFlag.AlignCenter, f"{share:.0%}")
                painter.setPen(QPen(palette.mid().color(), 1, Qt.PenStyle.DotLine))
                painter.drawLine(QPointF(x, step), QPointF(x, (drawn + 1) * step))


def _interval(painter: QPainter, track: QRectF, estimate: Estimate, colour: QColor, *, filled: bool) -> None:
    low, value, high = (
        QPointF(track.left() + share * track.width(), track.top())
        for share in (estimate.low, estimate.value, estimate.high)
    )
    painter.setPen(QPen(colour, 1.6))
    painter.drawLine(low, high)
    painter.setBrush(colour if filled else QPalette().base().color())
    painter.drawEllipse(value, 3.2, 3.2)
