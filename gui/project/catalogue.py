"""The open project's files and cases as the window lists them, and the current file of each engine."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from engine.imaging.discovery import left_out
from engine.project.entries import Case, Kind
from engine.project.project import Project
from engine.workflows.admin.catalogue import Listing, add_files, read_catalogue, read_listing
from gui.jobs.engine import Lane, Task
from gui.project.access import ProjectAccess
from gui.project.signals import Navigation, Notifier

_RELIST_MS = 300


class FileSelection(QObject):
    """The files that one engine can analyse, and which of them is current."""

    current_changed = Signal()  # Another file is current, or this one's content or scale changed.
    annotations_offered = Signal(object)  # The path of a file to import into the current image.

    def __init__(
        self,
        kind: Kind,
        everything: Mapping[int, Listing],
        remember: Callable[[str, object], None],
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self.kind, self.key = kind, f"current {kind}"
        self.current: Listing | None = None
        self._everything, self._remember = everything, remember

    @property
    def listings(self) -> dict[int, Listing]:
        return {number: own for number in self._everything if (own := self.listing_of(number))}

    def listing_of(self, image_id: int | None) -> Listing | None:
        listing = self._everything.get(image_id or 0)
        return listing.for_engine(self.kind) if listing and self.kind.takes(listing.entry.kind) else None

    def select(self, image_id: int | None) -> None:
        listing, before = self.listing_of(image_id), self.current
        self.current = listing
        if _identity(listing) != _identity(before):
            self._remember(self.key, listing and listing.entry.id)
            self.current_changed.emit()

    def select_or_first(self, image_id: int | None) -> None:
        self.select(image_id if self.listing_of(image_id) else next(iter(self.listings), None))


def _identity(listing: Listing | None) -> tuple[object, ...] | None:
    """The parts of a listing that the viewer and the results depend on."""
    if listing is None:
        return None
    entry = listing.entry
    return entry.id, entry.path, entry.fingerprint, entry.mpp, listing.file


class Catalogue(QObject):
    listed = Signal()  # Files or cases came, went or changed.
    listing_changed = Signal(int)  # The id of the one file that changed.
    annotations_changed = Signal(object, object)  # An image's id or None for all, and who changed them.

    def __init__(
        self, access: ProjectAccess, notifier: Notifier, navigation: Navigation, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._access, self._notifier, self._navigation = access, notifier, navigation
        self.listings: dict[int, Listing] = {}
        self.cases: list[Case] = []
        self.classes: list[str] = []
        self._file_selections = {
            kind: FileSelection(kind, self.listings, access.remember, self) for kind in Kind
        }
        self._relist = QTimer(self, singleShot=True, interval=_RELIST_MS)
        self._relist.timeout.connect(self.listed)
        access.model_changed.connect(self.reload)
        if isinstance(app := QGuiApplication.instance(), QGuiApplication):
            app.applicationStateChanged.connect(self._activated)

    def file_selection(self, kind: Kind) -> FileSelection:
        return self._file_selections[kind]

    def resume(self, skipped: Kind | None) -> None:
        """Select the file that each engine but `skipped` last showed."""
        keys = {kind: each.key for kind, each in self._file_selections.items() if kind is not skipped}
        self._access.read(
            lambda project: {kind: project.state.get(key) for kind, key in keys.items()}, self._resume
        )

    def clear(self) -> None:
        self.cases = []
        self.listings.clear()
        self.listed.emit()
        for file_selection in self._file_selections.values():
            file_selection.select(None)

    def write_and_reload(self, work: Callable[[Project], object]) -> None:
        """Change the project's files or cases, and list them again."""
        self._access.write(work)
        self.reload()

    def reload(self) -> None:
        self._access.read(lambda p: (read_catalogue(p), p.cases.all(), p.classes.all()), self._reloaded)

    def refresh(self, image_id: int) -> None:
        if image_id in self.listings:
            self._access.read(partial(read_listing, image_id=image_id), self._put)

    def look_again(self) -> None:
        """Refresh the files in view, which another program may have changed or moved."""
        for file_selection in self._file_selections.values():
            if file_selection.current:
                self.refresh(file_selection.current.entry.id)

    def relist_soon(self) -> None:
        """Emit `listed` shortly, so that many changes in a row cost one sorting of the list."""
        if not self._relist.isActive():
            self._relist.start()

    def add(self, paths: Sequence[Path], kind: Kind, case_id: int | None = None) -> None:
        """Add files and folders; the first is shown while the rest are still being added."""
        shown: set[Kind] = set()

        def added(listing: Listing) -> None:
            self._put(listing)
            own = kind if kind.takes(listing.entry.kind) else listing.entry.kind
            if own not in shown:
                self.listed.emit()
                self.file_selection(own).select(listing.entry.id)
                if not shown:
                    self._navigation.wanted.emit(own.value)
                shown.add(own)

        def report_left_out(notes: list[str]) -> None:
            if notes:
                self._notifier.message.emit(" ".join(notes))

        def finished(refused: list[str]) -> None:
            if not kind.is_table:
                self._access.read(lambda _: left_out(paths), report_left_out)
            if len(refused) == 1:
                self._notifier.fail("Open", refused[0])
            elif refused:
                self._notifier.fail(
                    "Open", f"{len(refused)} files could not be opened. The first: {refused[0]}", refused
                )

        everything = (self._access.project, paths, case_id, kind)
        failed = partial(self._notifier.fail, "Open")
        self._access.submit(
            Task(
                "Adding files",
                Lane.FILES,
                add_files,
                lambda: everything,
                failed,
                finished,
                added,
                self.reload,
            )
        )

    def _activated(self, state: Qt.ApplicationState) -> None:
        if state == Qt.ApplicationState.ApplicationActive:
            self.look_again()

    def _put(self, listing: Listing) -> None:
        known = listing.entry.id in self.listings
        self.listings[listing.entry.id] = listing
        if known:
            self.listing_changed.emit(listing.entry.id)
        else:
            self.relist_soon()
        for file_selection in self._file_selections.values():
            if file_selection.current and file_selection.current.entry.id == listing.entry.id:
                file_selection.select_or_first(listing.entry.id)

    def _reloaded(self, read: tuple[list[Listing], list[Case], list[Any]]) -> None:
        listings, self.cases, classes = read
        self.classes = [one.name for one in classes]
        self.listings.clear()
        self.listings.update({listing.entry.id: listing for listing in listings})
        self.listed.emit()
        for file_selection in self._file_selections.values():
            if file_selection.current:
                file_selection.select_or_first(file_selection.current.entry.id)

    def _resume(self, last: dict[Kind, int | None]) -> None:
        for kind, image_id in last.items():
            if self.file_selection(kind).current is None:
                self.file_selection(kind).select_or_first(image_id)
