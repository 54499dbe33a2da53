"""A table's rows as items for review."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from engine.errors import EvidiaError
from engine.identifiers import id_key
from engine.jobs import Job
from engine.learning.model_folder import ModelFolder
from engine.project.anchor import Anchor
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict, ModelAnswer
from engine.records.classifier import ROWS_AT_ONCE
from engine.records.judging import REVIEW, STATUSES, UNUSABLE
from engine.records.labels import model_labels, read_labels
from engine.records.marks import RowMarker
from engine.records.model import load_model, row_hashes
from engine.review.queue import doubt_of
from engine.tables.table import rows_by_key
from engine.words import listed
from engine.workflows.core.review import Item, Review, Signals, Source, Where
from engine.workflows.records import stored
from engine.workflows.records.following import RowLocator, mark_of
from engine.workflows.records.row_states import RowState, row_states
from engine.workflows.records.sheet_rows import SheetRows, sheet_mark

_WIDTH = 32  # Embeddings are projected onto this many random directions, which keeps their distances.


class RowSource(Source):
    def __init__(self, project: Project, entry: ImageEntry) -> None:
        super().__init__(project, entry)
        run = stored.finished_run(project, entry)
        model = stored.model_of(project, run) if run else load_model(stored.serving_model(project))
        # Judged afresh, as `project results` does: with the table's edits as they are now.
        self._analysis = stored.analyse_entry(Job(), project, entry, model)
        self._model = run.plan["model"] if run else model.folder.name
        self.choices, self.model_id = tuple(model.classes), model.folder.id
        verdicts, self._ids = self._analysis.verdicts, self._analysis.ids()
        self.judged = np.flatnonzero(verdicts.statuses != UNUSABLE if verdicts else [])
        self.current = run is not None
        self._marker = RowMarker(self._analysis.table, self._analysis.setup)

    def signals(self) -> Signals:
        """What the queue ranks rows by. A disagreement is one with the table's own label column."""
        analysis, verdicts = self._analysis, self._analysis.judged
        differs = np.zeros(len(verdicts.calls), bool)
        if column := analysis.roles.label:
            with suppress(EvidiaError):  # Its values are not the model's classes.
                told = model_labels(
                    self.entry.name, read_labels(column, analysis.setup.meanings), self.choices
                )
                differs = (told >= 0) & (told != verdicts.calls)
        parts = []
        for start in range(0, len(differs), ROWS_AT_ONCE):
            wide = analysis.model.classifier.embed(analysis.values(slice(start, start + ROWS_AT_ONCE)))
            parts.append(wide @ np.random.default_rng(0).standard_normal((wide.shape[1], _WIDTH), np.float32))
        doubt = (doubt_of(verdicts.probabilities) + (verdicts.statuses == REVIEW)) / 2
        return Signals(doubt[self.judged], differs[self.judged], np.vstack(parts)[self.judged])

    def find(self, where: Where, add: bool = False) -> Anchor:
        name, row, count = self.entry.name, where.row, len(self._ids)
        if where.line and where.line.mark:
            return self.anchor(self._sheets.marked(where, where.line.mark))
        if where.line and (former := self._sheets.of_round(where, where.line)) is not None:
            return self.anchor(former)
        by_number = True
        if where.id is not None and (row is None or self._analysis.roles.id):
            # The id is believed before the number, as rows may have been sorted since.
            rows = self._rows_by_id.get(id_key(where.id), [])
            if not rows:
                raise EvidiaError(f"{name} has no row with the id “{where.id[:60]}”.")
            if len(rows) > 1 and row not in rows:
                numbers = listed([each + 1 for each in rows])
                raise EvidiaError(
                    f"{name}: rows {numbers} have the id “{where.id}”. Give the row's number too."
                )
            row, by_number = row if row in rows else rows[0], len(rows) > 1
        if row is None:
            raise EvidiaError(f"{name} is a table, so give a row's number or its id.")
        if where.line and by_number:
            self._sheets.check_number(row, where.line)
        if not 0 <= row < count:
            raise EvidiaError(f"{name} has rows 1 to {count:,}, and no row {row + 1}.")
        return self.anchor(row)

    @cached_property
    def _sheets(self) -> SheetRows:
        return SheetRows(self.project, self.entry, self._marker, self._ids, self.numbers)

    @cached_property
    def _rows_by_id(self) -> dict[str | None, list[int]]:
        return rows_by_key(id_key(name) or None for name in self._ids)

    def item(self, anchor: Anchor) -> Item:
        """The anchor's item. A stored anchor whose row is gone is never given another row."""
        if anchor in self._stored and anchor not in self.numbers:
            return replace(Item.bare(anchor, self.entry, self.choices), id=mark_of(anchor).id or None)
        return super().item(anchor)

    @cached_property
    def _stored(self) -> set[Anchor]:
        return set(self.project.verdicts.anchors(self.entry.kind, self.entry.id))

    def _match(self, anchors: list[Anchor]) -> dict[Anchor, int]:
        return RowLocator(self.project, self.entry.id, self._marker).rows_of(anchors)

    def _new_anchor(self, number: int) -> Anchor:
        return Anchor.of_row(self.entry.id, number, self._marker.of(number).text)

    def _item(self, anchor: Anchor, number: int) -> Item:
        verdicts, said, note = self._analysis.verdicts, None, None
        if verdicts and (label := verdicts.label(number)):
            shares = dict(zip(verdicts.classes, verdicts.probabilities[number].tolist(), strict=True))
            status, note = STATUSES[verdicts.statuses[number]].value, verdicts.notes.get(number)
            said = ModelAnswer(label, status, shares, self._model, self.model_id, self.version, label)
        notes, values = (note,) if note else (), self._marker.values(number)
        name, mark = self._ids[number], sheet_mark(self._marker.of(number))
        return Item(
            anchor, self.entry.name, number, said, self.choices, notes, name, values=values, mark=mark
        )


class RowReview(Review):
    source = RowSource
    disagreement = "The model differs from the table's own label."

    def count(self, project: Project, entry: ImageEntry) -> int:
        run = stored.finished_run(project, entry)
        return sum(run.plan["calls"].values()) if run else 0

    def states(self, project: Project, verdicts: Sequence[ExpertVerdict]) -> dict[int, RowState]:
        return row_states(project, verdicts)

    def gone(self, project: Project, verdicts: Sequence[ExpertVerdict]) -> set[int]:
        """The verdicts whose rows are gone. Only tables that may have been renumbered are opened."""
        tables = {each.anchor.image_id for each in verdicts}
        changed = {table for table in tables if RowLocator(project, table, None).renumberings}
        states = row_states(project, [each for each in verdicts if each.anchor.image_id in changed])
        return {number for number, state in states.items() if state.gone}

    def learned(
        self, project: Project, entry: ImageEntry, model: ModelFolder, anchors: Sequence[Anchor]
    ) -> list[Anchor]:
        analysis = stored.analyse_entry(Job(), project, entry, load_model(model))
        hashes = set(model.card.training_hashes)
        return [
            item.anchor
            for item in map(RowSource(project, entry).item, anchors)
            if isinstance(row := item.place, int)
            and row_hashes(analysis.values(slice(row, row + 1)))[0] in hashes
        ]
