"""The image itself: asks for the tiles in view, and draws the best that it has."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPointF, QRect, QRectF, Signal
from PySide6.QtGui import QImage, QPainter, QTransform

from engine.box import Box
from engine.imaging.source import ImageSource, Pixels
from gui.viewer.camera import Camera
from gui.viewer.loader import Loader, Request
from gui.viewer.pyramid import Pyramid, Tile, TileCache

PREVIEW_LEVELS = 2  # A sixteenth of the pixels comes first.


def to_qimage(pixels: Pixels) -> QImage:
    """A copy in the format that Qt draws fastest."""
    pixels = np.ascontiguousarray(pixels)
    height, width, _ = pixels.shape
    view = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    return view.convertToFormat(QImage.Format.Format_RGB32)


class TileLayer(QObject):
    changed = Signal()
    failed = Signal(str)

    def __init__(self, source: ImageSource) -> None:
        super().__init__()
        self.overview: QImage | None = None  # The top tile, which is never forgotten.
        self.loader = Loader(source)
        self._pyramid = Pyramid(source.info.bounds)
        self._cache = TileCache()
        self._unreadable: set[Tile] = set()
        self._closed = False

    def request(self, camera: Camera, ratio: float) -> None:
        pyramid = self._pyramid
        level = pyramid.level_for(camera.zoom * ratio)
        tiles = [tile for tile in pyramid.covering(camera.visible(), level) if self._lacks(tile)]
        previews = []
        if level + PREVIEW_LEVELS < pyramid.top.level:
            shift = PREVIEW_LEVELS
            previews = [Tile(level + shift, tile.column >> shift, tile.row >> shift) for tile in tiles]
        wanted = dict.fromkeys([pyramid.top, *previews, *tiles])
        self.loader.want([self._request(tile) for tile in wanted if self._lacks(tile)])

    def read(
        self,
        box: Box,
        size: tuple[int, int],
        on_done: Callable[[Pixels], object],
        on_error: Callable[[str], object],
    ) -> None:
        self.loader.promise(Request(object(), lambda source: source.read(box, size), on_done, on_error))

    def close(self) -> None:
        self._closed = True
        self._cache.clear()
        self.loader.stop()

    def paint(self, painter: QPainter, camera: Camera, ratio: float) -> None:
        # In device pixels, so that neighbours meet exactly at any screen density.
        to_device = camera.transform() * QTransform.fromScale(ratio, ratio)
        screen = QRectF(0, 0, math.ceil(camera.width * ratio), math.ceil(camera.height * ratio))
        painter.scale(1 / ratio, 1 / ratio)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        pyramid = self._pyramid
        for slot in pyramid.covering(camera.visible(), pyramid.level_for(camera.zoom * ratio)):
            tile = slot
            while self._image(tile) is None and tile.level < pyramid.top.level:
                tile = tile.parent()
            self._draw(painter, tile, slot, to_device, screen)
            if tile != slot:  # After zooming out, the finer tiles are the ones at hand.
                for child in slot.children():
                    self._draw(painter, child, child, to_device, screen)

    def _draw(self, painter: QPainter, tile: Tile, slot: Tile, to_device: QTransform, screen: QRectF) -> None:
        """Draw the part of `tile` that lies in `slot`."""
        image = self._image(tile)
        if image is None:
            return
        box = self._pyramid.box(slot)
        # Corner by corner, so that neighbours round the very same number.
        near, far = (to_device.map(QPointF(*at)) for at in ((box.x, box.y), (box.right, box.bottom)))
        left, top = round(max(near.x(), 0)), round(max(near.y(), 0))
        right, bottom = round(min(far.x(), screen.width())), round(min(far.y(), screen.height()))
        clip = QRect(left, top, right - left, bottom - top)
        if clip.isEmpty():
            return
        whole = to_device.mapRect(_rect(self._pyramid.read_box(tile)))
        place = QTransform(
            whole.width() / image.width(), 0, 0, whole.height() / image.height(), whole.x(), whole.y()
        )
        # Only the part in view is handed over: Qt's fixed-point arithmetic overflows on a vast target.
        part = place.inverted()[0].mapRect(QRectF(clip)).toAlignedRect().adjusted(-1, -1, 1, 1) & image.rect()
        painter.setClipRect(clip)
        # Qt may round half a pixel the other way, so the target is made to fill the clip.
        painter.drawImage(place.mapRect(QRectF(part)).united(QRectF(clip)), image, QRectF(part))

    def _image(self, tile: Tile) -> QImage | None:
        return self.overview if tile == self._pyramid.top else self._cache.get(tile)

    def _lacks(self, tile: Tile) -> bool:
        return self._image(tile) is None and tile not in self._unreadable

    def _request(self, tile: Tile) -> Request:
        box, size = self._pyramid.read_box(tile), self._pyramid.read_size(tile)
        return Request(
            tile,
            lambda source: to_qimage(source.read(box, size)),
            partial(self._store, tile),
            partial(self._give_up, tile),
        )

    def _store(self, tile: Tile, image: QImage) -> None:
        if self._closed:
            return
        if tile == self._pyramid.top:
            self.overview = image
        else:
            self._cache.put(tile, image)
        self.changed.emit()

    def _give_up(self, tile: Tile, sentence: str) -> None:
        first = not self._unreadable
        self._unreadable.add(tile)
        if first and not self._closed:
            self.failed.emit(sentence)


def _rect(box: Box) -> QRectF:
    return QRectF(box.x, box.y, box.width, box.height)
