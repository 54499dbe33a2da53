"""Which part of an image is on screen."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QTransform

from engine.box import Box


@dataclass
class Camera:
    """Maps level-0 image pixels to logical screen pixels."""

    x: float = 0.0  # The image point at the centre of the view.
    y: float = 0.0
    zoom: float = 1.0  # Screen pixels an image pixel.
    width: int = 1  # Of the view, in screen pixels.
    height: int = 1

    @property
    def centre(self) -> QPointF:
        return QPointF(self.x, self.y)

    def to_image(self, point: QPointF) -> QPointF:
        return QPointF(
            self.x + (point.x() - self.width / 2) / self.zoom,
            self.y + (point.y() - self.height / 2) / self.zoom,
        )

    def to_screen(self, x: float, y: float) -> QPointF:
        return QPointF((x - self.x) * self.zoom + self.width / 2, (y - self.y) * self.zoom + self.height / 2)

    def transform(self) -> QTransform:
        """From image to screen."""
        origin = self.to_screen(0, 0)
        return QTransform(self.zoom, 0, 0, self.zoom, origin.x(), origin.y())

    def visible(self) -> QRectF:
        """The view, in image pixels."""
        return QRectF(self.to_image(QPointF(0, 0)), self.to_image(QPointF(self.width, self.height)))

    def zoom_to_fit(self, box: Box) -> float:
        return min(self.width / max(1, box.width), self.height / max(1, box.height))

    def zoom_about(self, anchor: QPointF, zoom: float) -> None:
        """Change the zoom, keeping what is under the screen point `anchor` where it is."""
        before = self.to_image(anchor)
        self.zoom = zoom
        drift = before - self.to_image(anchor)
        self.x += drift.x()
        self.y += drift.y()


def rect_of(box: Box) -> QRectF:
    return QRectF(box.x, box.y, box.width, box.height)
