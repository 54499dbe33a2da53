"""The cells of the image in a side view."""

from collections.abc import Sequence

from PySide6.QtCore import Signal

from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.workflows.cells.reading import Cell
from engine.workflows.cells.results import stored_sheet
from engine.workflows.cells.sheet import Sheet
from gui.project.side_result import SideResult


class SideCells(SideResult[Sheet]):
    selected = Signal()
    chosen: Sequence[Cell] = ()

    @property
    def sheet(self) -> Sheet | None:
        return self.result

    def read(self, project: Project, entry: ImageEntry) -> Sheet | None:
        sheet = stored_sheet(project, entry) if entry.kind is Kind.CELLS else None
        return None if sheet is None or sheet.reading.out_of_date else sheet
