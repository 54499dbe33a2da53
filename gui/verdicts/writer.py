"""Storing what a reviewer does, and telling the other workspaces afterwards."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from engine.errors import explain
from engine.project.project import Project
from gui.project.session import ProjectSession


class Writer(QObject):
    failed = Signal()  # The view is ahead of the project, and must read it again.

    def __init__(self, session: ProjectSession, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._untold = session, False

    def write(self, work: Callable[[Project], object]) -> None:
        """In order, and without the view waiting for it."""

        def attempt(project: Project) -> str | None:
            try:
                work(project)
            except Exception as error:
                return explain(error)
            return None

        self._untold = True
        self._session.access.write(attempt, self._written)

    def tell_others(self) -> None:
        """Not after each verdict, as they would read a whole slide's cells again each time."""
        if self._untold:
            self._untold = False
            self._session.catalogue.reload()
            self._session.access.model_changed.emit()

    def _written(self, problem: str | None) -> None:
        if problem:
            self._session.notifier.fail("Review", f"That was not saved. {problem}")
            self.failed.emit()
