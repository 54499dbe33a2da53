"""The VAE's map, where similar cells lie together. A click goes to a cell, and a lasso chooses many."""

from functools import cache

import numpy as np
import pyqtgraph as pg
import shapely
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QMouseEvent, QPainterPath, QPolygonF, QShowEvent
from PySide6.QtWidgets import QGraphicsPolygonItem, QVBoxLayout, QWidget

from engine.reports.cell_marks import MarkStyle, style_of
from engine.workflows.cells.reading import Cell
from engine.workflows.cells.sheet import SET_ASIDE, Sheet
from gui.cells.cell_list import CellList, Crops
from gui.cells.glyphs import shape, style_for
from gui.cells.shown_result import ShownResult
from gui.verdicts.colours import pen
from gui.viewer.controls import CLICK_SLACK
from gui.widgets.labels import say, text_label
from gui.widgets.plot import Plot, Points, pairs

_SIMILAR = 8
_MOST_CELLS = 3000  # The worst, of a slide.
_MOST_SHAPES = 400  # Beyond these, the mildest are dots.
_REACH = 10


@cache
def _brush(colour: str, alpha: int = 255) -> QBrush:
    """A shared brush, since pyqtgraph draws a mark anew for each brush and symbol object."""
    tinted = QColor(colour)
    tinted.setAlpha(alpha)
    return QBrush(tinted)


@cache
def _symbol(style: MarkStyle) -> QPainterPath:
    return shape(style, QPointF(), 0.375)  # A diamond then just fits the unit square.


class CellMap(Plot):
    picked = Signal(object)  # A Cell.

    def __init__(self, shown: ShownResult) -> None:
        super().__init__()
        self._shown = shown
        self.cells: list[Cell] = []
        self._places = pairs([])
        self._dots, self._marks, self._rings = self.add_dots(), self.add_dots(), self.add_dots(size=16)
        self._path: list[QPointF] = []
        self._lasso = QGraphicsPolygonItem(self.canvas.ci)
        self._empty = pg.LabelItem("An analysed image's cells appear here.", self.view)
        self._empty.anchor((0.5, 0.5), (0.5, 0.5))
        self.view.invertY()
        self.canvas.ci.setContentsMargins(1, 1, 1, 1)
        self.canvas.setAntialiasing(True)
        self.setMinimumHeight(220)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAccessibleName("Map of similar cells")
        shown.selected.connect(self._ring_chosen)

    def take_sheet(self) -> None:
        sheet = self._shown.sheet
        first = sheet.cells[:_MOST_CELLS] if sheet else []
        placed = [at for at, cell in enumerate(first) if cell.verdict.cell.place]
        self.cells = [first[at] for at in placed]
        self._places = pairs(np.array([cell.verdict.cell.place for cell in self.cells]))
        self._dots.clear()
        self._marks.clear()
        self._empty.setVisible(not self.cells)
        if sheet and self.cells:
            self._draw_dots(sheet, sheet.ranks[placed])
            self._draw_marks(sheet, sheet.ranks[placed])
            self.fit(self._places, np.column_stack(self._dots.getData()))
        self._ring_chosen()

    def recolour(self) -> None:
        palette = self.palette()
        self.canvas.setBackground(palette.base().color())
        self.view.setBorder(palette.mid().color())
        self._empty.setText(self._empty.text, color=palette.placeholderText().color())
        self._marks.setPen(palette.base().color())
        self._rings.setPen(palette.text().color(), width=1.6)
        self._lasso.setPen(pen(palette.highlight().color(), 1.5, dashed=True))

    def on_screen(self) -> Points:
        """Where the cells are in this widget."""
        transform = self.view.childTransform() * self.view.sceneTransform()
        return pg.transformCoordinates(transform, self._places, transpose=True)

    def _draw_dots(self, sheet: Sheet, ranks: NDArray[np.intp]) -> None:
        """The mildest cells of a crowded image, and faintly the model's training cells."""
        outcomes, known = sheet.reading.judge.outcomes, sheet.reading.model.card.map
        for rank, outcome in enumerate(outcomes):
            colour = style_of(rank, len(outcomes)).colour
            mild = self._places[_MOST_SHAPES:][ranks[_MOST_SHAPES:] == rank]
            training = pairs([(each.x, each.y) for each in known if each.label == outcome.name])
            for places, brush, size in ((mild, _brush(colour), 2.5), (training, _brush(colour, 70), 3.5)):
                self._dots.addPoints(pos=places, brush=[brush] * len(places), size=[size] * len(places))

    def _draw_marks(self, sheet: Sheet, ranks: NDArray[np.intp]) -> None:
        """Draw the cells' marks, the worst last so that they lie on top."""
        styles = [style_for(sheet, cell) for cell in self.cells[:_MOST_SHAPES]][::-1]
        self._marks.setData(
            pos=self._places[:_MOST_SHAPES][::-1],
            symbol=[_symbol(style) for style in styles],
            brush=[_brush(style.colour) for style in styles],
            size=np.where(ranks[:_MOST_SHAPES][::-1] == SET_ASIDE, 5, 12),
        )

    def _ring_chosen(self) -> None:
        places = (cell.verdict.cell.place for cell in self._shown.chosen[-_MOST_SHAPES:])
        self._rings.setData(pos=pairs([place for place in places if place and self.cells]))

    def _draw_lasso(self, path: list[QPointF]) -> None:
        self._path = path
        self._lasso.setPolygon(QPolygonF(path))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._draw_lasso([event.position()] if event.button() == Qt.MouseButton.LeftButton else [])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._path:
            self._draw_lasso([*self._path, event.position()])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        path = pairs([(at.x(), at.y()) for at in self._path])
        self._draw_lasso([])
        if not (len(path) and self.cells):
            return
        adding = event.modifiers() & (Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier)
        kept = self._shown.chosen if adding else []
        if np.ptp(path, axis=0).max() <= CLICK_SLACK:
            distances = np.hypot(*(self.on_screen() - path[0]).T)
            hits = [int(distances.argmin())] if distances.min() <= _REACH else []
        else:
            inside = shapely.contains_xy(shapely.Polygon([*path, *path[:1], *path[:1]]), *self.on_screen().T)
            hits = np.flatnonzero(inside)[::-1].tolist()  # The worst last, so that it is the one explained.
        self._shown.choose(list(dict.fromkeys([*kept, *(self.cells[at] for at in hits)])))
        if len(hits) == 1:
            self.picked.emit(self.cells[hits[0]])


