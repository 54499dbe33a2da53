"""Who is at the desk. It is the name under which the history records edits, too."""

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QInputDialog, QWidget

from engine.project.signing import LONGEST_NAME
from gui.preferences import Preferences
from gui.project.desk import Desk

_KEY = "author"


def reviewer_name() -> str:
    """Empty until somebody has given one."""
    return str(Preferences().get(_KEY, ""))


def ask_reviewer(parent: QWidget) -> str | None:
    """The name to record a change under. If there is none it is asked for; None means that none was given."""
    if not reviewer_name():
        typed, given = QInputDialog.getText(
            parent, "Your name", "Each change is recorded under a name. Yours:"
        )
        for box in parent.window().findChildren(ReviewerBox) if given else ():
            box.choose(typed)
        if given:
            Preferences().put(_KEY, _tidy(typed))
    return reviewer_name() or None


class ReviewerBox(QComboBox):
    """The project's reviewers, or a new name. All boxes of a window show the same."""

    changed = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self._desk, self.name = desk, reviewer_name()
        self.setMinimumContentsLength(18)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setAccessibleName("Reviewer")
        typed = self.lineEdit()
        assert typed is not None
        typed.setPlaceholderText("Your name")
        typed.setMaxLength(LONGEST_NAME)
        typed.editingFinished.connect(self.take)
        self.activated.connect(self.take)
        self.setEditText(self.name)
        self.setCompleter(None)  # type: ignore[arg-type]  # It would turn “Ann” into “Anne”.
        desk.opened.connect(self._list)

    def take(self) -> str:
        """Make what has been typed the name."""
        if _tidy(self.currentText()) != self.name:
            name = self.currentText()
            for box in self.window().findChildren(ReviewerBox):
                box.choose(name)
        return self.name

    def choose(self, name: str) -> None:
        self.name = _tidy(name)
        self.setEditText(self.name)
        Preferences().put(_KEY, self.name)
        if self._desk.project and self.name:
            self._desk.project.author = self.name
        self._list()
        self.changed.emit()

    def event(self, event: QEvent) -> bool:
        """Enter ends the name, and must not also confirm a cell."""
        if isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self.clearFocus()
                self.take()
            return True
        return super().event(event)

    def _offer(self, names: list[str]) -> None:
        if names != [self.itemText(at) for at in range(self.count())]:
            typed = self.currentText()
            self.clear()
            self.addItems(names)
            self.setEditText(typed)

    def _list(self) -> None:
        self._desk.read(lambda project: project.reviewers.all(), self._offer)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._list()
        if (name := reviewer_name()) != self.name:  # The File menu sets it too.
            self.choose(name)


def _tidy(name: str) -> str:
    """Empty unless it could be a name."""
    return " ".join(name.split())[:LONGEST_NAME] if any(map(str.isalnum, name)) else ""
