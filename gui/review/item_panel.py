"""One item under review: the item, the model's answer, and all with which the expert gives their own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QStackedWidget, QWidget

from engine.project.entries import Kind
from engine.project.signing import LONGEST_TEXT
from engine.workflows.core.review import Item
from gui.project.session import ProjectSession
from gui.review.choices import Choices
from gui.review.prefetch import ITEM_VIEWS, Prefetch
from gui.verdicts.draft import Draft
from gui.verdicts.item_view import ItemView, OpinionBox, ShownItem
from gui.widgets.actions import action
from gui.widgets.empty import Empty
from gui.widgets.keys import key_button
from gui.widgets.labels import text_label
from gui.widgets.layout import column, row, scrolling

SIDE = 350


class ItemPanel(QWidget):
    answered = Signal(str)
    edited = Signal(object)  # The new draft. Its label is None if the verdict is to be withdrawn.
    shown = Signal()

    def __init__(self, session: ProjectSession) -> None:
        super().__init__()
        self._session, self.prefetch = session, Prefetch(session.access, self)
        self.host: ShownItem | None = None
        self.views: dict[Kind, ItemView] = {kind: view() for kind, view in ITEM_VIEWS.items()}
        self.view = next(iter(self.views.values()))  # That of the item's engine.
        self.problem, self._stack = Empty(), QStackedWidget()
        self._stack.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._stack.addWidget(self.problem)
        for view in self.views.values():
            self._stack.addWidget(view)
            view.edited.connect(self.edited)
            view.failed.connect(session.notifier.message)
        self.choices, self.note = Choices(), _Note()
        self.withdraw = self.key(
            "Withdraw", lambda: self._edit(label=None), "X", "It is kept, and no longer counts"
        )
        self.jump = self.key("Show in its workspace", self._jump, "J")
        self._write = self.key("Write a note", self.note.setFocus, "W")

        self.prefetch.arrived.connect(self._arrived)
        self.choices.chosen.connect(self.answer)
        self.note.editingFinished.connect(self.keep_note)
        self.note.left.connect(self.take_focus)
        session.access.closing.connect(self._let_go)
        self._waiting = False
        # A click on a button then ends the typing of a note, or of another reviewer's name.
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def lay_out(
        self, head: QWidget, yours: QWidget, before: Sequence[QWidget], after: Sequence[QWidget]
    ) -> None:
        """`head` lies above the item and `yours` above the note. The others stand around the labels."""
        reasons = column(10, 12, *(view.side for view in self.views.values()), None)
        notice = text_label("For research use only. Not for diagnosis.", "warning")
        actions = row(0, 4, key_button(self.jump), key_button(self.withdraw), None)
        side = column(0, 0, scrolling(reasons), column(10, 5, yours, self.note, actions, notice))
        side.setFixedWidth(SIDE)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(0)
        grid.addWidget(head, 0, 0)
        grid.addWidget(self._stack, 1, 0)
        grid.addWidget(side, 0, 1, 2, 1)
        bar = row(6, 6, *before, self.choices, None, *after)
        bar.setMinimumWidth(600)  # On a narrow screen its buttons shrink, and the window still fits.
        grid.addWidget(bar, 2, 0, 1, 2)
        grid.setRowStretch(1, 1)
        grid.setColumnStretch(0, 1)

    def key(self, text: str, slot: Callable[[], object], key: str | Sequence[str], tip: str = "") -> QAction:
        """An action whose key works while this is in view, and once a press."""
        made = action(self, text, slot, key, tip=tip)
        made.setAutoRepeat(False)
        self.addAction(made)
        return made

    def take_focus(self) -> None:
        (self.view if self._stack.currentWidget() is self.view else self._stack).setFocus()

    @property
    def opinion(self) -> OpinionBox:
        return self.view.opinion

    @property
    def answerable(self) -> bool:
        """Nothing can be judged that is not on the screen."""
        host = self.host
        content = self.prefetch.ready.get(host.item.anchor, "") if host else ""
        return host is not None and host.editable and not isinstance(content, str)

    def examine(self, host: ShownItem, nearby: Sequence[Item] = ()) -> None:
        """`nearby` are the items that may be wanted next."""
        same = self.host is not None and self.host.item.anchor == host.item.anchor
        self.host = host
        if not (same and self.note.isModified()):
            self.note.setText(host.draft.note)
        self.prefetch.want([host.item, *nearby])
        self._refresh()

    def revise(self, draft: Draft) -> None:
        if self.host:
            self.host = replace(self.host, draft=draft)
            self._refresh()

    def answer(self, label: str) -> None:
        if self.answerable:
            self.keep_note()
            self.answered.emit(label)

    def keep_note(self) -> None:
        """Call it before the item changes, as a key does not end the typing."""
        if self.note.isModified():
            self.note.setModified(False)
            self._edit(note=self.note.text().strip())
        if self.note.hasFocus():
            self.take_focus()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.PaletteChange and self.isVisible():
            QTimer.singleShot(0, self, self._refresh)
        return super().event(event)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self.keep_note()

    def _let_go(self) -> None:
        self.keep_note()
        self.host = None
        self.prefetch.release()
        self._stack.setCurrentWidget(self.problem)
        for view in self.views.values():
            view.release()

    def _arrived(self) -> None:
        if self._waiting:
            self._refresh()

    def _refresh(self) -> None:
        if (host := self.host) is None:
            return
        item, draft, editable = host.item, host.draft, self.answerable
        content = self.prefetch.ready.get(item.anchor)
        focused = self._stack.isAncestorOf(self.window().focusWidget())
        self.view, self._waiting = self.views[item.anchor.kind], content is None
        for view in self.views.values():
            view.side.setVisible(view is self.view)
        if content is None or isinstance(content, str):
            self.problem.say("", content or "Reading…")
            content = None
        self.view.show_item(replace(host, editable=editable), content)
        self._stack.setCurrentWidget(self.problem if content is None else self.view)
        if focused:
            self.take_focus()
        self.choices.show_choices(item.choices, draft.label, editable, self.view)
        self.note.setEnabled(host.editable)
        self.withdraw.setEnabled(host.editable and draft.label is not None)
        self.jump.setEnabled(not host.hidden)  # Its workspace shows what the model says.
        self.jump.setText(f"Show in {item.anchor.kind.title()}")
        self.shown.emit()

    def _edit(self, **changes: str | None) -> None:
        if self.host:
            self.edited.emit(replace(self.host.draft, **changes))  # type: ignore[arg-type]

    def _jump(self) -> None:
        if self.host:
            self._session.navigation.reveal(self.host.item.anchor.image_id, self.host.item.place)


class _Note(QLineEdit):
    """Enter and Esc end the typing, and do not reach the round."""

    left = Signal()

    def __init__(self) -> None:
        super().__init__(placeholderText="Note (W)", maxLength=LONGEST_TEXT)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def event(self, event: QEvent) -> bool:
        ending = Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape
        if isinstance(event, QKeyEvent) and event.key() in ending:
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self.left.emit()
            return True
        return super().event(event)
