"""What lies open in the window: one project, its catalogue and the current image. Views subscribe to it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from engine.project.entries import Case
from engine.project.project import Project
from engine.workflows import catalogue
from engine.workflows.catalogue import Listing
from gui.background import Background
from gui.jobs.engine import Engine, Lane, Task

T = TypeVar("T")

_RELIST_MS = 300


class Desk(QObject):
    closing = Signal()  # The project is about to be closed: let go of it.
    opened = Signal()
    listed = Signal()  # Images or cases came, went or changed.
    listing_changed = Signal(int)
    current_changed = Signal()  # Another image is current, or this one's file or scale changed.
    model_changed = Signal()
    failed = Signal(str, str, list)  # Title, sentence, details.
    message = Signal(str)

    def __init__(self, engine: Engine, parent: QObject) -> None:
        super().__init__(parent)
        self.engine = engine
        self.project: Project | None = None
        self.listings: dict[int, Listing] = {}
        self.cases: list[Case] = []
        self.classes: list[str] = []
        self.current: Listing | None = None
        self._background = Background(self)
        self._tasks: list[Task] = []
        self._relist = QTimer(self, singleShot=True, interval=_RELIST_MS)
        self._relist.timeout.connect(self.listed)

    @property
    def writable(self) -> bool:
        return self.project is not None and not self.project.read_only

    def open(self, project: Project, resume: bool = True) -> None:
        """Own `project` from now on. With `resume`, go to the image that was last shown."""
        self.close()
        self.project, self._background = project, Background(self)
        self.opened.emit()
        self.model_changed.emit()
        self.reload()
        if resume:
            self.read(lambda project: project.state.get("image"), self._resume)

    def close(self) -> None:
        self.closing.emit()
        for task in self._tasks:
            task.cancel()
        for task in self._tasks:
            task.detach()
        self._background.close(finish=True)
        project, self.project, self.current = self.project, None, None
        self.listings, self.cases, self._tasks = {}, [], []
        self.listed.emit()
        self.current_changed.emit()
        if project:
            project.close()

    def read(self, work: Callable[[Project], T], on_done: Callable[[T], object]) -> None:
        """Use the project off the GUI thread. Calls run in order; none answers after the project closes."""
        if self.project:
            self._background.run(partial(work, self.project), on_done, partial(self.fail, "Project"))

    def change(self, work: Callable[[Project], object]) -> None:
        """Write to the project, and list it again."""
        self.read(work, lambda _: None)
        self.reload()

    def remember(self, key: str, value: Any) -> None:
        """Keep a piece of view state. Losing it to a full disk is not worth a message."""
        if self.project and self.writable:
            self._background.run(partial(self.project.state.put, key, value), lambda _: None, lambda _: None)

    def submit(self, task: Task) -> Task:
        """Run a job that must end before the project closes."""
        self._tasks = [*(known for known in self._tasks if known in self.engine.tasks), task]
        return self.engine.submit(task)

    def run(self, title: str, job: Callable[..., T], *arguments: Any, on_done: Callable[[T], object]) -> Task:
        """Run `job(job, project, *arguments)` with progress and a cancel button."""
        everything = (self.project, *arguments)
        return self.submit(
            Task(title, Lane.FILES, job, lambda: everything, partial(self.fail, title), on_done)
        )

    def fail(self, title: str, sentence: str, details: Sequence[str] = ()) -> None:
        self.failed.emit(title, sentence, list(details))

    def reload(self) -> None:
        self.read(lambda p: (catalogue.read_catalogue(p), p.cases.all(), p.classes.all()), self._reloaded)

    def refresh(self, image_id: int) -> None:
        if image_id in self.listings:
            self.read(partial(catalogue.read_listing, image_id=image_id), self._put)

    def relist_soon(self) -> None:
        """Many changes in a row cost one sorting of the list."""
        if not self._relist.isActive():
            self._relist.start()

    def select(self, image_id: int | None) -> None:
        listing = self.listings.get(image_id or 0)
        if _identity(listing) != _identity(self.current):
            self.current = listing
            self.remember("image", image_id)
            self.current_changed.emit()
        self.current = listing

    def add(self, paths: Sequence[Path], case_id: int | None = None) -> None:
        """Add files and folders; the first image is shown while the rest are still being added."""
        first = True

        def added(listing: Listing) -> None:
            nonlocal first
            self._put(listing)
            if first:
                first = False
                self.listed.emit()
                self.select(listing.entry.id)

        def finished(refused: list[str]) -> None:
            if len(refused) == 1:
                self.fail("Open", refused[0])
            elif refused:
                self.fail(
                    "Open", f"{len(refused)} files could not be opened. The first: {refused[0]}", refused
                )

        everything = (self.project, paths, case_id)
        failed = partial(self.fail, "Open")
        self.submit(
            Task(
                "Adding images",
                Lane.FILES,
                catalogue.add_files,
                lambda: everything,
                failed,
                finished,
                added,
                self.reload,
            )
        )

    def _put(self, listing: Listing) -> None:
        known = listing.entry.id in self.listings
        self.listings[listing.entry.id] = listing
        if known:
            self.listing_changed.emit(listing.entry.id)
        else:
            self.relist_soon()
        if self.current and self.current.entry.id == listing.entry.id:
            self.select(listing.entry.id)

    def _reloaded(self, read: tuple[list[Listing], list[Case], list[Any]]) -> None:
        listings, self.cases, classes = read
        self.classes = [one.name for one in classes]
        self.listings = {listing.entry.id: listing for listing in listings}
        self.listed.emit()
        if self.current:
            still = self.current.entry.id in self.listings
            self.select(self.current.entry.id if still else next(iter(self.listings), None))

    def _resume(self, image_id: int | None) -> None:
        if self.current is None:
            self.select(image_id if image_id in self.listings else next(iter(self.listings), None))


def _identity(listing: Listing | None) -> tuple[object, ...] | None:
    """What the viewer and the results depend on."""
    if listing is None:
        return None
    entry = listing.entry
    return entry.id, entry.path, entry.fingerprint, entry.mpp, listing.file
