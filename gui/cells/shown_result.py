"""The current image's cells, and which of them are chosen. The panels and overlays subscribe to this."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from engine.cells.library import CellModel
from engine.cells.perceived import Point
from engine.errors import EvidiaError, explain
from engine.learning.model_folder import Choice
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.reasoning.knowledge import Knowledge
from engine.workflows.cells import labels
from engine.workflows.cells.knowledge import project_knowledge
from engine.workflows.cells.reading import Cell, Reading, near
from engine.workflows.cells.results import reading_of
from engine.workflows.cells.runs import serving
from engine.workflows.cells.sheet import REACH, Sheet, sheet_of
from engine.workflows.core.versions import Version
from gui.project.open_image import OpenImage
from gui.project.session import ProjectSession

_QUICK_CELLS = 2000  # Labels are matched to more than these on a thread.


@dataclass(frozen=True)
class Context:
    """What the project says of the current image. What could not be read is None, and `problem` says why."""

    choice: Choice[CellModel] | None = None  # The model that would analyse it now.
    knowledge: Knowledge | None = None
    reading: Reading | None = None
    problem: str = ""
    seconds: float = 0.0  # That reading took.
    verdicts: Sequence[ExpertVerdict] = ()


class ShownResult(QObject):
    loaded = Signal()  # The context is new.
    changed = Signal()  # The sheet is.
    selected = Signal()
    looking_back = Signal()  # Another version has been asked for.

    def __init__(self, session: ProjectSession, open_image: OpenImage, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._open_image = session, open_image
        self.context: Context | None = None
        self.then: Version | None = None  # An earlier version, while the cells are explained with it.
        self.sheet: Sheet | None = None
        self.chosen: list[Cell] = []
        self._awaited: Point | None = None  # A cell that was added, to be chosen when it has been judged.
        self._turn = self._matching = 0  # An answer to an earlier turn never reaches the view.
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self.reload)
        open_image.left.connect(self._forget)
        open_image.opened.connect(self.reload)
        open_image.editor.objects_changed.connect(self._match_labels)
        open_image.editor.changed.connect(
            lambda: session.catalogue.refresh(self.entry.id) if self.entry else None
        )
        session.access.model_changed.connect(self.reload)
        session.access.closing.connect(lambda: setattr(self, "then", None))

    @property
    def entry(self) -> ImageEntry | None:
        return self._open_image.entry

    @property
    def cell(self) -> Cell | None:
        """The cell that is explained: the last chosen."""
        return self.chosen[-1] if self.chosen else None

    def is_current(self) -> bool:
        """Whether the cells in view come from the file, scale and model that hold now."""
        context = self.context
        if not (context and context.reading and context.choice):
            return False
        return not context.reading.out_of_date and context.reading.model.id == context.choice.model.id

    def reload(self) -> None:
        self._soon.stop()
        if self.entry:
            self._session.access.read(
                partial(_context, self.entry, self.then), partial(self._loaded, self._turn)
            )

    def look_back(self, then: Version | None) -> None:
        """Show the verdicts of an earlier version, or with None, those in force."""
        self.then = then
        self.looking_back.emit()
        self.reload()

    def reload_soon(self) -> None:
        """Reload after a pause, while a slide is analysed. The slower a reading, the longer the pause."""
        if not self._soon.isActive():
            self._soon.start(round(300 + 10_000 * (self.context.seconds if self.context else 0)))

    def choose(self, cells: Sequence[Cell]) -> None:
        self._awaited = None
        if list(cells) != self.chosen:
            self.chosen = list(cells)
            self.selected.emit()

    def label(self, term: str | None) -> None:
        """Give the chosen cells an expert's term, or take theirs away."""
        if self.sheet and self.chosen:
            try:
                edit = labels.labelling([(cell.at, self.sheet.marks.get(cell)) for cell in self.chosen], term)
            except EvidiaError as refusal:
                self._session.notifier.message.emit(str(refusal))
            else:
                self._open_image.editor.apply(edit)

    def add(self, at: Point) -> None:
        """Say that there is a cell. If one has been judged there, it is chosen instead."""
        entry, sheet = self.entry, self.sheet
        if entry is None or not (0 <= at[0] < entry.info.width and 0 <= at[1] < entry.info.height):
            return
        if sheet and sheet.reading.refused and not sheet.reading.regions:
            self._session.notifier.message.emit(
                "This is not a Pap preparation, so the model judges no cell of it."
            )
            return
        cells = [cell for cell in sheet.cells if cell.verdict.label or cell.at == at] if sheet else []
        found = near([at], [cell.at for cell in cells], REACH / sheet.reading.mpp) if sheet else []
        if found and (nearest := cells[found[0][1]]).verdict.label:
            self.choose([nearest])
            self._session.notifier.message.emit("That cell has been found already.")
        else:
            self._awaited = at
            self._open_image.editor.apply(labels.adding(self._awaited))

    def marks(self) -> list[labels.Mark]:
        entry = self.entry
        if entry is None:
            return []
        drawn = labels.marks_of(self._open_image.editor.annotations() or [], entry.info)
        return labels.with_verdicts(entry, drawn, self.context.verdicts if self.context else ())

    def _forget(self) -> None:
        self._turn += 1
        self.context, self._awaited = None, None
        self._match_labels()

    def _loaded(self, turn: int, context: Context) -> None:
        if turn == self._turn:
            self.context = context
            self._match_labels()
            self.loaded.emit()

    def _match_labels(self) -> None:
        self._matching += 1
        reading, show = self.context.reading if self.context else None, partial(self._show, self._matching)
        if reading is None:
            show(None)
        elif len(reading.found) <= _QUICK_CELLS:
            show(sheet_of(reading, self.marks()))
        else:
            marks = self.marks()
            self._session.access.read(lambda _: sheet_of(reading, marks), show)

    def _show(self, matching: int, sheet: Sheet | None) -> None:
        if matching != self._matching:
            return
        before, self.sheet = self.chosen, sheet
        xs = [cell.at[0] for cell in before] + [*(self._awaited or ())[:1]]
        likely = np.flatnonzero(np.isin(sheet.places[:, 0], xs)).tolist() if sheet else []
        there = {sheet.cells[at].at: sheet.cells[at] for at in likely} if sheet else {}
        self.chosen = [there[cell.at] for cell in before if cell.at in there]
        added = there.get(self._awaited) if self._awaited else None
        if added and added.verdict.label:
            self.chosen, self._awaited = [added], None
        self.changed.emit()
        if [cell.at for cell in before] != [cell.at for cell in self.chosen] or (
            added and self.cell is added
        ):
            self.selected.emit()


def _context(entry: ImageEntry, then: Version | None, project: Project) -> Context:
    began, choice, knowledge = time.monotonic(), None, None
    try:
        knowledge = project_knowledge(project, then.setup if then else None)
        choice = serving(project, entry)
        reading, verdicts = reading_of(project, entry, then), project.verdicts.all(entry.kind, entry.id)
        return Context(choice, knowledge, reading, seconds=time.monotonic() - began, verdicts=verdicts)
    except EvidiaError as error:
        return Context(choice, knowledge, problem=explain(error))
