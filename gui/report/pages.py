"""A report's pages, one under another. Only those in view are decoded, and never on the GUI thread."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from gui.project.access import ProjectAccess

_A4_INCHES = 8.27, 11.69
_GAP = 12
_KEPT = 6
_DPI_RANGE = 72, 220


class Pages(QAbstractScrollArea):
    def __init__(self, access: ProjectAccess) -> None:
        super().__init__()
        self._access = access
        self.files: Sequence[bytes] = ()
        self._words = ""
        self._images: dict[int, QImage] = {}
        self._asked: set[int] = set()
        self.setAccessibleName("Preview of the report")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumWidth(360)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setSingleStep(30)

    @property
    def dpi(self) -> float:
        """The resolution at which a page's pixels match the screen's."""
        low, high = _DPI_RANGE
        return min(max(self._place(0).width() * self.devicePixelRatioF() / _A4_INCHES[0], low), high)

    def show_pages(self, files: Sequence[bytes]) -> None:
        """Show pages given as PNG. The old ones stay until these are decoded, so typing does not flicker."""
        self.files, self._asked = files, set()
        self._fit()

    def show_words(self, words: str) -> None:
        self._words, self._images = words, {}
        self.show_pages(())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, view = QPainter(self.viewport()), self.viewport().rect()
        painter.fillRect(view, self.palette().mid())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        if not self.files:
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(view.adjusted(40, 0, -40, 0), flags, self._words)
        for number, file in enumerate(self.files):
            place = self._place(number).translated(0, -self.verticalScrollBar().value())
            if not place.intersects(view):
                continue
            painter.fillRect(place, Qt.GlobalColor.white)
            if number in self._images:
                painter.drawImage(place, self._images[number])
            if number not in self._asked:
                self._asked.add(number)
                self._access.read(partial(_decoded, file), partial(self._keep, self._asked, number))

    def _keep(self, asked: set[int], number: int, image: QImage) -> None:
        if asked is self._asked:  # Otherwise it is of an earlier preview.
            self._images[number] = image
            if len(self._images) > _KEPT:
                farthest = max(self._images, key=lambda other: abs(other - number))
                del self._images[farthest]
                asked.discard(farthest)
            self.viewport().update()

    def _place(self, number: int) -> QRect:
        width = self.viewport().width() - 2 * _GAP
        height = round(width * _A4_INCHES[1] / _A4_INCHES[0])
        return QRect(_GAP, _GAP + number * (height + _GAP), width, height)

    def _fit(self) -> None:
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setPageStep(height)
        bar.setMaximum(max(0, self._place(len(self.files)).top() - height))
        self.viewport().update()


def _decoded(file: bytes, _: object) -> QImage:
    return QImage.fromData(file).convertToFormat(QImage.Format.Format_RGB32)
