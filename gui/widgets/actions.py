"""Making actions, menus and buttons."""

from collections.abc import Callable, Iterable, Sequence

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QIcon, QKeySequence, QShowEvent
from PySide6.QtWidgets import QDialogButtonBox, QMenu, QPushButton, QToolButton, QWidget

from gui.theme import icon


def action(
    parent: QObject,
    text: str,
    slot: Callable[[], object],
    key: str | Sequence[str] = "",
    symbol: str = "",
    tip: str = "",
) -> QAction:
    made = QAction(text, parent)
    made.triggered.connect(lambda: slot())
    made.setShortcuts([QKeySequence(each) for each in ([key] if isinstance(key, str) else key) if each])
    made.setStatusTip(tip)
    if shown := made.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
        made.setToolTip(f"{made.toolTip()} ({shown})\n{tip}".strip())
    if symbol:
        made.setIcon(icon(symbol))
    return made


def confine(made: QAction, *others: QWidget) -> QAction:
    """Let an action's keys work only in its own widget and `others`: elsewhere they mean something else."""
    made.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
    for widget in others:
        widget.addAction(made)
    return made


def fill(menu: QMenu, actions: Iterable[QAction | None]) -> QMenu:
    """Add the actions to the menu. None is a separator."""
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


def push_button(text: str, slot: Callable[[], object], tip: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: slot())
    return made


def dialog_buttons(
    standard: QDialogButtonBox.StandardButton = QDialogButtonBox.StandardButton.NoButton,
) -> QDialogButtonBox:
    return _PlainButtons(standard)


class _PlainButtons(QDialogButtonBox):
    """Dialog buttons without Qt's stock icons. A style sheet would not follow a change of theme."""

    def showEvent(self, event: QShowEvent) -> None:
        for each in self.buttons():
            each.setIcon(QIcon())
        super().showEvent(event)


def literal(text: str) -> str:
    """A user's text for a menu, where & would mark a key."""
    return text.replace("&", "&&")
