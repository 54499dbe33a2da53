"""The form in which a rule is stated."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QPlainTextEdit, QVBoxLayout, QWidget

from engine.errors import EvidiaError
from engine.reasoning.domain import Domain
from engine.reasoning.knowledge import Knowledge
from engine.review.rules import stating
from engine.review.rules.checking import ListedRule
from gui.widgets.actions import action, button
from gui.widgets.labels import say, text_label
from gui.widgets.layout import row
from ontology.editing import MAX_NAME
from ontology.form import MAX_LIMITS, Form, Limit, sentence

_SIGNS = {">": "above", "≥": "at least", "<": "below", "≤": "at most", "=": "exactly", "≠": "other than"}


class LimitRow(QWidget):
    changed = Signal()
    removed = Signal()

    def __init__(self, domain: Domain, limit: Limit | None) -> None:
        super().__init__()
        self._measures = domain.measures
        self.measure, self.sign, self.amount = _choice("Measurement"), QComboBox(), QLineEdit()
        for name, each in self._measures.items():
            self.measure.addItem(each.wording + (f" ({each.unit})" if each.unit else ""), name)
        for sign, words in _SIGNS.items():
            self.sign.addItem(words, sign)
        self.amount.setFixedWidth(64)
        self.amount.setAccessibleName("Amount")
        if limit:
            self.measure.setCurrentIndex(self.measure.findData(limit.measure))
            self.sign.setCurrentIndex(self.sign.findData(limit.sign))
            self.amount.setText(f"{limit.amount:f}")
        remove = button(action(self, "Remove this comparison", self.removed.emit, symbol="mdi6.close"), False)
        remove.setAutoRaise(True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(row(0, 4, self.measure, self.sign, self.amount, remove))
        for signal in (
            self.measure.currentIndexChanged,
            self.sign.currentIndexChanged,
            self.amount.textChanged,
        ):
            signal.connect(self.changed)

    @property
    def limit(self) -> Limit:
        name = self.measure.currentData()
        measure = self._measures[name]
        if not self.amount.text().strip():
            raise EvidiaError(f"Type the number that the {measure.wording} is compared with.")
        return Limit(name, self.sign.currentData(), stating.amount(measure, self.amount.text()))


class Editor(QWidget):
    """The form for one rule. Of a rule that is too complex, it has only the name and the wording."""

    changed = Signal()

    def __init__(self, knowledge: Knowledge, entry: ListedRule | None, new_name: str) -> None:
        super().__init__()
        schema = knowledge.base.schema
        self._schema, self._domain, self.entry = schema, knowledge.domain, entry
        self._was = form = entry.form if entry else Form((), (), schema.outcomes[len(schema.outcomes) // 2])
        self._old_wording = entry.rule.comment if entry else ""
        self.name = QLineEdit(entry.rule.name if entry else new_name)
        self.name.setMaxLength(max(MAX_NAME, len(self.name.text())))
        self.wording = QPlainTextEdit(tabChangesFocus=True)
        self.wording.setPlainText(self._old_wording)
        self.wording.setPlaceholderText("Optional. Shown beside each verdict that rests on this rule.")
        self.wording.setFixedHeight(4 * self.fontMetrics().height() + 6)
        self.findings, self.limits = list[QComboBox](), list[LimitRow]()
        self.outcome = _choice("Conclusion")
        self.add_limit = action(self, "Compare a measurement", self._add_limit, "Ctrl+M", "mdi6.ruler")
        self.reads, self.problem = text_label(role="heading"), text_label(role="warning")
        self._layout = layout = QFormLayout()
        outer = QVBoxLayout(self)
        outer.setContentsMargins(0, 0, 0, 0)
        outer.addLayout(layout)
        outer.addStretch(1)
        layout.addRow("Name", self.name)
        if form is None:
            assert entry is not None
            said = "This rule is too complex for the form. It can be switched off, or changed in Protégé."
            layout.addRow(text_label(said, "muted"))
            layout.addRow(text_label(entry.rule.swrl))
        else:
            self._add_form(form)
        layout.addRow(self.reads)
        layout.addRow(self.problem)
        layout.addRow("Wording", self.wording)
        self.name.textChanged.connect(self.changed)
        self.wording.textChanged.connect(self.changed)
        self._restated()

    @property
    def form(self) -> Form | None:
        """The rule as stated. Raises `EvidiaError` while a number is missing or wrong."""
        if self._was is None:
            return None
        pairs = zip(self._schema.features, (box.currentIndex() for box in self.findings), strict=True)
        findings = tuple(feature.values[at - 1] for feature, at in pairs if at)
        limits = tuple(each.limit for each in self.limits)
        return Form(findings, limits, self._schema.outcomes[self.outcome.currentIndex()])

    @property
    def is_ready(self) -> bool:
        """Whether it holds a change that can be previewed."""
        try:
            form = self.form
        except EvidiaError:
            return False
        if not self.name.text().strip() or (form and not (form.findings or form.limits)):
            return False
        was = self.entry and (self._was, self.entry.rule.name, self._old_wording)
        return (form, self.name.text(), self.wording.toPlainText()) != was

    def _add_form(self, form: Form) -> None:
        for feature in self._schema.features:
            box = _choice(feature.wording)
            box.addItems(["any", *(value.wording for value in feature.values)])
            box.setCurrentIndex(next((n for n, v in enumerate(feature.values, 1) if v in form.findings), 0))
            box.currentIndexChanged.connect(self._restated)
            self.findings.append(box)
            label = text_label(feature.wording[:1].upper() + feature.wording[1:])
            label.setWordWrap(False)
            label.setMinimumWidth(0)
            self._layout.addRow(label, box)
        adder = button(self.add_limit)
        self._layout.addRow("", row(0, 0, adder, None))
        self.outcome.addItems(
            [
                each.name if each.wording == each.name else f"{each.name} ({each.wording})"
                for each in self._schema.outcomes
            ]
        )
        self.outcome.setCurrentIndex(self._schema.outcomes.index(form.outcome))
        self.outcome.currentIndexChanged.connect(self._restated)
        self._layout.addRow("Conclusion", self.outcome)
        for limit in form.limits:
            self._put_limit(limit)

    def _add_limit(self) -> None:
        self._put_limit(None).amount.setFocus()
        self._restated()

    def _put_limit(self, limit: Limit | None) -> LimitRow:
        made = LimitRow(self._domain, limit)
        made.changed.connect(self._restated)
        made.removed.connect(lambda: self._remove_limit(made))
        self._layout.insertRow(1 + len(self.findings) + len(self.limits), made)
        before = self.limits[-1].amount if self.limits else self.findings[-1]
        for widget in (made.measure, made.sign, made.amount):
            self.setTabOrder(before, before := widget)
        self.limits.append(made)
        return made

    def _remove_limit(self, gone: LimitRow) -> None:
        self.limits.remove(gone)
        self._layout.takeRow(gone)
        gone.hide()
        gone.deleteLater()
        self._restated()

    def _restated(self) -> None:
        self.add_limit.setEnabled(bool(self._domain.measures) and len(self.limits) < MAX_LIMITS)
        try:
            form, problem = self.form, ""
        except EvidiaError as error:
            form, problem = None, str(error)
        if form and not (form.findings or form.limits):
            form, problem = None, "Choose at least one finding, or compare a measurement."
        say(self.reads, sentence(self._schema, form, self._domain.patterns) if form else None)
        say(self.problem, problem or (self.entry.problem if self.entry and form == self._was else ""))
        # The old wording would be shown beside every verdict, and would no longer be true.
        if self.wording.toPlainText() in (self._old_wording, "") and not self.wording.document().isModified():
            self.wording.setPlainText(self._old_wording if form == self._was else "")
        self.changed.emit()


def _choice(name: str) -> QComboBox:
    box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(12)
    box.setAccessibleName(name)
    return box
