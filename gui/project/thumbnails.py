"""Small pictures of a project's images, made when their rows are first drawn."""

from collections import OrderedDict
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from engine.imaging.reader import open_image
from engine.project.entries import ImageEntry
from gui.background import Background
from gui.widgets.pixels import to_image

_SIDE = 144
_KEPT = 600
_WAITING = 40  # After a fast scroll, rows that were passed are forgotten.


class Thumbnails(QObject):
    ready = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._made: OrderedDict[str, QImage] = OrderedDict()
        self._wanted: OrderedDict[str, Path] = OrderedDict()
        self._making: str | None = None
        self._background = Background(self)

    def get(self, entry: ImageEntry) -> QImage | None:
        key = entry.fingerprint
        if key in self._made:
            self._made.move_to_end(key)
            return self._made[key]
        if key != self._making:
            self._wanted[key] = entry.path
            if len(self._wanted) > _WAITING:
                self._wanted.popitem(last=False)
            self._next()
        return None

    def close(self) -> None:
        self._background.close()

    def _next(self) -> None:
        if self._making is None and self._wanted:
            self._making, path = self._wanted.popitem(last=False)
            # The viewer says why a file cannot be read; here it is only left blank.
            self._background.run(partial(_thumbnail, path), self._keep, lambda _: self._keep(QImage()))

    def _keep(self, image: QImage) -> None:
        assert self._making is not None
        self._made[self._making], self._making = image, None
        if len(self._made) > _KEPT:
            self._made.popitem(last=False)
        self._next()
        self.ready.emit()


def _thumbnail(path: Path) -> QImage:
    with open_image(path) as source:
        return to_image(source.thumbnail(_SIDE))