class MapPanel(QWidget):
    """The map, and the cells most like the chosen one. Both are filled only while they are in view."""

    def __init__(self, shown: ShownResult, crops: Crops) -> None:
        super().__init__()
        self._shown = shown
        self._codes = np.empty((0, 0))
        self._limit = text_label(role="warning")
        self.map, self.similar = CellMap(shown), CellList(shown, crops)
        self.similar.empty = "Choose a cell to see those most like it."
        self.similar.setFixedHeight(2 * self.similar.minimumHeight() - 4)
        hint = (
            "Cells that look alike lie together; the faint dots are the model's training cells. Click a cell "
            "to go to it, or draw around several to label them at once."
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(10, 8, 10, 2)
        layout.addWidget(text_label(hint, "muted"))
        layout.addWidget(self.map, 1)
        layout.addWidget(self._limit)
        layout.addWidget(text_label("Most like the chosen cell", "heading"))
        layout.addWidget(self.similar)
        shown.changed.connect(self._take_sheet)
        # Queued, as the choice may have been made in the list that is about to be refilled.
        shown.selected.connect(self._list_similar, Qt.ConnectionType.QueuedConnection)

    def showEvent(self, event: QShowEvent) -> None:
        self._take_sheet()

    def _take_sheet(self) -> None:
        if self.isVisible():
            self.map.take_sheet()
            self._codes = np.array([cell.verdict.cell.latent for cell in self.map.cells])
            self._list_similar()
            sheet = self._shown.sheet
            cut = sheet and len(sheet.cells) > _MOST_CELLS and sheet.cells[_MOST_CELLS].verdict.label
            say(self._limit, f"Only the worst {_MOST_CELLS:,} cells are on the map." if cut else None)

    def _list_similar(self) -> None:
        cell, cells = self._shown.cell, []
        if self.isVisible() and cell and cell.verdict.cell.latent and self._codes.size:
            order = np.linalg.norm(self._codes - cell.verdict.cell.latent, axis=1).argsort(kind="stable")
            cells = [self.map.cells[at] for at in order[: _SIMILAR + 1] if self.map.cells[at] is not cell]
        self.similar.show_cells(cells[:_SIMILAR])
