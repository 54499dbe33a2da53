import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication, QHBoxLayout, QMessageBox, QWidget

from engine.imaging.reader import open_image
from engine.project.project import Project
from gui.annotate.editor import AnnotationEditor
from gui.viewer.viewer import Viewer

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
HELD = {
    "": Qt.KeyboardModifier.NoModifier,
    "shift": Qt.KeyboardModifier.ShiftModifier,
    "ctrl": Qt.KeyboardModifier.ControlModifier,
    "alt": Qt.KeyboardModifier.AltModifier,
}


class EditorWindow:
    """A window with a viewer and the panel, and a hand that works it. Positions are image pixels."""

    def __init__(self, qtbot, project):
        self.qtbot, self.project = qtbot, project
        self.window = QWidget()
        self.viewer = Viewer()
        self.viewer.setFixedSize(800, 600)
        self.editor = AnnotationEditor(self.viewer, self.window)
        self.panel = self.editor.panel
        layout = QHBoxLayout(self.window)
        layout.addWidget(self.viewer)
        layout.addWidget(self.panel)
        self.messages = []
        self.editor.message.connect(self.messages.append)
        with qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()
        self.show(0)

    def show(self, number, project=None):
        project = project or self.project
        self.entry = project.images.all()[number]
        self.viewer.set_source(open_image(self.entry.path))
        self.editor.set_image(project, self.entry)
        self.viewer.setFocus()
        self.wait()

    def wait(self):
        while self.editor.is_busy() or self.viewer.is_loading():
            self.qtbot.wait(1)
        QApplication.processEvents()

    def saved(self):
        self.wait()
        return self.project.annotations.load(self.entry.id)

    def listed(self):
        return self.panel.objects.model().rowCount()

    def mouse(self, kind, point, held=""):
        at = self.viewer.camera.to_screen(*point)
        button = NO_BUTTON if kind == "Move" else LEFT
        buttons = NO_BUTTON if kind == "ButtonRelease" else LEFT
        where = QPointF(self.viewer.mapToGlobal(at))
        event = QMouseEvent(getattr(QEvent.Type, f"Mouse{kind}"), at, where, button, buttons, HELD[held])
        if kind == "ButtonPress":
            self.viewer.setFocus()
        QApplication.sendEvent(self.viewer, event)
        QApplication.processEvents()  # Paints every intermediate state.

    def drag(self, *points, held="", release=True):
        self.mouse("ButtonPress", points[0], held)
        for point in points[1:]:
            self.mouse("Move", point, held)
        if release:
            self.mouse("ButtonRelease", points[-1], held)

    def click(self, *points, held=""):
        for point in points:
            self.drag(point, held=held)

    def double_click(self, point):
        self.click(point)
        self.mouse("ButtonDblClick", point)
        self.mouse("ButtonRelease", point)

    def keys(self, *keys):
        for key in keys:
            self.qtbot.keySequence(QApplication.focusWidget() or self.viewer, key)

    def rectangle(self, left, top, right, bottom):
        self.keys("R")
        self.drag((left, top), (right, bottom))
        self.keys("M")

    def trigger(self, text):
        actions = [*self.editor.edit_actions, *self.editor.file_actions]
        next(action for action in actions if action and action.text().startswith(text)).trigger()

    def message_box(self):
        def shown():
            return [box for box in self.window.findChildren(QMessageBox) if box.isVisible()]

        self.qtbot.waitUntil(lambda: bool(shown()))
        return shown()[0]


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "project") as project:
        for seed in (0, 1):
            pixels = np.full((600, 800, 3), (230, 170 + seed, 210), np.uint8)
            Image.fromarray(pixels).save(tmp_path / f"{seed}.png")
            project.images.add(tmp_path / f"{seed}.png")
        yield project


@pytest.fixture
def session(qtbot, project):
    threads = set(threading.enumerate())
    session = EditorWindow(qtbot, project)
    qtbot.addWidget(session.window)
    yield session
    session.editor.shutdown()
    session.viewer.shutdown()
    assert set(threading.enumerate()) <= threads
