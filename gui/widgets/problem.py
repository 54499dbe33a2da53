"""Saying in a dialog why it cannot be accepted."""

from PySide6.QtWidgets import QLabel


def show_problem(label: QLabel, sentence: str) -> None:
    """Qt does not make a window taller for text that wraps, so this does."""
    label.setText(sentence)
    window = label.window()
    window.resize(window.width(), max(window.height(), window.heightForWidth(window.width())))
