"""All that the window needs to show a table, gathered off its thread."""

from dataclasses import dataclass, field, replace

from engine.jobs import Job
from engine.learning.model_folder import ModelFolder
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.records.classifier import ROWS_AT_ONCE
from engine.records.library import list_models
from engine.records.matching import match_columns
from engine.records.model import RecordsModel, stored_in
from engine.records.preview import Preview, preview_table
from engine.records.setup import Setup
from engine.records.sources import SheetNeeded
from engine.records.table import Table
from engine.workflows.records import typed
from engine.workflows.records.analysis import Analysis, analyse_table
from engine.workflows.records.tables import read_entry, stored_setup


@dataclass(frozen=True)
class Opened:
    setup: Setup = field(default_factory=Setup)
    analysis: Analysis | None = None
    preview: Preview | None = None
    sheets: tuple[str, ...] = ()  # Of a workbook.
    problem: str = ""
    learned: int = 0  # How many of its rows the model was trained on.
    fitting: ModelFolder | None = None  # Another model, that can judge it where this one cannot.

    def having(self, analysis: Analysis) -> "Opened":
        return replace(self, analysis=analysis)


def prepared(model: RecordsModel) -> RecordsModel:
    """With what it computes on first use computed now."""
    model.on_map(model.embeddings[:1])
    _ = model.ranges
    return model


def open_entry(
    job: Job, project: Project, entry: ImageEntry, model: RecordsModel, table: Table | None
) -> Opened:
    setup = stored_setup(project, entry.id)
    try:
        table = table or read_entry(job, project, entry, setup)
    except SheetNeeded as needed:
        return Opened(setup, sheets=needed.sheets, problem="Choose the sheet that holds the table.")
    analysis = analyse_table(job, table, setup, model)
    # A table that was trained on has labels, and new rows are spared the search.
    starts = range(0, len(table), ROWS_AT_ONCE) if analysis.verdicts and analysis.roles.label else ()
    learned = sum(model.count_seen(analysis.values(slice(at, at + ROWS_AT_ONCE))) for at in starts)
    return Opened(
        setup,
        analysis,
        preview_table(table, setup),
        table.sheets,
        learned=learned,
        fitting=_fitting(analysis),
    )


def _fitting(analysis: Analysis) -> ModelFolder | None:
    """The newest whose features all have a column."""
    table, roles, setup = analysis.table, analysis.roles, analysis.setup
    folders = sorted(list_models(), key=lambda each: each.card.created) if analysis.match.lacking else []
    fit = [
        each for each in folders if not match_columns(table, roles, stored_in(each).features, setup).lacking
    ]
    return fit[-1] if fit else None


def open_patients(job: Job, project: Project, model: RecordsModel) -> Opened:
    records = [patient.cells for patient in typed.patients(project)]
    return Opened(analysis=typed.analyse_patients(job, records, model)) if records else Opened()
