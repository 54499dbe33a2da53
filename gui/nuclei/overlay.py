"""Nuclei over the image: outlines close up, then dots, and from afar a density picture; with their legend."""

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QLinearGradient, QPainter, QPainterPath, QPen

from engine.imaging.tiling import area_of
from engine.nuclei.scores import GRADES, UNGRADED
from engine.nuclei.survey import TileResult
from engine.nuclei.table import TYPES
from gui.annotate import paths
from gui.nuclei.shown_count import ShownCount
from gui.nuclei.side_count import SideCount
from gui.nuclei.tally import BY_TYPE, MEASURED, RAMP, UNCOUNTED, Rows, Scale, Tally, figure
from gui.viewer.camera import Camera
from gui.viewer.nuclei import MOST_OUTLINES, paint_dots, paint_key, paint_outlines
from gui.viewer.overlay import Overlay
from gui.widgets.pixels import to_image

OUTLINES, DOTS, DENSITY = "outlines", "dots", "density"

_OUTLINES_UP_TO, _DOTS_UP_TO = 1.5, 4.0  # µm a screen pixel.
_MOST_DOTS, _MOST_RINGS = 150_000, 30
_DOT_UM = 4.5
_REACH_UM = 20  # A nucleus whose centre is this far outside the view may reach into it.
_DIMMED = 0.3  # The opacity of the others, while several nuclei are selected.
_DARK, _WHITE = QColor(20, 22, 26), QColor("white")
_HATCH = QBrush(_DARK, Qt.BrushStyle.BDiagPattern)


