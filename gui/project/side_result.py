"""The base class of an engine's stored result for the image in a side view."""

from functools import partial
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from engine.project.entries import ImageEntry
from engine.project.project import Project
from gui.project.side_view import SideView

T = TypeVar("T")


class SideResult(QObject, Generic[T]):
    """It is read only while the view shows it. Nothing in a side view can be selected or corrected."""

    changed = Signal()

    def __init__(self, side: SideView) -> None:
        super().__init__(side)
        self._side = side
        self.result: T | None = None
        self._turn = 0  # An answer to an earlier turn never reaches the view.
        side.left.connect(lambda: self._show(self._turn, None))
        side.results_outdated.connect(self._reload)

    def read(self, project: Project, entry: ImageEntry) -> T | None:
        """Read it on the project's thread. One that is out of date is None, as no panel here could say so."""
        raise NotImplementedError

    def _reload(self) -> None:
        self._turn += 1
        if (entry := self._side.entry) and self._side.results.isChecked():
            self._side.access.read(partial(self.read, entry=entry), partial(self._show, self._turn))
        else:
            self._show(self._turn, None)

    def _show(self, turn: int, result: T | None) -> None:
        if turn == self._turn:
            self.result = result
            self.changed.emit()
