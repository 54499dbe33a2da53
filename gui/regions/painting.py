"""The classes and the strokes as they are drawn over the image, and the brush that paints strokes."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from engine.regions.maps import CLASS, DOUBTED, UNFAMILIAR, UNSURE
from engine.workflows.regions.strokes import Stroke
from gui.regions.shown_regions import ShownRegions
from gui.regions.side_regions import SideRegions
from gui.regions.strokes import ProjectStrokes
from gui.viewer.camera import Camera, rect_of
from gui.viewer.overlay import Overlay
from gui.viewer.tool import Pointer, Tool
from gui.viewer.viewer import Viewer

_FAR_TINT, _NEAR_TINT, _HATCH, _EDGE = 30, 10, 150, 230  # Opacities, of 255. More green would grey the eosin.
_HATCH_PERIOD = 7
_BRUSH_SIZES = (4, 200)


class RegionsOverlay(Overlay):
    """Outlines and a light tint. They are worked out on screen, so lines are as thin at every zoom."""

    def __init__(self, shown: ShownRegions | SideRegions, strokes: ProjectStrokes) -> None:
        super().__init__()
        self._shown, self._strokes = shown, strokes
        self.hatched = self.tinted = True
        shown.painted.connect(self.changed)

    def paint(self, painter: QPainter, camera: Camera) -> None:
        view = camera.visible()
        maps = [each for each in self._shown.maps.values() if each.codes.size > 1]
        if not (maps := [each for each in maps if view.intersects(rect_of(each.box))]):
            return
        screen = QImage(camera.width, camera.height, QImage.Format.Format_Alpha8)
        screen.fill(0)
        with QPainter(screen) as coder:
            coder.setTransform(camera.transform())
            coder.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
            for each in maps:
                rows, columns = each.codes.shape
                coder.drawImage(
                    rect_of(each.box), QImage(each.codes.data, columns, rows, columns, screen.format())
                )
        codes = np.frombuffer(screen.constBits(), np.uint8).reshape(camera.height, -1)[:, : camera.width]
        classes: np.ndarray = codes & CLASS
        if (step := camera.zoom * maps[0].box.width / maps[0].codes.shape[1]) > 1.5:  # It rounds the stairs.
            classes = cv2.medianBlur(classes, min(15, 2 * round(step) + 1))
        square = np.ones((3, 3), np.uint8)
        looks = cv2.morphologyEx(classes, cv2.MORPH_GRADIENT, square).clip(0, 1) * np.uint8(128) | classes
        if self.hatched:
            stripes = (np.arange(camera.width + camera.height) % _HATCH_PERIOD == 0).view(np.uint8)
            hatch = np.lib.stride_tricks.sliding_window_view(stripes, camera.width)[: camera.height]
            looks |= hatch * (codes & DOUBTED > 0) * np.uint8(64)
        picture = QImage(looks.data, camera.width, camera.height, camera.width, QImage.Format.Format_Indexed8)
        picture.setColorTable(self._colour_table(_NEAR_TINT if step > 0.8 else _FAR_TINT))
        painter.drawImage(0, 0, picture)

    def describe(self, x: float, y: float) -> str | None:
        found = next((each for box, each in self._shown.maps.items() if box.contains(x, y)), None)
        code = int(found.codes_at(np.array(x), np.array(y))) if found else 0
        if not 0 < code & CLASS <= len(self._shown.classes):
            return None
        doubt = ", but it is unlike any stroke" if code & UNFAMILIAR else ", unsure" if code & UNSURE else ""
        return f"{self._shown.classes[(code & CLASS) - 1]}{doubt}"

    def _colour_table(self, tint: int) -> list[int]:
        """By class, with 64 added on a line of the hatching and 128 on an edge."""
        table = [0] * 256
        for number, name in enumerate(self._shown.classes, 1):
            rgb = QColor(self._strokes.colour(name, number)).rgb() & 0xFFFFFF
            for flags, alpha in ((0, tint if self.tinted else 0), (64, _HATCH), (128, _EDGE), (192, _EDGE)):
                table[number | flags] = alpha << 24 | rgb
        return table


class StrokesOverlay(Overlay):
    def __init__(self, strokes: ProjectStrokes) -> None:
        super().__init__()
        self._strokes = strokes
        strokes.changed.connect(self.changed)

    def paint(self, painter: QPainter, camera: Camera) -> None:
        for stroke in self._strokes.strokes.values():
            _draw(painter, camera, stroke.points, stroke.width, self._strokes.colour(stroke.label))


class StrokeTool(Tool):
    """Its size is fixed on screen, so zooming in paints finer. With Alt, or as the eraser, it erases."""

    cursor, shows_tips = Qt.CursorShape.CrossCursor, True
    size = 12.0  # On screen. The brush and the eraser share it.

    def __init__(self, viewer: Viewer, strokes: ProjectStrokes, erases: bool = False) -> None:
        self._viewer, self._strokes, self._always_erases = viewer, strokes, erases
        self._points: list[tuple[float, float]] = []
        self._pointer: Pointer | None = None
        self._erases, self._width = erases, 1.0

    def resize(self, factor: float) -> None:
        StrokeTool.size = min(max(self.size * factor, _BRUSH_SIZES[0]), _BRUSH_SIZES[1])
        self._viewer.update()

    def press(self, at: Pointer) -> bool:
        self.hover(at)
        self._points, self._width = [at.xy], self.size / self._viewer.camera.zoom
        return True

    def drag(self, at: Pointer) -> None:
        self._pointer = at
        if self._points and math.dist(at.xy, self._points[-1]) >= self._width / 5:
            self._points.append(at.xy)

    def release(self, at: Pointer) -> None:
        self.drag(at)
        self.finish()

    def hover(self, at: Pointer | None) -> None:
        self._pointer = at
        if not self._points:
            self._erases = self._always_erases or (at is not None and at.alt)

    def wanted_keys(self) -> tuple[Qt.Key, ...]:
        return (Qt.Key.Key_Escape,) if self._points else ()

    def key(self, key: Qt.Key) -> None:
        self._points = []

    def finish(self) -> None:
        points, self._points, strokes = self._points, [], self._strokes
        if not points or strokes.label is None:
            return
        stroke = Stroke(label=strokes.label, points=np.round(points, 1).tolist(), width=self._width)
        if self._erases:
            strokes.erase([k for k, e in strokes.strokes.items() if shapely.intersects(e.area, stroke.area)])
        else:
            strokes.paint(stroke)

    def paint(self, painter: QPainter, camera: Camera) -> None:
        colour = "#808080" if self._erases else self._strokes.colour(self._strokes.label or "")
        if self._points:
            _draw(painter, camera, self._points, self._width, colour)
        if self._pointer is not None:
            style = Qt.PenStyle.DashLine if self._erases else Qt.PenStyle.SolidLine
            for pen in (QPen(QColor(255, 255, 255, 200), 4), QPen(QColor(colour), 2, style)):
                painter.setPen(pen)
                painter.drawEllipse(camera.to_screen(*self._pointer.xy), self.size / 2, self.size / 2)


def _draw(
    painter: QPainter, camera: Camera, points: Sequence[tuple[float, float]], width: float, colour: str
) -> None:
    """A faint band as wide as the stroke, with a firm line along its middle."""
    line = QPolygonF([camera.to_screen(*point) for point in points])
    line.append(line.last() + QPointF(0.01, 0))  # A dab has no length, and would not be drawn.
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    band = QColor(colour)
    band.setAlpha(35)
    for ink, thickness in ((band, width * camera.zoom), (QColor("white"), 5), (QColor(colour), 3)):
        painter.setPen(QPen(ink, thickness, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
        painter.drawPolyline(line)
