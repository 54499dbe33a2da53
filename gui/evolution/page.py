"""What the evolution tabs share: reading the project while in view, and making a version."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.core.versions import Version
from gui.evolution.engine_choice import EngineChoice
from gui.jobs.engine import Lane, Task
from gui.project.reviewer import ask_reviewer
from gui.project.session import ProjectSession
from gui.widgets.empty import Empty


class EvolutionPage(QStackedWidget):
    """A page that shows what `read` gives for the chosen engine or, until then, why it cannot."""

    def __init__(
        self, session: ProjectSession, engines: EngineChoice, read: Callable[[Job, Project, Kind], Any]
    ) -> None:
        super().__init__()
        self.session, self.engines, self._read = session, engines, read
        self._task: Task | None = None
        self._saving = self._unfocused = False
        self.notice = Empty("", "", "Try again", self.reload)
        self.addWidget(self.notice)
        session.access.closing.connect(self._forget)
        session.access.model_changed.connect(self.reload)  # Opening a project signals it too.
        engines.changed.connect(self._engine_changed)
        self._forget()

    @property
    def is_busy(self) -> bool:
        """Whether what is in view may be out of date."""
        return self._task is not None or self._saving

    @property
    def may_change(self) -> bool:
        return self.session.access.writable and not self.is_busy

    def present(self, read: Any) -> QWidget:
        """Show what `read` gave, and return the widget to bring into view."""
        raise NotImplementedError

    def first_focus(self) -> QWidget | None:
        """What the arrow keys should move in when the page comes into view."""
        return None

    def enable(self) -> None:
        """Enable the actions, as `may_change` may have changed."""

    def clear(self) -> None:
        """Drop what was read, as the project is closing or another engine was chosen."""

    def reload(self) -> None:
        project = self.session.access.project
        if project is None or not self.isVisible():
            return
        if self._task:
            self._task.cancel()
        if self.currentWidget() is self.notice:
            self._say("Reading the project…", "")
        failed = partial(self._say, "This cannot be shown", again=True)
        kind = self.engines.kind
        task = Task(
            f"Reading the {kind.nouns}",
            Lane.FILES,
            self._read,
            lambda: (project, kind),
            failed,
            self._arrived,
        )
        task.on_end = partial(self._ended, task)
        self._task = self.session.access.submit(task)
        self.enable()

    def commit(
        self, work: Callable[[Project, str], Version], then: Callable[[], object] = lambda: None
    ) -> None:
        """Make a version with `work`, which gets the author's name, and tell every workspace."""

        def done(version: Version) -> None:
            self.session.notifier.message.emit(f"Version {version.number}: {version.change}")
            then()

        def ended() -> None:
            self._saving = False
            self.session.access.model_changed.emit()
            self.session.catalogue.reload()

        if self.may_change and (author := ask_reviewer(self)):
            self._saving = True
            self.enable()
            self.session.access.write(lambda project: work(project, author), done)
            self.session.access.after_pending(ended)  # Whether it worked or not.

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._unfocused = not event.spontaneous()
        self.reload()

    def _arrived(self, read: Any) -> None:
        widget, first = self.present(read), self._unfocused
        self.setCurrentIndex(self.addWidget(widget) if self.indexOf(widget) < 0 else self.indexOf(widget))
        self._unfocused = False
        if first and self.isVisible() and (target := self.first_focus()) and target.isVisible():
            target.setFocus()

    def _ended(self, task: Task) -> None:
        if task is self._task:
            self._task = None
            if task.cancelled:
                self._say("Reading was cancelled", "", again=True)
            self.enable()

    def _engine_changed(self) -> None:
        """Start afresh, so that one engine's draft or rule is never shown or applied as another's."""
        if self.session.access.project:
            self.clear()
            self._say("Reading the project…", "")
            self.reload()

    def _forget(self) -> None:
        self._task, self._saving = None, False
        self.clear()
        self._say("No project is open", "Open one from the File menu, or choose Help ▸ Open the demo.")

    def _say(self, title: str, text: str, again: bool = False) -> None:
        self.notice.say(title, text)
        self.notice.button.setVisible(again)
        self.setCurrentWidget(self.notice)
