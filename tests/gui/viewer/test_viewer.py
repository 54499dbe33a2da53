import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QWheelEvent
from PySide6.QtWidgets import QApplication

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.source import ImageInfo, ImageSource
from gui.viewer import hud
from gui.viewer.camera import Camera
from gui.viewer.overlay import Overlay
from gui.viewer.tiles import TILE, Tile, TileCache, TileLayer
from gui.viewer.viewer import Viewer

approx = pytest.approx
Button = Qt.MouseButton


class Stripes(ImageSource):
    """Of any size. Red is constant; green alternates with each pixel at full resolution."""

    def __init__(self, side=100_000, offset=0, **info):
        bounds = Box(offset, offset, side, side)
        self.info = ImageInfo(bounds.right, bounds.bottom, bounds, 0.25, is_slide=True, **info)
        self.reads, self.closed = [], False
        self.gate = threading.Event()
        self.gate.set()

    def read(self, box, size=None):
        self.reads.append((box, threading.current_thread()))
        self.gate.wait()
        assert not self.closed
        pixels = np.zeros((size[1], size[0], 3), np.uint8)
        pixels[..., 0] = 200
        pixels[..., 1] = np.arange(box.x, box.right) % 2 * 254 if size[0] == box.width else 127
        return pixels

    def close(self):
        self.closed = True


@pytest.fixture
def viewer(qtbot):
    threads = set(threading.enumerate())
    viewer = Viewer()
    qtbot.addWidget(viewer)
    viewer.resize(800, 600)
    viewer.show()
    yield viewer
    viewer.shutdown()
    assert set(threading.enumerate()) <= threads


def loaded(qtbot, viewer):
    qtbot.waitUntil(lambda: not viewer.is_loading())
    return rgb(viewer.picture())


def rgb(image):
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., 2::-1].astype(int)


@pytest.mark.parametrize("zoom", [0.013, 0.37, 1, 1.7, 32])
def test_tiles_meet_without_seams(qtbot, viewer, zoom):
    viewer.set_source(Stripes(offset=1001))
    viewer.restore_view([1001 + 96 * TILE + 0.3, 1001 + 96 * TILE - 0.2, zoom])
    pixels = loaded(qtbot, viewer)[:500]
    assert np.abs(pixels[..., 0] - 200).max() <= 2
    if zoom == 32:
        assert np.abs(np.diff(pixels[0, :, 1])).max() < 40


