"""Going to a cell, a tile or a row in its own workspace, as soon as its file has been read."""

from collections.abc import Mapping

from PySide6.QtCore import QObject

from engine.project.entries import Kind
from gui.project.session import ProjectSession
from gui.project.signals import Place
from gui.project.workspace import Workspace


def reveal(session: ProjectSession, image_id: int, place: Place = None) -> None:
    session.navigation.reveal(image_id, place)  # OLD NAME


class Jump(QObject):
    def __init__(self, session: ProjectSession, spaces: Mapping[Kind, Workspace]) -> None:
        """A workspace is looked up only when it is needed, as that may build it."""
        super().__init__(session)
        self._session, self._spaces = session, spaces
        self._goal: tuple[Kind, int, Place] | None = None
        self._heard: set[Kind] = set()
        session.navigation.place_wanted.connect(self.go)

    def go(self, image_id: int, place: Place) -> None:
        if listing := self._session.catalogue.listings.get(image_id):
            kind, self._goal = listing.entry.kind, None
            self._listen(kind)
            self._session.catalogue.file_selection(kind).select(image_id)
            self._session.navigation.wanted.emit(kind.value)
            self._goal = kind, image_id, place
            self._try()

    def _listen(self, kind: Kind) -> None:
        if kind not in self._heard:
            self._heard.add(kind)
            self._spaces[kind].file_read.connect(self._try)

    def _try(self) -> None:
        if self._goal:
            (kind, image_id, place), goal, self._goal = self._goal, self._goal, None
            current = self._session.catalogue.file_selection(kind).current
            if current and current.entry.id == image_id and not self._spaces[kind].show_place(place):
                self._goal = goal
