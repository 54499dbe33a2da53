"""The list of an image's annotations.

The selection is the document's alone, and the model paints it: Qt's own selection model needs seconds
for tens of thousands of scattered rows.
"""

import math
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QHeaderView, QTableView

from engine.box import Box
from gui.annotate.class_list import swatch
from gui.annotate.document import NOTHING
from gui.annotate.tool_context import ToolContext
from gui.annotate.wording import size_text, title
from gui.theme import icon

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_ANSWERED = {
    _Role.DisplayRole,
    _Role.DecorationRole,
    _Role.TextAlignmentRole,
    _Role.BackgroundRole,
    _Role.ForegroundRole,
}
_LOCK_WIDTH = 22
CONTEXT = 200  # A small object is shown within at least this many image pixels.


class _Model(QAbstractTableModel):
    def __init__(self, context: ToolContext, parent: QTableView) -> None:
        super().__init__(parent)
        self.slots = NOTHING
        self._layer = context.layer
        self._lock = icon("mdi6.lock")

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.slots)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 2

    def refresh(self) -> None:
        """Add or remove rows at the end, which unlike a reset keeps the scroll position."""
        slots, before = self._layer.document.index.live(), len(self.slots)
        if len(slots) > before:
            self.beginInsertRows(_ROOT, before, len(slots) - 1)
            self.slots = slots
            self.endInsertRows()
        elif len(slots) < before:
            self.beginRemoveRows(_ROOT, len(slots), before - 1)
            self.slots = slots
            self.endRemoveRows()
        self.slots = slots

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        if role not in _ANSWERED:
            return None
        document, slot, first = self._layer.document, self.slots[index.row()], index.column() == 0
        one = document.index.objects[slot] if slot < len(document.index.objects) else None
        if one is None:  # Asked in the middle of `refresh`.
            return None
        if role == _Role.DisplayRole:
            return title(one) if first else size_text(one, self._layer.mpp)
        if role == _Role.DecorationRole:
            if first:
                return swatch(self._layer.colour(one.label, one.colour).name())
            return self._lock if one.locked else None
        if role == _Role.TextAlignmentRole:
            return None if first else Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        place = document.selected.searchsorted(slot)
        if place == len(document.selected) or document.selected[place] != slot:
            return None
        palette = QApplication.palette()
        return palette.highlight() if role == _Role.BackgroundRole else palette.highlightedText()


class ObjectList(QTableView):
    """The list. It is a table view, since a list view would lay out every row."""

    def __init__(self, context: ToolContext) -> None:
        super().__init__()
        self._context = context
        self._model = _Model(context, self)
        self._anchor = 0  # Where a Shift-click's range starts.
        self.setModel(self._model)
        self.setAccessibleName("Annotations")
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setMinimumHeight(60)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(1, self.fontMetrics().horizontalAdvance("000,000 µm²") + 14 + _LOCK_WIDTH)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 5)
        context.store.objects_changed.connect(self._model.refresh)
        context.store.selection_changed.connect(self._follow_selection)
        context.layer.changed.connect(self.viewport().update)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self.rowAt(int(event.position().y()))
        if row < 0:
            self._context.layer.document.select(NOTHING)
        else:
            self._pick(row, event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._show(self.rowAt(int(event.position().y())))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self.currentIndex().row()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._show(row)
            return
        super().keyPressEvent(event)
        if self.currentIndex().row() != row:
            self._pick(self.currentIndex().row(), event.modifiers() & Qt.KeyboardModifier.ShiftModifier)

    def keyboardSearch(self, search: str) -> None:
        """Do nothing: letters are the tools' keys, and Qt's search would read every row."""

    def _pick(self, row: int, held: Qt.KeyboardModifier) -> None:
        self._context.viewer.controls.interrupt()
        document, slots = self._context.layer.document, self._model.slots
        if held & Qt.KeyboardModifier.ShiftModifier:
            document.select(slots[min(row, self._anchor) : max(row, self._anchor) + 1])
        elif held & Qt.KeyboardModifier.ControlModifier:
            document.toggle(slots[row : row + 1])
        else:
            document.select(slots[row : row + 1])
        self.setCurrentIndex(self._model.index(row, 0))

    def _show(self, row: int) -> None:
        if row >= 0:
            edges = self._context.layer.document.index.edges[self._model.slots[row]]
            centre, size = (edges[:2] + edges[2:]) / 2, np.maximum(edges[2:] - edges[:2], CONTEXT)
            self._context.viewer.show_box(Box(*map(math.floor, centre - size / 2), *map(math.ceil, size)))

    def _follow_selection(self) -> None:
        selected = self._context.layer.document.selected
        if len(selected) == 1:
            self._anchor = int(self._model.slots.searchsorted(selected[0]))
            self.setCurrentIndex(self._model.index(self._anchor, 0))
