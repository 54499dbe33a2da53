"""Cells as the items of a review."""

import re
from collections.abc import Sequence
from functools import cached_property
from math import dist

import numpy as np
import shapely
from scipy.special import entr

from engine.cells.bethesda import NOT_EPITHELIAL, TERMS, term_named
from engine.cells.perceived import Point
from engine.cells.verdicts import Verdict
from engine.errors import EvidiaError
from engine.project.anchor import Anchor
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.project import Project
from engine.project.verdict import ModelAnswer
from engine.reasoning.domain import OR, rank_of
from engine.review.consensus import Judgement
from engine.workflows.cells.analysis import USUAL_MPP
from engine.workflows.cells.knowledge import project_knowledge
from engine.workflows.cells.labels import SAME_CELL, stored_marks
from engine.workflows.cells.reading import Cell, Reading
from engine.workflows.cells.results import stored_sheet, summary_if_readable
from engine.workflows.cells.sheet import REACH
from engine.workflows.core.review import Item, NotFound, Review, Signals, Source, Where, is_called
from engine.workflows.core.service import entries_of
from ontology.schema import Outcome, Schema

_ROUNDING = 0.01  # Pixels by which a position may differ after it has been through a table.

_OPINION = 5.0  # In the latent space's units, in which two cells usually lie about 4 apart.


def confirming(outcome: Outcome) -> str:
    """The label that says no more than a class does."""
    return OR.join(term_named(each) or each for each in outcome.covers) or outcome.name


def cell_signals(verdicts: Sequence[Verdict]) -> Signals:
    """What the queue ranks judged cells by. A disagreement is one between the network and the rules."""
    probabilities = np.array([[*each.cell.probabilities.values()] for each in verdicts])
    return Signals(
        entr(probabilities).sum(axis=1) / np.log(probabilities.shape[1]),
        np.array([each.rr not in (None, each.rc) for each in verdicts]),
        # Variety in the network's opinion as well as in looks, or the rare classes would seldom come up.
        np.hstack([_OPINION * probabilities, [each.cell.latent for each in verdicts]]).astype(np.float32),
    )


def said_of(reading: Reading, cell: Cell, version: int) -> ModelAnswer:
    """What the model said of a cell, to be stored with an expert's verdict."""
    verdict, schema = cell.verdict, reading.judge.knowledge.schema
    seen = verdict.reasoning.case.names if verdict.reasoning else ()
    return ModelAnswer(
        verdict.label,
        verdict.status.value,
        dict(verdict.cell.probabilities),
        reading.plan.model,
        reading.model.id,
        version,
        confirming(schema.outcomes[verdict.rank]) if verdict.label else None,
        verdict.rc,
        verdict.arc,
        verdict.rr,
        verdict.arr,
        {feature.name: value for feature, value in zip(schema.features, seen, strict=False)},
    )


