"""All the text that a window shows without a click, a hover or an unfolding."""

from unittest.mock import patch

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QPainter, QTextDocumentFragment
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QComboBox,
    QLabel,
    QTabBar,
    QTextEdit,
    QWidget,
)

_MOST_ROWS = 60


def shown_text(window):
    found = [text for each in window.findChildren(QWidget) if each.isVisible() for text in _text_of(each)]
    draw = QPainter.drawText

    def record(painter, *arguments):
        found.extend(each for each in arguments if isinstance(each, str))
        return draw(painter, *arguments)

    with patch.object(QPainter, "drawText", record):  # For what widgets paint themselves.
        window.grab()
    return list(dict.fromkeys(filter(None, found)))


def _text_of(widget):
    if isinstance(widget, QLabel):
        is_rich = widget.textFormat() != Qt.TextFormat.PlainText and "</" in widget.text()
        return [QTextDocumentFragment.fromHtml(widget.text()).toPlainText() if is_rich else widget.text()]
    if isinstance(widget, QTextEdit):
        return widget.toPlainText().splitlines()
    if isinstance(widget, QAbstractButton):
        return [widget.text()]
    if isinstance(widget, QComboBox):
        return map(widget.itemText, range(widget.count()))
    if isinstance(widget, QTabBar):
        return map(widget.tabText, range(widget.count()))
    if isinstance(widget, QAbstractItemView) and widget.model():
        return _rows(widget.model(), QModelIndex())
    return []


def _rows(model, parent):
    for row in range(_MOST_ROWS):
        cells = [model.index(row, column, parent) for column in range(12)]
        yield " | ".join(text for cell in cells if cell.isValid() and isinstance(text := cell.data(), str))
        if cells[0].isValid() and model.index(0, 0, cells[0]).isValid() and not parent.isValid():
            yield from _rows(model, cells[0])


def described(viewer, x, y):
    """What a viewer's overlays say of a point in its image."""
    viewer.repaint()
    return "\n".join(filter(None, (overlay.describe(x, y) for overlay in viewer._shown_overlays())))
