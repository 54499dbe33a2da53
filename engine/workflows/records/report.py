"""A table's part of a report, and that of the typed patients."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from engine.identifiers import id_key
from engine.jobs import Job
from engine.learning.model_folder import ModelFolder
from engine.learning.verdict import percent
from engine.project.anchor import Anchor
from engine.project.entries import Case, FileState, ImageEntry
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.records.explanation import explain_row
from engine.records.judging import REVIEW, UNUSABLE, Verdicts
from engine.records.model import load_model
from engine.reports.case_document import Basis, Block, Heading, Panel, Table, Text
from engine.review.consensus import conclude
from engine.tables.numbers import show_number
from engine.words import counted, few, listed
from engine.workflows.core import report_verdicts
from engine.workflows.core.report import (
    NO_LABEL,
    Part,
    Reporter,
    digest_of,
    failure_noted,
    file_digest,
    qualified,
    tallied,
)
from engine.workflows.core.versions import version
from engine.workflows.records import stored, typed
from engine.workflows.records.analysis import Analysis
from engine.workflows.records.case_rows import CaseIds, CaseTable, case_tables
from engine.workflows.records.row_states import RowState, states_in

_ROWS_LISTED, _ROWS_EXPLAINED, _FEATURES_SHOWN = 25, 3, 8
_TYPED = "typed"  # The key of the typed patients' basis.


class RecordsReporter(Reporter):
    def describe(
        self, part: Part, entry: ImageEntry, case: Case | None, state: FileState, detailed: bool
    ) -> None:
        _describe(part, self.project, self._tables[entry.id], case, detailed)

    def holds(self, entry: ImageEntry, case: Case | None) -> bool:
        """A table that was added after the others were read waits for the next report."""
        return entry.id in self._tables and _serves(self._tables[entry.id], case)

    def bases(self, entry: ImageEntry, case: Case | None) -> dict[str, Basis]:
        """The second digest is the whole table's, which earlier releases signed."""
        rows = digest_of(_rows_basis(self.project, self._tables[entry.id], case))
        return {str(entry.id): Basis(entry.name, f"{rows} {file_digest(self.project, entry)}")}

    def other_bases(self, case: Case | None) -> dict[str, Basis]:
        if not (cells := [each.cells for each in self._typed(case)]):
            return {}
        active = version(self.project).setup.models.get(self.kind)
        return {_TYPED: Basis(typed.NAME, digest_of([cells, active.id if active else None]))}

    def other_parts(self, case: Case | None) -> dict[str, Part]:
        if not (patients := self._typed(case)):
            return {}
        part = Part(typed.NAME, self.kind, ["Typed in"] + (["matched to the case by name"] if case else []))
        with failure_noted(part):
            _describe_typed(part, self.project, patients)
        part.blocks = part.blocks or part.opinions()
        return {_TYPED: part}

    def model_facts(self, model: ModelFolder, card_rows: dict[str, str]) -> dict[str, str]:
        return super().model_facts(model, {name: text for name, text in card_rows.items() if name != "Holds"})

    @cached_property
    def _tables(self) -> dict[int, CaseTable]:
        return {table.entry.id: table for table in case_tables(self.project)}

    def _typed(self, case: Case | None) -> list[typed.Patient]:
        ids = CaseIds(self.project.cases.all())

        def is_own(patient: typed.Patient) -> bool:
            named = {each.id for each in ids.of(patient.cells[typed.ID_COLUMN])}
            return case.id in named if case else not named

        return [patient for patient in typed.patients(self.project) if is_own(patient)]


def _serves(table: CaseTable, case: Case | None) -> bool:
    if case is None:
        return table.entry.case_id is None and bool(not table.rows or table.rows_of(None))
    filed = table.entry.case_id == case.id
    unclear = table.doubtful_for(case) or table.conflicting_for(case)
    return filed or bool(table.rows_of(case) or table.lost_for(case) or unclear)


def _rows_basis(project: Project, table: CaseTable, case: Case | None) -> object:
    """Neither other patients' rows nor the order of rows is part of it."""
    entry, index, rows = table.entry, table.index, set(table.rows_of(case))
    given = project.verdicts.all(entry.kind, entry.id) if rows else []
    return (
        entry.label if entry.case_id == (case.id if case else None) else None,
        table.run.model_id if rows and table.run else None,
        sorted((id_key(index.ids[r]), 0 if index.digests is None else int(index.digests[r])) for r in rows),
        [verdict.id for verdict in given if table.follower.rows.get(verdict.anchor) in rows],
    )


