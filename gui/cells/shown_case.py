"""The result for the current image's case. Its panel and its gallery subscribe to this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from engine.project.entries import Case, ImageEntry, Kind
from engine.project.project import Project
from engine.workflows.admin.backlog import backlog_of
from engine.workflows.cells.screening import Screening
from engine.workflows.cells.screening_cases import (
    Cytology,
    cytology_of,
    screen_entries,
    set_cytology,
    undo_cytology,
)
from gui.project.access import ProjectAccess
from gui.project.catalogue import Catalogue

_PAUSE_MS = 150


@dataclass(frozen=True)
class CaseResult:
    case: Case | None  # None for an image that has no case, and is screened alone.
    entries: Sequence[ImageEntry]  # In the order of `screening.images`.
    cytology: Cytology
    screening: Screening
    outdated: Sequence[ImageEntry]  # Analysed by another model than the one that serves now.


class ShownCase(QObject):
    changed = Signal()
    stored = Signal(str)  # A change of the case's category or preparation, in words.

    def __init__(self, access: ProjectAccess, catalogue: Catalogue, parent: QObject) -> None:
        super().__init__(parent)
        self._access, self._file_selection = access, catalogue.file_selection(Kind.CELLS)
        self.result: CaseResult | None = None
        self._turn = 0  # An answer to an earlier turn never reaches the view.
        self._soon = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._soon.timeout.connect(self._read)
        for signal in (catalogue.listed, catalogue.listing_changed, self._file_selection.current_changed):
            signal.connect(lambda: self._follow())
        self._follow()

    @property
    def case(self) -> Case | None:
        listing = self._file_selection.current
        return listing.case if listing else None

    def entries(self) -> list[ImageEntry]:
        """The cell images of the current image's case or, if it has none, that image alone."""
        current, case = self._file_selection.current, self.case
        if case is None:
            return [current.entry] if current else []
        entries = (each.entry for each in self._file_selection.listings.values())
        return [each for each in entries if each.case_id == case.id and not each.info.is_associated]

    def change(self, **changes: Any) -> None:
        """Set some of the case's `Cytology`."""
        if case := self.case:
            self._access.write(partial(set_cytology, case=case, **changes), partial(self._stored, case))

    def undo(self) -> None:
        if case := self.case:
            self._access.write(partial(undo_cytology, case=case), partial(self._stored, case))

    def _stored(self, case: Case, cytology: Cytology) -> None:
        self.stored.emit(f"Case {case.accession}. {cytology.sentence()}")
        self._read()

    def _follow(self) -> None:
        """Another case's result goes at once, lest a category be given on the strength of it."""
        if self.result and (self.result.case, _ids(self.result.entries)) != (self.case, _ids(self.entries())):
            self.result = None
            self.changed.emit()
        self._turn += 1
        self._soon.start()

    def _read(self) -> None:
        def read(project: Project) -> CaseResult | None:
            if turn != self._turn:
                return None
            cytology = cytology_of(project, case)
            outdated = backlog_of(project, Kind.CELLS, entries).outdated
            return CaseResult(case, entries, cytology, screen_entries(project, entries, cytology), outdated)

        def show(result: CaseResult | None) -> None:
            if turn == self._turn:
                self.result = result
                self.changed.emit()

        turn, case, entries = self._turn, self.case, self.entries()
        if entries:
            self._access.read(read, show)


def _ids(entries: Sequence[ImageEntry]) -> list[int]:
    return [each.id for each in entries]
