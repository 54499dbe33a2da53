"""The transfer file, from the window."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QMenu, QMessageBox, QWidget

from engine.workflows.admin import transfer
from engine.workflows.admin.transfer import SUFFIX, Contents
from gui.choosing import ask_file, ask_target
from gui.project.reviewer import reviewer_name
from gui.project.session import ProjectSession
from gui.rules.preview import PreviewDialog
from gui.widgets.actions import action, fill
from gui.widgets.labels import text_label
from gui.widgets.messages import tell

_FILES = {"Evidia transfer files": (SUFFIX,)}
_WHAT = (
    "One file will hold this project's knowledge base, its set parameters and its own models. It holds no "
    "image, case, verdict or reviewer.\n\nThe models lose what they remember of single patients, and predict "
    "as before. A records model then shows no similar cases and cannot be retrained. A cell model keeps a "
    "nameless row of numbers for each training cell, as it classifies by them."
)


class TransferMenu(QMenu):
    imported = Signal()

    def __init__(self, session: ProjectSession, page: QWidget) -> None:
        super().__init__(page)
        self._session, self._page = session, page
        self.sending = action(page, "Save rules, parameters and models as one file…", self._ask, "Ctrl+Alt+E")
        self.receiving = action(page, "Import a transfer file…", self._choose, "Ctrl+Alt+I")
        fill(self, [self.sending, self.receiving])

    def receive(self, file: Path) -> None:
        self._session.access.run(
            "Reading the transfer file", transfer.inspect, file, on_done=partial(self._show, file)
        )

    def _ask(self) -> None:
        box = QMessageBox(QMessageBox.Icon.NoIcon, "Transfer", _WHAT, parent=self._page)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        whole = QCheckBox("Include &patient data: the models' training records, with their ids", box)
        box.setCheckBox(whole)
        box.setStandardButtons(QMessageBox.StandardButton.Save | QMessageBox.StandardButton.Cancel)
        box.accepted.connect(lambda: self._send(whole.isChecked()))
        box.open()

    def _send(self, with_patient_data: bool) -> None:
        def sent(contents: Contents) -> None:
            tell(
                self._page,
                "Transfer",
                "\n\n".join([f"Saved {target}.", contents.sentence, *contents.warnings]),
            )

        if target := ask_target(self._page, "Save a transfer file", "tuned", _FILES):
            self._session.access.run(
                "Saving the transfer file", transfer.pack, target, with_patient_data, on_done=sent
            )

    def _choose(self) -> None:
        if path := ask_file(self._page, "Import a transfer file", _FILES):
            self.receive(path)

    def _show(self, file: Path, contents: Contents) -> None:
        def unpack(reason: str) -> None:
            author = reviewer_name()
            self._session.access.run(
                "Importing", transfer.unpack, file, reason, author, on_done=lambda _: self.imported.emit()
            )

        again = " Images keep their results until they are analysed again." if contents.models else ""
        note = text_label(contents.sentence + again, "muted")
        dialog = PreviewDialog(self._page, f"Import {file.name}", contents.changes, contents.warnings, note)
        dialog.applied.connect(unpack)
        dialog.open()
