"""Buttons that show their key."""

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QIcon, QIconEngine, QKeySequence, QPainter
from PySide6.QtWidgets import QAbstractButton, QApplication, QPushButton, QSizePolicy, QToolButton

from gui.theme import PaintedIcon

_SHORT = {"Return": "Enter"}


def key_name(key: QKeySequence | str) -> str:
    """A key's name, as this system's keyboards print it."""
    native = QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)
    return "+".join(_SHORT.get(part, part) for part in native.split("+"))


def wear_key(button: QAbstractButton, key: QKeySequence | str) -> None:
    text = key_name(key)
    metrics = button.fontMetrics()
    side = metrics.height() + 2
    button.setIcon(QIcon(_KeyCap(text)))
    button.setIconSize(QSize(max(side, metrics.horizontalAdvance(text) + 8) + _KeyCap.GAP, side))


def key_button(of: QAction, flat: bool = False) -> QAbstractButton:
    """A button for an action. It never takes the focus, so a click does not change what keys do."""
    made = _flat() if flat else QPushButton()
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def follow() -> None:
        made.setText(of.text())
        made.setToolTip(of.toolTip())
        made.setEnabled(of.isEnabled())
        made.setCheckable(of.isCheckable())
        made.setChecked(of.isChecked())
        if made.parent() or not of.isVisible():  # Shown without a parent, it would be a window.
            made.setVisible(of.isVisible())

    wear_key(made, of.shortcut())
    made.clicked.connect(of.trigger)
    made.clicked.connect(follow)
    of.changed.connect(follow)
    follow()
    return made


def _flat() -> QToolButton:
    made = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return made


class _KeyCap(PaintedIcon):
    GAP = 3

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        palette, font = QApplication.palette(), QApplication.font()
        scale = rect.height() / (painter.fontMetrics().height() + 2)
        cap = QRectF(rect).adjusted(scale, scale, -scale * (1 + self.GAP), -scale)
        font.setPixelSize(round(rect.height() * 0.62))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setOpacity(0.45 if mode == QIcon.Mode.Disabled else 1)
        painter.setFont(font)
        painter.setPen(Qt.PenStyle.NoPen)
        on = state == QIcon.State.On  # A button's own shading is too faint to tell that it is checked.
        tint = palette.text().color()
        tint.setAlphaF(0.22)  # So that it stands out on a button and on a panel, light or dark.
        painter.setBrush(palette.highlight().color() if on else tint)
        painter.drawRoundedRect(cap, 3 * scale, 3 * scale)
        painter.setPen((palette.highlightedText() if on else palette.text()).color())
        painter.drawText(cap, Qt.AlignmentFlag.AlignCenter, self._text)

    def clone(self) -> QIconEngine:
        return _KeyCap(self._text)
