"""The side of the report dialog: the case, where its report stands, the text and the signature."""

from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from engine.project.signing import LONGEST_NAME
from engine.words import counted, listed
from engine.workflows.report.state import Report
from gui.widgets.labels import say, text_label
from gui.widgets.layout import column

_TYPED = "It is only a typed name, and the report says so."


class Form(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.cases = QComboBox(minimumContentsLength=12)
        self.cases.setAccessibleName("Case")
        self.cases.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.standing, self.about = text_label(role="heading"), text_label(role="muted")
        self.warnings, self.fonts, self.note = (
            text_label(role="warning"),
            text_label(role="warning"),
            text_label(),
        )
        self.title = text_label(role="heading")
        self.text = QPlainTextEdit(tabChangesFocus=True)
        self.text.setAccessibleName("Conclusion or addendum")
        self.signer = QLineEdit(placeholderText="Type your name to sign", maxLength=LONGEST_NAME)
        self.sign, self.addendum, self.pdf, self.html, self.done = (
            QPushButton(text, autoDefault=False)
            for text in ("&Sign…", "", "Save &PDF…", "Save &HTML…", "Close")
        )
        self.paper, self.file = (QPushButton(text, autoDefault=False) for text in ("Print…", "&Make a case…"))
        self.paper.setShortcut("Ctrl+P")
        self._writing = column(
            0, 6, self.title, self.text, self.signer, text_label(_TYPED, "muted"), self.sign
        )
        self._ready = False
        self.text.textChanged.connect(self._enable)
        self.signer.textChanged.connect(self._enable)

        layout, buttons = QVBoxLayout(self), QHBoxLayout()
        for part in (self.cases, self.standing, self.about, self.file, self.warnings, self.fonts):
            layout.addWidget(part)
        layout.addWidget(self._writing, 100)
        layout.addWidget(self.addendum)
        layout.addStretch(1)
        layout.addWidget(self.note)
        for button in (self.paper, self.pdf, self.html, self.done):
            buttons.addWidget(button)
        layout.addLayout(buttons)
        layout.setSpacing(8)
        self.setFixedWidth(max(360, buttons.sizeHint().width() + 24))

    def show_report(self, report: Report | None, writable: bool) -> None:
        """Show a report's state. It is None while it is being gathered, or if that failed."""
        self._ready = bool(report and report.case and report.draft and writable)
        self._writing.setVisible(self._ready)
        self.addendum.setVisible(bool(report and report.signed and writable))
        self.file.setVisible(bool(report and report.case is None and writable))
        for button in (self.paper, self.pdf, self.html):
            button.setEnabled(report is not None)
        say(self.standing, report.standing if report else None)
        say(self.about, _about(report, writable) if report else None)
        say(self.warnings, "\n".join(_warnings(report)) if report else None)
        say(self.fonts, None)
        say(self.note, None)
        if report:
            self.title.setText(f"Addendum {len(report.signed)}" if report.signed else "Your conclusion")
            self.addendum.setText("Put the &addendum aside" if report.draft else "Write an &addendum")
            self.text.setPlainText(report.draft.text if report.draft else "")
        self._enable()

    def _enable(self) -> None:
        self.sign.setEnabled(
            self._ready and bool(self.text.toPlainText().strip() and self.signer.text().strip())
        )


def _about(report: Report, writable: bool) -> str:
    if report.case is None:
        return "To write and sign a conclusion, make a case of the files that belong together."
    if not writable:
        return "The project is open for viewing only, so nothing can be written or signed."
    if report.signed:
        return (
            "What is signed is frozen. A correction, or anything that has changed since, goes in an addendum."
        )
    return "It follows the project until you sign it. Your text is kept when you close this."


def _warnings(report: Report) -> list[str]:
    said = []
    if report.changes:
        said.append(f"Since it was signed: {listed(report.changes)}.")
    if report.draft and (gaps := report.draft.content.gaps):
        said.append(f"Something is not known of {counted(len(gaps), 'file')}: see “Not known” in the report.")
    return said
