"""Verdicts from and to a table. What a table leaves unsaid is asked for."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QInputDialog, QWidget

from engine.project.places import TABLE_SUFFIXES
from engine.words import counted
from engine.workflows.review.columns import Question
from engine.workflows.review.importing import Imported, Request, import_or_ask
from engine.workflows.review.listing import export_verdicts
from gui.choosing import SPREADSHEETS, ask_file, ask_target
from gui.project.access import ProjectAccess
from gui.project.reviewer import reviewer_name
from gui.project.signals import Notifier
from gui.widgets.actions import action, button
from gui.widgets.messages import tell

_PROBLEMS_SHOWN = 3


class VerdictTables(QWidget):
    imported = Signal()

    def __init__(self, access: ProjectAccess, notifier: Notifier) -> None:
        super().__init__()
        self._access, self._notifier = access, notifier
        self.importing = action(
            self, "Import verdicts…", self._choose, "Ctrl+I", "mdi6.file-import", "Read verdicts from a table"
        )
        self.exporting = action(
            self,
            "Export verdicts…",
            self._ask_target,
            "Ctrl+E",
            "mdi6.table-arrow-right",
            "Save all verdicts",
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        for each in (self.importing, self.exporting):
            layout.addWidget(button(each))
        layout.addStretch()

    def offer(self, any_verdict: bool) -> None:
        self.importing.setEnabled(self._access.writable)
        self.exporting.setEnabled(any_verdict)

    def _choose(self) -> None:
        if path := ask_file(self, "Import verdicts", {"Tables": TABLE_SUFFIXES}):
            self._import(Request(path))

    def _import(self, request: Request) -> None:
        self._access.run("Importing verdicts", import_or_ask, request, on_done=partial(self._done, request))

    def _done(self, request: Request, outcome: Imported | Question) -> None:
        if isinstance(outcome, Question):
            self._ask(request, outcome)
            return
        problems = [
            each.replace(str(request.path), request.path.name, 1) for each in outcome.problems.values()
        ]
        parts, offer = [outcome.sentence, *outcome.notes, *problems[:_PROBLEMS_SHOWN]], None
        if outcome.addable:
            parts.append(f"For {counted(outcome.addable, 'row')}, the analysis has no such cell or tile.")
            offer = "&Keep those too", partial(self._import, replace(request, add=True))
        details = problems if len(problems) > _PROBLEMS_SHOWN else ()
        tell(self, "Import verdicts", "\n\n".join(parts), details, offer)
        self.imported.emit()

    def _ask(self, request: Request, question: Question) -> None:
        def answered(text: str) -> None:
            answer: dict[str, Any] = {question.part: text}
            self._import(replace(request, **answer))

        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle(f"Import {request.path.name}")
        dialog.setLabelText(question.text)
        dialog.setComboBoxItems(question.choices)
        if question.part == "reviewer":
            dialog.setComboBoxEditable(True)
            dialog.setTextValue(reviewer_name())
        dialog.textValueSelected.connect(answered)
        dialog.open()

    def _ask_target(self) -> None:
        def saved(count: int) -> None:
            self._notifier.message.emit(f"Saved {counted(count, 'verdict')} to {target}")

        if target := ask_target(self, "Export verdicts", "verdicts", SPREADSHEETS):
            self._access.run("Exporting verdicts", export_verdicts, target, on_done=saved)
