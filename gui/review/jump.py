"""Going to a cell, a tile or a row in its own workspace, as soon as its file has been read."""

from PySide6.QtCore import QObject

from engine.box import Box
from engine.project.entries import Kind
from engine.workflows.cells.reading import near
from engine.workflows.cells.sheet import REACH
from gui.cells.workspace import CellsWorkspace
from gui.project.desk import Desk
from gui.records.workspace import RecordsWorkspace
from gui.tissue.workspace import TissueWorkspace

Place = tuple[float, float] | Box | int | None
"""Within a file: a cell's position, a tile, a row (the first is 0), or nowhere in particular."""

_CLOSE_UP = 130.0  # µm across.


def reveal(desk: Desk, image_id: int, place: Place = None) -> None:
    for jump in desk.findChildren(Jump):
        jump.go(image_id, place)


class Jump(QObject):
    def __init__(
        self, desk: Desk, tissue: TissueWorkspace, cells: CellsWorkspace, records: RecordsWorkspace
    ) -> None:
        super().__init__(desk)
        self._desk, self._tissue, self._cells, self._records = desk, tissue, cells, records
        self._goal: tuple[Kind, int, Place] | None = None
        for arrived in (tissue.shown.stage.opened, cells.shown.changed, records.sheet.changed):
            arrived.connect(self._try)

    def go(self, image_id: int, place: Place) -> None:
        if listing := self._desk.listings.get(image_id):
            kind, self._goal = listing.entry.kind, None
            self._desk.tray(kind).select(image_id)
            self._desk.wanted.emit(kind.value)
            self._goal = kind, image_id, place
            self._try()

    def _try(self) -> None:
        if self._goal:
            (kind, image_id, place), goal, self._goal = self._goal, self._goal, None
            current = self._desk.tray(kind).current
            if current and current.entry.id == image_id and not self._show(place):
                self._goal = goal

    def _show(self, place: Place) -> bool:
        """False while the file is still being read."""
        if isinstance(place, Box):
            self._tissue.viewer.show_box(place)
            return self._tissue.viewer.info is not None
        if isinstance(place, int):
            sheet = self._records.sheet
            if sheet.analysis and not sheet.busy and place < len(sheet.analysis.table):
                self._records.rows.search.clear()
                self._records.rows.filter.setCurrentIndex(0)
                sheet.select(place)
                self._records.rows.ask(doubted=False, called=None)
            return not sheet.busy
        if place is not None:
            if (cells := self._cells.shown.sheet) is None:
                return False
            mpp, (x, y) = cells.reading.mpp, place
            found = near([place], [cell.at for cell in cells.cells], REACH / mpp)[:1]
            self._cells.shown.choose([cells.cells[at] for _, at in found])
            side = round(_CLOSE_UP / mpp)
            self._cells.viewer.show_box(Box(round(x - side / 2), round(y - side / 2), side, side))
        return True