def _describe(part: Part, project: Project, served: CaseTable, case: Case | None, detailed: bool) -> None:
    """Of the case's rows alone: other patients have no place in its report."""
    entry, run, present = served.entry, served.run, served.state is FileState.PRESENT
    ids = served.index.ids or ([None] * len(served.table) if present else [])
    rows = served.rows_of(case)
    if entry.label and entry.case_id == (case.id if case else None):
        part.expert = entry.label
    if case and ids:
        part.gaps += _on_choosing(served, case)
        if not rows:
            part.verdict = "No verdict: no row is known to be this case's"
            return
    part.about += [counted(len(ids), "row")] if ids else []
    if len(rows) < len(ids):
        part.about.append(
            f"only the {counted(len(rows), 'row')} {'of this case' if case else 'with no case'}"
        )
    every, own = project.verdicts.all(entry.kind, entry.id), set(rows)
    states = states_in(project, served.follower, every) if every else {}
    given = [each for each in every if states[each.id].row in own]
    part.gaps += _on_unplaced([states[each.id] for each in every], case)
    if run is None or not ids:
        part.unanalysed()
        part.gaps += ["Its reviewers' verdicts are listed once it has been analysed."] if given else []
        return
    part.model, part.model_name = stored.model_of(project, run).folder, run.plan["model"]
    if present:
        # As `project results` does: with the table's edits as they are now.
        analysis = served.analysis
        # The table's own notes quote any row.
        part.notes += analysis.match.notes if case else analysis.notes
        _rows(part, analysis.judged, ids, rows, analysis, detailed, False, given, states)
        return
    stale = served.state is FileState.REPLACED or not served.is_current
    if stale:
        part.gaps.append("Out of date: the table has changed since it was analysed.")
    _rows(part, stored.stored_verdicts(project, run)[0], ids, rows, None, detailed, stale, given, states)


def _describe_typed(part: Part, project: Project, patients: Sequence[typed.Patient]) -> None:
    model = load_model(stored.serving_model(project))
    analysis = typed.analyse_patients(Job(), [patient.cells for patient in patients], model)
    part.model, part.model_name = model.folder, model.folder.name
    part.about.append(counted(len(patients), "row"))
    _rows(part, analysis.judged, analysis.ids(), range(len(patients)), analysis, True, False, (), {})


def _on_choosing(served: CaseTable, case: Case) -> Iterator[str]:
    doubtful, lacking = served.doubtful_for(case), not served.rows_of(case)
    if lost := served.lost_for(case):
        yield f"It no longer has {counted(lost, 'row')} chosen for this case."
    if lacking:
        yield "No row has been found to be this case's, by its id or by choice, so none is shown."
    if doubtful:
        numbers = listed([row + 1 for row in doubtful])
        yield f"The id in row {numbers} is like this case's, but may be another patient's. It is left out."
    if conflicting := served.conflicting_for(case):
        numbers = listed([row + 1 for row in conflicting])
        yield f"Row {numbers} has this case's number or name, but may be another patient's. It is left out."
    if lacking or doubtful or conflicting:
        yield "Choose the case's rows in the Records workspace, or with “evidia project rows”."


def _on_unplaced(states: Sequence[RowState], case: Case | None) -> Iterator[str]:
    def is_own(state: RowState) -> bool:
        return case is None or state.identity.is_of(id_key(case.accession), id_key(case.patient))

    unplaced = [each for each in states if each.row is None]
    if gone := sum(each.gone and is_own(each) for each in unplaced):
        yield f"It no longer has the row of {counted(gone, 'verdict')}."
    if any(not each.gone and (not each.identity.keys or is_own(each)) for each in unplaced):
        yield "Some reviewers' verdicts cannot be placed without the file."


