"""Starting cell analyses from the window."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject
from shapely.geometry.base import BaseGeometry

from engine.cells.perceived import Point
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.workflows.cells import analysis, results, runs
from engine.workflows.cells.analysis import PartDone, Plan, Request
from engine.workflows.core import image_runs
from engine.workflows.core.worker_pool import Steps
from gui.cells.shown_result import ShownResult
from gui.jobs.engine import Lane, Task
from gui.project.analyst import BaseAnalyst
from gui.project.open_image import OpenImage
from gui.project.session import ProjectSession


def is_field(entry: ImageEntry) -> bool:
    """Whether it is analysed as soon as it is opened."""
    return analysis.is_field(entry.info, entry.mpp)


class Analyst(BaseAnalyst):
    """Starts analyses: those asked for, that of a field when it is opened, and those of marked cells."""

    def __init__(
        self, session: ProjectSession, open_image: OpenImage, shown: ShownResult, parent: QObject
    ) -> None:
        super().__init__(session, parent)
        self._open_image, self._shown = open_image, shown
        self._unasked: list[Task] = []
        self._tried: set[object] = set()
        self._renewed: set[tuple[str, int]] = set()  # Models and images, each begun unasked only once.
        session.access.opened.connect(self._renewed.clear)
        shown.loaded.connect(self.catch_up)
        shown.changed.connect(self._look_at_marks)
        open_image.left.connect(self._moved_on)

    def warm_up(self, synthetic: bool) -> None:
        if not self._running:
            # Whatever goes wrong here will again at the first image, and be shown beside it.
            title, arguments = "Starting the engine", (synthetic,)
            task = Task(title, Lane.INTERACTIVE, analysis.warm_up, lambda: arguments, lambda _: None)
            self._session.engine.submit(task)

    def analyse(
        self, entry: ImageEntry, region: BaseGeometry | None = None, single: bool | None = None
    ) -> Task:
        """Analyse an image or a region. With `single` None, it shows one cell if it did last time."""
        lane = Lane.INTERACTIVE if is_field(entry) else Lane.BATCH
        return self._start(f"Analysing {entry.name}", lane, entry, _Recording(region=region, single=single))

    def _start_whole(self, title: str, lane: Lane, entry: ImageEntry, then: Callable[[Task], None]) -> None:
        self._start(title, lane, entry, _Recording(), then)

    def _start(
        self,
        title: str,
        lane: Lane,
        entry: ImageEntry,
        recording: "_Recording",
        then: Callable[[Task], None] = lambda _: None,
    ) -> Task:
        def in_view() -> bool:
            return self._shown.entry is not None and self._shown.entry.id == entry.id

        def stored(part: Plan | PartDone) -> None:
            if in_view() and isinstance(part, PartDone):
                self._shown.reload_soon()

        def settled() -> None:
            del self._running[task]
            self.changed.emit()

        def ended() -> None:
            if in_view():
                self._shown.reload()
            self._session.catalogue.refresh(entry.id)
            then(task)
            if self._session.access.project is project:
                # After the reading above, so that the panel does not flicker.
                self._session.access.after_pending(settled)
            else:
                settled()

        project = self._session.access.project
        assert project is not None
        begin = partial(recording.begin, project, entry.id)
        failed = partial(self._failures.__setitem__, entry.id)
        task = Task(
            title, lane, image_runs.analyse, begin, failed, on_partial=stored, on_end=ended, record=recording
        )
        return self._submit(task, entry)

    def _moved_on(self) -> None:
        """Cancel the analyses that started by themselves, as another image is in view."""
        self._tried.clear()
        while self._unasked:
            self._unasked.pop().cancel()

    def _may_start(self) -> bool:
        """Whether an analysis may start by itself. None does while another workspace is in view."""
        context = self._shown.context
        return bool(
            self._open_image.viewer.isVisible()
            and self._session.access.writable
            and self._open_image.readable
            and self._shown.then is None
            and context
            and context.choice
        )

    def catch_up(self) -> None:
        """Analyse the field in view, unless that has been done or has failed."""
        entry, context = self._shown.entry, self._shown.context
        if not (entry and context and context.choice and self._may_start()):
            return
        fresh = self._shown.is_current() and context.reading and not context.reading.unfinished
        if is_field(entry) and not (
            fresh or context.choice.model.id in self._tried or self.is_analysing(entry)
        ):
            self._unasked.append(self.analyse(entry))
        self._tried.add(context.choice.model.id)
        self._look_at_marks()

    def renew(self, outdated: Sequence[ImageEntry]) -> None:
        """Analyse a case's other fields with today's model, as only one model's results are pooled."""
        context, in_view = self._shown.context, self._shown.entry
        if not (context and context.choice and in_view and is_field(in_view) and self._may_start()):
            return
        model, others = context.choice.model.id, (each for each in outdated if each.id != in_view.id)
        wanted = [each for each in others if is_field(each) and (model, each.id) not in self._renewed]
        self._renewed.update((model, each.id) for each in wanted)
        if wanted := [each for each in wanted if not self.is_awaited(each)]:
            self.analyse_all(wanted)

    def _look_at_marks(self) -> None:
        """Judge the cells that a person marked and the search did not find."""
        entry, sheet = self._shown.entry, self._shown.sheet
        if not (entry and self._may_start()) or (is_field(entry) and not self._shown.is_current()):
            return
        waiting = sheet.waiting if sheet else [mark.at for mark in self._shown.marks()]
        model = sheet.reading.model.id if sheet and not sheet.reading.plan.pointed else None
        if points := tuple(at for at in waiting if (model, at) not in self._tried):
            self._tried.update((model, at) for at in points)
            self._start("Judging the marked cells", Lane.INTERACTIVE, entry, _Recording(points=points))


class _Recording:
    """One analysis on the engine thread: it makes the request when its turn comes, and stores the parts."""

    def __init__(
        self, region: BaseGeometry | None = None, points: tuple[Point, ...] = (), single: bool | None = None
    ) -> None:
        self._region, self._points, self._single = region, points, single

    def begin(self, project: Project, image_id: int) -> tuple[Steps, Request]:
        entry = project.images.get(image_id)
        if self._points:
            request = Request(entry.path, runs.serving_points(project, entry), points=self._points)
        else:
            request = results.search_of(project, entry, runs.serving(project, entry), self._region)
            if self._region is None and self._single is not None:
                request = replace(request, single=self._single)
        self._recorder = runs.recorder_for(project, entry, request)
        return analysis.STEPS, self._recorder.request

    def __call__(self, part: Plan | PartDone) -> None:
        self._recorder(part)
