"""What the window asks of an engine's workspace."""

from collections.abc import Sequence

from PySide6.QtCore import SignalInstance
from PySide6.QtGui import QAction, QHideEvent
from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from engine.project.entries import ImageEntry, Kind
from gui.preferences import Preferences
from gui.project.browser import Browser
from gui.project.session import ProjectSession
from gui.project.signals import Place as Place


class Workspace(QSplitter):
    """Its actions and menus show, and their keys work, only while it is in view."""

    kind: Kind
    browser: Browser  # New files go under the case that it shows.
    file_read: SignalInstance  # Its own sign that the file in view has been read.
    tool_groups: Sequence[Sequence[QAction]] = ()
    file_actions: Sequence[QAction | None] = ()  # None is a separator.
    menus: Sequence[QMenu] = ()

    def __init__(self, session: ProjectSession, preferences: Preferences) -> None:
        super().__init__(childrenCollapsible=False)
        self._session, self.file_selection = session, session.catalogue.file_selection(self.kind)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        if self.file_selection.current and not event.spontaneous():
            self._session.navigation.came_from = self.kind

    def make_trainer(self) -> QWidget:
        """Its panel in the Models workspace, with a signal `trained` that carries the new `ModelFolder`."""
        raise NotImplementedError

    def analyse_files(self, entries: Sequence[ImageEntry]) -> None:
        """With the model in force."""
        raise NotImplementedError

    def show_place(self, place: Place) -> bool:
        """Go to a place in the file in view. False while that is still being read."""
        return True

    def warm_up(self, demo: bool) -> None:
        """It is in view for the first time: load what the first file will need."""

    def analyse_demo(self) -> None:
        """The demo project has just been opened."""

    def recolour(self) -> None:
        """The theme has changed."""

    def shutdown(self) -> None:
        """The project is closed. Leave no thread."""
        self.browser.thumbnails.close()
