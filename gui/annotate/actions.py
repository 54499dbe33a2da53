"""Making menu and toolbar actions."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from gui.theme import icon


def action(
    owner: QWidget,
    text: str,
    act: Callable[[], object],
    keys: Sequence[str] = (),
    picture: str = "",
    tip: str = "",
) -> QAction:
    """Its keys work anywhere in `owner`'s window, except in a text field, which takes them first."""
    made = QAction(text, owner)
    made.setShortcuts([QKeySequence(key) for key in keys])
    if picture:
        made.setIcon(icon(f"mdi6.{picture}"))
    key = made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    made.setToolTip(f"{text} ({key})\n{tip}".strip() if key else text)
    made.setStatusTip(tip)
    made.triggered.connect(lambda: act())
    owner.addAction(made)
    return made


def confine(made: QAction, *others: QWidget) -> QAction:
    """Keep its keys to its owner and `others`: elsewhere in the window they mean something else."""
    made.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
    for widget in others:
        widget.addAction(made)
    return made
