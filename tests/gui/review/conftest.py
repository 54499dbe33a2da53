"""The real window on a project whose results were stored directly. No network runs."""

import threading

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

from engine.errors import Cancelled
from engine.project.entries import Kind
from engine.project.rounds import Queue
from gui.jobs.worker import Worker
from gui.preferences import Preferences
from gui.window import MainWindow
from tests import made_case


class Reviewing:
    def __init__(self, qtbot, folder):
        self.qtbot, self.window = qtbot, MainWindow(Preferences())
        self.session, self.failures = self.window.session, []
        self.session.notifier.failed.disconnect()
        self.session.notifier.failed.connect(lambda title, sentence, details: self.failures.append(sentence))
        self.window.resize(1366, 740)
        with qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()
        self.window.opener.start([folder])
        self.until(lambda: self.session.access.project)
        for box in self.window.findChildren(QMessageBox):  # That it is open for viewing only.
            box.close()
            self.window.activateWindow()
            self.until(self.window.isActiveWindow)
        self.press("Ctrl+5")
        self.page = self.window.review.page("Round")
        self.form, self.view = self.page.form, self.page.view
        self.written()

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def press(self, *keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(key))

    def type(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)
        self.press("Return")

    def written(self):
        """Until the session has done all that it was asked."""
        done = []
        self.session.access.read(lambda _: None, done.append)
        self.until(lambda: done)

    def name(self, name):
        box = self.window.review.reviewer
        box.setFocus()
        box.lineEdit().selectAll()
        self.type(name)
        self.written()

    def start(self, kind=Kind.CELLS, queue=Queue.CASE, blind=False):
        self.until(self.form.isVisible)
        self.written()
        self.form.kinds[kind].click()
        self.form.queues[queue].click()
        self.form.blind.setChecked(blind)
        self.press("Return")
        self.seated()

    def seated(self):
        self.until(lambda: self.view.isVisible() and self.view.isEnabled() and self.view.answerable)

    def answer(self, *keys):
        for key in keys:
            self.seated()
            self.press(key)

    def go_to(self, place):
        places, strip = [item.place for item in self.view.review_round.items], self.view.progress
        mark = QPoint(int((places.index(place) + 0.5) / len(places) * strip.width()), 4)
        QTest.mouseClick(strip, Qt.MouseButton.LeftButton, pos=mark)
        self.seated()

    def verdicts(self, ended=False):
        self.written()
        return self.session.access.project.verdicts.all(ended=ended)


@pytest.fixture
def folder(tmp_path):
    with made_case.create(tmp_path) as project:
        return project.folder


@pytest.fixture
def launch(qtbot, monkeypatch):
    def refuse(*_):
        raise Cancelled

    monkeypatch.setattr(Worker, "run", refuse)
    made, threads = [], set(threading.enumerate())

    def start(folder, reviewer="Reviewer A"):
        if reviewer is not None:
            Preferences().put("author", reviewer)
        made.append(Reviewing(qtbot, folder))
        return made[-1]

    yield start
    for each in made:
        each.window.close()
        each.window.deleteLater()
    assert set(threading.enumerate()) <= threads
    assert [each.failures for each in made] == [[]] * len(made)
