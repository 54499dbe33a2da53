"""The rows of the image list, their thumbnails, and how a row is drawn."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QImage, QPainter, QPalette
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from engine.imaging.reader import open_image
from engine.project.entries import FileState, ImageEntry, Kind
from engine.status import Status
from engine.workflows.admin.catalogue import Listing
from gui.background import Background
from gui.theme import alarm_colour, icon
from gui.widgets.labels import plain_tip
from gui.widgets.pixels import to_image

_THUMBNAIL_SIDE = 144
_THUMBNAILS_KEPT = 600
_THUMBNAILS_WAITING = 40  # After a fast scroll, rows that were passed are forgotten.
Index = QModelIndex | QPersistentModelIndex

_THUMBNAIL = QSize(68, 48)


class Thumbnails(QObject):
    """Small pictures of the images, made on a thread when their rows are first drawn."""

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
            if len(self._wanted) > _THUMBNAILS_WAITING:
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
        if len(self._made) > _THUMBNAILS_KEPT:
            self._made.popitem(last=False)
        self._next()
        self.ready.emit()


def _thumbnail(path: Path) -> QImage:
    with open_image(path) as source:
        return to_image(source.thumbnail(_THUMBNAIL_SIDE))


class ImageRows(QAbstractListModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[Listing] = []
        self.row_of: dict[int, int] = {}

    def show(self, rows: list[Listing]) -> bool:
        """List these rows, and return whether the images or their order changed."""
        places = {listing.entry.id: row for row, listing in enumerate(rows)}
        if places == self.row_of:
            self.rows = rows
            return False
        self.beginResetModel()
        self.rows, self.row_of = rows, places
        self.endResetModel()
        return True

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        listing = self.rows[index.row()]
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return f"{listing.entry.name}, {verdict_text(listing)}"
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip("\n".join([*_about(listing.entry), verdict_text(listing)]))
        return None


def _about(entry: ImageEntry) -> list[str]:
    info, lines = entry.info, [str(entry.path)]
    if info.scene and info.scenes > 1:
        lines.append(": ".join(filter(None, (f"Scene {info.scene} of {info.scenes}", info.scene_name))))
    if info.profile:
        lines.append(f"Colour profile: {info.profile}")
    return lines


def verdict_text(listing: Listing) -> str:
    return " · ".join(filter(None, _verdict(listing)))


def _verdict(listing: Listing) -> tuple[str, str]:
    """The finding, and what qualifies it."""
    finding = listing.finding
    if listing.file is not FileState.PRESENT:
        return f"file {listing.file}", ""
    if finding is None or not finding.text:
        is_uncounted = listing.engine is Kind.NUCLEI and listing.status == "not analysed"
        return "not counted" if is_uncounted else listing.status, ""
    if listing.superseded:
        return finding.text, "out of date"
    return finding.text, "" if listing.status == Status.OK else listing.status


def lower_lines(listing: Listing, fits: Callable[[str], bool]) -> tuple[str, str]:
    """A row's line of case and label, and its verdict's. A qualifier that does not fit moves up."""
    entry, (found, qualifier) = listing.entry, _verdict(listing)
    case = listing.case.accession if listing.case else "no case"
    marked = entry.info.synthetic and "synthetic" not in f"{entry.name} {case}".casefold()
    whole = fits(verdict_text(listing))
    details = [
        "" if whole else qualifier,
        "synthetic" if marked else "",
        case,
        entry.label and f"label {entry.label}",
    ]
    return " · ".join(filter(None, details)), verdict_text(listing) if whole else found


class ImageDelegate(QStyledItemDelegate):
    """Draws a row: its thumbnail, name, case and label, and the model's verdict."""

    def __init__(self, rows: ImageRows, thumbnails: Thumbnails) -> None:
        super().__init__(rows)
        self._rows, self._thumbnails = rows, thumbnails

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(120, max(_THUMBNAIL.height(), 3 * option.fontMetrics.height()) + 10)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        listing, palette, metrics = self._rows.rows[index.row()], option.palette, option.fontMetrics
        entry, area = listing.entry, option.rect.adjusted(6, 5, -6, -5)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            tint = QColor(palette.color(QPalette.ColorRole.Highlight))
            painter.fillRect(QRect(option.rect.topLeft(), QSize(3, option.rect.height())), tint)
            tint.setAlpha(50)
            painter.fillRect(option.rect, tint)
        frame = QRect(area.topLeft(), _THUMBNAIL)
        shown = listing.file is FileState.PRESENT and not entry.kind.is_table
        if shown and (image := self._thumbnails.get(entry)) and not image.isNull():
            target = QRect(
                frame.topLeft(), image.size().scaled(_THUMBNAIL, Qt.AspectRatioMode.KeepAspectRatio)
            )
            target.moveCenter(frame.center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(target, image)
        else:
            painter.fillRect(frame, palette.midlight())
            if entry.kind.is_table:
                icon("mdi6.table").paint(painter, frame.adjusted(0, 10, 0, -10))

        line = QRect(frame.right() + 9, area.top(), area.right() - frame.right() - 8, metrics.height())
        details, verdict = lower_lines(listing, lambda text: metrics.horizontalAdvance(text) <= line.width())
        muted = palette.color(QPalette.ColorRole.PlaceholderText)
        lines = (
            (entry.name, palette.color(QPalette.ColorRole.Text), Qt.TextElideMode.ElideMiddle),
            (details, muted, Qt.TextElideMode.ElideRight),
            (verdict, _colour(listing, palette) or muted, Qt.TextElideMode.ElideRight),
        )
        for text, colour, elide in lines:
            painter.setPen(colour)
            painter.drawText(line, Qt.TextFlag.TextSingleLine, metrics.elidedText(text, elide, line.width()))
            line.translate(0, metrics.height())
        painter.restore()


def _colour(listing: Listing, palette: QPalette) -> QColor | None:
    if listing.file is not FileState.PRESENT:
        return palette.color(QPalette.ColorRole.LinkVisited)
    if listing.superseded:
        return None
    return alarm_colour(listing.finding.alarming) if listing.finding and listing.finding.label else None
