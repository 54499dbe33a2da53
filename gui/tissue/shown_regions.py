"""The suspect regions of the analysis in view, found off the GUI thread."""

from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from engine.tissue.regions import Regions
from engine.workflows.tissue.regions import RegionFinder
from gui.background import Background
from gui.project.access import ProjectAccess
from gui.project.signals import Notifier
from gui.tissue.shown_result import ShownResult

_PAUSE_MS = 1000  # Between two searches, while an analysis is under way.


class ShownRegions(QObject):
    changed = Signal()

    def __init__(
        self, access: ProjectAccess, notifier: Notifier, shown: ShownResult, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._access, self._notifier, self._shown = access, notifier, shown
        self.regions: Regions | None = None
        self._finder: RegionFinder | None = None
        self._background = Background(self)  # Its own, as a slide's tiles must not hold up an edit.
        self._run: tuple[int, str] | None = None
        self._busy = self._outdated = False
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._search)
        shown.changed.connect(self._follow)
        access.closing.connect(self._drop_searches)

    def shutdown(self) -> None:
        self._background.close()

    def _drop_searches(self) -> None:
        self._background.close()
        self._background, self._busy, self._run = Background(self), False, None

    def _follow(self) -> None:
        analysis, project = self._shown.analysis, self._access.project
        run = (analysis.run.id, analysis.run.key) if analysis else None
        if run != self._run:
            self._run, self.regions = run, None
            self._finder = (
                RegionFinder(partial(project.runs.explanation, run[0])) if run and project else None
            )
            self.changed.emit()
        self._outdated = True
        if not self._pause.isActive() or (self._shown.finding and self._shown.finding.complete):
            self._search()

    def _search(self) -> None:
        if (analysis := self._shown.analysis) and self._finder and self._outdated and not self._busy:
            self._busy, self._outdated = True, False
            search = partial(self._finder.regions, analysis.plan, list(analysis.rows.values()))
            self._background.run(search, partial(self._found, self._finder), self._failed)

    def _found(self, finder: RegionFinder | None, regions: Regions | None) -> None:
        self._busy = False
        if finder is self._finder:
            self.regions = regions
            self.changed.emit()
        finding = self._shown.finding
        self._pause.start(0 if finding and finding.complete else _PAUSE_MS)

    def _failed(self, cause: str) -> None:
        self._notifier.message.emit(f"The suspect regions could not be found. {cause}")
        self._found(self._finder, None)
