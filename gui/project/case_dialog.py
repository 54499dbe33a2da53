"""Entering a specimen's details."""

from collections.abc import Collection, Sequence

from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from engine.errors import EvidiaError
from engine.project.cases import read_date
from engine.project.entries import Case
from engine.project.project import Project
from gui.widgets.actions import dialog_buttons
from gui.widgets.labels import show_problem, text_label


class CaseDialog(QDialog):
    def __init__(self, parent: QWidget, case: Case | None, taken: Collection[str]) -> None:
        """`taken` holds the accession numbers of the other cases."""
        super().__init__(parent)
        self.setWindowTitle("Edit case" if case else "New case")
        self.setMinimumWidth(400)
        self._id, self._taken = case.id if case else 0, {accession.casefold() for accession in taken}
        case = case or Case(0, "")
        self.accession, self.patient, self.site = map(QLineEdit, (case.accession, case.patient, case.site))
        self.patient.setPlaceholderText("Keeps their cases together")
        self.side = QComboBox(editable=True)
        self.side.addItems(["", "left", "right", "bilateral"])
        self.side.setCurrentText(case.side)
        self.collected = QLineEdit(case.collected.isoformat() if case.collected else "")
        self.collected.setPlaceholderText("YYYY-MM-DD")
        self.problem = text_label(role="warning")
        buttons = dialog_buttons(
            QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self._save)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("Accession number", self.accession)
        form.addRow("Patient", self.patient)
        form.addRow("Site", self.site)
        form.addRow("Side", self.side)
        form.addRow("Date", self.collected)
        form.addRow(self.problem)
        form.addRow(buttons)

    def case(self) -> Case:
        fields = (self.accession.text(), self.patient.text(), self.site.text(), self.side.currentText())
        accession, patient, site, side = (text.strip() for text in fields)
        typed = self.collected.text().strip()
        return Case(self._id, accession, patient, site, side, read_date(typed) if typed else None)

    def _save(self) -> None:
        try:
            accession = self.case().accession
        except EvidiaError as error:
            show_problem(self.problem, str(error))
            return
        if not accession:
            show_problem(self.problem, "A case needs an accession number.")
        elif accession.casefold() in self._taken:
            show_problem(self.problem, f"There is already a case {accession}.")
        else:
            self.accept()


def new_case(typed: Case, ids: Sequence[int], project: Project) -> int:
    """Add the case, and file the images `ids` under it."""
    made = project.cases.add(typed.accession, typed.patient, typed.site, typed.side, typed.collected)
    project.images.move(ids, made.id)
    return made.id
