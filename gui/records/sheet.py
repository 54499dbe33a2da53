"""The table in view, its verdicts and the row being explained. Views subscribe to it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.records.explanation import Explanation
from engine.records.judging import UNUSABLE
from engine.records.model import RecordsModel, load_model
from engine.records.roles import Setup
from engine.tables.table import Table
from engine.workflows.records import stored, tables, typed
from engine.workflows.records.analysis import Analysis
from engine.workflows.records.table_view import OpenedTable, open_entry, open_patients, precomputed
from gui.jobs.engine import Lane, Task
from gui.project.session import ProjectSession

_LONG_TABLE = 10_000  # Rows.
_PAUSE_MS = 400


class Sheet(QObject):
    changed = Signal()  # Another table, set-up or model; or reading has begun.
    edited = Signal(int)  # A row's values and verdict.
    explained = Signal()  # `row` or `explanation`.

    def __init__(self, session: ProjectSession, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._file_selection = session, session.file_selection(Kind.RECORDS)
        self._task: Task | None = None
        self._turn = 0  # An answer to an earlier turn never reaches the view.
        self._awake = False  # Nothing is read until someone looks.
        self.model: RecordsModel | None = None
        self.opened = OpenedTable()
        self.busy = self.typed = False  # `typed`: the typed patients are in view, not a file.
        self.row: int | None = None
        self.explanation: Explanation | None = None
        self._unstored: tuple[ImageEntry, Analysis] | None = None
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._store_now)
        self._file_selection.current_changed.connect(self._leave)
        session.model_changed.connect(self.reload)
        session.closing.connect(self._let_go)

    @property
    def entry(self) -> ImageEntry | None:
        return self._file_selection.current.entry if self._file_selection.current else None

    @property
    def analysis(self) -> Analysis | None:
        return self.opened.analysis

    @property
    def editable(self) -> bool:
        return self._session.writable and not self.busy and self.analysis is not None

    def wake(self) -> None:
        if not self._awake:
            self._awake = True
            self.reload()

    def renew_preview(self) -> None:
        """An edit judges only its own row, so ranges and warnings wait until someone looks at them."""
        preview, analysis = self.opened.preview, self.analysis
        if preview and analysis and preview.table is not analysis.table and not self.busy:
            self.reload(analysis.table)

    def show_typed(self) -> None:
        self.typed = True
        if self.entry:
            self._file_selection.select(None)
        else:
            self._leave()

    def reload(self, table: Table | None = None) -> None:
        """`table` spares reading the file again."""
        self._store_now()
        self._turn += 1
        if self._task:
            self._task.cancel()
        self.busy = self._awake and self._session.project is not None
        self.changed.emit()
        if self.busy:  # Through the session's queue, so that every change made so far has been written.
            self._session.read(partial(_serving, self.model), partial(self._read, self._turn, table))

    def select(self, row: int | None) -> None:
        analysis, self.row = self.analysis, row
        if (
            row is None
            or not analysis
            or not analysis.verdicts
            or analysis.verdicts.statuses[row] == UNUSABLE
        ):
            self._show_explanation(analysis, row, None)
            return

        def explain(_: Project) -> Explanation | None:
            if self.row != row:  # An arrow key is being held down.
                return None
            return analysis.explain(row)

        self._session.read(explain, partial(self._show_explanation, analysis, row))

    def edit(self, row: int, column: str, text: str) -> None:
        """The view follows once the value is on the disk."""
        analysis, entry = self.analysis, self.entry
        if not (analysis and self.editable) or text == analysis.table.named[column].cells[row]:
            return

        def write(project: Project) -> None:
            if entry:
                tables.store_edit(project, entry.id, analysis.table, row, column, text)
            else:
                typed.edit_patient(project, row, column, text)

        self._change(write, partial(self._show_edit, self._turn, row, column, text))

    def set_up(self, change: Callable[[Setup], Setup], description: str) -> None:
        if not (entry := self.entry) or not self._session.writable:
            return

        def write(project: Project) -> None:
            before = tables.stored_setup(project, entry.id)
            if (after := change(before)) != before:
                tables.store_setup(project, entry.id, after, description)

        now, then = self.opened.setup, change(self.opened.setup)
        same = self.analysis and not self.busy and (now.sheet, now.header) == (then.sheet, then.header)
        self._change(write, lambda _: self.reload(self.analysis.table if same and self.analysis else None))

    def add_patient(self, cells: Mapping[str, str], on_saved: Callable[[], object]) -> None:
        def saved(_: None) -> None:
            on_saved()
            self.show_typed()
            self.row = -1  # The last.

        self._session.write(partial(typed.add_patient, cells=cells), saved)

    def remove_patient(self) -> None:
        if self.typed and self.editable and self.row is not None:
            self._session.write(partial(typed.remove_patient, row=self.row))
            self.reload()

    def undo(self) -> None:
        def undone(step: str | None) -> None:
            self._session.message.emit(f"Undone: {step}" if step else "There is nothing to undo here")

        entry = self.entry
        if self._session.writable and (entry or self.typed):
            self._change(lambda p: p.choices.undo(entry.id) if entry else typed.undo(p), undone)
            self.reload()

    def _change(self, write: Callable[[Project], Any], then: Callable[[Any], object]) -> None:
        self._unstored = None  # They would be stored as the verdicts of the changed table.
        self._session.write(write, then)

    def _leave(self) -> None:
        """The old table goes at once, so that nothing is read from it under the new name."""
        self.typed = self.typed and self.entry is None
        self.opened, self.row, self.explanation = OpenedTable(), None, None
        self.reload()
        self.explained.emit()

    def _let_go(self) -> None:
        self._store_now()
        self._turn += 1
        self.opened, self.typed, self.busy, self.row, self.explanation = (
            OpenedTable(),
            False,
            False,
            None,
            None,
        )
        self.changed.emit()
        self.explained.emit()

    def _read(self, turn: int, table: Table | None, model: RecordsModel) -> None:
        if turn != self._turn:
            return
        self.model, project, entry = model, self._session.project, self.entry
        if not (entry or self.typed):
            self._show(turn, OpenedTable())
            return
        self._task = self._session.submit(
            Task(
                f"Reading {entry.name if entry else typed.NAME}",
                Lane.FILES,
                open_entry if entry else open_patients,
                lambda: (project, entry, model, table) if entry else (project, model),
                lambda sentence: self._show(turn, OpenedTable(problem=sentence)),
                partial(self._show, turn),
                on_end=lambda: (
                    self._show(turn, OpenedTable(problem="Reading was stopped.")) if self.busy else None
                ),
            )
        )

    def _show(self, turn: int, opened: OpenedTable) -> None:
        if turn != self._turn:
            return
        self.opened, self.busy, self.explanation = opened, False, None
        count = len(opened.analysis.table) if opened.analysis else 0
        self.row = min(self.row or 0, count - 1) % count if count else None
        self.changed.emit()
        self.select(self.row)
        self._store()

    def _show_edit(self, turn: int, row: int, column: str, text: str, _: None) -> None:
        if turn == self._turn and self.analysis:
            self.opened = self.opened.having(self.analysis.edited(row, column, text))
            self.edited.emit(row)
            self.select(self.row)
            self._store()

    def _show_explanation(self, analysis: Analysis | None, row: int | None, why: Explanation | None) -> None:
        if analysis is self.analysis and row == self.row:
            self.explanation = why
            self.explained.emit()

    def _store(self) -> None:
        """A long table's verdicts wait until it is painted: together, the two would stall the window."""
        analysis, entry = self.analysis, self.entry
        if entry and analysis and analysis.verdicts and self._session.writable:
            self._unstored = entry, analysis
            if len(analysis.table) < _LONG_TABLE:
                self._store_now()
            else:
                self._pause.start()

    def _store_now(self) -> None:
        if self._unstored:
            (entry, analysis), self._unstored = self._unstored, None
            work = partial(stored.store_analysis, entry=entry, analysis=analysis)
            self._session.write(work, lambda _: self._session.refresh(entry.id))


def _serving(known: RecordsModel | None, project: Project) -> RecordsModel:
    folder = stored.serving_model(project)
    return known if known and known.folder == folder else precomputed(load_model(folder))
