"""The views in which the help shows formatted text."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QEvent, QRegularExpression, Qt, QTimer, QUrl
from PySide6.QtGui import QColor, QImage, QResizeEvent
from PySide6.QtWidgets import QApplication, QFrame, QTextBrowser, QTextEdit

from gui.help.manual import FOLDER

_STYLE = """
a {{ color: {link}; text-decoration: none }}
h1 {{ font-size: xx-large; font-weight: 600; margin-top: 0; margin-bottom: 10px }}
h2 {{ font-size: x-large; font-weight: 600; margin-top: 24px; margin-bottom: 6px }}
h3 {{ font-size: large; font-weight: 600; margin-top: 18px; margin-bottom: 4px }}
p, li {{ line-height: 120% }}
li {{ margin-bottom: 4px }}
code {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; background-color: {shade} }}
pre {{ white-space: pre-wrap; background-color: {shade}; margin: 10px 0 }}
table {{ border-collapse: collapse; margin-top: 6px; margin-bottom: 6px }}
th, td {{ border-bottom: 1px solid {line}; padding: 4px 8px }}
th {{ background-color: {shade}; text-align: left; font-weight: 600 }}
.bare {{ border-bottom: none; padding: 0 14px 0 0 }}
.tight {{ padding: 2px 4px }}
.key {{ padding: 2px 4px; white-space: nowrap; font-weight: 600 }}
.muted {{ color: {muted} }}
"""
_MOST_MARKS = 200


class TextView(QTextBrowser):
    """Formatted text in the colours of the look in force."""

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.document().setDocumentMargin(20)
        self._markup = ""

    def show_markup(self, markup: str) -> None:
        palette, self._markup = QApplication.palette(), markup
        colours = {
            "link": palette.link(),
            "shade": palette.window(),
            "line": palette.midlight(),
            "muted": palette.placeholderText(),
        }
        style = _STYLE.format_map({name: brush.color().name() for name, brush in colours.items()})
        self.document().setDefaultStyleSheet(style)
        self.setHtml(markup)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            QTimer.singleShot(0, self, self.redraw)

    def redraw(self) -> None:
        bar = self.verticalScrollBar()
        position = bar.value()
        self.show_markup(self._markup)
        bar.setValue(position)


class PageView(TextView):
    """A page of the manual: its pictures fit the view, and the words searched for are marked."""

    def __init__(self) -> None:
        super().__init__()
        self._words: Sequence[str] = ()
        self._fitted = 0  # The width that the page's pictures were made for; 0 if it has none.
        self._refit = QTimer(self, singleShot=True, interval=150)
        self._refit.timeout.connect(self.redraw)

    def show_markup(self, markup: str) -> None:
        self._fitted = 0
        self.document().clear()  # Forgets the pictures.
        # Qt would add the lines' spacing to a picture's height, and end a block of code with an empty line.
        markup = markup.replace("<p><img", '<p style="line-height:100%"><img')
        super().show_markup(markup.replace("\n</code></pre>", "</code></pre>"))

    def redraw(self) -> None:
        super().redraw()
        self.mark(self._words)

    def mark(self, words: Sequence[str]) -> None:
        self._words, marks = words, list[QTextEdit.ExtraSelection]()
        options = QRegularExpression.PatternOption.CaseInsensitiveOption
        wanted = QRegularExpression(rf"(?<!\w)({'|'.join(map(QRegularExpression.escape, words))})", options)
        at = self.document().find(wanted) if words else None
        while at and not at.isNull() and len(marks) < _MOST_MARKS:
            marks.append(mark := QTextEdit.ExtraSelection())
            mark.cursor = at
            mark.format.setBackground(QColor(253, 200, 37, 110))
            at = self.document().find(wanted, at)
        self.setExtraSelections(marks)

    def loadResource(self, kind: int, name: QUrl | str) -> Any:
        """Scale a picture to the view. Qt would not smooth it, which makes a screenshot unreadable."""
        picture = QImage(str(FOLDER / QUrl(name).path()))
        self._fitted, density = self._free_width(), self.devicePixelRatioF()
        width = round(min(self._fitted, picture.width()) * density)
        picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        picture.setDevicePixelRatio(density)
        return picture

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._fitted and self._fitted != self._free_width():
            self._refit.start()

    def _free_width(self) -> int:
        margins = 2 * round(self.document().documentMargin()) + self.verticalScrollBar().sizeHint().width()
        return max(100, self.width() - margins - 2)
