"""The wand: paints with whole superpixels.

They are computed elsewhere and take a moment, so a stroke is only recorded until they come. It is then
made on the image that it was drawn on, whatever the user has gone on to.
"""

from dataclasses import dataclass, field
from functools import partial

import shapely
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QPainter

from engine.imaging.source import Pixels
from gui.annotate import paths
from gui.annotate.area_stroke import AreaStroke
from gui.annotate.document import NOTHING
from gui.annotate.geometry import XY
from gui.annotate.store import ImageDocument
from gui.annotate.superpixels import Labels, Patch, Segmenter, Superpixels
from gui.annotate.tool_context import ToolContext
from gui.viewer.camera import Camera
from gui.viewer.tool import Pointer, Tool

REST_MS = 200  # Once the view has been still this long, its superpixels are asked for ahead of need.


@dataclass(eq=False)
class _View:
    document: ImageDocument
    patch: Patch
    pixels: Pixels | None = None
    superpixels: Superpixels | None = None


@dataclass(eq=False)
class _Stroke:
    view: _View
    label: str | None
    start: Pointer
    points: list[XY]
    ended: bool = False
    area_stroke: AreaStroke | None = None
    followed: int = 0  # How many of `points` are in `area_stroke`.
    taken: set[int] = field(default_factory=set)


class WandTool(Tool):
    cursor = Qt.CursorShape.CrossCursor
    shows_tips = False

    def __init__(self, context: ToolContext) -> None:
        self.segmenter: Segmenter | None = None
        self._context = context
        self._view: _View | None = None
        self._asked: _View | None = None  # One at a time: the engine drops a request that another replaces.
        self._strokes: list[_Stroke] = []
        self._pointer: Pointer | None = None
        self._rest = QTimer(context.viewer, singleShot=True, interval=REST_MS)
        self._rest.timeout.connect(self._prepare)
        context.viewer.view_changed.connect(self._rest.start)

    def press(self, at: Pointer) -> bool:
        view = self._current_view() if self._context.begin() else None
        if view is None:
            return False
        view.document.awaited += 1
        self._strokes.append(_Stroke(view, self._context.label, at, [at.xy]))
        if view.superpixels is None:
            self._context.say("Finding superpixels… Carry on drawing, or press Esc to cancel.")
        self._advance()
        return True

    def drag(self, at: Pointer) -> None:
        self._pointer = at
        if self._strokes and not self._strokes[-1].ended:
            self._strokes[-1].points.append(at.xy)
            self._advance()

    def release(self, at: Pointer) -> None:
        self.finish()

    def hover(self, at: Pointer | None) -> None:
        if at is not None and self._pointer is None:
            self._rest.start()
        self._pointer = at

    def wanted_keys(self) -> tuple[Qt.Key, ...]:
        return (Qt.Key.Key_Escape,) if self._strokes else ()

    def key(self, key: Qt.Key) -> None:
        self._drop("")

    def finish(self) -> None:
        if self._strokes:
            self._strokes[-1].ended = True
            self._context.store.when_ready(self._strokes[-1].view.document, self._advance)

    def paint(self, painter: QPainter, camera: Camera) -> None:
        layer, view = self._context.layer, self._view
        for stroke in self._strokes:
            if stroke.area_stroke is not None:
                for draft in stroke.area_stroke.drafts.values():
                    layer.draw_draft(painter, camera, draft)
            elif stroke.view.document is layer.document:
                trail = (
                    shapely.LineString(stroke.points)
                    if len(stroke.points) > 1
                    else shapely.Point(stroke.start.xy)
                )
                paths.draw_geometry(painter, camera, trail, layer.colour(stroke.label), True, False)
        if self._pointer and view and view.superpixels and self._is_current(view):
            for label in view.superpixels.along(self._pointer.xy, self._pointer.xy):
                paths.draw_geometry(
                    painter,
                    camera,
                    view.superpixels.shape(label),
                    layer.colour(self._context.label),
                    False,
                    True,
                )

    def _patch(self) -> Patch | None:
        viewer = self._context.viewer
        return Patch.in_view(viewer.camera, viewer.info.bounds) if viewer.info else None

    def _is_current(self, view: _View) -> bool:
        return view.document is self._context.store.document and view.patch == self._patch()

    def _prepare(self) -> None:
        if self._pointer is not None and self._context.store.is_editable:
            self._current_view()

    def _current_view(self) -> _View | None:
        if self._view is None or not self._is_current(self._view):
            patch = self._patch()
            if patch is None or self.segmenter is None:
                return None
            self._view = _View(self._context.document, patch)
            self._context.viewer.read(patch.box, patch.size, partial(self._read, self._view), self._drop)
        return self._view

    def _read(self, view: _View, pixels: Pixels) -> None:
        view.pixels = pixels
        self._ask()

    def _ask(self) -> None:
        views = [*(stroke.view for stroke in self._strokes), self._view]
        view = next((one for one in views if one and one.superpixels is None), None)
        if view and view.pixels is not None and self._asked is None and self.segmenter:
            self._asked = view
            self.segmenter(view.pixels, partial(self._answered, view))

    def _answered(self, view: _View, labels: Labels) -> None:
        view.superpixels = Superpixels(view.patch, labels)
        if view is self._asked:
            self._asked = None
        self._context.store.when_ready(view.document, self._advance)
        self._ask()
        self._context.viewer.update()

    def _advance(self) -> None:
        """Bring the strokes up to date in the order drawn, and make those that have ended."""
        context = self._context
        while self._strokes and (superpixels := self._strokes[0].view.superpixels):
            stroke = self._strokes[0]
            document, points = stroke.view.document, stroke.points
            if stroke.area_stroke is None:
                erase = stroke.start.alt or stroke.start.control
                stroke.area_stroke = AreaStroke(document, stroke.label, erase, join=stroke.start.shift)
            for number in range(stroke.followed, len(points)):
                new = superpixels.along(points[max(0, number - 1)], points[number]) - stroke.taken
                stroke.taken |= new
                stroke.area_stroke.apply(shapely.union_all([superpixels.shape(label) for label in new]))
            stroke.followed = len(points)
            if not stroke.ended:
                context.layer.hide(document.index.slots_of(stroke.area_stroke.originals.values()))
                return
            self._strokes.pop(0)
            context.layer.hide(NOTHING)
            context.save_stroke(document, stroke.area_stroke, "Paint with the wand")
            document.awaited -= 1

    def _drop(self, reason: str) -> None:
        for stroke in self._strokes:
            stroke.view.document.awaited -= 1
        self._strokes, self._view, self._asked = [], None, None
        self._context.layer.hide(NOTHING)
        self._context.say(reason)
