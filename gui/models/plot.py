"""A still plot of lines and points, in the window's colours.

It is painted in one pass. A plotting library's scene takes 30 ms to build and lay out, each time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

Range = tuple[float, float]

_Align = Qt.AlignmentFlag
_GAP = 4
_SAMPLE = 20  # The length of a line in the key.


@dataclass(frozen=True)
class Line:
    points: NDArray[np.float64]  # (n, 2). One that is not finite is left out.
    pen: QPen
    name: str = ""  # A named line is in the key.


def pairs(points: ArrayLike) -> NDArray[np.float64]:
    """Points as an (n, 2) array, also when there are none."""
    return np.asarray(points, float).reshape(-1, 2)


def extent(values: NDArray[np.float64]) -> Range:
    """A range that holds the finite values with a little room, and is never empty."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    room = 0.04 * (high - low) or 0.04 * abs(high) or 0.5
    return low - room, high + room


def ticks(span: Range, most: int, least_step: float = 0.0) -> list[float]:
    """At most `most` + 1 multiples of 1, 2 or 5 times a power of ten."""
    rough = max((span[1] - span[0]) / max(1, most), least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [n * step for n in range(math.ceil(span[0] / step), math.floor(span[1] / step) + 1)]


class Plot(QWidget):
    """Set `lines` and the ranges, and call `update`. Without names for its axes it has none."""

    def __init__(self, title: str, across: str = "", up: str = "") -> None:
        super().__init__()
        self._title, self._across, self._up = title, across, up
        self.lines: Sequence[Line] = ()
        self.x_range: Range = (-0.02, 1.02)
        self.y_range: Range = (-0.02, 1.02)
        self.least_x_step, self.key_on_top = 0.0, False
        self.setAccessibleName(title)
        self.setMinimumSize(240, 220)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(600, 480)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().height()
        area = QRectF(self.rect()).adjusted(_GAP, text + 3 * _GAP, -2 * _GAP, -_GAP)
        with QPainter(self) as painter:
            if self._across:
                area = self._draw_axes(painter, area)
            painter.setPen(self.palette().windowText().color())
            painter.drawText(QRectF(area.left(), _GAP, area.width(), text), _Align.AlignCenter, self._title)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipRect(area)
            self.draw(painter, area)

    def draw(self, painter: QPainter, area: QRectF) -> None:
        for line in self.lines:
            painter.setPen(line.pen)
            places = self.placed(line.points, area)
            if places.size() == 1:
                painter.drawPoints(places)
            else:
                painter.drawPolyline(places)
        self._draw_key(painter, area)

    def placed(self, points: NDArray[np.float64], area: QRectF) -> QPolygonF:
        (left, right), (bottom, top) = self.x_range, self.y_range
        scale = area.width() / (right - left), area.height() / (bottom - top)
        shown = (points[np.isfinite(points).all(axis=1)] - (left, top)) * scale + (area.left(), area.top())
        return QPolygonF([QPointF(x, y) for x, y in shown.tolist()])

    def _draw_axes(self, painter: QPainter, whole: QRectF) -> QRectF:
        """Returns what room is left inside them."""
        metrics, palette = self.fontMetrics(), self.palette()
        text = metrics.height()
        area = whole.adjusted(0, 0, 0, -2 * (text + _GAP))
        ups = ticks(self.y_range, round(area.height() / (1.6 * text)))
        widest = max((metrics.horizontalAdvance(f"{value:g}") for value in ups), default=0)
        area.setLeft(area.left() + text + widest + 3 * _GAP)
        acrosses = ticks(self.x_range, round(area.width() / (2.4 * text)), self.least_x_step)
        xs = [at.x() for at in self.placed(pairs([(x, 0) for x in acrosses]), area).toList()]
        ys = [at.y() for at in self.placed(pairs([(0, y) for y in ups]), area).toList()]
        left, bottom = area.left(), area.bottom()
        painter.setPen(palette.placeholderText().color())
        painter.drawPolyline([area.topLeft(), area.bottomLeft(), area.bottomRight()])
        painter.drawLines([QLineF(x, bottom, x, bottom + _GAP) for x in xs])
        painter.drawLines([QLineF(left - _GAP, y, left, y) for y in ys])
        painter.setPen(palette.windowText().color())
        for x, value in zip(xs, acrosses, strict=True):
            painter.drawText(QRectF(x - 50, bottom + _GAP, 100, text), _Align.AlignCenter, f"{value:g}")
        for y, value in zip(ys, ups, strict=True):
            painter.drawText(QRectF(0, y - text / 2, left - 2 * _GAP, text), _Align.AlignRight, f"{value:g}")
        painter.drawText(
            QRectF(left, whole.bottom() - text, area.width(), text), _Align.AlignCenter, self._across
        )
        painter.save()
        painter.rotate(-90)
        painter.drawText(QRectF(-bottom, whole.left(), area.height(), text), _Align.AlignCenter, self._up)
        painter.restore()
        return area

    def _draw_key(self, painter: QPainter, area: QRectF) -> None:
        named, metrics = [line for line in self.lines if line.name], self.fontMetrics()
        names = [
            metrics.elidedText(line.name, Qt.TextElideMode.ElideRight, self.width() // 2) for line in named
        ]
        width, text = max(map(metrics.horizontalAdvance, names), default=0), metrics.height()
        left = area.right() - width - _GAP
        top = area.top() + _GAP if self.key_on_top else area.bottom() - _GAP - text * len(named)
        for place, (line, name) in enumerate(zip(named, names, strict=True)):
            middle = top + (place + 0.5) * text
            painter.setPen(line.pen)
            painter.drawLine(QLineF(left - _SAMPLE - 2 * _GAP, middle, left - 2 * _GAP, middle))
            painter.setPen(self.palette().windowText().color())
            painter.drawText(QRectF(left, middle - text / 2, width + _GAP, text), _Align.AlignLeft, name)
