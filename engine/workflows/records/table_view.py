"""A table as the window shows it: opened, filtered and sorted, away from the GUI thread."""

from dataclasses import dataclass, field

import numpy as np

from engine.jobs import Job
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Floats, Ints
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.records.classifier import ROWS_AT_ONCE
from engine.records.judging import OK, UNUSABLE
from engine.records.matching import match_columns
from engine.records.model import RecordsModel, card_settings, list_models
from engine.records.preview import Preview, preview_table
from engine.records.roles import Setup
from engine.tables.sources import SheetNeeded
from engine.tables.table import Table
from engine.workflows.records import typed
from engine.workflows.records.analysis import Analysis, analyse_table
from engine.workflows.records.tables import read_entry, stored_setup

VERDICT, CHANCE, STATUS = "verdict", "chance", "status"


@dataclass(frozen=True)
class OpenedTable:
    """A table with its verdicts and preview, or the reason why it could not be opened."""

    setup: Setup = field(default_factory=Setup)
    analysis: Analysis | None = None
    preview: Preview | None = None
    sheets: tuple[str, ...] = ()  # Of a workbook.
    problem: str = ""
    learned: int = 0  # How many of its rows the model was trained on.
    fitting: ModelFolder | None = None  # Another model, that can judge it where this one cannot.


def precomputed(model: RecordsModel) -> RecordsModel:
    """The model, with its map and ranges computed now and not on the GUI thread."""
    model.on_map(model.embeddings[:1])
    _ = model.ranges
    return model


def open_entry(
    job: Job, project: Project, entry: ImageEntry, model: RecordsModel, table: Table | None
) -> OpenedTable:
    setup = stored_setup(project, entry.id)
    try:
        table = table or read_entry(job, project, entry, setup)
    except SheetNeeded as needed:
        return OpenedTable(setup, sheets=needed.sheets, problem="Choose the sheet that holds the table.")
    analysis = analyse_table(job, table, setup, model)
    # A table that was trained on has labels, and new rows are spared the search.
    starts = range(0, len(table), ROWS_AT_ONCE) if analysis.verdicts and analysis.roles.label else ()
    learned = sum(model.count_seen(analysis.values(slice(at, at + ROWS_AT_ONCE))) for at in starts)
    return OpenedTable(
        setup,
        analysis,
        preview_table(table, setup),
        table.sheets,
        learned=learned,
        fitting=_fitting(analysis),
    )


def _fitting(analysis: Analysis) -> ModelFolder | None:
    """The newest model whose features all have a column, if the present one lacks some."""
    table, roles, setup = analysis.table, analysis.roles, analysis.setup
    folders = sorted(list_models(), key=lambda each: each.card.created) if analysis.match.lacking else []
    fit = [
        each
        for each in folders
        if not match_columns(table, roles, card_settings(each).features, setup).lacking
    ]
    return fit[-1] if fit else None


def open_patients(job: Job, project: Project, model: RecordsModel) -> OpenedTable:
    records = [patient.cells for patient in typed.patients(project)]
    return OpenedTable(analysis=typed.analyse_patients(job, records, model)) if records else OpenedTable()


@dataclass(frozen=True)
class Heading:
    key: str
    title: str
    column: str | None = None  # The table's own column; None for a result.
    numeric: bool = False


@dataclass(frozen=True)
class RowQuery:
    words: str = ""  # In the id.
    called: int | None = None
    doubted: bool = False
    sort: str | None = None  # A heading's key; None is the file's order.
    descending: bool = False


def headings(analysis: Analysis) -> list[Heading]:
    """The view's columns. The id, results and label come first, to be seen without scrolling."""
    roles, positive = analysis.roles, analysis.model.folder.card.positive
    ids, labels = ([column.name] if column else [] for column in (roles.id, roles.label))
    numeric = {analysis.match.columns.get(one.name) for one in analysis.model.features if not one.levels}
    own = {
        name: Heading(
            f"column {name}", name, name, name in numeric or (column.is_numeric and name not in ids)
        )
        for name, column in analysis.table.named.items()
    }
    results = [
        Heading(VERDICT, "Verdict"),
        Heading(CHANCE, f"P({positive})" if positive else "Probability"),
        Heading(STATUS, "Status"),
    ]
    first = [*map(own.pop, ids), *(results if analysis.verdicts else []), *map(own.pop, labels)]
    return [*first, *own.values()]


def chance_of(analysis: Analysis, rows: int | Ints) -> Floats:
    """The probability of the positive class or, without one, of the class called."""
    verdicts, positive = analysis.judged, analysis.model.folder.card.positive
    return verdicts.probabilities[
        rows, verdicts.classes.index(positive) if positive else verdicts.calls[rows]
    ]


def select_rows(analysis: Analysis, query: RowQuery) -> Ints:
    shown, verdicts = np.ones(len(analysis.table), bool), analysis.verdicts
    if verdicts and query.doubted:
        shown &= verdicts.statuses != OK
    if verdicts and query.called is not None:
        shown &= (verdicts.calls == query.called) & (verdicts.statuses != UNUSABLE)
    if words := query.words.strip().casefold():
        shown &= [words in (name or str(row)).casefold() for row, name in enumerate(analysis.ids(), 1)]
    rows = np.flatnonzero(shown)
    heading = next((heading for heading in headings(analysis) if heading.key == query.sort), None)
    if heading is None:
        return rows
    keys = _keys(analysis, heading, rows)  # NaN, for what is missing, comes last either way.
    return rows[np.argsort(-keys if query.descending else keys, kind="stable")]


def _keys(analysis: Analysis, heading: Heading, rows: Ints) -> Floats:
    if heading.column:
        column = analysis.table.named[heading.column]
        if column.is_numeric:
            return column.amounts[rows]
        texts, codes = column.levels
        ranks = np.argsort(sorted(range(len(texts)), key=lambda place: texts[place].casefold()))
        return np.append(ranks, np.nan)[codes[rows]]
    statuses = analysis.judged.statuses[rows]
    if heading.key == STATUS:
        return statuses.astype(np.float64)
    values = analysis.judged.calls[rows] if heading.key == VERDICT else chance_of(analysis, rows)
    return np.where(statuses == UNUSABLE, np.nan, values)
