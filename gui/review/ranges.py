"""A record's values against each class's range, in as many columns as fit."""

import math

from PySide6.QtCore import QEvent, QRectF
from PySide6.QtGui import QHelpEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QToolTip, QWidget

from engine.records.explanation import Explanation
from engine.records.model import RecordsModel
from gui.records.colours import class_colours
from gui.records.reasons import Reasons
from gui.widgets.labels import plain_tip

_NARROWEST, _GAP, _EFFECT = 290, 26, 92


class Ranges(Reasons):
    """The features keep the model's order, which is the same for every record and so gives nothing away."""

    def __init__(self) -> None:
        super().__init__()
        self.shows_effects = False

    def show_record(self, model: RecordsModel, why: Explanation, effects: bool) -> None:
        self.shows_effects = effects
        self.show_reasons(model, why)
        self.setAccessibleName("The record's values")
        self._fit()

    def sentence(self, feature: int) -> str:
        assert self._shown
        if self.shows_effects:
            return super().sentence(feature)
        value = f"{self._shown[0].features[feature].name} {self._value(feature)}"
        return "\n".join([value, *super().sentence(feature).splitlines()[1:]])

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            under = (each for each in self.order if self._box(each).contains(event.pos()))
            QToolTip.showText(event.globalPos(), "".join(map(plain_tip, map(self.sentence, under))), self)
            return True
        return QWidget.event(self, event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._shown:
            return
        colours = class_colours(self._shown[0].folder.card)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for feature in self.order:
                if not (box := self._box(feature)).intersects(event.rect()):
                    continue
                left = box.adjusted(0, 0, -_EFFECT if self.shows_effects else 0, 0)
                self._words(painter, QRectF(left.x(), left.y(), left.width(), self._line), feature)
                bands = QRectF(left.x() + 4, left.y() + self._line + 3, left.width() - 8, 14)
                self._ranges(painter, bands, feature, colours)
                if self.shows_effects:
                    self._effect(painter, box.adjusted(left.width() + 8, 0, 0, -8), feature, colours)

    def _columns(self) -> int:
        return max(1, min((self.width() + _GAP) // (_NARROWEST + _GAP), math.ceil(len(self.order) / 10)))

    def _rows(self) -> int:
        return max(1, math.ceil(len(self.order) / self._columns()))

    def _box(self, feature: int) -> QRectF:
        (across, down), pitch = divmod(feature, self._rows()), (self.width() + _GAP) / self._columns()
        return QRectF(across * pitch, down * (self._step + 8), pitch - _GAP, self._step + 8)

    def _fit(self) -> None:
        self.setFixedHeight(self._rows() * (self._step + 8))
