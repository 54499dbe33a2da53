"""Who is at the desk. It is the name under which the history records edits, too."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QInputDialog, QWidget

from gui.preferences import Preferences
from gui.project.desk import Desk

_KEY = "author"
_LONGEST = 80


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
        typed.setMaxLength(_LONGEST)
        typed.editingFinished.connect(self.take)
        self.activated.connect(self.take)
        self.setEditText(self.name)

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
        self.changed.emit()

    def offer(self, names: list[str]) -> None:
        typed = self.currentText()
        self.clear()
        self.addItems(names)
        self.setEditText(typed)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if (name := reviewer_name()) != self.name:  # The File menu sets it too.
            self.choose(name)


def _tidy(name: str) -> str:
    return " ".join(name.split())
