"""Stacking widgets."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QFrame, QHBoxLayout, QScrollArea, QVBoxLayout, QWidget


def column(margin: int, spacing: int, *parts: QWidget | None) -> QWidget:
    """None is a stretch."""
    return _stacked(QVBoxLayout(), margin, spacing, *parts)


def row(margin: int, spacing: int, *parts: QWidget | None) -> QWidget:
    """None is a stretch."""
    return _stacked(QHBoxLayout(), margin, spacing, *parts)


def scrolling(panel: QWidget) -> QScrollArea:
    """Up and down only."""
    scroll = QScrollArea(widgetResizable=True)
    scroll.setFrameShape(QFrame.Shape.NoFrame)
    scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    scroll.setWidget(panel)
    return scroll


def _stacked(layout: QBoxLayout, margin: int, spacing: int, *parts: QWidget | None) -> QWidget:
    made = QWidget()
    made.setLayout(layout)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch()
        else:
            layout.addWidget(part)
    return made
