"""The verdicts that a project keeps for each table, so that they outlive the file."""

import json
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import numpy as np

from engine.box import Box
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.model_folder import ModelFolder
from engine.project.entries import FileState, ImageEntry, Kind, Run, TileRow
from engine.project.project import Project
from engine.records.judging import OK, UNUSABLE, RowIndex, Verdicts, from_bytes, to_bytes
from engine.records.model import RecordsModel, choose_folder, choose_model
from engine.status import Status
from engine.workflows.core.service import active_model, entries_of
from engine.workflows.records.analysis import Analysis, analyse_table, tally
from engine.workflows.records.following import READER, is_by_this_reader
from engine.workflows.records.tables import locator_of, read_entry, stored_edits, stored_setup


def analyse_entry(job: Job, project: Project, entry: ImageEntry, model: RecordsModel) -> Analysis:
    setup = stored_setup(project, entry.id)
    return analyse_table(job, read_entry(job, project, entry, setup), setup, model)


def run_key(project: Project, entry: ImageEntry, model_id: str) -> str:
    """A digest of all that the verdicts depend on."""
    setup = stored_setup(project, entry.id).model_dump(mode="json")
    parts = [entry.fingerprint, model_id, setup, stored_edits(project, entry.id)]
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def is_current(project: Project, entry: ImageEntry, run: Run) -> bool:
    """Whether the run's rows are those that the table has now. An earlier release may have read others."""
    if run.key != run_key(project, entry, run.model_id):
        return False
    return is_by_this_reader(run) or project.images.state(entry) is not FileState.PRESENT


def store_analysis(project: Project, entry: ImageEntry, analysis: Analysis) -> None:
    """Store a table's verdicts in place of its earlier ones, which take a moment to compute again."""
    folder, verdicts = analysis.model.folder, analysis.judged
    project.models.keep(folder.id, folder.path)
    locator_of(project, entry, analysis.table).keep_completed()
    counts, whole = run_summary(verdicts, Box(0, 0, len(analysis.table.columns), len(analysis.table)))
    plan = {"format": 1, "reader": READER, "model": folder.name, "positive": folder.card.positive, **counts}
    run = project.runs.start(entry.id, run_key(project, entry, folder.id), folder.id, plan, 1)
    project.runs.store(run.id, whole, to_bytes(verdicts, analysis.index()))
    for old in project.runs.for_image(entry.id)[1:]:
        project.runs.remove(old.id)


def analyse_and_store(job: Job, project: Project, entry: ImageEntry, model: RecordsModel) -> Analysis:
    analysis = analyse_entry(job, project, entry, model)
    store_analysis(project, entry, analysis)
    return analysis


def run_summary(verdicts: Verdicts, size: Box) -> tuple[dict[str, object], TileRow]:
    """What a list needs of a table's verdicts: their part of the run's plan, and the run's one tile."""
    doubted = int(np.sum(verdicts.statuses != OK))
    judged = verdicts.probabilities[verdicts.statuses != UNUSABLE]
    highest = dict(zip(verdicts.classes, judged.max(axis=0), strict=True)) if len(judged) else {}
    status = Status.UNUSABLE if not highest else Status.REVIEW if doubted else Status.OK
    return {"calls": tally(verdicts), "doubted": doubted}, TileRow(0, size, status, highest, 1.0)


def judge_again(project: Project) -> None:
    """Bring the analysed tables to the model in force. One that it cannot judge keeps its verdicts."""
    model = choose_model(active_model(project, Kind.RECORDS))
    for entry in entries_of(project, Kind.RECORDS):
        if (run := finished_run(project, entry)) and run.key != run_key(project, entry, model.folder.id):
            with suppress(EvidiaError, OSError):
                analyse_and_store(Job(), project, entry, model)


def source_of(project: Project, entry: ImageEntry) -> str:
    """How a retrained model names a table. Unlike the fingerprint, it outlasts a change of the file."""
    added = project.history.entries(entry.id)[-1]
    return sha256(f"{entry.id} {added.when.isoformat()}".encode()).hexdigest()


def sources_of(project: Project, entry: ImageEntry) -> list[str]:
    """Every name that a model may have for the table. Earlier releases used its fingerprints."""
    analysed = (run.fingerprint for run in project.runs.for_image(entry.id))
    return [source_of(project, entry), entry.fingerprint, *analysed]


def finished_run(project: Project, entry: ImageEntry) -> Run | None:
    return next((run for run in project.runs.for_image(entry.id) if run.complete), None)


def stored_verdicts(project: Project, run: Run) -> tuple[Verdicts, RowIndex]:
    return from_bytes(project.runs.explanation(run.id, 0) or b"")


def model_of(project: Project, run: Run) -> RecordsModel:
    return choose_model(Path(project.models.folder(run.model_id)))


def serving_model(project: Project) -> ModelFolder:
    return choose_folder(active_model(project, Kind.RECORDS))