class CellSource(Source):
    """The cells of one image, and which of them a position means."""

    choices = tuple(TERMS)

    def __init__(self, project: Project, entry: ImageEntry) -> None:
        super().__init__(project, entry)
        self._sheet = sheet = stored_sheet(project, entry)
        self._cells = sheet.cells if sheet else ()
        self._reach = REACH / (sheet.reading.mpp if sheet else entry.mpp or USUAL_MPP)
        self.judged = np.flatnonzero([cell.verdict.label is not None for cell in self._cells])
        marks = sheet.marks if sheet else {}
        self._marked = {at: marks[cell] for at, cell in enumerate(self._cells) if cell in marks}
        if sheet:
            self.model_id = sheet.reading.model.id
            self.current = not sheet.reading.out_of_date and project.images.state(entry) is FileState.PRESENT

    def reviewed(self) -> set[int]:
        return {number for number, mark in self._marked.items() if mark.term or mark.difference}

    def signals(self) -> Signals:
        return cell_signals([self._cells[number].verdict for number in self.judged])

    def anchor(self, number: int) -> Anchor:
        mark = self._marked.get(number)
        if mark and mark.annotation is None:
            return Anchor.of_cell(self.entry.id, mark.at)
        return super().anchor(number)

    def find(self, where: Where, add: bool = False) -> Anchor:
        name, info = self.entry.name, self.entry.info
        if where.x is None or where.y is None:
            if len(self.judged) != 1:
                held = f"has {len(self.judged):,} cells" if self._sheet else "has not been analysed"
                raise EvidiaError(f"{name} {held}, so give the cell's x and y.")
            return self.anchor(int(self.judged[0]))
        asked = Anchor.of_cell(self.entry.id, (where.x, where.y))
        if not (0 <= asked.x < info.width and 0 <= asked.y < info.height):
            size = f"{info.width}×{info.height} pixels"
            raise EvidiaError(f"x {asked.x:g}, y {asked.y:g} lies outside {name}, which is {size}.")
        if known := self._held.closest(asked, _ROUNDING):
            return known
        if (number := self._nearest(asked)) is not None:
            return self.anchor(number)
        if known := self._held.closest(asked, self._reach):
            return known
        if not add:
            cause = f"no cell was found within {REACH:g} µm of x {asked.x:g}, y {asked.y:g}"
            raise NotFound(f"{name}: {cause if self._sheet else 'it has not been analysed'}.")
        self._held.add(asked)
        return asked

    @cached_property
    def _held(self) -> "_Grid":
        """The reviewed cells, which the analysis may not have."""
        grid = _Grid(self._reach)
        for verdict in self.project.verdicts.all(self.entry.kind, self.entry.id):
            grid.add(verdict.anchor)
        return grid

    def _nearest(self, anchor: Anchor) -> int | None:
        """The cell that a label here would belong to. What was set aside must be pointed at exactly."""
        if anchor.at in self._exact:
            return self._exact[anchor.at]
        close = self._tree.query_nearest(shapely.Point(anchor.at), self._reach)
        return int(self.judged[close[0]]) if len(close) else None

    @cached_property
    def _exact(self) -> dict[Point, int | None]:
        """The cell at each known position. A mark that has no cell takes no neighbour."""
        waiting = dict.fromkeys(self._sheet.waiting if self._sheet else ())
        marked = {mark.at: number for number, mark in self._marked.items()}
        return {**waiting, **{cell.at: number for number, cell in enumerate(self._cells)}, **marked}

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.points(self._sheet.places[self.judged]) if self._sheet else [])

    def _match(self, anchors: list[Anchor]) -> dict[Anchor, int]:
        return {each: number for each in anchors if (number := self._nearest(each)) is not None}

    def _new_anchor(self, number: int) -> Anchor:
        return Anchor.of_cell(self.entry.id, self._marked.get(number, self._cells[number]).at)

    def _item(self, anchor: Anchor, number: int) -> Item:
        assert self._sheet is not None
        cell = self._cells[number]
        said = said_of(self._sheet.reading, cell, self.version)
        return Item(anchor, self.entry.name, cell.at, said, self.choices, cell.verdict.notes)


class _Grid:
    """Anchors by square of `side`. Unlike a tree, it can grow."""

    def __init__(self, side: float) -> None:
        self._side, self._squares = side, dict[tuple[float, float], list[Anchor]]()

    def add(self, anchor: Anchor) -> None:
        self._squares.setdefault((anchor.x // self._side, anchor.y // self._side), []).append(anchor)

    def closest(self, to: Anchor, reach: float) -> Anchor | None:
        """The nearest anchor within `reach`, which is `side` at most."""
        squares = [(to.x // self._side + i, to.y // self._side + j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
        close = [(dist(a.at, to.at), a) for square in squares for a in self._squares.get(square, ())]
        return min(close)[1] if close and min(close)[0] <= reach else None


class CellReview(Review):
    source, has_outlines = CellSource, True
    disagreement = "The network and the rules differ."

    def count(self, project: Project, entry: ImageEntry) -> int:
        summary = summary_if_readable(project, entry)
        return summary.cells if summary else 0

    def schema(self, project: Project) -> Schema:
        return project_knowledge(project).base.schema

    def label(self, text: str, item: Item, schema: Schema | None) -> str | None:
        """The label that typed text means. A term goes before a class; several terms must share a class."""
        assert schema is not None
        if "+" in text or "?" in text:  # “ASC-H+” and “HSIL?” do not say what their letters alone would.
            return None
        terms = {term_named(part) for part in re.split(rf"{OR}|\bor\b", text)}
        if None not in terms:
            label = OR.join(term for term in TERMS if term in terms)
            return label if len(terms) == 1 or rank_of(label, schema.outcomes) is not None else None
        return next((confirming(each) for each in schema.outcomes if is_called(each, text)), None)

    def are_apart(self, entry: ImageEntry, pixels: float) -> bool:
        return pixels * (entry.mpp or USUAL_MPP) > SAME_CELL

    def counted(self, project: Project, kind: Kind, image_id: int | None = None) -> list[Judgement]:
        """The verdicts that count, and the labels of cells that have none."""
        entries = entries_of(project, kind) if image_id is None else [project.images.get(image_id)]
        return [
            mark.judgement for entry in entries for mark in stored_marks(project, entry) if mark.judgement
        ]

    def missed(self, project: Project, corrections: Sequence[tuple[ModelAnswer, str]]) -> int:
        outcomes = self.schema(project).outcomes
        return sum(
            said.label == outcomes[0].name and label != NOT_EPITHELIAL and rank_of(label, outcomes) != 0
            for said, label in corrections
        )
