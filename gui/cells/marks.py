"""Each cell's mark on the field, and the tools that choose and add cells there."""

import numpy as np
import shapely
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter

from engine.cells.bethesda import kind_name
from engine.reports.cell_marks import ASIDE, CLUSTER, NEGATIVE, RADIUS, SEVERE, SUSPECTED, seen_stretches
from engine.workflows.cells.reading import Cell
from engine.workflows.cells.sheet import Sheet
from gui.annotate import paths
from gui.cells.glyphs import caption, is_open, rank_style, shape, style_for
from gui.cells.shown_result import ShownResult
from gui.cells.side_cells import SideCells
from gui.verdicts.colours import paint_brackets, pen
from gui.viewer import hud
from gui.viewer.camera import Camera
from gui.viewer.overlay import Overlay
from gui.viewer.tool import Pointer, Tool

NUCLEUS, CYTOPLASM = "#ffd400", "#00c2a8"

# The worst are drawn last, so that nothing hides them.
_STYLES = (ASIDE, NEGATIVE, CLUSTER, SUSPECTED, SEVERE)
_MOST_SHAPES = 350  # In view. Beyond these, the mildest are dots.
_MOST_OUTLINES = 60
_SMALLEST = 5.0
_GAP = 1.5  # µm
_HALO = QColor(255, 255, 255, 190)


class Marks(Overlay):
    """The overlay of the cells' marks."""

    def __init__(self, shown: ShownResult | SideCells) -> None:
        super().__init__()
        self._shown = shown
        self.shows_aside, self.shows_outlines = True, False
        self._places = np.empty((0, 2))
        self._styles = np.empty(0, np.intp)
        self._zoom = 1.0
        shown.changed.connect(self._take_sheet)
        shown.selected.connect(self.changed)

    def show_aside(self, shown: bool) -> None:
        self.shows_aside = shown
        self.changed.emit()

    def show_outlines(self, shown: bool) -> None:
        self.shows_outlines = shown
        self.changed.emit()

    def cell_at(self, x: float, y: float) -> Cell | None:
        sheet = self._shown.sheet
        if sheet is None or not sheet.cells:
            return None
        reach = np.where(self._styles == 0, _SMALLEST if self.shows_aside else 0, self._radius(sheet) + 2)
        distance = np.hypot(*(self._places - (x, y)).T) * self._zoom
        nearest = int(np.where(distance < reach, distance, np.inf).argmin())
        return sheet.cells[nearest] if distance[nearest] < reach[nearest] else None

    def describe(self, x: float, y: float) -> str | None:
        sheet, cell = self._shown.sheet, self.cell_at(x, y)
        return "\n".join([caption(sheet, cell), *cell.verdict.notes[:1]]) if sheet and cell else None

    def paint(self, painter: QPainter, camera: Camera) -> None:
        self._zoom, sheet = camera.zoom, self._shown.sheet
        if sheet is None:
            return
        radius, on_screen = self._radius(sheet), paths.on_screen(self._places, camera)
        half = np.array([camera.width, camera.height]) / 2
        seen = np.asarray((np.abs(on_screen - half) < half + radius).all(axis=1))
        # The sheet has the worst first.
        shaped = np.flatnonzero(seen & (self._styles > 0))[: _MOST_SHAPES if radius > _SMALLEST else 100]
        seen[shaped] = False
        for number, style in enumerate(_STYLES):
            if style is not ASIDE or (self.shows_aside and radius > _SMALLEST):
                dots = paths.to_polygon(on_screen[seen & (self._styles == number)])
                # What is set aside is mostly dark, and its dot would be lost on it.
                for colour, width in ([("white", 5)] if style is ASIDE else []) + [(style.colour, 3)]:
                    painter.setPen(pen(colour, width))
                    painter.drawPoints(dots)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for region in shapely.from_wkb(sheet.reading.regions):
            painter.strokePath(paths.screen_path(region, camera), pen(CYTOPLASM, 2, dashed=True))
        outlined = [sheet.cells[at] for at in shaped[: _MOST_OUTLINES * 3]] if self.shows_outlines else []
        for cell in [*outlined, *self._shown.chosen[-_MOST_OUTLINES:]] if radius > _SMALLEST else ():
            for line, colour in seen_outlines(cell):
                _outline(painter, camera, line, colour)
        for at in shaped[::-1]:
            self._mark(painter, camera, sheet, sheet.cells[at], QPointF(*on_screen[at]))
        for cell in self._shown.chosen[-_MOST_SHAPES:]:
            paint_brackets(painter, camera.to_screen(*cell.at), self._radius(sheet, cell) * 1.3 + 5)
        if radius > 2 * _SMALLEST:  # Last, so that no mark is drawn through the words.
            labelled = [sheet.cells[at] for at in shaped if sheet.labelled[at]]
            places = (
                camera.to_screen(*cell.at) + QPointF(self._radius(sheet, cell) + 3, 0) for cell in labelled
            )
            hud.paint_tags(
                painter, zip(places, (kind_name(sheet.term(cell) or "") for cell in labelled), strict=True)
            )

    def _mark(self, painter: QPainter, camera: Camera, sheet: Sheet, cell: Cell, at: QPointF) -> None:
        style, dashed, radius = style_for(sheet, cell), is_open(sheet, cell), self._radius(sheet, cell)
        if cell.is_mass and len(cell.nucleus):
            _outline(painter, camera, seen_stretches(cell.nucleus, None)[0], CLUSTER.colour, 2)
            return
        path, width = shape(style, at, radius), 1.4 if style is NEGATIVE else 2.2
        painter.strokePath(path, pen(_HALO, width + 1.8))
        painter.strokePath(path, pen(style.colour, width, dashed))
        if cell.verdict.cell.cluster:
            painter.strokePath(shape(CLUSTER, at, radius * 1.3 + 3), pen(CLUSTER.colour, 1.4))

    def _radius(self, sheet: Sheet, cell: Cell | None = None) -> float:
        """A mark's radius on screen: just clear of this cell's nucleus, or of a usual one."""
        radius = RADIUS / sheet.reading.mpp
        if cell and len(cell.nucleus) and not cell.is_mass:
            radius = float(np.hypot(*(cell.nucleus - cell.at).T).mean()) * 1.1 + _GAP / sheet.reading.mpp
        return max(_SMALLEST, radius * self._zoom)

    def _take_sheet(self) -> None:
        sheet = self._shown.sheet
        self._places = sheet.places if sheet else np.empty((0, 2))
        self._styles = np.empty(0, np.intp)
        if sheet:
            ranks, which = np.unique(sheet.ranks, return_inverse=True)
            styles = [rank_style(rank, len(sheet.reading.judge.outcomes)) for rank in ranks.tolist()]
            self._styles = np.array([_STYLES.index(style) for style in styles], np.intp)[which]
        self.changed.emit()


