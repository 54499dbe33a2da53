"""Confirming a purge, and carrying it out."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QProgressBar, QVBoxLayout, QWidget

from engine.errors import explain
from engine.jobs import Job
from engine.project.project import Project
from engine.workflows.admin import purge
from engine.workflows.admin.purge import Purge
from gui.background import Background
from gui.project.session import ProjectSession
from gui.widgets.actions import dialog_buttons
from gui.widgets.labels import say, text_label

_WIDTH = 600


def ask_purge(
    session: ProjectSession, parent: QWidget, accession: str | None, names: Sequence[str] = ()
) -> None:
    planning = partial(purge.plan, accession=accession, names=names)
    session.access.read(planning, lambda planned: PurgeDialog(session, parent, planned).open())


class PurgeDialog(QDialog):
    def __init__(self, session: ProjectSession, parent: QWidget, planned: Purge) -> None:
        super().__init__(parent)
        self.setWindowTitle("Purge")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session, self._planned, self._working = session, planned, False
        self._background = Background(self)
        self.finished.connect(lambda: self._background.close())
        what = "this file" if len(planned.files) == 1 else "these files"
        self.title = text_label(
            f"Purge {f'case {planned.accession}' if planned.accession else what}?", "title"
        )
        self._goes_heading = text_label("Will be erased", "heading")
        self.goes, self.stays = text_label(_bullets(planned.goes)), text_label(_bullets(planned.stays))
        self.problem = text_label(role="warning")
        self.understood = QCheckBox("I &understand that this cannot be undone")
        self._bar = QProgressBar(maximum=0, textVisible=False)
        buttons = dialog_buttons()
        self.go = buttons.addButton("&Purge", QDialogButtonBox.ButtonRole.DestructiveRole)
        self.leave = buttons.addButton(QDialogButtonBox.StandardButton.Cancel)
        self.go.setEnabled(False)
        self.go.setAutoDefault(False)
        self.leave.setDefault(True)
        self.understood.toggled.connect(self.go.setEnabled)
        self.go.clicked.connect(self._purge)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.setSpacing(10)
        for part in (self.title, self._goes_heading, self.goes, text_label("Not erased", "heading")):
            column.addWidget(part)
        for other in (self.stays, self.problem, self.understood, self._bar, buttons):
            column.addWidget(other)
        self.problem.hide()
        self._bar.hide()
        self._fit()

    def reject(self) -> None:
        if not self._working:  # The window has no project until the purge hands it back.
            super().reject()

    def _fit(self) -> None:
        self.setFixedSize(_WIDTH, self.heightForWidth(_WIDTH))

    def _purge(self) -> None:
        if (project := self._session.access.project) is None:
            return
        self._working = True
        self.go.hide()
        self.understood.hide()
        self.leave.setEnabled(False)
        self._bar.show()
        # Closing ends every job that could write the case back, and drops it from views and undo stacks.
        self._session.close()
        work = partial(_purged, project.folder, project.author, self._planned)
        self._background.run(work, lambda outcome: self._done(*outcome), partial(self._done, None))

    def _done(self, project: Project | None, outcome: Purge | str) -> None:
        self._working = False
        if project:
            self._session.open(project)
        if isinstance(outcome, str):
            self.title.setText("The purge did not finish")
            say(self.problem, outcome)
        else:
            self.title.setText("Purged")
            self._goes_heading.setText("Erased")
            self.stays.setText(_bullets(outcome.stays))
        self._bar.hide()
        self.leave.setText("Close")
        self.leave.setEnabled(True)
        self.leave.setFocus()
        self._fit()


def _purged(folder: Path, author: str, planned: Purge) -> tuple[Project, Purge | str]:
    """Purge, and return the reopened project with the outcome or the sentence of a failure."""
    project = Project.open(folder)
    project.author = author
    try:
        return project, purge.purge(Job(), project, planned)
    except Exception as error:
        return project, explain(error)


def _bullets(sentences: Sequence[str]) -> str:
    return "\n".join(f"•  {sentence}" for sentence in sentences)