class NucleiOverlay(Overlay):
    def __init__(self, shown: ShownCount | SideCount) -> None:
        super().__init__()
        self._shown = shown
        self.detail = OUTLINES  # Of the last frame.
        self._zoom = 1.0
        self._picture: QImage | None = None
        self._unread: list[tuple[TileResult, QPainterPath]] = []
        shown.changed.connect(self._take_tally)
        shown.selected.connect(self.changed)
        shown.spot_found.connect(self.changed)

    def nucleus_at(self, x: float, y: float) -> int | None:
        """None while nuclei are hidden or too far away to be told apart."""
        tally = self._shown.tally
        return tally.nucleus_at(x, y, 2 / self._zoom) if tally and self.shows_each() else None

    def shows_each(self) -> bool:
        return self.visible and self.detail != DENSITY

    def describe(self, x: float, y: float) -> str | None:
        tally, row = self._shown.tally, self.nucleus_at(x, y)
        if tally is None or row is None:
            unread = any(path.contains(QPointF(x, y)) for _, path in self._unread)
            return "This tissue was left out of the count" if unread else None
        nucleus, grade = tally.count.nuclei[row], tally.grades[row]
        words = [
            TYPES[nucleus["type"]].capitalize(),
            "" if grade == UNGRADED else GRADES[grade],
            "corrected" if tally.count.corrected[row] else "",
            "cut by the edge" if nucleus["cut"] else "",
        ]
        measured = dict.fromkeys((MEASURED["area_um2"], tally.measurement))
        lines = (f"{each.name} {figure(nucleus[each.key])} {each.unit}" for each in measured)
        return "\n".join([", ".join(filter(None, words)), *lines])

    def paint(self, painter: QPainter, camera: Camera) -> None:
        tally, selection, self._zoom = self._shown.tally, self._shown.selection, camera.zoom
        if tally is None:
            return
        self._paint_unread(painter, camera)
        microns, reach = tally.mpp / camera.zoom, _REACH_UM / tally.mpp
        view = camera.visible().adjusted(-reach, -reach, reach, reach)
        in_view = tally.within(view.left(), view.top(), view.right(), view.bottom())
        if camera.rotation % 90:  # Those beyond the view's corners must not count against the outlines.
            near, half = np.flatnonzero(in_view), np.array([camera.width, camera.height]) / 2
            places = camera.on_screen(np.column_stack([tally.x[near], tally.y[near]]))
            in_view[near] = (np.abs(places - half) <= half + reach * camera.zoom).all(axis=1)
        chosen, marks = selection[in_view[selection]], []
        if microns > _DOTS_UP_TO:
            self.detail = DENSITY
            self._paint_picture(painter, camera, tally)
            rows = chosen[:0]
        else:
            rows = np.flatnonzero(in_view & tally.drawn)
            self.detail = OUTLINES if microns <= _OUTLINES_UP_TO and len(rows) <= MOST_OUTLINES else DOTS
        for part, opacity in ((rows, _DIMMED if len(selection) > 1 else 1), (chosen, 1)):
            painter.setOpacity(opacity)
            if len(part):
                self._paint_nuclei(painter, camera, tally, part)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if self.detail == OUTLINES:
            marks = _paint_corrections(
                painter, camera, tally, np.flatnonzero(in_view & tally.count.corrected)
            )
        for row in chosen if len(selection) <= _MOST_RINGS else ():
            radius = float(tally.count.nuclei["radii"][row].max()) * camera.zoom + 5
            _paint_ring(painter, camera.to_screen(tally.x[row], tally.y[row]), radius)
        if spot := self._shown.hot_spot:
            centre, radius = camera.to_screen(spot.x, spot.y), max(spot.radius * camera.zoom, 6)
            counted = tally.region or area_of(tally.count.entry.info.bounds)
            painter.save()
            painter.setClipPath(paths.screen_path(counted, camera))  # No nucleus beyond it is in the spot.
            _paint_ring(painter, centre, radius, Qt.PenStyle.DashLine)
            painter.restore()
            marks.append(f"◌  hottest spot, {spot.score.percent:.1f}%")
        if tally.drawn.any() or self._unread:
            self._paint_legend(painter, camera, tally, marks)

    def _take_tally(self) -> None:
        known = {tile.box: (tile, path) for tile, path in self._unread}
        tiles = self._shown.tally.count.tiles if self._shown.tally else ()
        self._picture, self._unread = None, []
        for tile in (tile for tile in tiles if tile.flaws and tile.unread.any()):
            same = tile.box in known and np.array_equal(known[tile.box][0].unread, tile.unread)
            self._unread.append((tile, known[tile.box][1] if same else _unread_path(tile)))
        self.changed.emit()

    def _paint_unread(self, painter: QPainter, camera: Camera) -> None:
        view, transform = camera.visible(), camera.transform()
        for _, path in self._unread:
            if path.controlPointRect().intersects(view):
                painter.fillPath(transform.map(path), _HATCH)

    def _paint_picture(self, painter: QPainter, camera: Camera, tally: Tally) -> None:
        if self._picture is None:
            self._picture = to_image(tally.picture.pixels)
        extent = QRectF(QPointF(), self._picture.size().toSizeF() * tally.picture.side)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.save()
        painter.setTransform(camera.transform(), True)
        painter.drawImage(extent, self._picture)
        painter.restore()

    def _paint_nuclei(self, painter: QPainter, camera: Camera, tally: Tally, rows: Rows) -> None:
        microns = tally.mpp / camera.zoom
        if self.detail == OUTLINES:
            nuclei = tally.count.nuclei[rows]
            paint_outlines(painter, camera, nuclei, tally.inks[rows], tally.palette, bold=microns < 0.2)
        else:
            rows, size = rows[:: 1 + len(rows) // _MOST_DOTS], min(max(_DOT_UM / microns, 1), 3)
            paint_dots(painter, camera, tally.x[rows], tally.y[rows], tally.inks[rows], tally.palette, size)

    def _paint_legend(self, painter: QPainter, camera: Camera, tally: Tally, marks: list[str]) -> None:
        """It names only what this frame shows."""
        afar = self.detail == DENSITY
        scale = tally.picture.scale if afar else None if tally.classes else tally.scale
        key: dict[str, str | None] = {scale.title: None} if scale else {}
        if not afar:
            by_type = tally.colouring == BY_TYPE
            key |= {
                name: colour for name, colour in tally.classes.items() if name in tally.counts or not by_type
            }
            key |= {"not counted": UNCOUNTED} if tally.leaves_some_out else {}
        key |= dict.fromkeys([*marks, "▨  tissue left out"] if self._unread else marks)
        title = paint_key(painter, camera, key, 1.7 if scale else 0)
        if scale:
            _paint_scale(painter, title, scale)


def _paint_corrections(painter: QPainter, camera: Camera, tally: Tally, rows: Rows) -> list[str]:
    """A dot on each corrected nucleus, and a cross where one was deleted. Returns their legend."""
    corrected, deleted = rows[tally.drawn[rows]], rows[~tally.count.kept[rows]]
    dots, crosses = (
        paths.on_screen(np.column_stack([tally.x[part], tally.y[part]]).astype(float), camera)
        for part in (corrected, deleted)
    )
    arms = paths.to_polygon((crosses[:, None] + [(-3, -3), (3, 3), (-3, 3), (3, -3)]).reshape(-1, 2)).toList()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(rows) <= paths.ROUND_POINTS)
    cap = Qt.PenCapStyle.RoundCap if len(rows) <= paths.ROUND_POINTS else Qt.PenCapStyle.SquareCap
    for colour, edge in ((_DARK, 2), (_WHITE, 0)):
        painter.setPen(QPen(colour, 4 + edge, c=cap))
        painter.drawPoints(paths.to_polygon(dots))
        painter.setPen(QPen(colour, 1.3 + edge, c=cap))
        painter.drawLines(arms)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    return [text for text, part in (("●  corrected", corrected), ("✕  deleted", deleted)) if len(part)]


def _paint_ring(
    painter: QPainter, centre: QPointF, radius: float, style: Qt.PenStyle = Qt.PenStyle.SolidLine
) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(_WHITE, 3.5), QPen(_DARK, 1.8, style)):
        painter.setPen(pen)
        painter.drawEllipse(centre, radius, radius)


def _paint_scale(painter: QPainter, line: QRectF, scale: Scale) -> None:
    gradient = QLinearGradient(line.topLeft(), line.topRight())
    gradient.setStops([(at / (len(RAMP.stops) - 1), QColor(*colour)) for at, colour in enumerate(RAMP.stops)])
    painter.fillRect(QRectF(line.left(), line.bottom() + 2, line.width(), line.height() / 2), gradient)
    for value, side in ((scale.low, Qt.AlignmentFlag.AlignLeft), (scale.high, Qt.AlignmentFlag.AlignRight)):
        painter.drawText(line.translated(0, 1.7 * line.height()), side, figure(value))


def _unread_path(tile: TileResult) -> QPainterPath:
    fine = tile.unread.repeat(4, axis=0).repeat(4, axis=1).astype(np.uint8)
    path, box = QPainterPath(), tile.box
    step = box.width / (fine.shape[1] - 1), box.height / (fine.shape[0] - 1)
    for contour in cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        path.addPolygon(paths.to_polygon(contour[:, 0] * step + (box.x, box.y)))
    return path
