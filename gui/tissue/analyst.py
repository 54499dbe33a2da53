"""Starting analyses from the window, and passing on what they find."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject
from shapely.geometry.base import BaseGeometry

from engine.imaging.source import Pixels
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.tissue.library import choose_model
from engine.workflows.core import image_runs
from engine.workflows.core.service import active_model
from engine.workflows.core.worker_pool import Steps
from engine.workflows.tissue import analysis, runs
from engine.workflows.tissue.analysis import Request, TileDone
from engine.workflows.tissue.findings import Plan
from gui.jobs.engine import Lane, Task
from gui.project.analyst import BaseAnalyst
from gui.project.session import ProjectSession
from gui.tissue.shown_result import ShownResult

_QUICK_UP_TO_MM2 = 2.0  # About ten tiles.


def is_quick(entry: ImageEntry) -> bool:
    """Whether an image is small enough to be analysed as soon as it is opened."""
    return (
        not entry.info.is_slide and entry.info.bounds.area * (entry.mpp or 0) ** 2 <= _QUICK_UP_TO_MM2 * 1e6
    )


class Analyst(BaseAnalyst):
    def __init__(self, session: ProjectSession, shown: ShownResult, parent: QObject) -> None:
        super().__init__(session, parent)
        self._shown = shown
        self._awaited: Task | None = None
        self._tried: set[tuple[object, ...]] = set()
        self._afresh: set[int] = set()
        self._warmed: set[Lane] = set()
        session.access.opened.connect(self._afresh.clear)
        shown.loaded.connect(self._analyse_if_new)
        shown.loaded.connect(self._warm_for_slide)
        session.catalogue.file_selection(Kind.TISSUE).current_changed.connect(self._moved_on)

    def warm_up(self, synthetic: bool = False) -> None:
        self._warm(Lane.INTERACTIVE, synthetic)

    def _warm(self, lane: Lane, synthetic: bool) -> None:
        self._warmed.add(lane)
        # Whatever goes wrong here will again at the first image, and be shown beside it.
        task = Task("Starting the engine", lane, analysis.warm_up, lambda: (synthetic,), lambda _: None)
        self._session.engine.submit(task)

    def superpixels(self, pixels: Pixels, answer: Callable[[NDArray[np.int32]], None]) -> None:
        failed = partial(self._session.notifier.fail, "Wand")
        self._session.access.submit(
            Task("Wand", Lane.INTERACTIVE, analysis.wand_superpixels, lambda: (pixels,), failed, answer)
        )

    def analyse(self, entry: ImageEntry, region: BaseGeometry | None = None) -> None:
        lane = Lane.INTERACTIVE if is_quick(entry) else Lane.BATCH
        task = self._start(f"Analysing {entry.name}", lane, entry, region, lambda _: None)
        if lane is Lane.INTERACTIVE:
            self._awaited = task

    def analyse_afresh(self, entries: Sequence[ImageEntry]) -> None:
        """Analyse images from the start, even the tiles that are finished."""
        self._afresh.update(entry.id for entry in entries)
        self.analyse_all(entries, Lane.INTERACTIVE if all(map(is_quick, entries)) else Lane.BATCH)

    def _start_whole(self, title: str, lane: Lane, entry: ImageEntry, then: Callable[[Task], None]) -> None:
        self._start(title, lane, entry, None, then)

    def _start(
        self,
        title: str,
        lane: Lane,
        entry: ImageEntry,
        region: BaseGeometry | None,
        then: Callable[[Task], None],
    ) -> Task:
        assert self._session.access.project is not None
        recording = _Recording(self._session.access.project, entry.id, region, entry.id in self._afresh)
        self._afresh.discard(entry.id)

        def passed_on(part: Plan | TileDone) -> None:
            if isinstance(part, Plan) and part.tiles > 1:
                self._session.catalogue.refresh(entry.id)
            if self._shown.entry is None or self._shown.entry.id != entry.id:
                return
            if isinstance(part, Plan):
                self._shown.reload(recording.run_id)
            else:
                self._shown.add_row(recording.run_id, part.row)

        def ended() -> None:
            del self._running[task]
            self._session.catalogue.refresh(entry.id)
            then(task)
            self.changed.emit()

        failed = partial(self._failures.__setitem__, entry.id)
        task = Task(
            title,
            lane,
            image_runs.analyse,
            recording.begin,
            failed,
            on_partial=passed_on,
            on_end=ended,
            record=recording.store,
        )
        return self._submit(task, entry)

    def _moved_on(self) -> None:
        """Cancel the request for an image that the user has left."""
        self._tried.clear()
        if self._awaited:
            self._awaited.cancel()

    def _warm_for_slide(self) -> None:
        """Start the slides' worker while the user looks at the first one that has no analysis."""
        entry = self._shown.entry
        if entry and entry.info.is_slide and not self._shown.analysis and self._warmed == {Lane.INTERACTIVE}:
            self._warm(Lane.BATCH, entry.info.synthetic)

    def _analyse_if_new(self) -> None:
        entry, context = self._shown.entry, self._shown.context
        if not (
            entry and context and self._shown.readable and self._session.access.writable and is_quick(entry)
        ):
            return
        fresh = self._shown.is_current() and self._shown.finding and self._shown.finding.complete
        attempt = (context.choice.model.id, context.field)
        if not (fresh or attempt in self._tried or self.is_analysing(entry)):
            self.analyse(entry)
        self._tried.add(attempt)


class _Recording:
    """The part of an analysis that runs on the engine's thread: making its request, and storing results."""

    def __init__(self, project: Project, image_id: int, region: BaseGeometry | None, afresh: bool) -> None:
        self._project, self._image_id, self._region, self._afresh = project, image_id, region, afresh

    @property
    def run_id(self) -> int:
        assert self._recorder.run is not None
        return self._recorder.run.id

    def begin(self) -> tuple[Steps, Request]:
        project, entry = self._project, self._project.images.get(self._image_id)
        choice = choose_model(active_model(project, Kind.TISSUE), synthetic=entry.info.synthetic)
        self._recorder = runs.recorder_for(
            project, entry, choice, runs.field_of_view(project, choice.model), self._region
        )
        request = self._recorder.request
        return analysis.STEPS, replace(request, finished=frozenset()) if self._afresh else request

    def store(self, part: Plan | TileDone) -> None:
        self._recorder(part)