@pytest.mark.parametrize("ratio", [1, 1.5, 2])
def test_a_join_that_falls_on_half_a_pixel_leaves_no_gap(qtbot, ratio):
    tiles = TileLayer(Stripes())
    image = QImage(int(64 * ratio), int(64 * ratio), QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(ratio)
    for fitted in range(100, 700, 3):
        zoom = fitted / 960
        middle = 4 * TILE + (0.5 + fitted % 2) / (zoom * ratio)
        camera = Camera(middle, middle, zoom, 64, 64)
        tiles.request(camera, ratio)
        if tiles.loader.is_busy():
            qtbot.waitUntil(lambda: not tiles.loader.is_busy())
        image.fill(0)
        with QPainter(image) as painter:
            tiles.paint(painter, camera, ratio)
        if gaps := int((rgb(image)[..., 0] < 190).sum()):
            break
    tiles.close()
    tiles.loader.join()
    assert gaps == 0, zoom


def test_a_dense_screen_gets_every_pixel(qtbot):
    tiles, camera = TileLayer(Stripes()), Camera(5000, 5000, 0.5, 400, 300)
    tiles.request(camera, 2)
    qtbot.waitUntil(lambda: not tiles.loader.is_busy())
    image = QImage(800, 600, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(2)
    with QPainter(image) as painter:
        tiles.paint(painter, camera, 2)
    tiles.close()
    tiles.loader.join()
    assert (np.abs(np.diff(rgb(image)[..., 1])) == 254).all()


def test_coarse_comes_first_and_a_view_left_behind_is_not_read(qtbot, viewer):
    source = Stripes()
    source.gate.clear()
    viewer.set_source(source)
    qtbot.waitUntil(lambda: len(source.reads) == 2)
    viewer.restore_view([10_000, 10_000, 1])
    viewer.restore_view([90_000, 90_000, 1])
    source.gate.set()
    loaded(qtbot, viewer)
    boxes = [box for box, _ in source.reads]
    assert source.info.bounds in boxes[:2]
    assert all(box.x > 80_000 for box in boxes[2:])
    assert max(box.width for box in boxes[2:4]) > boxes[-1].width
    assert threading.main_thread() not in {thread for _, thread in source.reads}


def test_a_source_is_closed_only_after_its_last_read(qtbot, viewer):
    source = Stripes()
    source.gate.clear()
    viewer.set_source(source)
    qtbot.waitUntil(lambda: bool(source.reads))
    viewer.set_source(Stripes())
    assert not source.closed
    source.gate.set()
    qtbot.waitUntil(lambda: source.closed)


def test_the_cache_forgets_the_least_recently_used():
    cache = TileCache(limit=800)
    for column in (0, 1, 0, 2):
        if cache.get(Tile(0, column, 0)) is None:
            cache.put(Tile(0, column, 0), QImage(10, 10, QImage.Format.Format_RGB32))
    assert [cache.get(Tile(0, column, 0)) is not None for column in range(3)] == [True, False, True]


def test_a_damaged_file_is_reported_once(qtbot, viewer):
    class Damaged(Stripes):
        def read(self, box, size=None):
            raise EvidiaError("slide.svs is damaged.")

    failures = []
    viewer.failed.connect(failures.append)
    viewer.set_source(Damaged())
    loaded(qtbot, viewer)
    viewer.zoom_by(4)
    loaded(qtbot, viewer)
    assert failures == ["slide.svs is damaged."]


@pytest.mark.parametrize("turn", [240, 35])
def test_the_wheel_zooms_about_the_pointer(qtbot, viewer, turn):
    viewer.set_source(Stripes())
    at, zoom = QPointF(250, 120), viewer.camera.zoom
    before = viewer.camera.to_image(at)
    held, phase = Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(
        viewer, QWheelEvent(at, at, QPoint(), QPoint(0, turn), Button.NoButton, held, phase, False)
    )
    qtbot.waitUntil(lambda: viewer.camera.zoom == approx(zoom * 1.3 ** (turn / 120)))
    assert viewer.camera.to_image(at).toTuple() == approx(before.toTuple())


def test_keys_drags_and_the_overview_move_the_view(qtbot, viewer):
    viewer.set_source(Stripes())
    viewer.restore_view([5000, 5000, 1])
    loaded(qtbot, viewer)
    qtbot.keyClick(viewer, Qt.Key.Key_Right)
    qtbot.mousePress(viewer, Button.MiddleButton, pos=QPoint(300, 300))
    qtbot.mouseMove(viewer, QPoint(300, 350))
    qtbot.mouseRelease(viewer, Button.MiddleButton, pos=QPoint(300, 350))
    qtbot.keyClick(viewer, Qt.Key.Key_Plus)
    assert viewer.view_state() == approx([5080, 4950, 1.3])
    qtbot.mouseClick(viewer, Button.LeftButton, pos=viewer.overview_rect().center().toPoint())
    assert viewer.view_state() == approx([50_000, 50_000, 1.3])
    viewer.restore_view([float("nan"), 0, 1])
    assert viewer.view_state() == approx([50_000, 50_000, 1.3])


def test_overlays_show_on_a_missing_image(qtbot, viewer):
    class Mark(Overlay):
        def paint(self, painter, camera):
            painter.setTransform(camera.transform(), True)
            painter.fillRect(QRectF(400, 400, 200, 200), QColor("blue"))

        def describe(self, x, y):
            return f"<b>{x:.0f}"

    mark = Mark()
    viewer.add_overlay(mark)
    viewer.set_source(None, Stripes(1000).info)
    qtbot.mouseClick(viewer, Button.LeftButton, pos=QPoint(400, 300))
    assert viewer.picture().pixelColor(400, 300) == QColor("blue")
    assert viewer.hover_text() == "<b>500"
    mark.visible = False
    assert viewer.picture().pixelColor(400, 300) != QColor("blue")
    assert viewer.hover_text() == ""


def test_a_synthetic_image_is_marked_in_its_picture(qtbot, viewer):
    corners = []
    for synthetic in (False, True):
        viewer.set_source(Stripes(synthetic=synthetic))
        corners.append(loaded(qtbot, viewer)[:40, :90])
    assert (corners[0] != corners[1]).any()


def test_scale_bar_and_magnification():
    assert hud.scale_bar(1, 0.25) == (80, "20 µm")
    assert hud.scale_bar(0.01, 0.25) == (80, "2 mm")
    assert hud.scale_bar(2, None) == (100, "50 px")
    info = Stripes(objective=40).info
    assert [hud.magnification(0.5, info, mpp) for mpp in (0.25, 1.0, None)] == ["20×", "5×", "50%"]
