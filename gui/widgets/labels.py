"""Labels that show text as text, whatever a file name or a note holds."""

import html
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QPalette
from PySide6.QtWidgets import QLabel

Role = Literal["title", "heading", "muted", "warning"]


def text_label(text: str = "", role: Role | None = None) -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setWordWrap(True)
    label.setMinimumWidth(1)  # A long word without spaces must not widen its panel.
    if role in ("title", "heading"):
        font = label.font()
        font.setWeight(QFont.Weight.DemiBold)
        font.setPointSizeF(font.pointSizeF() * (1.6 if role == "title" else 1.0))
        label.setFont(font)
    elif role == "muted":
        label.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    elif role == "warning":
        label.setForegroundRole(QPalette.ColorRole.LinkVisited)
    return label


def plain_tip(text: str) -> str:
    """`text` made safe for a tool tip, which Qt would otherwise read as markup."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>"


def say(label: QLabel, text: str | None) -> None:
    """Set a label's text, and hide the label while it has none."""
    label.setText(text or "")
    label.setVisible(bool(text))


def show_problem(label: QLabel, sentence: str) -> None:
    """Say in a dialog why it cannot be accepted, and make room: Qt does not for text that wraps."""
    label.setText(sentence)
    window = label.window()
    window.resize(window.width(), max(window.height(), window.heightForWidth(window.width())))
