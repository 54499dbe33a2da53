"""The cases whose reports hold the current row, and the menu that changes them."""

from functools import partial

from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QWidget

from engine.project.entries import Case, ImageEntry
from engine.project.project import Project
from engine.tables.table import Table
from engine.words import listed
from engine.workflows.records.case_rows import case_table, cases_by_row, choose_rows
from gui.project.access import ProjectAccess
from gui.project.catalogue import Catalogue
from gui.records.open_table import OpenTable
from gui.widgets.actions import literal
from gui.widgets.labels import text_label


class RowCases(QWidget):
    def __init__(self, access: ProjectAccess, catalogue: Catalogue, open_table: OpenTable) -> None:
        super().__init__()
        self._access, self._catalogue, self._open_table, self._generation = access, catalogue, open_table, 0
        self._cases: dict[int, list[Case]] | None = None  # By row; None until they have been read.
        self.words, self.choose = text_label(role="muted"), QPushButton("Row's case")
        self.choose.setToolTip("A row with a case's number or patient as its id is that case's already.")
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill)
        self.choose.setMenu(self.menu)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.words, 1)
        layout.addWidget(self.choose)
        for signal in (open_table.changed, open_table.edited, catalogue.listed):
            signal.connect(self._read)
        open_table.explained.connect(self._show)
        self._show()

    def _read(self) -> None:
        open_table, self._generation = self._open_table, self._generation + 1
        if open_table.entry and open_table.analysis and not open_table.busy and self._catalogue.cases:
            work = partial(_cases, open_table.entry, open_table.analysis.table)
            self._access.read(work, partial(self._take, self._generation))
        else:
            self._take(self._generation, None)

    def _take(self, generation: int, cases: dict[int, list[Case]] | None) -> None:
        if generation == self._generation:
            self._cases = cases
            self._show()

    def _own(self) -> list[Case]:
        row = self._open_table.row
        return self._cases.get(row, []) if self._cases and row is not None else []

    def _show(self) -> None:
        open_table, names = self._open_table, [case.accession for case in self._own()]
        self.words.setText(f"In the report of case {listed(names)}" if names else "In no case's report")
        self.choose.setEnabled(open_table.editable)
        self.setVisible(self._cases is not None and open_table.row is not None)

    def _fill(self) -> None:
        """List the cases in the menu, the row's own and the table's first."""
        self.menu.clear()
        entry, own = self._open_table.entry, self._own()
        if entry is None or self._open_table.row is None:
            return
        for case in sorted(
            self._catalogue.cases, key=lambda case: (case not in own, case.id != entry.case_id)
        ):
            name = " · ".join(filter(None, (case.accession, case.patient)))
            action = self.menu.addAction(literal(name), partial(self._change, case, False, case not in own))
            action.setCheckable(True)
            action.setChecked(case in own)
            if case.id == entry.case_id:
                words = literal(f"Give every row to {case.accession}")
                self.menu.addAction(words, partial(self._change, case, True, True))
                self.menu.addSeparator()

    def _change(self, case: Case, every: bool, held: bool) -> None:
        entry, analysis, row = self._open_table.entry, self._open_table.analysis, self._open_table.row
        if entry and analysis and row is not None:
            table, rows = analysis.table, range(len(analysis.table)) if every else [row]
            self._catalogue.write_and_reload(
                lambda p: choose_rows(p, case_table(p, entry, table), case, rows, held)
            )


def _cases(entry: ImageEntry, table: Table, project: Project) -> dict[int, list[Case]]:
    return cases_by_row(project, case_table(project, entry, table))
