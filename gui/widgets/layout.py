"""Stacking widgets."""

from PySide6.QtWidgets import QVBoxLayout, QWidget


def column(margin: int, spacing: int, *parts: QWidget | None) -> QWidget:
    """None is a stretch."""
    made = QWidget()
    layout = QVBoxLayout(made)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch()
        else:
            layout.addWidget(part)
    return made
