"""Light and dark looks. Widgets take their colours from the palette, so a switch needs no restart."""

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QIconEngine, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

import resources
from gui.glyphs import draw_glyph

_Role = QPalette.ColorRole

# Role: (light, dark). Link is the accent for text, and LinkVisited the colour of warnings.
_COLOURS = {
    _Role.Window: ("#f2f3f5", "#2e3036"),
    _Role.WindowText: ("#1d2026", "#e6e8ec"),
    _Role.Base: ("#ffffff", "#16171a"),
    _Role.AlternateBase: ("#f6f7f9", "#1e2024"),
    _Role.Text: ("#1d2026", "#e6e8ec"),
    _Role.PlaceholderText: ("#626975", "#9ba2ae"),
    _Role.Button: ("#fbfbfc", "#3d4048"),
    _Role.ButtonText: ("#1d2026", "#e6e8ec"),
    _Role.Light: ("#ffffff", "#454952"),
    _Role.Midlight: ("#e4e6ea", "#42454e"),
    _Role.Mid: ("#c9cdd4", "#4a4e58"),
    _Role.Dark: ("#a3a9b3", "#141518"),
    _Role.Highlight: ("#1f6fb2", "#2f7cc0"),
    _Role.HighlightedText: ("#ffffff", "#ffffff"),
    _Role.Accent: ("#1f6fb2", "#2f7cc0"),
    _Role.ToolTipBase: ("#ffffff", "#3d4048"),
    _Role.ToolTipText: ("#1d2026", "#e6e8ec"),
    _Role.Link: ("#1a62a0", "#74b6f0"),
    _Role.LinkVisited: ("#9a5200", "#f2b45a"),
}


def apply(app: QApplication, dark: bool) -> None:
    palette = QPalette()
    for role, pair in _COLOURS.items():
        palette.setColor(role, QColor(pair[dark]))
    for role in (_Role.WindowText, _Role.Text, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor("#6d727c" if dark else "#a0a5ae"))
    app.setStyle("Fusion")
    app.styleHints().setColorScheme(Qt.ColorScheme.Dark if dark else Qt.ColorScheme.Light)
    app.setPalette(palette)
    app.setWindowIcon(QIcon(str(resources.FOLDER / "icon.svg")))


def is_dark() -> bool:
    return QApplication.palette().base().color().lightness() < 128


def icon(name: str) -> QIcon:
    """A Material Design icon, such as "mdi6.brush", in the text colour of the look in force."""
    return QIcon(_PaletteIcon(name))


class PaintedIcon(QIconEngine):
    """An icon that is painted anew at each use, so that it follows the look in force."""

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            self.paint(painter, QRect(QPoint(), size), mode, state)
        return pixmap


class _PaletteIcon(PaintedIcon):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        group = QPalette.ColorGroup.Disabled if mode == QIcon.Mode.Disabled else QPalette.ColorGroup.Active
        colour = QApplication.palette().color(group, _Role.ButtonText)
        draw_glyph(painter, rect, self._name, colour)

    def clone(self) -> QIconEngine:
        return _PaletteIcon(self._name)


def finding_colour(label: str | None, positive: str | None) -> QColor:
    return alarm_colour(None if label is None or positive is None else label == positive)


def alarm_colour(alarming: bool | None) -> QColor:
    """The text colour of a verdict: the heat map's orange for the positive class, else its blue."""
    palette = QApplication.palette()
    if not alarming:
        return palette.color(_Role.Text if alarming is None else _Role.Link)
    return QColor("#ff8f4d" if is_dark() else "#c24400")
