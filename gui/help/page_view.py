"""A page of the manual: its pictures fit the view, and the words searched for are marked."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QRegularExpression, Qt, QTimer, QUrl
from PySide6.QtGui import QColor, QImage, QResizeEvent
from PySide6.QtWidgets import QTextEdit

from gui.help.manual import FOLDER
from gui.help.reader import Reader

_MOST_MARKS = 200


class PageView(Reader):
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
        """Qt would scale a picture without smoothing it, which makes a screenshot's text unreadable."""
        picture = QImage(str(FOLDER / QUrl(name).path()))
        self._fitted, density = self._room(), self.devicePixelRatioF()
        width = round(min(self._fitted, picture.width()) * density)
        picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        picture.setDevicePixelRatio(density)
        return picture

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._fitted and self._fitted != self._room():
            self._refit.start()

    def _room(self) -> int:
        margins = 2 * round(self.document().documentMargin()) + self.verticalScrollBar().sizeHint().width()
        return max(100, self.width() - margins - 2)
