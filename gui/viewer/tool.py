"""The base class of the viewer's tools."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from gui.viewer.camera import Camera


@dataclass(frozen=True)
class Pointer:
    """Where the mouse is, in image pixels, and which keys are held."""

    x: float
    y: float
    shift: bool = False
    control: bool = False
    alt: bool = False

    @property
    def xy(self) -> tuple[float, float]:
        return self.x, self.y


class Tool:
    """Receives the left button. This base class takes nothing, so that dragging pans."""

    cursor = Qt.CursorShape.ArrowCursor
    shows_tips = True

    def press(self, at: Pointer) -> bool:
        """Return True to get `drag` and `release`. Else a drag pans, and a press in place is a `click`."""
        return False

    def drag(self, at: Pointer) -> None: ...

    def release(self, at: Pointer) -> None: ...

    def click(self, at: Pointer) -> None: ...

    def double_click(self, at: Pointer) -> bool:
        """Return False to have it treated as another press."""
        return False

    def hover(self, at: Pointer | None) -> None:
        """The pointer moved with no button down, or left the view."""

    def wanted_keys(self) -> tuple[Qt.Key, ...]:
        """The keys that go to `key` just now, ahead of any shortcut."""
        return ()

    def key(self, key: Qt.Key) -> None: ...

    def finish(self) -> None:
        """Keep whatever is in progress: the tool or the image is about to change."""

    def paint(self, painter: QPainter, camera: Camera) -> None:
        """Draw the work in progress, in screen coordinates."""
