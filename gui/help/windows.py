"""The windows that the Help menu opens, each built when it is first wanted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from gui.background import Background
from gui.help.about import AboutBox
from gui.help.browser import ManualBrowser
from gui.help.command_list import CommandList
from gui.help.commands import Commands
from gui.help.key_sheet import KeySheet
from gui.pages import Pages
from gui.project.session import ProjectSession


@dataclass
class HelpWindows:
    window: QWidget
    session: ProjectSession
    pages: Pages
    common_menus: Sequence[QMenu]
    manual: QAction
    background: Background

    @cached_property
    def browser(self) -> ManualBrowser:
        return ManualBrowser(self.window, self.background)

    @cached_property
    def commands(self) -> Commands:
        session = self.session
        return Commands(self.pages, self.common_menus, session.navigation, session.notifier, self.background)

    @cached_property
    def command_list(self) -> CommandList:
        return CommandList(self.pages, self.commands, self.manual)

    @cached_property
    def key_sheet(self) -> KeySheet:
        return KeySheet(self.window, self.commands, lambda address: self.browser.show_topic(address))

    @cached_property
    def about(self) -> AboutBox:
        return AboutBox(self.window, self.background)
