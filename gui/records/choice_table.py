"""A table of text in which one column is chosen from a list. It makes no widget for each row."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractItemModel, QAbstractTableModel, QModelIndex, Qt, QTimer, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QComboBox,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from gui.records.rows_view import Index
from gui.widgets.labels import plain_tip

_Role = Qt.ItemDataRole
_TOP = QModelIndex()
_CHOICE = 1  # The column that is chosen.


class Choices(QAbstractTableModel):
    chosen = Signal(int, int)  # The row, and the place in `options`.

    def __init__(self, titles: Sequence[str], parent: QWidget) -> None:
        super().__init__(parent)
        self.titles = titles
        self.rows: Sequence[Sequence[str]] = ()
        self.options: Sequence[str] = ()
        self.warned: set[int] = set()

    def show(self, rows: Sequence[Sequence[str]], options: Sequence[str], warned: set[int]) -> None:
        """Show these rows. With no `options`, nothing can be changed."""
        if len(rows) == len(self.rows) > 0:  # The view keeps its place.
            self.rows, self.options, self.warned = rows, options, warned
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, len(self.titles) - 1))
        else:
            self.beginResetModel()
            self.rows, self.options, self.warned = rows, options, warned
            self.endResetModel()

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        wanted = role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.titles[section] if wanted else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        open_ = index.column() == _CHOICE and self.options
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable if open_ else super().flags(index)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        text, open_ = self.rows[index.row()][index.column()], index.column() == _CHOICE and self.options
        if role == _Role.ForegroundRole and (open_ or index.row() in self.warned):
            ink = QPalette.ColorRole.LinkVisited if index.row() in self.warned else QPalette.ColorRole.Link
            return QApplication.palette().color(ink)
        if role == _Role.ToolTipRole:
            return plain_tip(text) if text else None
        return {_Role.DisplayRole: f"{text} ▾" if open_ else text, _Role.EditRole: text}.get(_Role(role))


class _Chooser(QStyledItemDelegate):
    def __init__(self, choices: Choices) -> None:
        super().__init__(choices)
        self._choices = choices

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        box, row = QComboBox(parent), index.row()
        box.addItems(list(self._choices.options))
        box.setCurrentIndex(box.findText(index.data(_Role.EditRole)))
        box.activated.connect(lambda: self.closeEditor.emit(box))
        box.activated.connect(lambda place: self._choices.chosen.emit(row, place))
        QTimer.singleShot(0, box, box.showPopup)
        return box

    def setEditorData(self, editor: QWidget, index: Index) -> None:
        """The editor was filled when it was made."""

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        """Only an activated option counts, and it is signalled."""


class ChoiceTable(QTableView):
    def __init__(self, widths: dict[str, int]) -> None:
        """`widths` names the columns, of which the second is chosen."""
        super().__init__(showGrid=False, wordWrap=False)
        self.setAlternatingRowColors(True)
        self.choices = Choices(list(widths), self)
        self.setModel(self.choices)
        self.setItemDelegateForColumn(_CHOICE, _Chooser(self.choices))
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.EditKeyPressed)
        self.clicked.connect(self._open)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for place, width in enumerate(widths.values()):
            self.setColumnWidth(place, width)

    def _open(self, index: QModelIndex) -> None:
        if index.flags() & Qt.ItemFlag.ItemIsEditable:
            self.edit(index)
