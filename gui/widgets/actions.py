"""Making actions, menus and buttons."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton

from gui.theme import icon


def action(
    parent: QObject, text: str, slot: Callable[[], object], key: str = "", symbol: str = ""
) -> QAction:
    made = QAction(text, parent)
    made.triggered.connect(lambda: slot())
    if key:
        made.setShortcut(QKeySequence(key))
        made.setToolTip(
            f"{made.toolTip()} ({made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})"
        )
    if symbol:
        made.setIcon(icon(symbol))
    return made


def fill(menu: QMenu, actions: Iterable[QAction | None]) -> QMenu:
    """None is a separator."""
    for each in actions:
        if each is None:
            menu.addSeparator()
        else:
            menu.addAction(each)
    return menu


def button(of: QAction, with_text: bool = True) -> QToolButton:
    made = QToolButton()
    made.setDefaultAction(of)
    if with_text:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return made


def literal(text: str) -> str:
    """A user's text for a menu, where & would mark a key."""
    return text.replace("&", "&&")
