"""The state that the window's workspaces share. A view takes only the parts of it that it needs."""

from PySide6.QtCore import QObject

from engine.project.entries import Case, Kind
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
        # OLD NAMES BEGIN
        self.opened = self.access.opened
        self.closing = self.access.closing
        self.model_changed = self.access.model_changed
        self.read = self.access.read
        self.write = self.access.write
        self.after_pending = self.access.after_pending
        self.remember = self.access.remember
        self.submit = self.access.submit
        self.run = self.access.run
        self.listed = self.catalogue.listed
        self.listing_changed = self.catalogue.listing_changed
        self.listings = self.catalogue.listings
        self.file_selection = self.catalogue.file_selection
        self.write_and_reload = self.catalogue.write_and_reload
        self.reload = self.catalogue.reload
        self.refresh = self.catalogue.refresh
        self.look_again = self.catalogue.look_again
        self.relist_soon = self.catalogue.relist_soon
        self.add = self.catalogue.add
        self.message = self.notifier.message
        self.failed = self.notifier.failed
        self.fail = self.notifier.fail
        self.wanted = self.navigation.wanted
        self.analysis_wanted = self.navigation.analysis_wanted
        self.retraining_wanted = self.navigation.retraining_wanted
        self.rule_wanted = self.navigation.rule_wanted
        self.combination_wanted = self.navigation.combination_wanted

    @property
    def project(self) -> Project | None:
        return self.access.project

    @property
    def writable(self) -> bool:
        return self.access.writable

    @property
    def cases(self) -> list[Case]:
        return self.catalogue.cases

    @property
    def came_from(self) -> Kind | None:
        return self.navigation.came_from

    @came_from.setter
    def came_from(self, kind: Kind | None) -> None:
        self.navigation.came_from = kind

    # OLD NAMES END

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
