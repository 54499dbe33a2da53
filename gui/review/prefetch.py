"""Finding each engine's `ItemView`, and reading the next items while the expert looks at this one."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from PySide6.QtCore import QObject, Signal

from engine.errors import EvidiaError
from engine.project.anchor import Anchor
from engine.project.entries import FileState, Kind
from engine.workflows.core.review import Item
from gui.background import Background
from gui.project.access import ProjectAccess
from gui.verdicts.item_view import ImageItemView, ItemReader


def _view_class(kind: Kind) -> Any:
    module = f"gui.{kind}.item_view"
    return getattr(import_module(module), f"{kind.title()}ItemView") if find_spec(module) else ImageItemView


ITEM_VIEWS = {kind: _view_class(kind) for kind in Kind}


class Prefetch(QObject):
    """Reads items on a thread of its own, so that no verdict waits behind a picture to be stored."""

    arrived = Signal()

    def __init__(self, access: ProjectAccess, parent: QObject) -> None:
        super().__init__(parent)
        self._access, self._thread = access, Background(self)
        self._readers: dict[Kind, ItemReader] = {}
        self._wanted: Sequence[Item] = ()
        self._busy = False
        self.ready: dict[Anchor, Any] = {}  # What the item's reader gave, or a sentence on why it could not.

    def want(self, items: Sequence[Item]) -> None:
        """Read these, in this order, and drop all others."""
        self._wanted = items
        self.ready = {item.anchor: self.ready[item.anchor] for item in items if item.anchor in self.ready}
        self._read_next()

    def forget(self) -> None:
        """Drop all that was read, as the project's results may have changed."""
        self._readers, self._wanted, self.ready = {}, (), {}

    def release(self) -> None:
        """Wait until nothing here touches the project any more."""
        self.forget()
        self._thread.close()
        self._thread, self._busy = Background(self), False

    def _read_next(self) -> None:
        item = next((item for item in self._wanted if item.anchor not in self.ready), None)
        if item and self._access.project and not self._busy:
            kind, self._busy = item.anchor.kind, True
            if kind not in self._readers:
                self._readers[kind] = ITEM_VIEWS[kind].reader(self._access.project)
            keep = partial(self._keep, self._readers[kind], item.anchor)
            self._thread.run(partial(_read, self._readers[kind], item), keep, keep)

    def _keep(self, reader: ItemReader, anchor: Anchor, content: Any) -> None:
        self._busy = False
        if reader is self._readers.get(anchor.kind):
            self.ready[anchor] = content
            self.arrived.emit()
        self._read_next()


def _read(reader: ItemReader, item: Item) -> Any:
    entry = reader.project.images.get(item.anchor.image_id).for_engine(item.anchor.kind)
    if (state := reader.project.images.state(entry)) is not FileState.PRESENT:
        raise EvidiaError(f"The file of {entry.name} is {state}. Relink it in its own workspace.")
    return reader.read(entry, item)
