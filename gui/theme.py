"""Light and dark looks, and icons. Colours come from the palette, so a switch needs no restart."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QIconEngine, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication, QStyledItemDelegate, QStyleOptionViewItem

import resources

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
_FONT_FILES = "materialdesignicons6-*"
_GLYPH_SHARE = 0.875  # The share of its square that a glyph takes.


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
        if not pixmap.isNull():
            with QPainter(pixmap) as painter:
                self.paint(painter, QRect(QPoint(), size), mode, state)
        return pixmap


class _PaletteIcon(PaintedIcon):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        group = QPalette.ColorGroup.Disabled if mode == QIcon.Mode.Disabled else QPalette.ColorGroup.Active
        family, codes = _icon_font()
        character, font = chr(int(codes[self._name.removeprefix("mdi6.")], 16)), QFont(family)
        font.setPixelSize(max(1, round(_GLYPH_SHARE * rect.height())))
        painter.save()
        painter.setPen(QApplication.palette().color(group, _Role.ButtonText))
        painter.setFont(font)
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, character)
        painter.restore()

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


@cache
def _icon_font() -> tuple[str, dict[str, str]]:
    """The family of qtawesome's Material Design font, and each icon's code point in hexadecimal.

    Importing qtawesome itself would take a third as long as the whole launch: it loads qtpy and twelve fonts.
    """
    package = find_spec("qtawesome")
    assert package and package.origin
    fonts = Path(package.origin).with_name("fonts")
    (font,), (codes,) = fonts.glob(f"{_FONT_FILES}.ttf"), fonts.glob(f"{_FONT_FILES}.json")
    family = QFontDatabase.applicationFontFamilies(QFontDatabase.addApplicationFont(str(font)))[0]
    return family, json.loads(codes.read_bytes())


class TickDelegate(QStyledItemDelegate):
    """Draws a list's check boxes with an outline that, unlike Fusion's own, shows in the dark look."""

    def initStyleOption(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().initStyleOption(option, index)
        palette = option.palette
        palette.setColor(QPalette.ColorRole.Window, palette.placeholderText().color().lighter(120))
        option.palette = palette
