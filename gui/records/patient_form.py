"""A form for one patient, with the verdict following each keystroke."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFrame,
    QGridLayout,
    QLineEdit,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from engine.jobs import Job
from engine.records.model import RecordsModel
from engine.workflows.records.typed import ID_COLUMN, analyse_patients
from gui.records.open_table import OpenTable
from gui.records.verdict_panel import VerdictBox
from gui.widgets.actions import dialog_buttons
from gui.widgets.labels import text_label

_MOST_ACROSS, _LEAST_DOWN = 3, 10
_HINT = "Grey figures are the training range. Leave empty what was not measured."


class PatientForm(QDialog):
    """The dialog for typing a patient. Closing it keeps what was typed, until that is saved."""

    def __init__(self, open_table: OpenTable, model: RecordsModel, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Type a patient")
        self._open_table, self.model = open_table, model
        self.name = QLineEdit(placeholderText="Name or number")
        self.fields: dict[str, QLineEdit | QComboBox] = {}
        self.box = VerdictBox()
        self.box.setMinimumHeight(7 * self.fontMetrics().height())
        self._soon = QTimer(self, singleShot=True, interval=80)
        self._soon.timeout.connect(self._judge)
        buttons = dialog_buttons(QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Close)
        self.save = buttons.button(QDialogButtonBox.StandardButton.Save)
        buttons.accepted.connect(self._save)
        buttons.rejected.connect(self.reject)

        down = max(_LEAST_DOWN, -(-len(model.features) // _MOST_ACROSS))
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setWidget(self._make_fields(down))
        self._hint = text_label(role="muted")
        layout = QVBoxLayout(self)
        for widget in (self.name, self._hint, scroll, self.box, buttons):
            layout.addWidget(widget, int(widget is scroll))
        self.resize(max(460, 330 * -(-len(model.features) // down)), 550)
        self._judge()

    def cells(self) -> dict[str, str]:
        texts = {
            name: f.text() if isinstance(f, QLineEdit) else f.currentText() for name, f in self.fields.items()
        }
        return {ID_COLUMN: self.name.text().strip(), **{name: text.strip() for name, text in texts.items()}}

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter goes on to the next value, as in a spreadsheet, and does not save half a patient."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.focusNextChild()
        else:
            super().keyPressEvent(event)

    def _make_fields(self, down: int) -> QWidget:
        holder = QWidget()
        grid = QGridLayout(holder)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, feature in enumerate(self.model.features):
            field: QLineEdit | QComboBox
            if feature.levels:
                field = QComboBox()
                field.addItems(["", *feature.levels])
                field.currentIndexChanged.connect(lambda: self._soon.start())
            else:
                field = QLineEdit(placeholderText=self.model.classifier.scaling.seen(place))
                field.setMinimumWidth(135)
                field.textChanged.connect(lambda: self._soon.start())
            field.setAccessibleName(feature.name)
            self.fields[feature.name], label = field, text_label(feature.name)
            label.setMinimumWidth(160)
            label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            grid.addWidget(label, place % down, place // down * 2)
            grid.addWidget(field, place % down, place // down * 2 + 1)
        grid.setRowStretch(down, 1)
        return holder

    def _judge(self) -> None:
        cells = self.cells()
        typed = any(cells[name] for name in self.fields)
        self.box.show_verdict(analyse_patients(Job(), [cells], self.model) if typed else None, 0)
        self.save.setEnabled(typed)
        self._hint.setText(_HINT if typed else f"{_HINT} The verdict follows as you type.")

    def _save(self) -> None:
        self.save.setEnabled(False)
        self._open_table.add_patient(self.cells(), self.accept)
        self._soon.start(1000)  # If it could not be saved, it can be tried again.
