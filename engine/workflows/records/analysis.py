"""A table judged by a model, and the lines that commands print of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.splits import Floats
from engine.learning.verdict import percent
from engine.records.explanation import Explanation, explain_row
from engine.records.identity import id_columns
from engine.records.judging import REVIEW, UNUSABLE, RowIndex, Verdicts, judge
from engine.records.marks import RowMarker
from engine.records.matching import Match, checked_order, match_columns, read_matched
from engine.records.model import RecordsModel, choose_model
from engine.records.roles import Roles, Setup, assign_roles
from engine.tables.names import find_name
from engine.tables.numbers import Texts, each_text
from engine.tables.table import Table
from engine.terminal import in_lines
from engine.words import counted, listed
from engine.workflows.core.service import Line
from engine.workflows.records.tables import TableRequest, open_table


@dataclass(frozen=True, eq=False)
class Analysis:
    """A table, its match with a model's features, and the verdicts."""

    table: Table
    setup: Setup
    roles: Roles
    model: RecordsModel
    match: Match
    verdicts: Verdicts | None  # None while some of the model's features have no column.

    @property
    def judged(self) -> Verdicts:
        """The verdicts. It raises an error that names the columns, if some are lacking."""
        self.match.require(self.table)
        assert self.verdicts is not None
        return self.verdicts

    @property
    def notes(self) -> list[str]:
        return [*self.table.notes, *self.match.notes]

    def ids(self, rows: slice = slice(None)) -> list[str | None]:
        if self.roles.id is None:
            return [None] * len(range(len(self.table))[rows])
        return _texts(self.table.named[self.roles.id.name].cells[rows])

    def index(self) -> RowIndex:
        judged = [self.match.columns.get(feature.name) for feature in self.model.features]
        names = filter(None, [*judged, self.roles.label.name if self.roles.label else None])
        return replace(
            index_of(self.table, self.roles), digests=RowMarker(self.table, self.setup).digests(names)
        )

    def values(self, rows: slice) -> Floats:
        return read_matched(self.table, self.match, self.model.features, rows)[0]

    def edited(self, row: int, column: str, text: str) -> "Analysis":
        """A copy with one cell changed, in which only that row is judged again."""
        table, verdicts = self.table.edited({(row, column): text}), self.verdicts
        if verdicts:
            verdicts = verdicts.with_row(row, judge(Job(), self.model, table.row(row), self.match))
        return replace(self, table=table, verdicts=verdicts)

    def lines(self, **more: Any) -> Iterator[Line]:
        return lines_of(self.judged, self.ids(), model=self.model.folder.name, **more)

    def explain(self, row: int) -> Explanation:
        return explain_row(self.model, self.values(slice(row, row + 1))[0])


def index_of(table: Table, roles: Roles) -> RowIndex:
    ids: list[str | None] = _texts(table.named[roles.id.name].cells) if roles.id else [None] * len(table)
    return RowIndex(ids, id_columns(roles), None)


def _texts(cells: Texts) -> list[str | None]:
    return [text.strip() or None for text in each_text(cells)]


def analyse_table(job: Job, table: Table, setup: Setup, model: RecordsModel) -> Analysis:
    roles = assign_roles(table, setup)
    match = checked_order(table, match_columns(table, roles, model.features, setup), model.classifier.scaling)
    verdicts = None if match.lacking else judge(job, model, table, match)
    return Analysis(table, setup, roles, model, match, verdicts)


def predict(job: Job, request: TableRequest, model: str | Path | None) -> Analysis:
    chosen = choose_model(model)
    table, setup = open_table(job, request)
    features, mapping = [feature.name for feature in chosen.features], dict(setup.mapping)
    for name in request.setup.mapping:
        if (feature := find_name(name, features)) is None:
            raise EvidiaError(f"{chosen.folder.name} has no feature “{name}”. It has {listed(features)}.")
        mapping[feature] = mapping.pop(name)
    analysis = analyse_table(job, table, setup.changed(mapping=mapping), chosen)
    analysis.match.require(table)
    return analysis


def lines_of(verdicts: Verdicts, ids: list[str | None], **more: Any) -> Iterator[Line]:
    prefix = f"{more['image']}, " if "image" in more else ""
    for row in verdicts.rows(ids):
        label, name = row["label"], f" ({row['id']})" if row["id"] else ""
        verdict = f"{label} {percent(row['probabilities'][label])}" if label else "no verdict"
        text = in_lines([f"{prefix}row {row['row']}{name}: {verdict} [{row['status']}]", *row["notes"]])
        yield Line(row | more, text)


def tally(verdicts: Verdicts) -> dict[str, int]:
    """How many rows were called each class."""
    calls = np.bincount(verdicts.calls[verdicts.statuses != UNUSABLE], minlength=len(verdicts.classes))
    return dict(zip(verdicts.classes, calls.tolist(), strict=True))


def summary(verdicts: Verdicts) -> str:
    parts = [f"{count:,} {name}" for name, count in tally(verdicts).items() if count]
    doubts = [
        f"; {count:,} {words}"
        for status, words in ((REVIEW, "for review"), (UNUSABLE, "with no values"))
        if (count := int(np.sum(verdicts.statuses == status)))
    ]
    return f"{counted(len(verdicts.calls), 'row')}: {listed(parts) or 'none judged'}{''.join(doubts)}"
