"""A table's rows beside their verdicts, with search, filter and sorting."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QComboBox,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from engine.learning.splits import Ints
from engine.learning.verdict import percent
from engine.records.judging import OK, STATUSES, UNUSABLE
from engine.workflows.core.standing import Standing
from engine.workflows.records.analysis import Analysis, summary
from engine.workflows.records.table_view import (
    CHANCE,
    STATUS,
    VERDICT,
    Heading,
    RowQuery,
    chance_of,
    headings,
    select_rows,
)
from gui.project.access import ProjectAccess
from gui.project.signals import Notifier
from gui.records.colours import class_colours, faded
from gui.records.open_table import OpenTable
from gui.verdicts.expert_box import GREEN
from gui.widgets.labels import plain_tip, text_label

Index = QModelIndex | QPersistentModelIndex

_Role = Qt.ItemDataRole
_DISPLAY, _EDIT, _TIP = _Role.DisplayRole, _Role.EditRole, _Role.ToolTipRole
_FOREGROUND, _BACKGROUND = _Role.ForegroundRole, _Role.BackgroundRole
_FONT, _ALIGN = _Role.FontRole, _Role.TextAlignmentRole
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_READABLE = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_WRITABLE = _READABLE | Qt.ItemFlag.ItemIsEditable
_TOP = QModelIndex()

_MEASURED_ROWS, _MEASURED_COLUMNS = 20, 60


class RowsModel(QAbstractTableModel):
    """The rows and verdicts, for Qt. It holds no copy, so a million rows cost one array."""

    def __init__(self, open_table: OpenTable, parent: QObject) -> None:
        super().__init__(parent)
        self._open_table = open_table
        self.analysis: Analysis | None = None
        self.headings: list[Heading] = []
        self.order: Ints = np.empty(0, np.int64)  # The table's row at each place in the view.
        self._colours: list[QColor] = []
        self._standings: dict[int, Standing] = {}
        self._bold = QFont()
        self._bold.setWeight(QFont.Weight.DemiBold)
        open_table.edited.connect(self.repaint)

    def show(self, analysis: Analysis | None, order: Ints) -> None:
        self.beginResetModel()
        self.analysis, self.order, self.headings = analysis, order, headings(analysis) if analysis else []
        self._colours = class_colours(analysis.model.folder.card) if analysis else []
        self.endResetModel()

    def repaint(self) -> None:
        """Show new values or colours. An edited row keeps its place, whatever the order and filter."""
        if self.analysis and (analysis := self._open_table.analysis):
            self.analysis, self._colours = analysis, class_colours(analysis.model.folder.card)
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.order) - 1, len(self.headings) - 1))

    def show_standings(self, standings: dict[int, Standing]) -> None:
        """Show the experts' verdicts, by row, in place of the model's."""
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
        return _WRITABLE if own and self._open_table.editable else _READABLE

    def setData(self, index: Index, value: Any, role: int = _EDIT) -> bool:
        if column := self.headings[index.column()].column:
            self._open_table.edit(int(self.order[index.row()]), column, str(value).strip())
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
        if role == _BACKGROUND and was is not None:
            return faded(QApplication.palette().color(QPalette.ColorRole.Highlight), 70)
        if role == _BACKGROUND and heading.numeric and np.isnan(column.amounts[row]):
            return faded(_warning(), 50)
        return self._bold if role == _FONT and was is not None else None

    def _expert(self, standing: Standing, called: str | None, role: int) -> Any:
        if role == _DISPLAY:
            return standing.label or "disputed"
        if role == _TIP:
            given = "; ".join(f"{each.reviewer}: {each.label}" for each in standing.verdicts)
            return plain_tip(f"{given}. The model: {called or 'no verdict'}.")
        if role == _BACKGROUND:
            return faded(GREEN, 70)
        return self._bold if role == _FONT else None

    def _verdict(self, analysis: Analysis, row: int, key: str, role: int) -> Any:
        verdicts = analysis.judged
        status = verdicts.statuses[row]
        if role == _TIP:
            return plain_tip(verdicts.notes[row]) if row in verdicts.notes else None
        if key == STATUS:
            if role == _FOREGROUND and status != OK:
                return _warning()
            return {_DISPLAY: STATUSES[status].value, _ALIGN: Qt.AlignmentFlag.AlignCenter}.get(_Role(role))
        if status == UNUSABLE:
            return None
        if role == _DISPLAY:
            return verdicts.label(row) if key == VERDICT else percent(float(chance_of(analysis, row)))
        if role == _FOREGROUND:
            return self._colours[verdicts.calls[row]]
        if role == _ALIGN and key == CHANCE:
            return _RIGHT
        return self._bold if role == _FONT and key == VERDICT else None


def _warning() -> QColor:
    return QApplication.palette().color(QPalette.ColorRole.LinkVisited)


class RowsView(QWidget):
    def __init__(self, access: ProjectAccess, notifier: Notifier, open_table: OpenTable) -> None:
        super().__init__()
        self._access, self._notifier, self._open_table = access, notifier, open_table
        self.query = RowQuery()
        self._sorted_by: tuple[str | None, bool] = (None, False)
        self.rows, self.summary = RowsModel(open_table, self), text_label()
        self.search = QLineEdit(placeholderText="Find an id", clearButtonEnabled=True)
        self.search.setMaximumWidth(150)
        self.search.textChanged.connect(lambda words: self.ask(words=words))
        self.filter = QComboBox(minimumContentsLength=14)
        self.filter.activated.connect(lambda at: self.ask(doubted=at == 1, called=at - 2 if at > 1 else None))

        self.table = QTableView(wordWrap=False, showGrid=False)
        self.table.setAlternatingRowColors(True)
        self.table.setModel(self.rows)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        triggers = QAbstractItemView.EditTrigger  # Not any key: a slip of the hand must not change a value.
        self.table.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.table.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.table.selectionModel().currentRowChanged.connect(self._chosen)
        down, across = self.table.verticalHeader(), self.table.horizontalHeader()
        down.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        down.setDefaultSectionSize(self.fontMetrics().height() + 7)
        for header in (down, across):
            header.setHighlightSections(False)
        across.setSortIndicatorShown(True)
        across.setSortIndicatorClearable(True)
        across.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        across.sortIndicatorChanged.connect(self._sort)

        bar, layout = QHBoxLayout(), QVBoxLayout(self)
        bar.addWidget(self.summary, 1)
        bar.addWidget(self.filter)
        bar.addWidget(self.search)
        layout.setContentsMargins(6, 6, 6, 0)
        layout.addLayout(bar)
        layout.addWidget(self.table)
        open_table.changed.connect(self._changed)
        open_table.edited.connect(self._summarise)

    def ask(self, **changes: Any) -> None:
        self.query = query = replace(self.query, **changes)
        if analysis := self._open_table.analysis:
            self._access.read(lambda _: select_rows(analysis, query), partial(self._show, analysis, query))

    def next_doubted(self, by: int) -> None:
        """Go to the next or the previous row that needs a look."""
        if self.rows.analysis and (verdicts := self.rows.analysis.verdicts):
            places = np.flatnonzero(verdicts.statuses[self.rows.order] != OK)
            now = self.table.currentIndex().row()
            ahead = places[places > now] if by > 0 else places[places < now][::-1]
            if len(ahead):
                self.table.selectRow(int(ahead[0]))
            else:
                self._notifier.message.emit("No more rows are for review in that direction")

    def edit_feature(self, feature: str) -> None:
        """Open the editor on that feature's cell in the current row."""
        column = self.rows.analysis.match.columns.get(feature) if self.rows.analysis else None
        place = self.rows.place_of(self._open_table.row)
        if column and place is not None:
            index = self.rows.index(place, [heading.column for heading in self.rows.headings].index(column))
            self.table.setCurrentIndex(index)
            self.table.scrollTo(index)
            if self._open_table.editable:
                self.table.edit(index)

    def _changed(self) -> None:
        analysis = self._open_table.analysis
        if analysis is None:
            self.query = RowQuery()
            self.search.clear()
            self.table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
            self.rows.show(None, np.empty(0, np.int64))
        elif not self._open_table.busy:
            self.filter.clear()
            self.filter.addItems(["All rows", "For review", *(f"Called {c}" for c in analysis.model.classes)])
            self.filter.setCurrentIndex(self.query.doubted)
            self.filter.setEnabled(analysis.verdicts is not None)
            self.ask(called=None)

    def _show(self, analysis: Analysis, query: RowQuery, order: Ints) -> None:
        now = self._open_table.analysis
        if query != self.query or now is None or now.roles is not analysis.roles:
            return
        before, column = self.rows.headings, max(self.table.currentIndex().column(), 0)
        self.rows.show(now, order)
        if before != self.rows.headings:
            self._fit_columns(now)
        if (place := self.rows.place_of(self._open_table.row)) is not None or len(order):
            self.table.setCurrentIndex(self.rows.index(place or 0, min(column, len(self.rows.headings) - 1)))
        if (query.sort, query.descending) != self._sorted_by:
            self._sorted_by = query.sort, query.descending
            self.table.scrollToTop()
        self._summarise()

    def _fit_columns(self, analysis: Analysis) -> None:
        width = self.fontMetrics().horizontalAdvance
        for place, heading in enumerate(self.rows.headings[:_MEASURED_COLUMNS]):
            texts = analysis.model.classes if heading.key == VERDICT else ["unusable"]
            if heading.column:
                texts = analysis.table.named[heading.column].cells[:_MEASURED_ROWS].tolist()
            longest = max([*texts, ""], key=len)[:40]
            self.table.setColumnWidth(place, min(max(width(heading.title), width(longest)) + 24, 220))

    def _summarise(self) -> None:
        if analysis := self._open_table.analysis:
            count, shown = len(analysis.table), len(self.rows.order)
            text = summary(analysis.verdicts) if analysis.verdicts else f"{count:,} rows, not judged"
            self.summary.setText(text if shown == count else f"{shown:,} shown of {text}")

    def _sort(self, section: int, order: Qt.SortOrder) -> None:
        key = self.rows.headings[section].key if 0 <= section < len(self.rows.headings) else None
        self.ask(sort=key, descending=order == Qt.SortOrder.DescendingOrder)

    def _chosen(self, index: QModelIndex) -> None:
        if index.isValid() and self._open_table.analysis and not self._open_table.busy:
            self._open_table.select(int(self.rows.order[index.row()]))
