"""Formatted text in the colours of the look in force."""

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication, QFrame, QTextBrowser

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


class Reader(QTextBrowser):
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
