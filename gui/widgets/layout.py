"""Laying widgets out in rows, columns and forms."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)


def column(margin: int, spacing: int, *parts: QWidget | None) -> QWidget:
    """A widget that holds the parts one under another. None is a stretch."""
    return _stacked(QVBoxLayout(), margin, spacing, *parts)


def row(margin: int, spacing: int, *parts: QWidget | None) -> QWidget:
    """A widget that holds the parts side by side. None is a stretch."""
    return _stacked(QHBoxLayout(), margin, spacing, *parts)


def stack(panel: QWidget, *parts: QWidget) -> None:
    """Lay out a panel's parts one under another, with no margin."""
    layout = QVBoxLayout(panel)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part)


def scrolling(panel: QWidget) -> QScrollArea:
    """A frameless area in which the panel scrolls up and down."""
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


class CollapsibleForm(QWidget):
    """Settings that few people change, out of sight until they are asked for."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.switch, body = QToolButton(autoRaise=True), QWidget()
        self.switch.setText(title)
        self.switch.setCheckable(True)
        self.switch.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.switch.toggled.connect(body.setVisible)
        self.switch.toggled.connect(self._turn_arrow)
        self.form, layout = QFormLayout(body), QVBoxLayout(self)
        for each in (self.form, layout):
            each.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.switch)
        layout.addWidget(body)
        body.hide()
        self._turn_arrow(False)

    def _turn_arrow(self, unfolded: bool) -> None:
        self.switch.setArrowType(Qt.ArrowType.DownArrow if unfolded else Qt.ArrowType.RightArrow)
