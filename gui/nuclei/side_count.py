"""The nuclei of the image in a side view."""

import numpy as np
from PySide6.QtCore import Signal

from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.workflows.core.stored_runs import region_of
from engine.workflows.nuclei import runs
from gui.nuclei.tally import Rows, Tally
from gui.project.side_result import SideResult


class SideCount(SideResult[Tally]):
    selected, spot_found = Signal(), Signal()
    selection: Rows = np.empty(0, np.intp)
    hot_spot = None

    @property
    def tally(self) -> Tally | None:
        return self.result

    def read(self, project: Project, entry: ImageEntry) -> Tally | None:
        count = runs.read_count(project, entry)
        if count is None or count.stale:
            return None
        regions = [] if count.complete else runs.counted_regions(project, count)
        return Tally(count, region_of([area for _, area in regions]), "")
