"""The open project's files of one kind, and which of them is current."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QObject, Signal

from engine.project.entries import Kind
from engine.workflows.admin.catalogue import Listing


class FileSelection(QObject):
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
        return {number: one for number, one in self._everything.items() if self.kind.takes(one.entry.kind)}

    def select(self, image_id: int | None) -> None:
        listing, before = self._own(image_id), self.current
        self.current = listing
        if _identity(listing) != _identity(before):
            self._remember(self.key, listing and listing.entry.id)
            self.current_changed.emit()

    def select_or_first(self, image_id: int | None) -> None:
        self.select(image_id if self._own(image_id) else next(iter(self.listings), None))

    def _own(self, image_id: int | None) -> Listing | None:
        listing = self._everything.get(image_id or 0)
        return listing if listing and self.kind.takes(listing.entry.kind) else None


def _identity(listing: Listing | None) -> tuple[object, ...] | None:
    """What the viewer and the results depend on."""
    if listing is None:
        return None
    entry = listing.entry
    return entry.id, entry.path, entry.fingerprint, entry.mpp, listing.file
