"""The preview: each column's role, what the labels mean, and which class is positive."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from engine.records.labels import Labels
from engine.records.preview import Preview
from engine.records.roles import Setup
from engine.tables.cells import readings
from engine.tables.table import Role
from gui.project.session import ProjectSession
from gui.records.choice_table import ChoiceTable
from gui.records.sheet import Sheet
from gui.widgets.labels import text_label

_ROLES = list(Role)
_NO_POSITIVE = "None of them"
_HARMLESS = {"benign", "control", "healthy", "negative", "normal"}


class ColumnsView(QWidget):
    def __init__(self, session: ProjectSession, sheet: Sheet) -> None:
        super().__init__()
        self._session, self._sheet = session, sheet
        self.table = ChoiceTable({"Column": 170, "Role": 85, "Values": 150, "Missing": 60, "Remark": 100})
        self.table.choices.chosen.connect(self._set_role)
        self.notes, self.question = text_label(role="muted"), text_label(role="heading")
        self.warnings = text_label(role="warning")
        self.header = QCheckBox("The columns have names")
        self.header.clicked.connect(self._set_header)
        self.positive = QComboBox(placeholderText="Choose…", minimumContentsLength=12)
        self.positive.setToolTip("The class that must not be missed")
        self.positive.activated.connect(self._set_positive)
        self.meanings: dict[str, QLineEdit] = {}
        self._meanings = QScrollArea(widgetResizable=True)
        self._meanings.setFrameShape(QFrame.Shape.NoFrame)

        bar, layout = QHBoxLayout(), QVBoxLayout(self)
        bar.addWidget(QLabel("Positive class"))
        bar.addWidget(self.positive)
        bar.addStretch()
        bar.addWidget(self.header)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self.table, 1)
        for widget in (self.warnings, self.notes, self.question, self._meanings):
            layout.addWidget(widget)
        layout.addLayout(bar)
        sheet.changed.connect(self._refresh)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._sheet.renew_preview()

    def _refresh(self) -> None:
        preview, writable = self._sheet.opened.preview, self._session.writable
        if preview and self._sheet.busy:
            return
        columns = preview.columns if preview else ()
        rows = [
            (
                one.name,
                one.role.value,
                one.summary,
                f"{one.missing:,}" if one.missing else "",
                one.warning or one.reason,
            )
            for one in columns
        ]
        warned = {place for place, one in enumerate(columns) if one.warning}
        self.table.choices.show(rows, [role.value for role in _ROLES] if writable else [], warned)
        self.notes.setText(" ".join(preview.notes) if preview else "")
        doubts = (
            [*_doubt_positive(preview, self._sheet.opened.setup), *preview.warnings[:3]] if preview else []
        )
        self.warnings.setText("\n".join(doubts))
        for label in (self.notes, self.warnings):
            label.setVisible(bool(label.text()))
        self.header.setChecked(bool(preview and preview.table.has_header))
        self.header.setEnabled(writable and preview is not None)
        self._show_labels(preview, self._sheet.opened.setup)

    def _show_labels(self, preview: Preview | None, setup: Setup) -> None:
        labels = preview.labels if preview else None
        self.positive.clear()
        self.positive.setEnabled(labels is not None and self._session.writable)
        self._meanings.setVisible(labels is not None)
        if preview is None or labels is None or preview.roles.label is None:
            self.question.setText(
                "To train on this table, give one column the role “label”." if preview else ""
            )
            return
        counts = ", ".join(f"{count:,} “{name}”" for name, count in list(labels.counts.items())[:6])
        self.question.setText(f"What do the values of {preview.roles.label.name} mean? It has {counts}.")
        if list(self.meanings) != list(labels.class_of):
            self._make_meanings(labels)
        for value, box in self.meanings.items():
            if not box.hasFocus():
                box.setText(setup.meanings.get(value, ""))
        self.positive.addItems([*labels.classes, _NO_POSITIVE])
        chosen = labels.find(setup.positive or "")
        self.positive.setCurrentIndex(
            labels.classes.index(chosen) if chosen else len(labels.classes) if setup.positive == "" else -1
        )

    def _make_meanings(self, labels: Labels) -> None:
        self.meanings, holder = {}, QWidget(enabled=self._session.writable)
        grid = QGridLayout(holder)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, value in enumerate(labels.class_of):
            box = QLineEdit(placeholderText="name this class" if readings(value) else value)
            box.editingFinished.connect(partial(self._set_meaning, value, box))
            self.meanings[value], name = box, text_label(f"{value[:20]} =")
            name.setWordWrap(False)
            name.setMinimumWidth(name.sizeHint().width())
            grid.addWidget(name, place // 2, place % 2 * 2)
            grid.addWidget(box, place // 2, place % 2 * 2 + 1)
        self._meanings.setWidget(holder)
        self._meanings.setFixedHeight(min(grid.sizeHint().height() + 2, 96))

    def _set_role(self, row: int, place: int) -> None:
        name, role = self.table.choices.rows[row][0], _ROLES[place]
        self._sheet.set_up(lambda setup: setup.with_role(name, role), f"Give {name} the role {role}")

    def _set_header(self, named: bool) -> None:
        self._sheet.set_up(
            lambda setup: setup.changed(header=named), f"Read it with{'out' if not named else ''} a header"
        )

    def _set_meaning(self, value: str, box: QLineEdit) -> None:
        if box.isModified():
            box.setModified(False)
            meaning = box.text().strip()
            self._sheet.set_up(
                lambda setup: setup.changed(meanings=setup.meanings | {value: meaning}),
                f"The label {value} means {meaning or value}",
            )

    def _set_positive(self, place: int) -> None:
        preview = self._sheet.opened.preview
        if preview and (labels := preview.labels):
            name = [*labels.classes, ""][place]
            # Stored as the column's own value, so that it outlasts a renaming of the class.
            value = next((value for value, meaning in labels.class_of.items() if meaning == name), "")
            self._sheet.set_up(
                lambda setup: setup.changed(positive=value), f"Make {name or 'no class'} positive"
            )


def _doubt_positive(preview: Preview, setup: Setup) -> list[str]:
    chosen = preview.labels and preview.labels.find(setup.positive or "")
    if chosen and chosen.casefold() in _HARMLESS:
        return [f"Is “{chosen}” really the positive class? That is the one which must not be missed."]
    return []


def unanswered(preview: Preview, setup: Setup) -> str:
    """What a person must still say before a model can learn from the table."""
    if preview.labels is None:
        return "Give the column that holds the diagnosis the role “label”."
    if unnamed := [v for v in preview.labels.class_of if readings(v) and not setup.meanings.get(v)]:
        return f"Say what the label {unnamed[0]} means. Evidia does not guess."
    if setup.positive is None or (setup.positive and not preview.labels.find(setup.positive)):
        return "Choose the positive class, the one that must not be missed."
    return ""
