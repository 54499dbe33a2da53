"""Training curves and ROC curves."""

import html
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from engine.learning.card import Epoch, Figures

_COLOURS = ("#2b8fd6", "#e8761a", "#12a578", "#cc79a7", "#b89a00", "#56b4e9")
_MOST_CURVES = 7


class Plot(pg.PlotWidget):
    """A still plot in the window's colours."""

    def __init__(self, title: str, across: str, up: str) -> None:
        super().__init__(background=None, enableMenu=False)
        self._title = title
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setMinimumSize(240, 220)
        self.setLabels(bottom=across, left=up)
        self.getAxis("left").enableAutoSIPrefix(False)
        self.key = self.addLegend(offset=(-8, -8), verSpacing=-6)
        self._recolour()

    def line(self, place: int, name: str | None, faint: bool = False) -> pg.PlotDataItem:
        colour = QColor(_COLOURS[place % len(_COLOURS)])
        colour.setAlpha(90 if faint else 255)
        return self.plot([], [], pen=pg.mkPen(colour, width=1 if faint else 2), name=name, antialias=True)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and "key" in vars(self):
            self._recolour()
        super().changeEvent(event)

    def _recolour(self) -> None:
        palette = QApplication.palette()
        text = palette.windowText().color()
        self.setBackground(palette.window().color())
        self.setTitle(self._title, color=text, size="10pt")
        self.key.setLabelTextColor(text)
        for _, label in self.key.items:
            label.setText(label.text, color=text)
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(palette.placeholderText().color())
            self.getAxis(side).setTextPen(text)


class Curves(Plot):
    """Two values by epoch. The network in training is drawn in full, and earlier ones faintly."""

    def __init__(self, title: str, up: str, series: dict[str, str]) -> None:
        super().__init__(title, "Epoch", up)
        self.lines = {key: self.line(place, name) for place, (key, name) in enumerate(series.items())}
        self.key.setOffset((-8, 8) if up == "Loss" else (-8, -8))
        self.setLimits(xMin=0.8, minXRange=5)
        self.getAxis("bottom").setStyle(maxTextLevel=0)
        self._points: list[Epoch] = []
        # One broken line holds all earlier networks: a plot item each would stall the window.
        self._earlier = {key: self.line(place, None, faint=True) for place, key in enumerate(series)}

    def show_curves(self, points: Sequence[Epoch]) -> None:
        self._points = list(points)
        self._draw()

    def add_point(self, point: Epoch) -> None:
        self._points.append(point)
        self._draw()

    def _draw(self) -> None:
        starts = [at for at, point in enumerate(self._points) if point.epoch == 1] or [0]
        now, earlier = self._points[starts[-1] :], self._points[starts[-_MOST_CURVES:][0] : starts[-1]]
        joined = np.array([point.epoch != 1 for point in earlier[1:]] + [False] * bool(earlier), bool)
        for key, line in self.lines.items():
            line.setData(*_series(now, key))
            self._earlier[key].setData(*_series(earlier, key), connect=joined)


def _series(points: Sequence[Epoch], key: str) -> tuple[list[int], list[float]]:
    return [point.epoch for point in points], [getattr(point, key) for point in points]


def loss_curves() -> Curves:
    return Curves("Loss", "Loss", {"training_loss": "training", "validation_loss": "validation"})


def f1_curves() -> Curves:
    curves = Curves("F1 on validation", "F1", {"micro_f1": "micro", "macro_f1": "macro"})
    curves.setYRange(0, 1)
    return curves


class Roc(Plot):
    def __init__(self) -> None:
        super().__init__("ROC, out of fold", "1 − specificity", "Sensitivity")
        self.setRange(xRange=(0, 1), yRange=(0, 1))

    def show_figures(self, figures: Figures, classes: Sequence[str]) -> None:
        self.clear()
        self.plot([0, 1], [0, 1], pen=pg.mkPen("grey", style=Qt.PenStyle.DotLine))
        for place, name in enumerate(classes[: len(_COLOURS)]):
            if points := figures.roc.get(name):
                self.line(place, html.escape(name)).setData(*zip(*points, strict=True))
