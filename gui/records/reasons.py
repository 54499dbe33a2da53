"""Each feature's contribution to a verdict, and its value against each class's range."""

import math

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QToolTip, QWidget

from engine.records.explanation import Explanation, level_shares
from engine.records.model import RecordsModel
from engine.tables.numbers import show_number
from gui.records.colours import class_colours, faded
from gui.widgets.labels import plain_tip

_LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft
_RIGHT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight
_RANGES = 0.56  # Their share of the width; the contribution has the rest.
_LEAST_SCALE = 1.0  # In log-odds. A row with only weak evidence is not stretched to look strong.


class Reasons(QWidget):
    """A line for each feature, the strongest first."""

    chosen = Signal(str)  # A feature was double-clicked.

    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[RecordsModel, Explanation] | None = None
        self.order: list[int] = []
        self._line = self.fontMetrics().height()
        self._step = self._line + 24

    def show_reasons(self, model: RecordsModel | None, why: Explanation | None) -> None:
        self._shown = (model, why) if model and why else None
        self.order = why.strongest if model and why else []
        self.setFixedHeight(len(self.order) * self._step)
        self.setAccessibleName("; ".join(self.sentence(feature) for feature in self.order[:5]))
        self.update()

    def sentence(self, feature: int) -> str:
        assert self._shown
        model, why = self._shown
        name, effect = model.features[feature].name, why.contributions[feature]
        if math.isnan(why.values[feature]):
            return f"{name} is missing, and adds nothing"
        change = f"{'multiplies' if effect > 0 else 'divides'} the odds of {model.classes[why.towards]}"
        lines = [f"{name} {self._value(feature)} {change} by {math.exp(min(abs(effect), 50)):.3g}"]
        if model.features[feature].levels:
            shares = zip(model.classes, level_shares(model, feature, why.values[feature]), strict=True)
            return "\n".join([*lines, *(f"{share:.0%} of {label} cases have it" for label, share in shares)])
        for label, (low, _, middle, _, high) in zip(model.classes, model.ranges[feature], strict=True):
            lines.append(
                f"{label}: median {show_number(middle)}, 90% within {show_number(low)} to {show_number(high)}"
            )
        return "\n".join(lines)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (feature := self._at(event.y())) is not None:
            QToolTip.showText(event.globalPos(), plain_tip(self.sentence(feature)), self)
            return True
        return super().event(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._shown and (feature := self._at(event.position().y())) is not None:
            self.chosen.emit(self._shown[0].features[feature].name)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._shown:
            return
        first, last = event.rect().top() // self._step, event.rect().bottom() // self._step
        colours = class_colours(self._shown[0].folder.card)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place, feature in enumerate(self.order[first : last + 1], first):
                top, split = place * self._step, self.width() * _RANGES
                self._words(painter, QRectF(0, top, split, self._line), feature)
                self._ranges(painter, QRectF(4, top + self._line + 3, split - 8, 14), feature, colours)
                self._effect(
                    painter, QRectF(split + 14, top, self.width() - split - 14, self._step), feature, colours
                )

    def _at(self, y: float) -> int | None:
        place = int(y // self._step)
        return self.order[place] if 0 <= place < len(self.order) else None

    def _value(self, feature: int) -> str:
        assert self._shown
        model, why = self._shown
        return model.features[feature].show(why.values[feature])[:20]

    def _words(self, painter: QPainter, box: QRectF, feature: int) -> None:
        assert self._shown
        value, metrics = self._value(feature), self.fontMetrics()
        room = int(box.width()) - metrics.horizontalAdvance(value) - 8
        painter.setPen(self.palette().windowText().color())
        name = metrics.elidedText(self._shown[0].features[feature].name, Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(box, _LEFT, name)
        painter.drawText(box, _RIGHT, value)

    def _ranges(self, painter: QPainter, box: QRectF, feature: int, colours: list[QColor]) -> None:
        """A band for each class: pale for 90% of its cases, full for half. For a category, the share."""
        assert self._shown
        (model, why), height = self._shown, box.height() / len(colours)
        value, ranges = why.values[feature], model.ranges[feature]

        def band(label: int, start: float, end: float, alpha: int) -> None:
            across = (box.left() + start * box.width(), max((end - start) * box.width(), 2))
            painter.fillRect(
                QRectF(across[0], box.top() + label * height, across[1], height * 0.8),
                faded(colours[label], alpha),
            )

        if model.features[feature].levels:
            for label, share in enumerate(level_shares(model, feature, value)):
                band(label, 0, 1, 40)
                band(label, 0, share, 230)
            return
        known = np.append(ranges[~np.isnan(ranges)], [] if math.isnan(value) else value)
        low, width = (known.min(), np.ptp(known) or 1.0) if len(known) else (0.0, 1.0)
        for label, places in enumerate((ranges - low) / width):
            if not np.isnan(places).any():
                band(label, places[0], places[4], 80)
                band(label, places[1], places[3], 230)
        if not math.isnan(value):
            x, ink = box.left() + (value - low) / width * box.width(), self.palette().windowText().color()
            painter.setPen(QPen(ink, 1.5))
            painter.setBrush(ink)
            painter.drawLine(QPointF(x, box.top()), QPointF(x, box.bottom()))
            top = box.top()
            painter.drawPolygon(
                QPolygonF([QPointF(x - 2.5, top - 3), QPointF(x + 2.5, top - 3), QPointF(x, top)])
            )

    def _effect(self, painter: QPainter, box: QRectF, feature: int, colours: list[QColor]) -> None:
        assert self._shown
        why, middle = self._shown[1], box.center()
        effect, scale = why.contributions[feature], max(abs(why.contributions[self.order[0]]), _LEAST_SCALE)
        against = colours[1 - why.towards] if len(colours) == 2 else self.palette().placeholderText().color()
        bar = QRectF(middle.x(), middle.y() - 7, effect / scale * box.width() / 2, 14).normalized()
        painter.fillRect(bar, colours[why.towards] if effect > 0 else against)
        painter.setPen(self.palette().mid().color())
        painter.drawLine(QPointF(middle.x(), box.top()), QPointF(middle.x(), box.bottom()))
        painter.setPen(self.palette().placeholderText().color())
        if math.isnan(why.values[feature]):
            return
        half = box.width() / 2 + 5
        free = box.adjusted(0, 0, -half, 0) if effect > 0 else box.adjusted(half, 0, 0, 0)
        painter.drawText(free, _RIGHT if effect > 0 else _LEFT, f"{effect:+z.2f}".replace("-", "−"))
