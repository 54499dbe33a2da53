"""A list of verdicts, or of the items on which they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtWidgets import QApplication, QHeaderView, QTableView

from engine.project.anchor import Anchor
from engine.project.verdict import ExpertVerdict
from gui.widgets.labels import plain_tip

Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole


@dataclass(frozen=True)
class Line:
    anchor: Anchor
    cells: tuple[str, ...]
    tip: str
    verdict: ExpertVerdict | None = None  # None for a difference.

    @property
    def key(self) -> tuple[object, ...]:
        """The same after an amendment."""
        given = self.verdict
        return (
            (self.anchor, given.settles or given.reviewer, given.ended and given.id)
            if given
            else (self.anchor,)
        )


class VerdictList(QTableView):
    picked = Signal()

    def __init__(self, headings: dict[str, int]) -> None:
        """`headings` gives each column's width. The last takes what is left."""
        super().__init__(wordWrap=False, showGrid=False)
        self._rows = _Rows(list(headings), self)
        self.setModel(self._rows)
        self.setAlternatingRowColors(True)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        across = self.horizontalHeader()
        across.setStretchLastSection(True)
        across.setHighlightSections(False)
        across.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for column, width in enumerate(headings.values()):
            self.setColumnWidth(column, width)
        self.selectionModel().currentRowChanged.connect(self.picked)

    @property
    def lines(self) -> Sequence[Line]:
        return self._rows.lines

    @property
    def line(self) -> Line | None:
        at = self.currentIndex().row()
        return self.lines[at] if at >= 0 else None

    def show_lines(self, lines: Sequence[Line]) -> None:
        """The current line stays so. If it has gone, the one in its place is."""
        key, at, scrolled = (
            self.line and self.line.key,
            self.currentIndex().row(),
            self.verticalScrollBar().value(),
        )
        self._rows.beginResetModel()
        self._rows.lines = lines
        self._rows.endResetModel()
        self.verticalScrollBar().setValue(scrolled)
        at = next(
            (place for place, line in enumerate(lines) if line.key == key), min(max(at, 0), len(lines) - 1)
        )
        self.setCurrentIndex(self._rows.index(at, 0))

    def step(self, by: int) -> None:
        if 0 <= (at := self.currentIndex().row() + by) < len(self.lines):
            self.setCurrentIndex(self._rows.index(at, 0))

    def keyboardSearch(self, search: str) -> None:
        """A label's key that is switched off must not move the selection instead."""


class _Rows(QAbstractTableModel):
    def __init__(self, headings: list[str], parent: QTableView) -> None:
        super().__init__(parent)
        self._headings = headings
        self.lines: Sequence[Line] = ()

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.lines)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        shown = role == _Role.DisplayRole and orientation is Qt.Orientation.Horizontal
        return self._headings[section] if shown else None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        line = self.lines[index.row()]
        if role == _Role.DisplayRole:
            return line.cells[index.column()]
        if role == _Role.ToolTipRole:
            return plain_tip(line.tip)
        if role == _Role.FontRole and line.verdict and line.verdict.ended:
            font = QApplication.font()
            font.setStrikeOut(True)
            return font
        return None
