"""The table of rows and verdicts, with its search and filter."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from engine.learning.splits import Ints
from engine.records.judging import OK
from engine.workflows.records.analysis import Analysis, summary
from engine.workflows.records.table_view import VERDICT, RowQuery, select_rows
from gui.project.session import ProjectSession
from gui.records.rows import Rows
from gui.records.sheet import Sheet
from gui.widgets.labels import text_label

_MEASURED_ROWS, _MEASURED_COLUMNS = 20, 60


class RowsView(QWidget):
    def __init__(self, session: ProjectSession, sheet: Sheet) -> None:
        super().__init__()
        self._session, self._sheet, self.query = session, sheet, RowQuery()
        self._sorted_by: tuple[str | None, bool] = (None, False)
        self.rows, self.summary = Rows(sheet, self), text_label()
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
        sheet.changed.connect(self._changed)
        sheet.edited.connect(self._summarise)

    def ask(self, **changes: Any) -> None:
        self.query = query = replace(self.query, **changes)
        if analysis := self._sheet.analysis:
            self._session.read(lambda _: select_rows(analysis, query), partial(self._show, analysis, query))

    def next_doubted(self, by: int) -> None:
        """Go to the next or the previous row that needs a look."""
        if self.rows.analysis and (verdicts := self.rows.analysis.verdicts):
            places, now = (
                np.flatnonzero(verdicts.statuses[self.rows.order] != OK),
                self.table.currentIndex().row(),
            )
            ahead = places[places > now] if by > 0 else places[places < now][::-1]
            if len(ahead):
                self.table.selectRow(int(ahead[0]))
            else:
                self._session.message.emit("No more rows are for review in that direction")

    def edit_feature(self, feature: str) -> None:
        """Open the editor on that feature's cell in the current row."""
        column = self.rows.analysis.match.columns.get(feature) if self.rows.analysis else None
        place = self.rows.place_of(self._sheet.row)
        if column and place is not None:
            index = self.rows.index(place, [heading.column for heading in self.rows.headings].index(column))
            self.table.setCurrentIndex(index)
            self.table.scrollTo(index)
            if self._sheet.editable:
                self.table.edit(index)

    def _changed(self) -> None:
        analysis = self._sheet.analysis
        if analysis is None:
            self.query = RowQuery()
            self.search.clear()
            self.table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
            self.rows.show(None, np.empty(0, np.int64))
        elif not self._sheet.busy:
            self.filter.clear()
            self.filter.addItems(["All rows", "For review", *(f"Called {c}" for c in analysis.model.classes)])
            self.filter.setCurrentIndex(self.query.doubted)
            self.filter.setEnabled(analysis.verdicts is not None)
            self.ask(called=None)

    def _show(self, analysis: Analysis, query: RowQuery, order: Ints) -> None:
        now = self._sheet.analysis
        if query != self.query or now is None or now.roles is not analysis.roles:
            return
        before, column = self.rows.headings, max(self.table.currentIndex().column(), 0)
        self.rows.show(now, order)
        if before != self.rows.headings:
            self._fit_columns(now)
        if (place := self.rows.place_of(self._sheet.row)) is not None or len(order):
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
        if analysis := self._sheet.analysis:
            count, shown = len(analysis.table), len(self.rows.order)
            text = summary(analysis.verdicts) if analysis.verdicts else f"{count:,} rows, not judged"
            self.summary.setText(text if shown == count else f"{shown:,} shown of {text}")

    def _sort(self, section: int, order: Qt.SortOrder) -> None:
        key = self.rows.headings[section].key if 0 <= section < len(self.rows.headings) else None
        self.ask(sort=key, descending=order == Qt.SortOrder.DescendingOrder)

    def _chosen(self, index: QModelIndex) -> None:
        if index.isValid() and self._sheet.analysis and not self._sheet.busy:
            self._sheet.select(int(self.rows.order[index.row()]))
