"""The count of the image in view, its region, colouring and selection. The views subscribe to this."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from engine.nuclei.scores import HIGHEST_LIMIT, HotSpot
from engine.project.annotation import Annotation
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.workflows.core.stored_runs import region_of
from engine.workflows.nuclei import runs
from engine.workflows.nuclei.count import Choices, Count
from gui.background import Background
from gui.nuclei.tally import Rows, Tally
from gui.project.access import ProjectAccess
from gui.project.open_image import OpenImage

LOWEST_LIMIT = 0.01

_NONE: Rows = np.empty(0, np.intp)
_REREAD_MS = 200
_SPOT_AFTER_MS = 250

_Read = tuple[Count | None, list[Annotation], Choices, float]


class LatestWork(QObject):
    """Work on a thread. Of all that is asked for while it is busy, only the latest is done."""

    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._background, self.is_busy = Background(self), False
        self._waiting: tuple[Callable[[], Any], Callable[[Any], object]] | None = None
        self._on_done: Callable[[Any], object] | None = None

    def run(self, work: Callable[[], Any], on_done: Callable[[Any], object]) -> None:
        if self.is_busy:
            self._waiting = work, on_done
        else:
            self.is_busy, self._on_done = True, on_done
            self._background.run(work, self._done, self._failed)

    def drop(self) -> None:
        """Nothing that has been asked for is answered."""
        self._waiting = self._on_done = None

    def close(self) -> None:
        self._background.close()

    def _failed(self, sentence: str) -> None:
        self._on_done = self.failed.emit
        self._done(sentence)

    def _done(self, result: object) -> None:
        on_done, waiting, self._waiting, self.is_busy = self._on_done, self._waiting, None, False
        if waiting:
            self.run(*waiting)
        if on_done:
            on_done(result)


class ShownCount(QObject):
    changed = Signal()  # `tally` is new, and `selection` may be.
    selected = Signal()
    spot_found = Signal()
    choices_settled = Signal()  # `choices` should now be stored.

    def __init__(self, access: ProjectAccess, image: OpenImage, parent: QObject) -> None:
        super().__init__(parent)
        self._access, self.image = access, image
        self.count: Count | None = None
        self.is_read = False
        self.choices = Choices()
        self._unstored = False  # The choices in view have not been handed over to be stored.
        self.areas: list[Annotation] = []  # The selected ones, to which the count is kept.
        self._counted: list[Annotation] = []  # The areas that have been counted, while the rest has not.
        self._wants_whole = False
        self.tally: Tally | None = None
        self.selection = _NONE
        self.hot_spot: HotSpot | None = None
        self.tallying, self._spotting = LatestWork(self), LatestWork(self)
        self._colouring = ""  # Until one is chosen, that which suits the stain.
        self._turn = 0  # An answer to an earlier turn never reaches the view.
        self._outdated = False
        self._reading: object = None  # The last read that was asked for, until it has been answered.
        self._reread = QTimer(self, singleShot=True, interval=_REREAD_MS)
        self._reread.timeout.connect(self.reload)
        self._spot_timer = QTimer(self, singleShot=True, interval=_SPOT_AFTER_MS)
        self._spot_timer.timeout.connect(self._find_spot)
        image.left.connect(self._leave)
        image.opened.connect(self.reload)
        image.editor.selection_changed.connect(self._take_areas)
        image.editor.changed.connect(lambda: self.reload_corrections() if self._counted else None)
        access.model_changed.connect(self.reload)

    @property
    def entry(self) -> ImageEntry | None:
        return self.image.entry

    @property
    def scope(self) -> list[Annotation]:
        """The areas whose count is shown. Tiles that were counted only for a region's sake are no result."""
        return self.areas or ([] if self._wants_whole else self._counted)

    def expect_whole(self) -> None:
        """The whole image is about to be counted, and is shown as it grows."""
        self._wants_whole = True

    def reload(self) -> None:
        """Read the count again or, while the workspace is out of sight, at `catch_up`."""
        self._outdated = not self.image.viewer.isVisible()
        if (entry := self.entry) and not self._outdated:
            self._read(entry, lambda project: runs.read_count(project, entry))

    def catch_up(self) -> None:
        if self._outdated:
            self.reload()

    def reload_soon(self) -> None:
        """More tiles have been stored."""
        if not self._reread.isActive():
            self._reread.start()

    def reload_corrections(self) -> None:
        """No tile is read, unless more of them are on their way."""
        if self._reading:
            self.reload()
        elif count := self.count:
            self._read(count.entry, lambda project: runs.with_corrections(project, count))

    def choose(self, **changes: object) -> None:
        """Show other choices. They are stored at `settle_choices`."""
        self.choices, self._unstored = self.choices.model_copy(update=changes), True
        self._tally()

    def settle_choices(self) -> None:
        if self._unstored and self._access.writable:
            self._unstored = False
            self.choices_settled.emit()

    def move_threshold(self, grade: int, value: float) -> None:
        """It pushes the other thresholds before it, so that they stay in order."""
        value, limits = round(min(max(value, LOWEST_LIMIT), HIGHEST_LIMIT), 2), self.choices.limits
        lower, higher = (
            (min(each, value) for each in limits[:grade]),
            (max(each, value) for each in limits[grade + 1 :]),
        )
        self.choose(limits=(*lower, value, *higher))

    def colour_by(self, colouring: str) -> None:
        self._colouring = colouring
        self._tally()

    def select(self, rows: Rows | Sequence[int] = _NONE) -> None:
        self.selection = np.asarray(rows, np.intp)
        self.selected.emit()

    def shutdown(self) -> None:
        self.tallying.close()
        self._spotting.close()

    def _read(self, entry: ImageEntry, read: Callable[[Project], Count | None]) -> None:
        def work(project: Project) -> _Read:
            began, count = time.monotonic(), read(project)
            regions = runs.counted_regions(project, count) if count and not count.complete else []
            areas = [area for _, area in regions]
            return count, areas, runs.choices_of(project, entry), time.monotonic() - began

        def done(found: _Read) -> None:
            if turn == self._turn:
                self.count, self._counted, stored, seconds = found
                self._reread.setInterval(_REREAD_MS + round(3000 * seconds))  # Most time is left for others.
                if self.choices == settled:  # Otherwise they have been changed since.
                    self.choices = stored
                self.is_read, self._reading = True, None if self._reading is work else self._reading
                self._tally()

        turn, settled = self._turn, None if self._unstored else self.choices
        self._reading = work
        self._access.read(work, done)

    def _leave(self) -> None:
        self._turn += 1
        self.count, self.is_read, self.areas = None, False, []
        self._counted, self._wants_whole = [], False
        self.choices, self._unstored = Choices(), False
        self._tally()

    def _take_areas(self) -> None:
        areas = [each for each in self.image.editor.selected() if each.geometry.area]
        if areas != self.areas:
            self.areas = areas
            self._tally()

    def _tally(self) -> None:
        if self.count is None:
            self.tallying.drop()
            self._show(None)
        else:
            count, areas, colouring = replace(self.count, choices=self.choices), self.scope, self._colouring
            self.tallying.run(lambda: Tally(count, region_of(areas), colouring), self._show)

    def _show(self, tally: Tally | None) -> None:
        self.selection = tally.same_as(self.tally, self.selection) if tally and self.tally else _NONE
        self.tally, self.hot_spot = tally, None
        self._spotting.drop()
        self._spot_timer.start()
        self.changed.emit()

    def _find_spot(self) -> None:
        if self.tally and self.tally.is_graded:
            self._spotting.run(partial(getattr, self.tally.result, "hot_spot"), self._show_spot)

    def _show_spot(self, spot: HotSpot | None) -> None:
        self.hot_spot = spot
        self.spot_found.emit()