def seen_outlines(cell: Cell) -> list[tuple[NDArray[np.floating], str]]:
    """The nucleus's outline and what was seen of the cell's edge, as open lines with their colours."""
    parts = (cell.cytoplasm, cell.verdict.cell.edge, CYTOPLASM), (cell.nucleus, None, NUCLEUS)
    return [(line, colour) for ring, edge, colour in parts for line in seen_stretches(ring, edge)]


def _outline(
    painter: QPainter, camera: Camera, line: NDArray[np.floating], colour: str, width: float = 1.3
) -> None:
    painter.setPen(pen(colour, width))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawPolyline(paths.to_polygon(paths.on_screen(line.astype(float), camera)))


class ChooseTool(Tool):
    """A click chooses a cell, and a double-click adds one that was missed."""

    def __init__(self, shown: ShownResult, marks: Marks) -> None:
        self._shown, self._marks = shown, marks

    def click(self, at: Pointer) -> None:
        cell = self._marks.cell_at(*at.xy)
        chosen = self._shown.chosen if at.shift or at.control else []
        self._shown.choose(
            [each for each in [*chosen, cell] if each and not (each is cell and cell in chosen)]
        )

    def double_click(self, at: Pointer) -> bool:
        cell = self._marks.cell_at(*at.xy)
        if cell is None or cell.verdict.label is None:
            self._shown.add(_rounded(at))
        return True

    def wanted_keys(self) -> tuple[Qt.Key, ...]:
        return (Qt.Key.Key_Escape,) if self._shown.chosen else ()

    def key(self, key: Qt.Key) -> None:
        self._shown.choose([])


class AddTool(Tool):
    """A click adds a cell that was missed."""

    cursor = Qt.CursorShape.CrossCursor
    shows_tips = False

    def __init__(self, shown: ShownResult) -> None:
        self._shown = shown

    def click(self, at: Pointer) -> None:
        self._shown.add(_rounded(at))


def _rounded(at: Pointer) -> tuple[float, float]:
    return round(at.x, 1), round(at.y, 1)
