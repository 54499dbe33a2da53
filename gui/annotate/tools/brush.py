"""The brush and the eraser. Their size is fixed on screen, so zooming in paints finer."""

import math

import shapely
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen

from gui.annotate.area_stroke import AreaStroke
from gui.annotate.document import NOTHING
from gui.annotate.geometry import XY
from gui.annotate.tool_context import ToolContext
from gui.viewer.camera import Camera
from gui.viewer.tool import Pointer, Tool


class BrushTool(Tool):
    cursor = Qt.CursorShape.CrossCursor
    shows_tips = False
    erases = False

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._area_stroke: AreaStroke | None = None
        self._last: XY = (0, 0)
        self._pointer: Pointer | None = None
        self._erasing = self.erases

    def press(self, at: Pointer) -> bool:
        if not self._context.begin():
            return False
        self.hover(at)
        self._area_stroke = AreaStroke(
            self._context.document, self._context.label, self._erasing, join=at.shift
        )
        self._last = at.xy
        self._dab(at)
        return True

    def drag(self, at: Pointer) -> None:
        self._pointer = at
        if math.dist(at.xy, self._last) >= self._context.pixels(self._context.brush_size / 10):
            self._dab(at)

    def release(self, at: Pointer) -> None:
        if at.xy != self._last:
            self._dab(at)
        self.finish()

    def hover(self, at: Pointer | None) -> None:
        self._pointer = at
        if self._area_stroke is None:
            self._erasing = self.erases or (at is not None and at.alt)

    def wanted_keys(self) -> tuple[Qt.Key, ...]:
        return (Qt.Key.Key_Escape,) if self._area_stroke else ()

    def key(self, key: Qt.Key) -> None:
        self._area_stroke = None
        self._context.layer.hide(NOTHING)

    def finish(self) -> None:
        area_stroke, self._area_stroke = self._area_stroke, None
        if area_stroke is not None:
            self._context.layer.hide(NOTHING)
            self._context.save_stroke(
                self._context.document, area_stroke, "Erase" if self._erasing else "Paint with the brush"
            )

    def paint(self, painter: QPainter, camera: Camera) -> None:
        for draft in self._area_stroke.drafts.values() if self._area_stroke else ():
            self._context.layer.draw_draft(painter, camera, draft)
        if self._pointer is not None:
            radius = self._context.brush_size / 2
            style = Qt.PenStyle.DashLine if self._erasing else Qt.PenStyle.SolidLine
            for pen in (QPen(QColor(255, 255, 255, 200), 3), QPen(QColor("#202020"), 1, style)):
                painter.setPen(pen)
                painter.drawEllipse(camera.to_screen(*self._pointer.xy), radius, radius)

    def _dab(self, at: Pointer) -> None:
        if self._area_stroke is None:
            return
        context = self._context
        dab = shapely.LineString([self._last, at.xy]).buffer(
            context.pixels(context.brush_size / 2), quad_segs=8
        )
        self._last = at.xy
        self._area_stroke.apply(dab if self._erasing else dab.intersection(context.frame()))
        context.layer.hide(context.document.index.slots_of(self._area_stroke.originals.values()))


class EraserTool(BrushTool):
    """The brush with Alt held, for desktops that keep Alt-drag to themselves."""

    erases = True
