"""The map of a model's known cases, with the current row and its neighbours marked."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from gui.models.plot import Plot, extent, pairs

_MOST_OF_A_CLASS = 2000  # More dots show nothing more, and take longer than a frame.
_TURNS = np.arange(10) * np.pi / 5
_STAR = np.column_stack([np.sin(_TURNS), -np.cos(_TURNS)]) * np.tile([10, 4.2], 5)[:, None]


class CaseMap(Plot):
    def __init__(self) -> None:
        super().__init__("Map of known cases (★ this row)")
        self.setMinimumSize(220, 150)
        self.setToolTip("The first two principal components of the network's embedding")
        self._classes: list[tuple[NDArray[np.float64], QColor]] = []
        self.mark([], [])

    def show_cases(self, classes: Sequence[tuple[ArrayLike, QColor]]) -> None:
        self._classes = []
        for places, colour in classes:
            own = pairs(places)
            self._classes.append((own[:: 1 + len(own) // _MOST_OF_A_CLASS], colour))

    def mark(self, row: ArrayLike, near: ArrayLike) -> None:
        self.row, self._near = pairs(row), pairs(near)
        everything = np.concatenate([self.row, self._near, *(own for own, _ in self._classes)])
        self.x_range, self.y_range = extent(everything[:, 0]), extent(everything[:, 1])
        self.update()

    def draw(self, painter: QPainter, area: QRectF) -> None:
        inside, ink = area.adjusted(6, 6, -6, -6), self.palette().windowText().color()
        for own, colour in self._classes:
            painter.setPen(QPen(colour, 5, c=Qt.PenCapStyle.RoundCap))
            painter.drawPoints(self.placed(own, inside))
        painter.setPen(ink)
        for at in self.placed(self._near, inside).toList():
            painter.drawEllipse(at, 4.5, 4.5)
        painter.setPen(self.palette().base().color())
        painter.setBrush(ink)
        for at in self.placed(self.row, inside).toList():
            painter.drawPolygon(QPolygonF([at + QPointF(x, y) for x, y in _STAR.tolist()]))
