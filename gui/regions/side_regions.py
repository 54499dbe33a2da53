"""The measured classes of the image in a side view."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import SignalInstance

from engine.box import Box
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.regions.maps import ClassMap
from engine.workflows.regions.composition import Measured, read_measured
from gui.project.side_result import SideResult


class SideRegions(SideResult[Measured]):
    @property
    def painted(self) -> SignalInstance:
        return self.changed

    @property
    def maps(self) -> Mapping[Box, ClassMap]:
        return {each.box: each for each in self.result.maps.values()} if self.result else {}

    @property
    def classes(self) -> Sequence[str]:
        return self.result.plan.classes if self.result else ()

    def read(self, project: Project, entry: ImageEntry) -> Measured | None:
        measured = read_measured(project, entry)
        return None if measured is None or measured.stale else measured
