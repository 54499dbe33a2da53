"""Retraining the records model from reviewed rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.errors import EvidiaError, explain
from engine.identifiers import id_key
from engine.jobs import Job
from engine.learning.adaptation import Adapter, source_numbers
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Floats
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.records.identity import id_columns
from engine.records.judging import UNUSABLE
from engine.records.model import id_digests, load_model, row_hashes, why_not_adaptable
from engine.review.consensus import Judgement, conclude
from engine.words import counted, listed
from engine.workflows.core.retraining import Material, Retrainer, Reviewed, Target
from engine.workflows.core.service import entries_of
from engine.workflows.records.row_states import counted_rows, row_standings
from engine.workflows.records.stored import analyse_entry, source_of, sources_of

_LEAST_DISTINCT = 4  # Characters. Any two tables may both count their rows from 1.


@dataclass(frozen=True)
class ReviewedRow(Reviewed):
    row: int
    row_id: str | None
    values: Floats
    row_keys: frozenset[str]  # Of all its ids.

    @property
    def patient(self) -> str | None:
        return id_key(self.row_id) or None

    @property
    def content(self) -> str:
        return self.values.tobytes().hex()


class RecordsRetrainer(Retrainer):
    title = "Records"

    def adapter(self, job: Job, project: Project, material: Material) -> Adapter:
        from engine.records.adaptation import RecordsAdapter, RowLesson  # It loads scikit-learn.

        sources = {entry: source_of(project, entry) for entry in {item.entry for item in material.items}}
        rows = [
            RowLesson(
                f"reviewed row {item.row + 1}",
                item.row_id,
                sources[item.entry],
                item.values,
                str(item.label),
                group,
                item.row_keys,
            )
            for item, group in zip(material.items, material.groups.tolist(), strict=True)
            if isinstance(item, ReviewedRow)
        ]
        return RecordsAdapter(load_model(material.model), rows, material.at_hand)

    def reviewed(
        self,
        job: Job,
        project: Project,
        model: ModelFolder,
        target: Target,
        judged: Mapping[ImageEntry, Sequence[Judgement]],
        notes: list[str],
    ) -> Iterator[Reviewed]:
        return (item for entry in judged for item in _rows(job, project, model, entry, notes))

    def completed(self, project: Project, material: Material) -> Material:
        """The material, with the project's tables and the patients that the model has already seen."""
        if not (rows := [item for item in material.items if isinstance(item, ReviewedRow)]):
            return material
        at_hand = [each for entry in entries_of(project, Kind.RECORDS) for each in sources_of(project, entry)]
        learned_groups = material.groups[_seen_rows(material.model, rows, at_hand)]
        return replace(material, at_hand=at_hand, learned_groups=learned_groups)

    def obstacle(self, model: ModelFolder) -> str | None:
        return why_not_adaptable(model)


def _rows(
    job: Job, project: Project, model: ModelFolder, entry: ImageEntry, notes: list[str]
) -> Iterator[ReviewedRow]:
    try:
        analysis = analyse_entry(job, project, entry, load_model(model))
        statuses = analysis.judged.statuses
    except EvidiaError as error:
        notes.append(f"Left out: {explain(error)}")
        return
    judged, ids, values = (
        counted_rows(project, entry, analysis.table),
        analysis.ids(),
        analysis.values(slice(None)),
    )
    rows = [row for row in judged if statuses[row] != UNUSABLE and row not in analysis.table.ragged]
    if lost := len(conclude(project.verdicts.all(entry.kind, entry.id)).counted) - len(rows):
        notes.append(
            f"{entry.name}: {counted(lost, 'verdict')} left out, as the row is gone, empty or ragged."
        )
    found = row_standings(project, entry, analysis.table)
    if changed := sorted(row + 1 for row in rows if found[row][1].changed):
        notes.append(
            f"{entry.name}: values have changed since the verdict in {counted(len(changed), 'row')} "
            f"({listed(changed)}). The verdict is learned with the present values."
        )
    columns = id_columns(analysis.roles)
    for row in rows:
        keys = frozenset(columns.identity(row).keys)
        yield ReviewedRow(entry, judged[row], judged[row].label, row, ids[row], values[row], keys)


def _seen_rows(model: ModelFolder, items: Sequence[ReviewedRow], at_hand: list[str]) -> list[bool]:
    """For each item, whether the model has learned from that row or from another of its patient."""
    rows, learned = load_model(model).rows, set(model.card.training_hashes)
    reviewed = set(rows.ids[np.isin(rows.sources, source_numbers(at_hand))].tolist()) - {0}
    every, ids = set(rows.ids.tolist()), id_digests(item.row_id for item in items).tolist()
    return [
        digest in learned or id_ in (every if len(id_key(item.row_id)) >= _LEAST_DISTINCT else reviewed)
        for item, id_, digest in zip(items, ids, row_hashes(np.array([i.values for i in items])), strict=True)
    ]
