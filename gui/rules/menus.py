"""The Rules page's menus: whole knowledge bases in and out, and the transfer file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QMenu, QMessageBox, QWidget

from engine.project.entries import Kind
from engine.reasoning.knowledge import Knowledge
from engine.review.rules import edits
from engine.review.rules.edits import Plan
from engine.workflows.admin import transfer
from engine.workflows.admin.transfer import SUFFIX, Contents
from engine.workflows.core.service import reasoner_of
from engine.workflows.core.versions import DEFAULT_KIND
from engine.workflows.evolution.export import export
from gui.choosing import ONTOLOGIES, ask_file, ask_target
from gui.project.access import ProjectAccess
from gui.project.reviewer import reviewer_name
from gui.project.signals import Notifier
from gui.rules.preview import PreviewDialog
from gui.widgets.actions import action, fill
from gui.widgets.labels import text_label
from gui.widgets.messages import tell
from ontology.check import check

_FILES = {"Evidia transfer files": (SUFFIX,)}
_WHAT = (
    "One file will hold this project's knowledge base, its set parameters, and its own models and classes. "
    "It holds no image, case, verdict or reviewer.\n\n"
    "The models lose what they remember of single patients, and predict "
    "as before. A records model then shows no similar cases and cannot be retrained. A cell model keeps a "
    "nameless row of numbers for each training cell, as it classifies by them."
)


class ProtegeMenu(QMenu):
    def __init__(
        self,
        access: ProjectAccess,
        notifier: Notifier,
        page: QWidget,
        propose: Callable[[Callable[..., Plan]], object],
    ) -> None:
        super().__init__(page)
        self._access, self._notifier, self._page, self._propose = access, notifier, page, propose
        self._kind, self.built_in = DEFAULT_KIND, list[QAction]()
        self.export = action(page, "Export for Protégé…", self._export, "Ctrl+E")
        self.importing = action(page, "Import an OWL file…", self._ask_file, "Ctrl+I")
        self.offer(self._kind)

    def offer(self, kind: Kind) -> None:
        """List an engine's built-in knowledge bases."""
        self._kind = kind
        self.clear()
        self.built_in = [
            action(self, f"Go to {words}…", partial(self.take, source))
            for source, words in reasoner_of(kind).knowledge.built_in.items()
        ]
        fill(self, [self.export, self.importing, None, *self.built_in])

    def take(self, source: str | Path) -> None:
        store = reasoner_of(self._kind).knowledge

        def planned(now: Knowledge) -> Plan:
            stuck = [rule.name for rule in check(source).rules if rule.obstacle and rule.enabled]
            return edits.importing(now, store.read(source, stuck))

        self._propose(planned)

    def _ask_file(self) -> None:
        if path := ask_file(self._page, "Import a knowledge base", ONTOLOGIES):
            self.take(path)

    def _export(self) -> None:
        if target := ask_target(self._page, "Export for Protégé", self._kind.value, ONTOLOGIES):
            write = partial(export, target=target, kind=self._kind)
            self._access.read(write, lambda _: self._notifier.message.emit(f"Saved {target}"))


class TransferMenu(QMenu):
    imported = Signal()

    def __init__(self, access: ProjectAccess, page: QWidget) -> None:
        super().__init__(page)
        self._access, self._page = access, page
        self.sending = action(page, "Save rules, parameters and models as one file…", self._ask, "Ctrl+Alt+E")
        self.receiving = action(page, "Import a transfer file…", self._choose, "Ctrl+Alt+I")
        fill(self, [self.sending, self.receiving])

    def receive(self, file: Path) -> None:
        self._access.run(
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
            self._access.run(
                "Saving the transfer file", transfer.pack, target, with_patient_data, on_done=sent
            )

    def _choose(self) -> None:
        if path := ask_file(self._page, "Import a transfer file", _FILES):
            self.receive(path)

    def _show(self, file: Path, contents: Contents) -> None:
        def unpack(reason: str) -> None:
            author = reviewer_name()
            self._access.run(
                "Importing", transfer.unpack, file, reason, author, on_done=lambda _: self.imported.emit()
            )

        again = " Images keep their results until they are analysed again." if contents.models else ""
        note = text_label(contents.sentence + again, "muted")
        dialog = PreviewDialog(self._page, f"Import {file.name}", contents.changes, contents.warnings, note)
        dialog.applied.connect(unpack)
        dialog.open()
