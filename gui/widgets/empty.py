"""What a view shows while it has nothing: why, and what to do next."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from gui.widgets.labels import say, text_label
from gui.widgets.layout import column, row

_WIDTH = 520


class Empty(QWidget):
    def __init__(
        self, title: str = "", text: str = "", button_text: str = "", slot: Callable[[], object] | None = None
    ) -> None:
        super().__init__()
        self.title, self.text = text_label(role="title"), text_label(role="muted")
        self.button = QPushButton(button_text)
        for label in (self.title, self.text):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        middle = column(0, 10, None, self.title, self.text, row(0, 0, None, self.button, None), None)
        self._middle = middle
        middle.setMaximumWidth(_WIDTH)
        QHBoxLayout(self).addWidget(middle)
        self.button.setVisible(slot is not None)
        if slot:
            self.button.clicked.connect(lambda: slot())
        self.say(title, text)

    def add(self, widget: QWidget) -> None:
        """Below the rest."""
        layout = self._middle.layout()
        assert isinstance(layout, QVBoxLayout)
        layout.insertWidget(layout.count() - 1, widget)

    def say(self, title: str, text: str) -> None:
        say(self.title, title)
        say(self.text, text)
