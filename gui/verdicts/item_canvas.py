"""A point or a tile in its image. A picture that was read ahead shows at once, and the image follows."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCursor, QImage, QPainter, QResizeEvent
from PySide6.QtWidgets import QToolTip

from engine.box import Box
from engine.imaging.reader import open_image
from engine.imaging.source import ImageSource
from engine.project.entries import ImageEntry
from gui.background import Background
from gui.verdicts.colours import paint_brackets, pen
from gui.viewer.camera import Camera, rect_of
from gui.viewer.commands import ViewCommands
from gui.viewer.display import PLAIN
from gui.viewer.overlay import Overlay
from gui.viewer.viewer import Viewer
from gui.widgets.pixels import to_image

_OPEN_AFTER_MS = 200  # An item that is passed over faster than this never opens its image.
_POINT_VIEW = 90.0  # µm along the view's shorter side: a large cell, with neighbours to compare it with.
_BRACKET = 9.0  # µm from a nucleus's centre: clear of any but a giant one.
_ASSUMED_MPP = 0.25  # It only frames a point, and is never shown.
_LARGEST = 1400  # Pixels along a picture's side.
_MAP_OPACITY = 0.55


@dataclass(frozen=True)
class ItemPicture:
    entry: ImageEntry
    place: tuple[float, float] | Box
    mpp: float  # It may be an assumed one.
    around: Box
    image: QImage  # Of `around`.


def read_picture(
    entry: ImageEntry, place: tuple[float, float] | Box, mpp: float | None = None
) -> ItemPicture:
    """Read an item with as much of its surroundings as a view shows."""
    mpp, bounds = mpp or _ASSUMED_MPP, entry.info.bounds
    if isinstance(place, Box):
        x, y = place.x + place.width / 2, place.y + place.height / 2
        width, height = 2.0 * place.width, 1.5 * place.height
    else:
        (x, y), width, height = place, 2.8 * _POINT_VIEW / mpp, 1.5 * _POINT_VIEW / mpp
    left, top = max(bounds.x, round(x - width / 2)), max(bounds.y, round(y - height / 2))
    right, bottom = min(bounds.right, round(x + width / 2)), min(bounds.bottom, round(y + height / 2))
    box = Box(left, top, max(1, right - left), max(1, bottom - top))
    scale = min(1.0, _LARGEST / max(box.width, box.height))
    with open_image(entry.path) as source:
        pixels = source.read(box, (max(1, round(box.width * scale)), max(1, round(box.height * scale))))
    return ItemPicture(entry, place, mpp, box, to_image(pixels))


class ItemCanvas(Viewer):
    def __init__(self) -> None:
        super().__init__()
        self.content: ItemPicture | None = None
        self.map: QImage | None = None  # Colours that lie over a tile.
        self.is_open = False
        self._across = _POINT_VIEW  # µm. One magnification for every point, so that sizes can be compared.
        self._framed: list[float] = []
        self._opener = Background(self)
        self._opening = QTimer(self, singleShot=True, interval=_OPEN_AFTER_MS)
        self._opening.timeout.connect(self._open)
        self._marks = _Marks(self)
        self.add_overlay(self._marks)
        self.commands = ViewCommands(self, lambda text: QToolTip.showText(QCursor.pos(), text, self))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)

    def show_content(self, content: ItemPicture | None) -> None:
        before, self.content = self.content, content
        if content is before:
            return
        if before and isinstance(before.place, tuple) and self._framed[2:3] != [self.camera.zoom]:
            self._across = min(self.width(), self.height()) / self.camera.zoom * before.mpp
        if not (content and before and content.entry == before.entry and self.is_open):
            self.is_open = False
            self.set_source(None, content.entry.info if content else None)
            self._opening.start()
        if content:
            self.set_mpp(content.entry.mpp)
            self.frame()

    def show_map(self, colours: QImage | None) -> None:
        self.map = colours
        self._marks.changed.emit()

    def frame(self) -> None:
        """Bring the item into view."""
        if content := self.content:
            place, bounds = content.place, content.entry.info.bounds
            if place == bounds:
                self.fit()
            elif isinstance(place, Box):
                self.show_box(place)
            else:
                zoom = min(self.width(), self.height()) * content.mpp / self._across
                x = _inward(place[0], bounds.x, bounds.right, self.width() / zoom)
                y = _inward(place[1], bounds.y, bounds.bottom, self.height() / zoom)
                self.restore_view([x, y, zoom])
        self._framed = self.view_state()

    def resizeEvent(self, event: QResizeEvent) -> None:
        untouched = self._framed == self.view_state()
        super().resizeEvent(event)
        if untouched:
            self.frame()

    def release(self) -> None:
        """Leave no file open and no thread."""
        self.show_content(None)
        self._opener.close()
        self._opener = Background(self)
        self.close_source()

    def _open(self) -> None:
        if self.content:
            entry = self.content.entry
            self._opener.run(partial(open_image, entry.path), partial(self._opened, entry), self.failed.emit)

    def _opened(self, entry: ImageEntry, source: ImageSource) -> None:
        if self.is_open or self.content is None or self.content.entry != entry:
            source.close()
        elif self.controls.is_dragging:  # A new source would end the drag.
            source.close()
            self._opening.start()
        else:
            view, self.is_open = self.view_state(), True
            self.set_source(source)
            self.set_mpp(entry.mpp)
            self.restore_view(view)


class _Marks(Overlay):
    """Paints the picture, the model's map, and the item's mark, which is the same whatever the model said."""

    def __init__(self, canvas: ItemCanvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas

    def paint(self, painter: QPainter, camera: Camera) -> None:
        canvas, content = self._canvas, self._canvas.content
        if content is None:
            return

        def draw(box: Box, image: QImage, opacity: float = 1) -> None:
            painter.save()
            painter.setOpacity(opacity)
            painter.setTransform(camera.transform(), True)
            painter.drawImage(rect_of(box), image)
            painter.restore()

        painter.setRenderHints(QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing)
        if (canvas.is_loading() and canvas.display is PLAIN) or not canvas.is_open:
            draw(content.around, content.image)
        if isinstance(content.place, tuple):
            paint_brackets(
                painter, camera.to_screen(*content.place), max(8.0, _BRACKET / content.mpp * camera.zoom)
            )
        else:
            if canvas.map:
                draw(content.place, canvas.map, _MAP_OPACITY)
            if content.place != content.entry.info.bounds:
                for colour, width in (("white", 4), ("black", 2)):
                    painter.setPen(pen(colour, width))
                    painter.drawPolygon(camera.polygon(content.place))


def _inward(at: float, low: int, high: int, view: float) -> float:
    """A view's centre along one axis. At the image's edge, a point gives way a little to its surroundings."""
    filling = min(max(at, low + view / 2), high - view / 2) if high - low > view else (low + high) / 2
    return min(max(filling, at - view / 5), at + view / 5)
