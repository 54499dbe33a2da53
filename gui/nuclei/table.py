"""The table of the nuclei that count. It holds only their order, so a million rows cost one array."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QHeaderView, QTableView

from engine.nuclei.scores import GRADES, UNGRADED
from engine.nuclei.table import TYPES
from gui.nuclei.shown_count import LatestWork, ShownCount
from gui.nuclei.tally import MEASURED, Rows, Tally, titled

Index = QModelIndex | QPersistentModelIndex

_Role = Qt.ItemDataRole
_TOP = QModelIndex()
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_HEADINGS = {"type": "Type", "grade": "Grade", "dab": ""} | {
    key: titled(each) for key, each in MEASURED.items()
}
_HEADINGS["corrected"] = "Corrected"
_KEYS = list(_HEADINGS)


class NucleusRows(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tally: Tally | None = None
        self.order: Rows = np.empty(0, np.intp)  # The nucleus at each place in the view.
        self.marked = np.empty(0, bool)  # For each nucleus, whether it is selected.

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.order)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(_KEYS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        shown = role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
        return _HEADINGS[_KEYS[section]] if shown else None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.DisplayRole and self.tally:
            key = _KEYS[index.column()]
            return _text(key, _column(self.tally, key)[self.order[index.row()]].item())
        if role == _Role.TextAlignmentRole and _KEYS[index.column()] in MEASURED:
            return _RIGHT
        if role == _Role.BackgroundRole and self.marked[self.order[index.row()]]:
            tint = QColor(QApplication.palette().highlight().color())
            tint.setAlpha(110)
            return tint
        return None


class NucleusTable(QTableView):
    """What is selected elsewhere is only tinted here: Qt's selection cannot hold scattered thousands."""

    picked = Signal(int)  # The one nucleus that was selected here.

    def __init__(self, shown: ShownCount) -> None:
        super().__init__(wordWrap=False)
        self._shown, self.rows, self.sorting = shown, NucleusRows(self), LatestWork(self)
        self._selecting = False
        self.setModel(self.rows)
        self.setTabKeyNavigation(False)
        self.setAccessibleName("Nuclei")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 5)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSortIndicator(-1, Qt.SortOrder.DescendingOrder)
        self.setSortingEnabled(True)
        header.sortIndicatorChanged.connect(self._sort)
        for column, heading in enumerate(_HEADINGS.values()):
            self.setColumnWidth(column, max(85, self.fontMetrics().horizontalAdvance(heading) + 28))
        self.selectionModel().selectionChanged.connect(self._select)
        shown.changed.connect(self._sort)
        shown.selected.connect(self._follow)

    def step(self, by: int) -> None:
        """Select the next nucleus in the table's order, or the previous one."""
        if len(order := self.rows.order):
            marked = np.flatnonzero(self.rows.marked[order])
            place = int(np.clip(marked[0] + by if len(marked) else 0, 0, len(order) - 1))
            self._shown.select(order[place : place + 1])
            self.picked.emit(int(order[place]))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._shown.select()
        super().keyPressEvent(event)

    def _sort(self) -> None:
        header, tally = self.horizontalHeader(), self._shown.tally
        column, falling = (
            header.sortIndicatorSection(),
            header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder,
        )
        if tally is None or column < 0:
            self.sorting.drop()
            self._show(tally, tally.rows if tally else self.rows.order[:0])
        else:
            self.sorting.run(partial(_sorted, tally, _KEYS[column], falling), partial(self._show, tally))

    def _show(self, tally: Tally | None, order: Rows) -> None:
        if tally is not self._shown.tally:
            return
        resized = len(order) != len(self.rows.order)
        if resized:
            self.rows.beginResetModel()
        self.rows.tally, self.rows.order = tally, order
        self._mark()
        if resized:
            self.rows.endResetModel()
        for key in ("grade", "dab"):
            self.setColumnHidden(_KEYS.index(key), not (tally and tally.is_graded))

    def _mark(self) -> None:
        tally = self.rows.tally
        self.rows.marked = np.zeros(len(tally.x) if tally else 0, bool)
        if tally is self._shown.tally:
            self.rows.marked[self._shown.selection] = True
        if not self._selecting:
            self.selectionModel().reset()  # It emits nothing.
        self.viewport().update()

    def _follow(self) -> None:
        self._mark()
        if not self._selecting and (marked := self.rows.marked[self.rows.order]).any():
            self.scrollTo(self.rows.index(int(marked.argmax()), max(0, self.columnAt(1))))

    def _select(self) -> None:
        if self.rows.tally is not self._shown.tally:  # Its rows are being sorted.
            return
        selection, order = self.selectionModel().selection(), self.rows.order
        spans = (selection.at(at) for at in range(selection.size()))
        rows = np.concatenate([order[:0], *(order[span.top() : span.bottom() + 1] for span in spans)])
        self._selecting = True
        self._shown.select(rows)
        self._selecting = False
        if len(rows) == 1:
            self.picked.emit(int(rows[0]))


def _column(tally: Tally, key: str) -> NDArray:
    if key == "corrected":
        return tally.count.corrected
    return tally.grades if key == "grade" else tally.count.nuclei[key]


def _text(key: str, value: Any) -> str:
    if key == "type":
        return str(TYPES[value])
    if key == "grade":
        return "" if value == UNGRADED else str(GRADES[value])
    if key == "corrected":
        return "yes" if value else ""
    decimals = 0 if key == "neighbours" else 1 if "µm" in MEASURED[key].unit else 2
    return "" if np.isnan(value) else f"{value:z.{decimals}f}"


def _sorted(tally: Tally, key: str, falling: bool) -> Rows:
    values = _column(tally, key)[tally.rows].astype(np.float32)
    return tally.rows[np.argsort(-values if falling else values, kind="stable")]
