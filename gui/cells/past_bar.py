"""The warning that the cells in view follow an earlier version."""

from PySide6.QtWidgets import QHBoxLayout, QWidget

from gui.cells.shown import Shown
from gui.widgets.actions import action, button
from gui.widgets.labels import text_label


class PastBar(QWidget):
    def __init__(self, shown: Shown) -> None:
        super().__init__()
        self._shown, self.label = shown, text_label(role="warning")
        self.back = action(
            self, "Back to the present", lambda: shown.look_back(None), "Ctrl+Home", "mdi6.update"
        )
        self.addAction(self.back)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 3, 4, 3)
        layout.addWidget(self.label, 1)
        layout.addWidget(button(self.back))
        shown.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        then = self._shown.then
        self.setVisible(then is not None)
        if then:
            absent = " It has no results for this image." * (
                self._shown.context is not None and not self._shown.sheet
            )
            self.label.setText(
                f"These are the verdicts of version {then.number}, which is not in force.{absent}"
            )
