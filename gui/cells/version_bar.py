"""The warning that the cells in view do not follow the version in force."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QHBoxLayout, QWidget

from gui.cells.shown_result import ShownResult
from gui.project.access import ProjectAccess
from gui.widgets.actions import action, button
from gui.widgets.labels import text_label

_PATIENCE_MS = 400  # A field is judged again sooner than this; a slide takes seconds.


class VersionBar(QWidget):
    def __init__(self, access: ProjectAccess, shown: ShownResult) -> None:
        super().__init__()
        self._shown, self.label = shown, text_label(role="warning")
        self.back = action(
            self, "Back to the version in force", lambda: shown.look_back(None), "Ctrl+Home", "mdi6.update"
        )
        self.addAction(self.back)
        self._button, layout = button(self.back), QHBoxLayout(self)
        layout.setContentsMargins(8, 3, 4, 3)
        layout.addWidget(self.label, 1)
        layout.addWidget(self._button)
        self._slow = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._slow.timeout.connect(self._warn)
        for signal in (access.model_changed, shown.looking_back):
            signal.connect(self._slow.start)
        for signal in (shown.loaded, access.closing):
            signal.connect(self._refresh)
        self.hide()

    def _warn(self) -> None:
        if self._shown.sheet:
            self.label.setText("Judging the cells again. Until that is done, these are the earlier verdicts.")
            self._button.hide()
            self.show()

    def _refresh(self) -> None:
        then, context = self._shown.then, self._shown.context
        self._slow.stop()
        self._button.show()
        self.setVisible(then is not None)
        if then:
            text = f"These are the verdicts of version {then.number}, which is not in force."
            if context is not None and context.reading is None:
                text += " It has no results for this image."
            self.label.setText(text)
