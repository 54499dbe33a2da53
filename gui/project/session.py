"""The state that the window's workspaces share. A view takes only the parts of it that it needs."""

from PySide6.QtCore import QObject

from engine.project.entries import Kind
from engine.project.project import Project
from gui.jobs.engine import Engine
from gui.project.access import ProjectAccess
from gui.project.catalogue import Catalogue
from gui.project.reviewer import Reviewer
from gui.project.signals import Navigation, Notifier


class ProjectSession(QObject):
    def __init__(self, engine: Engine, parent: QObject) -> None:
        super().__init__(parent)
        self.engine = engine
        self.notifier = Notifier(self)
        self.navigation = Navigation(self)
        self.access = ProjectAccess(engine, self.notifier, self)
        self.catalogue = Catalogue(self.access, self.notifier, self.navigation, self)
        self.reviewer = Reviewer(self.access, self)

    def open(self, project: Project, skipped: Kind | None = None) -> None:
        """Take over `project`. Each engine but `skipped` returns to the file that it last showed."""
        self.close()
        self.access.open(project)
        self.catalogue.resume(skipped)

    def close(self) -> None:
        project = self.access.release()
        self.catalogue.clear()
        if project:
            project.close()
