"""The histogram of a measurement. Dragging selects a range or, on DAB, moves a threshold."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QMouseEvent

from engine.nuclei.scores import DEFAULT_LIMITS
from gui.nuclei.shown_count import ShownCount
from gui.nuclei.tally import GRADE_CLASSES, Tally
from gui.widgets.plot import LinePlot

_GRIP = 6  # Screen pixels.
_NEGATIVES_TOWER = 4  # Times the tallest bar of positive nuclei. What is taller still is cut off.


class Histogram(LinePlot):
    def __init__(self, shown: ShownCount) -> None:
        super().__init__("", "", "")
        self._shown = shown
        self._moved: int | None = None  # The threshold that is being dragged.
        self._began: float | None = None  # Where the drag over a range did.
        self.bars, self.chosen = (
            pg.PlotCurveItem([0, 1], [0], pen=None, fillLevel=0, stepMode="center") for _ in range(2)
        )
        self.range = pg.LinearRegionItem(movable=False, pen=pg.mkPen(None))
        self.thresholds = [
            pg.InfiniteLine(pen=pg.mkPen(colour, width=2), label=f"{grade}+", labelOpts={"position": 0.92})
            for grade, colour in enumerate(list(GRADE_CLASSES.values())[1:], 1)
        ]
        for item in (self.range, self.bars, self.chosen, *self.thresholds):
            self.view.addItem(item, ignoreBounds=True)
        self.x_axis.setTickDensity(1.3)
        self.y_axis.showLabel(False)
        self.y_axis.setTickDensity(1)
        self.y_axis.least_step = 1
        self.setMinimumSize(240, 0)
        self.setFixedHeight(150)
        self.setMouseTracking(True)
        self.setAccessibleName("Histogram")
        shown.changed.connect(self._show_tally)
        shown.selected.connect(self._show_selection)

    def recolour(self) -> None:
        super().recolour()
        ink, accent = self.palette().placeholderText().color(), self.palette().link().color()
        self.bars.setBrush(QColor(ink.red(), ink.green(), ink.blue(), 150))
        self.chosen.setBrush(accent)
        self.range.setBrush(QColor(accent.red(), accent.green(), accent.blue(), 40))
        for line in self.thresholds:
            line.label.setColor(self.palette().windowText().color())

    def place_of(self, value: float) -> QPointF:
        """Where a value lies in this widget."""
        return QPointF(self.view.mapViewToScene(QPointF(value, 0)).x(), self.height() / 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._moved = self._threshold_at(event)
            self._began = self._value_at(event) if self._moved is None else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        tally, value = self._shown.tally, self._value_at(event)
        if self._moved is not None:
            self._shown.move_threshold(self._moved, value)
            self._show_thresholds()
        elif self._began is not None and tally:
            ends = sorted((self._began, value))
            self.range.setRegion(ends)
            self._shown.select(tally.between(*ends))
        else:
            on_line = self._threshold_at(event) is not None
            self.setCursor(Qt.CursorShape.SplitHCursor if on_line else Qt.CursorShape.CrossCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        tally, value = self._shown.tally, self._value_at(event)
        if self._moved is not None:
            self._shown.settle_choices()
        elif tally and self._began == value:  # A click selects one bar.
            bar = int(np.clip(np.searchsorted(tally.edges, value), 1, len(tally.heights)))
            self.range.setRegion(tally.edges[bar - 1 : bar + 1])
            self._shown.select(tally.between(*tally.edges[bar - 1 : bar + 1]))
        self._moved = self._began = None

    def _value_at(self, event: QMouseEvent) -> float:
        return float(self.view.mapSceneToView(event.position()).x())

    def _threshold_at(self, event: QMouseEvent) -> int | None:
        gaps = [abs(self.place_of(line.value()).x() - event.position().x()) for line in self.thresholds]
        return gaps.index(min(gaps)) if self.thresholds[0].isVisible() and min(gaps) <= _GRIP else None

    def _show_tally(self) -> None:
        if tally := self._shown.tally:
            self.bars.setData(tally.edges, tally.heights)
            is_dab = tally.measurement.key == "dab"
            if self._moved is None:
                right = max(tally.edges[-1], self._shown.choices.limits[-1] if is_dab else 0)
                self.view.setXRange(tally.edges[0], right, padding=0.02)
            self.view.setYRange(0, 1.05 * max(1, _tallest(tally, is_dab)), padding=0)
            for line in self.thresholds:
                line.setVisible(is_dab)
            self._show_thresholds()
            self._show_selection()

    def _show_thresholds(self) -> None:
        for line, limit in zip(self.thresholds, self._shown.choices.limits, strict=True):
            line.setValue(limit)

    def _show_selection(self) -> None:
        if tally := self._shown.tally:
            selection = self._shown.selection
            self.chosen.setData(
                tally.edges, tally.histogram(tally.count.nuclei[tally.measurement.key][selection])
            )
            self.range.setVisible(self._began is not None)
            self.x_axis.setLabel(
                tally.scale.title + (f" · {len(selection):,} selected" if len(selection) else "")
            )


def _tallest(tally: Tally, is_dab: bool) -> int:
    """The top of the scale. The peak of negative nuclei must not flatten the positive ones."""
    positive = tally.heights[tally.edges[:-1] >= DEFAULT_LIMITS[0]].max(initial=0) if is_dab else 0
    return int(min(tally.heights.max(), _NEGATIVES_TOWER * positive or np.inf))