def _rows(
    part: Part,
    verdicts: Verdicts,
    ids: Sequence[str | None],
    own: Sequence[int],
    analysis: Analysis | None,
    detailed: bool,
    stale: bool,
    given: Sequence[ExpertVerdict],
    states: Mapping[int, RowState],
) -> None:
    rows = np.array(own, int)
    statuses, positive = verdicts.statuses[rows], part.model.card.positive if part.model else None
    if empty := int(np.sum(statuses == UNUSABLE)):
        part.gaps.append(f"{counted(empty, 'row')} had no value to judge.")
    doubted = int(np.sum(statuses == REVIEW))
    calls = Counter(filter(None, map(verdicts.label, rows.tolist())))
    tally = listed([f"{calls[name]:,} {name}" for name in sorted(calls, key=lambda name: name != positive)])
    one = len(rows) == 1
    said = _call(verdicts, rows[0]) if one else tallied(tally or "No verdict", len(rows), "row", doubted)
    part.verdict = qualified(said, review=one and bool(doubted), stale=stale, unfinished=False, partial=False)
    part.notes += filter(None, [verdicts.notes.get(rows[0])] if one else [])
    held, latest = conclude(given), {each.anchor: states[each.id] for each in given}
    where = {anchor: state.row for anchor, state in latest.items() if state.row is not None}
    changed = {where[anchor]: state.columns for anchor, state in latest.items() if state.changed}
    since = [
        f"Since the verdict on row {row + 1:,}, this has changed: {listed(changed[row]) or 'the row'}."
        for row in sorted(changed)
    ]
    part.gaps += few(since, _ROWS_EXPLAINED)

    def place(anchor: Anchor) -> str:
        return _row_name(ids, where[anchor]) + (", changed since" if where[anchor] in changed else "")

    def mildness(label: str) -> int:
        return label != positive

    if reviewed := report_verdicts.summary(part, held, mildness):
        part.expert = "; ".join(([part.expert] if part.expert != NO_LABEL else []) + reviewed)
    column = analysis.roles.label if analysis else None
    # By its levels, so that “Cancer” and “cancer” count as one.
    if column and (own_labels := Counter(column.levels[0][at] for at in column.levels[1][rows] if at >= 0)):
        labels = listed(
            [f"{count:,} {name}" if len(rows) > 1 else name for name, count in own_labels.most_common()]
        )
        told = f"The table's column “{column.name}” says {labels}"
        part.expert = told if part.expert == NO_LABEL else f"{part.expert}. {told}"
    if not detailed:
        return

    probabilities = verdicts.probabilities[rows]
    worry = probabilities[:, verdicts.classes.index(positive)] if positive else -probabilities.max(axis=1)
    worst = rows[np.lexsort((-worry, statuses == UNUSABLE))][:_ROWS_LISTED].tolist()
    part.blocks += part.opinions()
    part.blocks += report_verdicts.table(part.kind, held, place, mildness)
    if len(rows) > 1:
        table = [
            (
                _row_name(ids, row),
                str(column.cells[row]) if column else "",
                ("For review: " if verdicts.statuses[row] == REVIEW else "") + _call(verdicts, row),
                verdicts.notes.get(row, ""),
            )
            for row in worst
        ]
        part.blocks.append(Heading(f"Rows, the most {'suspicious' if positive else 'doubtful'} first", 3))
        part.blocks.append(Table(("Row", "The table's label", "Model", "Model's notes"), table, (3, 3, 4, 6)))
        if len(rows) > len(worst):
            part.blocks.append(Text(f"Not listed: {counted(len(rows) - len(worst), 'more row')}.", "warning"))
    for row in worst[:_ROWS_EXPLAINED]:
        if analysis and verdicts.label(row):
            part.blocks.append(_reasons(analysis, row, f"{_row_name(ids, row)}: {_call(verdicts, row)}"))


def _row_name(ids: Sequence[str | None], row: int) -> str:
    return f"Row {row + 1:,}" + (f" ({ids[row]})" if ids[row] else "")


def _call(verdicts: Verdicts, row: int) -> str:
    label = verdicts.label(row)
    return f"{label} {percent(verdicts.probabilities[row, verdicts.calls[row]])}" if label else "No verdict"


def _reasons(analysis: Analysis, row: int, title: str) -> Panel:
    model, values = analysis.model, analysis.values(slice(row, row + 1))[0]
    why = explain_row(model, values)
    towards = model.classes[why.towards]
    compared = [0, 1] if len(model.classes) == 2 else [why.towards]
    rows = []
    for place in np.argsort(-np.abs(why.contributions), kind="stable")[:_FEATURES_SHOWN].tolist():
        feature, value, push = model.features[place], values[place], why.contributions[place]
        shown = (
            "missing"
            if np.isnan(value)
            else feature.levels[int(value)]
            if feature.levels
            else show_number(value)
        )
        was = analysis.table.originals.get((row, analysis.match.columns[feature.name] or ""))
        usual = [
            "" if feature.levels or np.isnan(low) else f"{show_number(low)} to {show_number(high)}"
            for low, high in model.ranges[place, compared][:, [0, -1]]
        ]
        weight = f"{push:+z.2f}".replace("-", "−")
        rows.append(
            (feature.name, shown + (f" (edited from “{was}”)" if was is not None else ""), *usual, weight)
        )
    head = ("Feature", "Value", *(f"Usual in {model.classes[each]}" for each in compared), f"For {towards}")
    nearest = ", ".join(
        f"{n} {name}" for name, n in Counter(each.label for each in why.similar).most_common()
    )
    blocks: list[Block] = [
        Text(title),
        Table(head, rows, (5, 3, *[5] * len(compared), 4)),
        Text(
            f"The {len(rows)} weightiest of {len(values)} features, with what each adds to the log-odds. "
            "“Usual” is the middle 90% of the training rows."
            + (f" The most similar training rows: {nearest}." if nearest else ""),
            "small",
        ),
    ]
    if any(each.same for each in why.similar):
        blocks.append(
            Text("The model learned from this very row, so its verdict here proves nothing.", "warning")
        )
    return Panel("model", "Model: its reasons", blocks)
