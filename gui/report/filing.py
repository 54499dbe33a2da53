"""Making a case of files that have none, without leaving the report."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QListWidget, QListWidgetItem, QWidget

from gui.project.access import ProjectAccess
from gui.project.case_dialog import CaseDialog, new_case
from gui.project.catalogue import Catalogue
from gui.theme import TickDelegate
from gui.widgets.labels import show_problem

_CHECKED, _UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class FilingDialog(CaseDialog):
    """A new case and its files. Only the one in view starts ticked, as others may be another patient's."""

    def __init__(
        self,
        parent: QWidget,
        access: ProjectAccess,
        catalogue: Catalogue,
        in_view: int | None,
        then: Callable[[int], object],
    ) -> None:
        """`then` gets the new case's id."""
        super().__init__(parent, None, [case.accession for case in catalogue.cases])
        self._access, self._catalogue, self._then = access, catalogue, then
        self._loose = [each.entry for each in catalogue.listings.values() if each.entry.case_id is None]
        self.files = QListWidget()
        self.files.setUniformItemSizes(True)
        self.files.setItemDelegate(TickDelegate(self))
        self.files.setAccessibleName("The case's files")
        for entry in self._loose:
            item = QListWidgetItem(entry.name, self.files)
            item.setCheckState(_CHECKED if entry.id == in_view else _UNCHECKED)
        form = self.layout()
        assert isinstance(form, QFormLayout)
        form.insertRow(form.rowCount() - 2, "Its files", self.files)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def accept(self) -> None:
        ids = [
            entry.id for at, entry in enumerate(self._loose) if self.files.item(at).checkState() is _CHECKED
        ]
        if self._loose and not ids:
            show_problem(self.problem, "Tick the files that belong to this case.")
            return
        self._access.write(partial(new_case, self.case(), ids), self._then)
        self._catalogue.reload()
        super().accept()
