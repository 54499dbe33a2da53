"""A layer drawn over the image."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QPainter

from gui.viewer.camera import Camera


class Overlay(QObject):
    """The viewer keeps what its overlays drew until the view moves or one of them emits `changed`."""

    changed = Signal()

    _visible = True

    @property
    def visible(self) -> bool:
        return self._visible

    @visible.setter
    def visible(self, visible: bool) -> None:
        if visible != self._visible:
            self._visible = visible
            self.changed.emit()

    def paint(self, painter: QPainter, camera: Camera) -> None:
        """`painter` is in screen coordinates; its state is saved and restored by the caller."""
        raise NotImplementedError

    def describe(self, x: float, y: float) -> str | None:
        """Plain text about the image point under the pointer."""
        return None
