"""The Help menu. What it opens is imported and built when first asked for, so start-up pays for none."""

from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMenu

from engine.folders import log_file
from gui.background import Background
from gui.widgets.actions import action, fill

if TYPE_CHECKING:
    from gui.help.about import AboutBox
    from gui.help.browser import ManualBrowser
    from gui.help.command_list import CommandList
    from gui.help.commands import Commands
    from gui.help.key_sheet import KeySheet
    from gui.window import MainWindow

# What F1 opens in each place. A tab of Review that is not named here has the workspace's page.
TOPICS = {
    "welcome": "index.md",
    "tissue": "tissue.md",
    "cells": "cells.md",
    "records": "records.md",
    "review": "review.md",
    "review/Agreement": "review.md#several-reviewers",
    "review/Parameters": "evolution.md#parameters",
    "review/Proposals": "evolution.md#proposals",
    "review/Rules": "knowledge.md#a-projects-rules",
    "review/Retrain": "retraining.md",
    "review/Timeline": "evolution.md#versions",
    "models": "models.md",
}


class Help(QObject):
    def __init__(self, window: "MainWindow", open_demo: Callable[[], object]) -> None:
        super().__init__(window)
        self._window, self._background = window, Background(self)
        self.manual = action(self, "Manual", self._show_topic, "F1", "mdi6.help-circle-outline")
        self.find = action(
            self, "Find a command…", lambda: self.command_list.drop_down(), "Ctrl+L", "mdi6.magnify"
        )
        self.keys = action(self, "Keys", lambda: self.key_sheet.show_place(window.place), "Ctrl+/")
        self.demo = action(self, "Open the demo", open_demo)
        others = [
            action(self, "Welcome", window.show_welcome),
            self.demo,
            None,
            action(self, "Show the log's folder", _show_log),
            action(self, "About Evidia", lambda: self.about.open()),
        ]
        self.menu = fill(QMenu("&Help", window), [self.manual, self.find, self.keys, None, *others])

    @cached_property
    def browser(self) -> "ManualBrowser":
        from gui.help.browser import ManualBrowser

        return ManualBrowser(self._window, self._background)

    @cached_property
    def commands(self) -> "Commands":
        from gui.help.commands import Commands

        return Commands(self._window, self._background)

    @cached_property
    def command_list(self) -> "CommandList":
        from gui.help.command_list import CommandList

        return CommandList(self._window, self.commands)

    @cached_property
    def key_sheet(self) -> "KeySheet":
        from gui.help.key_sheet import KeySheet

        return KeySheet(self._window, self.commands, lambda address: self.browser.show_topic(address))

    @cached_property
    def about(self) -> "AboutBox":
        from gui.help.about import AboutBox

        return AboutBox(self._window, self._background)

    def shutdown(self) -> None:
        self._background.close()

    def _show_topic(self) -> None:
        place = self._window.place
        topic = TOPICS.get(place) or TOPICS.get(place.partition("/")[0], "index.md")
        # The Markdown parser takes longer to import than the window may pause.
        load = partial(import_module, "markdown_it")
        self._background.run(
            load, lambda _: self.browser.show_topic(topic), self._window.session.notifier.message.emit
        )


def _show_log() -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(log_file().parent))
