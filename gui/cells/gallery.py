"""The gallery of an image's cells, worst first, and the bar that labels them."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QMenu, QToolButton, QVBoxLayout, QWidget

from engine.cells.bethesda import TERMS
from engine.workflows.cells.reading import Cell
from engine.workflows.cells.sheet import SET_ASIDE, Sheet
from gui.cells.cell_list import CellList, Crops
from gui.cells.shown_result import ShownResult
from gui.project.access import ProjectAccess
from gui.widgets.actions import action, button, fill
from gui.widgets.labels import text_label

_FILTERS: dict[str, Callable[[Sheet], NDArray[np.bool_]]] = {
    "All cells": lambda sheet: sheet.ranks != SET_ASIDE,
    "Abnormal": lambda sheet: sheet.ranks > 0,
    "In doubt": lambda sheet: sheet.open,
    "Labelled": lambda sheet: sheet.labelled,
    "Clusters": lambda sheet: sheet.clustered,
    "Set aside": lambda sheet: sheet.ranks == SET_ASIDE,
}

_BUTTONS = 6  # The squamous terms. The rest are in a menu.


class Gallery(QWidget):
    def __init__(self, shown: ShownResult, crops: Crops, labels: QWidget) -> None:
        super().__init__()
        self._shown = shown
        self.title = text_label(role="heading")
        self.title.setWordWrap(False)
        self.title.setMinimumWidth(0)
        self.filter, self.list = QComboBox(), CellList(shown, crops)
        self.filter.addItems(list(_FILTERS))
        self.filter.setAccessibleName("Which cells the gallery shows")
        self.filter.currentIndexChanged.connect(self._fill)
        head, layout = QHBoxLayout(), QVBoxLayout(self)
        head.addWidget(self.title)
        head.addSpacing(6)
        head.addWidget(self.filter)
        head.addStretch()
        head.addWidget(labels)
        layout.setContentsMargins(4, 2, 4, 0)
        layout.setSpacing(2)
        layout.addLayout(head)
        layout.addWidget(self.list)
        shown.changed.connect(self._fill)
        self._fill()

    def step(self, by: int) -> None:
        cells, current = self.list.rows.cells, self._shown.cell
        if not cells:
            return
        if current in cells:
            row = cells.index(current) + by
        else:  # None is chosen, or it has just left the filter: go on from where it would stand.
            row = (bisect_left(cells, _place(current), key=_place) if current else 0) - (by < 0)
        self._shown.choose([cells[row % len(cells)]])
        self.list.picked.emit(self._shown.cell)

    def _fill(self) -> None:
        sheet, wanted = self._shown.sheet, _FILTERS[self.filter.currentText()]
        cells = [sheet.cells[at] for at in np.flatnonzero(wanted(sheet)).tolist()] if sheet else []
        cells.sort(key=_place)
        self.title.setText(f"Worst first ({len(cells):,})" if sheet else "Worst first")
        self.list.empty = "There are none of these." if sheet else "The image's cells appear here."
        if sheet and sheet.reading.refused:
            self.list.empty = "No cell was judged, as this is not a Pap preparation."
        self.list.show_cells(cells)


def _place(cell: Cell) -> tuple[float, bool, bool, float]:
    """The sort key. In an abnormal class sure cells lead: clumps and debris score as high, but in doubt."""
    rank, passed, score = cell.order
    return rank, cell.is_doubtful and cell.verdict.rank > 0, passed, score


class LabelBar(QWidget):
    """The expert's Bethesda terms, as buttons and keys."""

    def __init__(self, access: ProjectAccess, shown: ShownResult) -> None:
        super().__init__()
        self._access, self._shown = access, shown
        self.terms: dict[str, QAction] = {}
        for number, (term, words) in enumerate(TERMS.items(), 1):
            made = action(
                self, term, partial(self._label, term), str(number % 10), tip=words[0].upper() + words[1:]
            )
            made.setCheckable(True)
            self.terms[term] = made
        self.clear = action(self, "Take the label away", partial(self._label, None), "X")
        terms = list(self.terms.values())
        self.menu = fill(
            QMenu("&Label", self), [*terms[:_BUTTONS], None, *terms[_BUTTONS:], None, self.clear]
        )
        self._more = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self._more.setText("Other ")
        self._more.setToolTip("Glandular terms, not epithelial, or no label")
        self._more.setMenu(fill(QMenu(self), [*terms[_BUTTONS:], None, self.clear]))
        self.caption = text_label(role="muted")
        self.caption.setWordWrap(False)
        self.caption.setMinimumWidth(0)

        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(2)
        for part in (self.caption, *(button(each, with_text=False) for each in terms[:_BUTTONS]), self._more):
            row.addWidget(part)
        for signal in (shown.changed, shown.selected):
            signal.connect(self._refresh)
        self._refresh()

    def _label(self, term: str | None) -> None:
        self._shown.label(term)
        self._refresh()

    def _refresh(self) -> None:
        sheet, chosen = self._shown.sheet, self._shown.chosen
        given = {sheet.term(cell) for cell in chosen} if sheet else set()
        usable = bool(chosen) and self._access.writable
        for term, each in self.terms.items():
            each.setEnabled(usable)
            each.setChecked(given == {term})
        self._more.setEnabled(usable)
        self.clear.setEnabled(usable and any(given))
        self.caption.setText(f"Label these {len(chosen):,} " if len(chosen) > 1 else "Your label ")
