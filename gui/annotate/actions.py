"""Actions whose keys belong to a widget."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from gui.widgets import actions


def action(
    owner: QWidget,
    text: str,
    act: Callable[[], object],
    keys: Sequence[str] = (),
    picture: str = "",
    tip: str = "",
) -> QAction:
    """Its keys work anywhere in `owner`'s window, except in a text field, which takes them first."""
    made = actions.action(owner, text, act, keys, picture and f"mdi6.{picture}", tip)
    owner.addAction(made)
    return made


def confine(made: QAction, *others: QWidget) -> QAction:
    """Keep its keys to its owner and `others`: elsewhere in the window they mean something else."""
    made.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
    for widget in others:
        widget.addAction(made)
    return made
