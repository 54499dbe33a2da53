"""The labels to choose from, on the number keys."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QWidget

from gui.verdicts.item_view import ItemView
from gui.widgets.actions import action, fill, literal
from gui.widgets.keys import key_button
from gui.widgets.labels import plain_tip
from gui.widgets.layout import row

_BUTTONS = 6  # Further labels are in a menu.
_KEYS = 10
_WIDEST = 130  # Pixels of a button's text.


class Choices(QWidget):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.labels: dict[str, QAction] = {}
        self._row, self._layout = QWidget(), QHBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addWidget(self._row)

    def show_choices(self, labels: Sequence[str], given: str | None, enabled: bool, view: ItemView) -> None:
        if list(labels) != list(self.labels):
            self._make(labels, view)
        for label, each in self.labels.items():
            each.setChecked(label == given)
            each.setEnabled(enabled)
        self._row.setEnabled(enabled)

    def _make(self, labels: Sequence[str], view: ItemView) -> None:
        """The actions belong to their row, so that their keys go with it."""
        self._row.hide()
        self._row.deleteLater()
        self._row, self.labels = row(0, 3), {}
        for number, label in enumerate(labels, 1):
            text = literal(self.fontMetrics().elidedText(label, Qt.TextElideMode.ElideMiddle, _WIDEST))
            key = str(number % 10) if number <= _KEYS else ""
            made = self.labels[label] = action(self._row, text, partial(self.chosen.emit, label), key)
            made.setToolTip(plain_tip(view.terms.get(label, label)))
            made.setCheckable(True)
            made.setAutoRepeat(False)  # A key that is held down must not judge the next items unseen.
        near = [*labels[:_BUTTONS], *(each for each in labels[_BUTTONS:] if each in view.prominent)]
        buttons = [key_button(self.labels[label]) for label in near]
        if others := [each for label, each in self.labels.items() if label not in near]:
            more = QPushButton("Other")
            more.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            more.setMenu(fill(QMenu(self._row), others))
            buttons.append(more)
        self._row.addActions(list(self.labels.values()))
        layout = self._row.layout()
        assert layout is not None
        for button in buttons:
            layout.addWidget(button)
        self._layout.addWidget(self._row)
        self._row.show()
