"""The cases whose reports hold the current row, and the menu that changes them."""

from functools import partial

from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QWidget

from engine.project.entries import Case, ImageEntry
from engine.project.project import Project
from engine.tables.table import Table
from engine.words import listed
from engine.workflows.records.case_rows import case_table, cases_by_row, choose_rows
from gui.project.session import ProjectSession
from gui.records.sheet import Sheet
from gui.widgets.actions import literal
from gui.widgets.labels import text_label


class RowCases(QWidget):
    def __init__(self, session: ProjectSession, sheet: Sheet) -> None:
        super().__init__()
        self._session, self._sheet, self._turn = session, sheet, 0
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
        for signal in (sheet.changed, sheet.edited, session.listed):
            signal.connect(self._read)
        sheet.explained.connect(self._show)
        self._show()

    def _read(self) -> None:
        sheet, self._turn = self._sheet, self._turn + 1
        if sheet.entry and sheet.analysis and not sheet.busy and self._session.cases:
            work = partial(_cases, sheet.entry, sheet.analysis.table)
            self._session.read(work, partial(self._take, self._turn))
        else:
            self._take(self._turn, None)

    def _take(self, turn: int, cases: dict[int, list[Case]] | None) -> None:
        if turn == self._turn:
            self._cases = cases
            self._show()

    def _own(self) -> list[Case]:
        row = self._sheet.row
        return self._cases.get(row, []) if self._cases and row is not None else []

    def _show(self) -> None:
        sheet, names = self._sheet, [case.accession for case in self._own()]
        self.words.setText(f"In the report of case {listed(names)}" if names else "In no case's report")
        self.choose.setEnabled(sheet.editable)
        self.setVisible(self._cases is not None and sheet.row is not None)

    def _fill(self) -> None:
        """The row's own cases and the table's come first."""
        self.menu.clear()
        entry, own = self._sheet.entry, self._own()
        if entry is None or self._sheet.row is None:
            return
        for case in sorted(self._session.cases, key=lambda case: (case not in own, case.id != entry.case_id)):
            name = " · ".join(filter(None, (case.accession, case.patient)))
            action = self.menu.addAction(literal(name), partial(self._change, case, False, case not in own))
            action.setCheckable(True)
            action.setChecked(case in own)
            if case.id == entry.case_id:
                words = literal(f"Give every row to {case.accession}")
                self.menu.addAction(words, partial(self._change, case, True, True))
                self.menu.addSeparator()

    def _change(self, case: Case, every: bool, held: bool) -> None:
        entry, analysis, row = self._sheet.entry, self._sheet.analysis, self._sheet.row
        if entry and analysis and row is not None:
            table, rows = analysis.table, range(len(analysis.table)) if every else [row]
            self._session.write_and_reload(
                lambda p: choose_rows(p, case_table(p, entry, table), case, rows, held)
            )


def _cases(entry: ImageEntry, table: Table, project: Project) -> dict[int, list[Case]]:
    return cases_by_row(project, case_table(project, entry, table))
