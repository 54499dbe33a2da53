"""The known cases most like the current row, and its place among all of them."""

import math

import numpy as np
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHBoxLayout,
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from engine.records.explanation import Explanation
from engine.records.model import RecordsModel
from engine.tables.numbers import show_number
from gui.records.case_map import CaseMap
from gui.records.colours import class_colours, faded
from gui.records.sheet import Sheet
from gui.widgets.labels import text_label
from gui.widgets.layout import column

_FEATURES = 2  # Of the strongest, shown for each case.


class Neighbours(QWidget):
    def __init__(self, sheet: Sheet) -> None:
        super().__init__()
        self._sheet = sheet
        self._mapped: RecordsModel | None = None
        self.heading = text_label(role="heading")
        self.cases = QTableWidget()
        self.cases.setShowGrid(False)
        self.cases.setWordWrap(False)
        self.cases.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.cases.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.cases.verticalHeader().hide()
        self.cases.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.cases.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.map = CaseMap()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.addWidget(column(0, 4, self.heading, self.cases), 3)
        layout.addWidget(self.map, 2)
        sheet.explained.connect(self.refresh)

    def recolour(self) -> None:
        self._mapped = None
        self.refresh()

    def refresh(self) -> None:
        model, why = self._sheet.model, self._sheet.explanation
        if model is None or why is None:
            self.heading.setText("Most similar known cases")
            self.cases.setRowCount(0)
            self.map.mark([], [])
            return
        if model is not self._mapped:
            self._draw_map(model)
        self.map.mark(why.place, model.on_map(model.embeddings[[one.case for one in why.similar]]))
        seen = " (this row is one of them)" if any(one.same for one in why.similar) else ""
        self.heading.setText(
            f"Most similar known cases{seen}" if why.similar else "This model came without its known cases"
        )
        self._list(model, why)

    def _draw_map(self, model: RecordsModel) -> None:
        self._mapped, places = model, model.on_map(model.embeddings)
        colours = enumerate(class_colours(model.folder.card))
        self.map.show_cases([(places[model.known.labels == n], faded(colour, 150)) for n, colour in colours])

    def _list(self, model: RecordsModel, why: Explanation) -> None:
        strongest = why.strongest[:_FEATURES]
        colours = dict(zip(model.classes, class_colours(model.folder.card), strict=True))

        def shown(values: np.ndarray) -> list[str]:
            pairs = ((model.features[feature].levels, values[feature]) for feature in strongest)
            return [
                "" if math.isnan(v) else levels[int(v)] if levels else show_number(v) for levels, v in pairs
            ]

        lines = [["★ this row", "", *shown(why.values)]]
        lines += [[one.name[:24], one.label, *shown(model.known.values[one.case])] for one in why.similar]
        self.cases.setColumnCount(len(lines[0]))
        self.cases.setRowCount(len(lines))
        self.cases.setHorizontalHeaderLabels(
            ["Case", "Diagnosis", *(model.features[f].name for f in strongest)]
        )
        for row, texts in enumerate(lines):
            for place, text in enumerate(texts):
                item = QTableWidgetItem(text)
                if place == 1 and row:
                    item.setForeground(colours[text])
                self.cases.setItem(row, place, item)
