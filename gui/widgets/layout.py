"""Stacking widgets."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QFrame, QHBoxLayout, QScrollArea, QVBoxLayout, QWidget


def column(margin: int, spacing: int, *parts: QWidget | None) -> QWidget:
    """None is a stretch."""
    return _stacked(QVBoxLayout(), margin, spacing, *parts)


def row(margin: int, spacing: int, *parts: QWidget | None) -> QWidget:
    """None is a stretch."""
    return _stacked(QHBoxLayout(), margin, spacing, *parts)


def stack(panel: QWidget, *parts: QWidget) -> None:
    """Lay out a panel's parts one under another, with no margin."""
    layout = QVBoxLayout(panel)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part)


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
