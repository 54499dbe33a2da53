"""The table in view, its verdicts and the row being explained. Views subscribe to it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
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


class OpenTable(QObject):
    """Reads and judges the selected table, or the typed patients, and stores edits and verdicts."""

    changed = Signal()  # Another table, set-up or model; or reading has begun.
    edited = Signal(int)  # A row's values and verdict.
    explained = Signal()  # `row` or `explanation`.

    def __init__(self, session: ProjectSession, parent: QObject) -> None:
        super().__init__(parent)
        self._access, self._catalogue, self._notifier = session.access, session.catalogue, session.notifier
        self._file_selection = session.catalogue.file_selection(Kind.RECORDS)
        self._task: Task | None = None
        self._generation = 0  # Counts the reloads. The answer to an earlier one is dropped.
        self._active = False  # Nothing is read until the workspace is first shown.
        self.model: RecordsModel | None = None
        self.opened = OpenedTable()
        self.busy = self.typed = False  # `typed`: the typed patients are in view, not a file.
        self.row: int | None = None
        self.explanation: Explanation | None = None
        self._unstored: tuple[ImageEntry, Analysis] | None = None
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._store_now)
        self._file_selection.current_changed.connect(self._switch_table)
        session.access.model_changed.connect(self.reload)
        session.access.closing.connect(self._close)

    @property
    def entry(self) -> ImageEntry | None:
        return self._file_selection.current.entry if self._file_selection.current else None

    @property
    def analysis(self) -> Analysis | None:
        return self.opened.analysis

    @property
    def editable(self) -> bool:
        return self._access.writable and not self.busy and self.analysis is not None

    def activate(self) -> None:
        if not self._active:
            self._active = True
            self.reload()

    def renew_preview(self) -> None:
        """Bring the columns' ranges and warnings up to date, as an edit judges only its own row."""
        preview, analysis = self.opened.preview, self.analysis
        if preview and analysis and preview.table is not analysis.table and not self.busy:
            self.reload(analysis.table)

    def show_typed(self) -> None:
        self.typed = True
        if self.entry:
            self._file_selection.select(None)
        else:
            self._switch_table()

    def reload(self, table: Table | None = None) -> None:
        """Read and judge the table again. `table` spares reading the file."""
        self._store_now()
        self._generation += 1
        if self._task:
            self._task.cancel()
        self.busy = self._active and self._access.project is not None
        self.changed.emit()
        if self.busy:  # Through the project's queue, so that every change made so far has been written.
            self._access.read(partial(_serving, self.model), partial(self._read, self._generation, table))

    def select(self, row: int | None) -> None:
        analysis, self.row = self.analysis, row
        verdicts = analysis.verdicts if analysis else None
        if row is None or not (analysis and verdicts) or verdicts.statuses[row] == UNUSABLE:
            self._show_explanation(analysis, row, None)
            return

        def explain(_: Project) -> Explanation | None:
            if self.row != row:  # An arrow key is being held down.
                return None
            return analysis.explain(row)

        self._access.read(explain, partial(self._show_explanation, analysis, row))

    def edit(self, row: int, column: str, text: str) -> None:
        """Change a cell. The view follows once the value is stored."""
        analysis, entry = self.analysis, self.entry
        if not (analysis and self.editable) or text == analysis.table.named[column].cells[row]:
            return

        def write(project: Project) -> None:
            if entry:
                tables.store_edit(project, entry.id, analysis.table, row, column, text)
            else:
                typed.edit_patient(project, row, column, text)

        self._change(write, partial(self._show_edit, self._generation, row, column, text))

    def set_up(self, change: Callable[[Setup], Setup], description: str) -> None:
        if not (entry := self.entry) or not self._access.writable:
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

        self._access.write(partial(typed.add_patient, cells=cells), saved)

    def remove_patient(self) -> None:
        if self.typed and self.editable and self.row is not None:
            self._access.write(partial(typed.remove_patient, row=self.row))
            self.reload()

    def undo(self) -> None:
        def undone(step: str | None) -> None:
            self._notifier.message.emit(f"Undone: {step}" if step else "There is nothing to undo here")

        entry = self.entry
        if self._access.writable and (entry or self.typed):
            self._change(lambda p: p.choices.undo(entry.id) if entry else typed.undo(p), undone)
            self.reload()

    def _change(self, write: Callable[[Project], Any], then: Callable[[Any], object]) -> None:
        self._unstored = None  # They would be stored as the verdicts of the changed table.
        self._access.write(write, then)

    def _switch_table(self) -> None:
        """Drop the old table at once, so that nothing is read from it under the new name."""
        self.typed = self.typed and self.entry is None
        self.opened, self.row, self.explanation = OpenedTable(), None, None
        self.reload()
        self.explained.emit()

    def _close(self) -> None:
        self._store_now()
        self._generation += 1
        self.opened, self.typed, self.busy, self.row, self.explanation = (
            OpenedTable(),
            False,
            False,
            None,
            None,
        )
        self.changed.emit()
        self.explained.emit()

    def _read(self, generation: int, table: Table | None, model: RecordsModel) -> None:
        if generation != self._generation:
            return
        self.model, project, entry = model, self._access.project, self.entry
        if not (entry or self.typed):
            self._show(generation, OpenedTable())
            return
        self._task = self._access.submit(
            Task(
                f"Reading {entry.name if entry else typed.NAME}",
                Lane.FILES,
                open_entry if entry else open_patients,
                lambda: (project, entry, model, table) if entry else (project, model),
                lambda sentence: self._show(generation, OpenedTable(problem=sentence)),
                partial(self._show, generation),
                on_end=lambda: (
                    self._show(generation, OpenedTable(problem="Reading was stopped.")) if self.busy else None
                ),
            )
        )

    def _show(self, generation: int, opened: OpenedTable) -> None:
        if generation != self._generation:
            return
        self.opened, self.busy, self.explanation = opened, False, None
        count = len(opened.analysis.table) if opened.analysis else 0
        self.row = min(self.row or 0, count - 1) % count if count else None
        self.changed.emit()
        self.select(self.row)
        self._store()

    def _show_edit(self, generation: int, row: int, column: str, text: str, _: None) -> None:
        if generation == self._generation and self.analysis:
            self.opened = replace(self.opened, analysis=self.analysis.edited(row, column, text))
            self.edited.emit(row)
            self.select(self.row)
            self._store()

    def _show_explanation(self, analysis: Analysis | None, row: int | None, why: Explanation | None) -> None:
        if analysis is self.analysis and row == self.row:
            self.explanation = why
            self.explained.emit()

    def _store(self) -> None:
        """Store the verdicts. A long table's wait until it is painted, or the window would stall."""
        analysis, entry = self.analysis, self.entry
        if entry and analysis and analysis.verdicts and self._access.writable:
            self._unstored = entry, analysis
            if len(analysis.table) < _LONG_TABLE:
                self._store_now()
            else:
                self._pause.start()

    def _store_now(self) -> None:
        if self._unstored:
            (entry, analysis), self._unstored = self._unstored, None
            work = partial(stored.store_analysis, entry=entry, analysis=analysis)
            self._access.write(work, lambda _: self._catalogue.refresh(entry.id))


def _serving(known: RecordsModel | None, project: Project) -> RecordsModel:
    folder = stored.serving_model(project)
    return known if known and known.folder == folder else precomputed(load_model(folder))
