"""Material Design icons, drawn from the font that qtawesome ships.

Importing qtawesome itself would take a third as long as the whole launch: it loads qtpy and twelve fonts.
"""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPainter

_FILES = "materialdesignicons6-*"
_FILL = 0.875  # The share of its square that a glyph takes.


@cache
def _font() -> tuple[str, dict[str, str]]:
    """The family, and each icon's code point in hexadecimal."""
    package = find_spec("qtawesome")
    assert package and package.origin
    fonts = Path(package.origin).with_name("fonts")
    (font,), (codes,) = fonts.glob(f"{_FILES}.ttf"), fonts.glob(f"{_FILES}.json")
    family = QFontDatabase.applicationFontFamilies(QFontDatabase.addApplicationFont(str(font)))[0]
    return family, json.loads(codes.read_bytes())


def draw_glyph(painter: QPainter, rect: QRect, name: str, colour: QColor) -> None:
    """`name` is as qtawesome's browser gives it: "mdi6.brush"."""
    family, codes = _font()
    character, font = chr(int(codes[name.removeprefix("mdi6.")], 16)), QFont(family)
    font.setPixelSize(max(1, round(_FILL * rect.height())))
    painter.save()
    painter.setPen(colour)
    painter.setFont(font)
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, character)
    painter.restore()
