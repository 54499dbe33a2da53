"""Items from any of a project's images, as pictures with a few words under each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QPointF,
    QRect,
    QRectF,
    QSize,
    Qt,
)
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from engine.box import Box
from engine.imaging.reader import open_image
from engine.reports.cell_marks import MarkStyle
from engine.workflows.core.replay import ItemLocation
from gui.background import Background
from gui.project.access import ProjectAccess
from gui.project.signals import Navigation
from gui.verdicts.colours import ink, pen
from gui.widgets.labels import plain_tip
from gui.widgets.pixels import to_image

_SIDE, _MARGIN = 112, 6
_KEPT = 400

Index = QModelIndex | QPersistentModelIndex
_Crop = tuple[Path, Box]


@dataclass(frozen=True)
class Thumbnail:
    location: ItemLocation
    style: MarkStyle
    for_review: bool
    lines: tuple[str, str, str]  # The second is in the class's colour.
    alarming: bool = False  # The third is a warning.

    @property
    def crop(self) -> _Crop:
        return self.location.entry.path, self.location.picture


class _Rows(QAbstractListModel):
    tiles: Sequence[Thumbnail] = ()

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.tiles)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole):
            return None
        tile = self.tiles[index.row()]
        place = tile.location.place
        x, y = (place.x, place.y) if isinstance(place, Box) else place
        where = f"{tile.location.entry.name}, x {x:.0f}, y {y:.0f}"
        text = "\n".join([where, *filter(None, tile.lines)])
        return plain_tip(text) if role == Qt.ItemDataRole.ToolTipRole else text


class _Painter(QStyledItemDelegate):
    def __init__(self, view: "Pictures") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(_SIDE + 2 * _MARGIN, _SIDE + 3 * option.fontMetrics.height() + 2 * _MARGIN + 2)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        tile, palette, metrics = self._view.tiles[index.row()], option.palette, option.fontMetrics
        frame, colour = (
            QRect(option.rect.x() + _MARGIN, option.rect.y() + _MARGIN, _SIDE, _SIDE),
            ink(tile.style),
        )
        chosen = bool(option.state & QStyle.StateFlag.State_Selected)
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if chosen:
            painter.fillRect(option.rect, palette.highlight())
        painter.fillRect(frame, palette.midlight())
        if image := self._view.picture(tile):
            painter.drawImage(frame, image)
        painter.setPen(pen(colour, 2, tile.for_review))
        painter.drawRect(QRectF(frame))
        painter.setPen(pen(colour, 2))
        middle = QRectF(frame).center()
        if not isinstance(tile.location.place, Box):  # Ticks show which point is meant.
            for way in (QPointF(1, 0), QPointF(0, 1), QPointF(-1, 0), QPointF(0, -1)):
                painter.drawLine(middle + way * (_SIDE / 2), middle + way * (_SIDE / 2 - 9))
        last = palette.linkVisited() if tile.alarming else palette.text()
        inks = palette.placeholderText().color(), colour, last.color()
        for place, (line, own) in enumerate(zip(tile.lines, inks, strict=True)):
            top = frame.bottom() + 3 + place * metrics.height()
            box = QRect(option.rect.x(), top, option.rect.width(), metrics.height())
            painter.setPen(palette.highlightedText().color() if chosen else own)
            text = metrics.elidedText(line, Qt.TextElideMode.ElideRight, box.width() - 2)
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
        painter.restore()


class Pictures(QListView):
    """A gallery of items. Enter or a double click shows one in its own workspace."""

    def __init__(self, access: ProjectAccess, navigation: Navigation) -> None:
        super().__init__(uniformItemSizes=True, isWrapping=True)
        self._navigation, self._rows, self.empty = navigation, _Rows(self), ""
        self._images: dict[_Crop, QImage] = {}
        self._wanted: dict[_Crop, None] = {}
        self._reader: Background | None = None
        self._reading = False
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.9)
        self.setFont(font)
        self.setModel(self._rows)
        self.setItemDelegate(_Painter(self))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.activated.connect(self._go)
        access.closing.connect(self._forget)

    @property
    def tiles(self) -> Sequence[Thumbnail]:
        return self._rows.tiles

    def show_tiles(self, tiles: Sequence[Thumbnail], empty: str) -> None:
        self._rows.beginResetModel()
        self._rows.tiles, self.empty = tiles, empty
        self._rows.endResetModel()

    def picture(self, tile: Thumbnail) -> QImage | None:
        """A thumbnail's picture. None until it has been read."""
        if tile.crop not in self._images:
            self._wanted[tile.crop] = None
        return self._images.get(tile.crop)

    def paintEvent(self, event: QPaintEvent) -> None:
        self._wanted = {}  # What has left the view is not read.
        super().paintEvent(event)
        if not self.tiles:
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.palette().placeholderText().color())
                box = self.viewport().rect().adjusted(40, 0, -40, 0)
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.empty)
        if self._wanted and not self._reading:
            path = next(iter(self._wanted))[0]
            crops, self._reading = [crop for crop in self._wanted if crop[0] == path], True
            self._reader = self._reader or Background(self)
            blank = dict.fromkeys(crops, QImage())
            self._reader.run(partial(_read, crops), self._store, lambda _: self._store(blank))

    def _go(self, index: QModelIndex) -> None:
        location = self.tiles[index.row()].location
        self._navigation.reveal(location.entry.id, location.place, location.entry.kind)

    def _store(self, images: dict[_Crop, QImage]) -> None:
        self._images = dict([*self._images.items()][-_KEPT:]) | images
        self._reading = False
        self.viewport().update()

    def _forget(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader, self._reading, self._images = None, False, {}
        self.show_tiles((), "")


def _read(crops: Sequence[_Crop]) -> dict[_Crop, QImage]:
    """Read crops of one image, which is opened once."""
    with open_image(crops[0][0]) as source:
        return {crop: to_image(source.read(crop[1], (2 * _SIDE, 2 * _SIDE))) for crop in crops}
