"""Starting counts from the window."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from shapely.geometry.base import BaseGeometry

from engine.project.entries import ImageEntry
from engine.workflows.nuclei import analysis, runs
from gui.jobs.engine import Lane, Task
from gui.nuclei.shown_count import ShownCount
from gui.project.analyst import BaseAnalyst
from gui.project.session import ProjectSession

_QUICK_PIXELS = 25e6  # A larger count must not hold up the worker that outlines an added nucleus.


class Analyst(BaseAnalyst):
    def __init__(self, session: ProjectSession, shown: ShownCount, parent: QObject) -> None:
        super().__init__(session, parent)
        self._shown = shown

    def warm_up(self, synthetic: bool = False) -> None:
        # Whatever goes wrong here will again at the first image, and be shown beside it.
        task = Task("Starting the engine", Lane.INTERACTIVE, analysis.warm_up, tuple, lambda _: None)
        self._session.engine.submit(task)

    def analyse(self, entry: ImageEntry, region: BaseGeometry | None) -> None:
        pixels = entry.info.bounds.area if region is None else region.area
        lane = Lane.INTERACTIVE if pixels <= _QUICK_PIXELS else Lane.BATCH
        self._start_whole(f"Counting nuclei in {entry.name}", lane, entry, lambda _: None, region)

    def _start_whole(
        self,
        title: str,
        lane: Lane,
        entry: ImageEntry,
        then: Callable[[Task], None],
        region: BaseGeometry | None = None,
    ) -> None:
        def begin() -> tuple[object]:
            """On the engine thread, when its turn comes."""
            assert project is not None
            task.record = recorder = runs.recorder_for(project, project.images.get(entry.id), region)
            return (recorder.request,)

        def in_view() -> bool:
            return self._shown.entry is not None and self._shown.entry.id == entry.id

        def ended() -> None:
            del self._running[task]
            if in_view():
                self._shown.reload()
            self._session.catalogue.refresh(entry.id)
            then(task)
            self.changed.emit()

        project, failed = self._session.access.project, partial(self._failures.__setitem__, entry.id)
        task = Task(title, lane, analysis.analyse, begin, failed, on_end=ended)
        task.on_partial = lambda _: self._shown.reload_soon() if in_view() else None
        self._submit(task, entry)
