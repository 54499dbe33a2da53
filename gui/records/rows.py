"""A table's rows beside their verdicts, for Qt. It holds no copy, so a million rows cost one array."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

from engine.learning.splits import Ints
from engine.learning.verdict import percent
from engine.records.judging import OK, STATUSES, UNUSABLE
from engine.workflows.core.standing import Standing
from engine.workflows.records.analysis import Analysis
from engine.workflows.records.table_view import CHANCE, STATUS, VERDICT, Heading, chance_of, headings
from gui.records.colours import class_colours, faded
from gui.records.sheet import Sheet
from gui.verdicts.expert_box import GREEN
from gui.widgets.labels import plain_tip

Index = QModelIndex | QPersistentModelIndex

_Role = Qt.ItemDataRole
_DISPLAY, _EDIT, _TIP = _Role.DisplayRole, _Role.EditRole, _Role.ToolTipRole
_INK, _PAPER, _FONT, _ALIGN = (
    _Role.ForegroundRole,
    _Role.BackgroundRole,
    _Role.FontRole,
    _Role.TextAlignmentRole,
)
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_READABLE = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_WRITABLE = _READABLE | Qt.ItemFlag.ItemIsEditable
_TOP = QModelIndex()


class Rows(QAbstractTableModel):
    def __init__(self, sheet: Sheet, parent: QObject) -> None:
        super().__init__(parent)
        self._sheet = sheet
        self.analysis: Analysis | None = None
        self.headings: list[Heading] = []
        self.order: Ints = np.empty(0, np.int64)  # The table's row at each place in the view.
        self._colours: list[QColor] = []
        self._standings: dict[int, Standing] = {}
        self._bold = QFont()
        self._bold.setWeight(QFont.Weight.DemiBold)
        sheet.edited.connect(self.repaint)

    def show(self, analysis: Analysis | None, order: Ints) -> None:
        self.beginResetModel()
        self.analysis, self.order, self.headings = analysis, order, headings(analysis) if analysis else []
        self._colours = class_colours(analysis.model.folder.card) if analysis else []
        self.endResetModel()

    def repaint(self) -> None:
        """An edited row keeps its place, even if it no longer fits the order or the filter."""
        if self.analysis and (analysis := self._sheet.analysis):
            self.analysis, self._colours = analysis, class_colours(analysis.model.folder.card)
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.order) - 1, len(self.headings) - 1))

    def show_standings(self, standings: dict[int, Standing]) -> None:
        """The experts' verdicts, by row. They are shown in place of the model's."""
        self._standings = standings
        if self.headings and len(self.order):
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.order) - 1, len(self.headings) - 1))

    def place_of(self, row: int | None) -> int | None:
        return next(iter(np.flatnonzero(self.order == row).tolist()), None)

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if role == _ALIGN and orientation == Qt.Orientation.Horizontal and 0 <= section < len(self.headings):
            return _RIGHT if self.headings[section].numeric else None
        if role != _DISPLAY or section < 0:
            return None
        if orientation == Qt.Orientation.Vertical:
            return str(self.order[section] + 1) if section < len(self.order) else None
        return self.headings[section].title if section < len(self.headings) else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        own = index.isValid() and self.headings[index.column()].column
        return _WRITABLE if own and self._sheet.editable else _READABLE

    def setData(self, index: Index, value: Any, role: int = _EDIT) -> bool:
        if column := self.headings[index.column()].column:
            self._sheet.edit(int(self.order[index.row()]), column, str(value).strip())
        return bool(column)

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if self.analysis is None or not index.isValid():
            return None
        row, heading = int(self.order[index.row()]), self.headings[index.column()]
        if heading.key == VERDICT and row in self._standings:
            return self._expert(self._standings[row], self.analysis.judged.label(row), role)
        if heading.column is None:
            return self._verdict(self.analysis, row, heading.key, role)
        column = self.analysis.table.named[heading.column]
        if role in (_DISPLAY, _EDIT):
            return column.cells[row]
        if role == _ALIGN:
            return _RIGHT if heading.numeric else None
        was = self.analysis.table.originals.get((row, column.name))
        if was is not None and role == _TIP:
            return plain_tip(f"Edited from “{was}”.")
        if role == _PAPER and was is not None:
            return faded(QApplication.palette().color(QPalette.ColorRole.Highlight), 70)
        if role == _PAPER and heading.numeric and np.isnan(column.amounts[row]):
            return faded(_warning(), 50)
        return self._bold if role == _FONT and was is not None else None

    def _expert(self, standing: Standing, called: str | None, role: int) -> Any:
        if role == _DISPLAY:
            return standing.label or "disputed"
        if role == _TIP:
            given = "; ".join(f"{each.reviewer}: {each.label}" for each in standing.verdicts)
            return plain_tip(f"{given}. The model: {called or 'no verdict'}.")
        if role == _PAPER:
            return faded(GREEN, 70)
        return self._bold if role == _FONT else None

    def _verdict(self, analysis: Analysis, row: int, key: str, role: int) -> Any:
        verdicts = analysis.judged
        status = verdicts.statuses[row]
        if role == _TIP:
            return plain_tip(verdicts.notes[row]) if row in verdicts.notes else None
        if key == STATUS and role == _ALIGN:
            return Qt.AlignmentFlag.AlignCenter
        if key == STATUS:
            return (
                STATUSES[status].value
                if role == _DISPLAY
                else _warning()
                if role == _INK and status != OK
                else None
            )
        if status == UNUSABLE:
            return None
        if role == _DISPLAY:
            return verdicts.label(row) if key == VERDICT else percent(float(chance_of(analysis, row)))
        if role == _INK:
            return self._colours[verdicts.calls[row]]
        if role == _ALIGN and key == CHANCE:
            return _RIGHT
        return self._bold if role == _FONT and key == VERDICT else None


def _warning() -> QColor:
    return QApplication.palette().color(QPalette.ColorRole.LinkVisited)
