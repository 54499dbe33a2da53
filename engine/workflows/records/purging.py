"""What a purge takes from tables that stay, and from records models."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from engine.errors import EvidiaError
from engine.files import is_link
from engine.identifiers import id_key
from engine.learning.adaptation import source_numbers
from engine.learning.model_folder import CARD, trained_models_folder
from engine.project.entries import Case, Kind
from engine.project.erasing import Results, RowErasure, Subject
from engine.project.layout import MARKS_KEY, MODELS, OWN_TABLE_KEY, PURGED_KEY, inside
from engine.project.project import Project
from engine.records.erasing import Erasure, TableRows, erase, find_erasure
from engine.records.identity import IdKind
from engine.records.judging import UNUSABLE, RowIndex, to_bytes
from engine.records.marks import RowMark
from engine.records.model import open_records_model
from engine.reports.case_document import Content
from engine.words import listed
from engine.workflows.core.purging import Traces
from engine.workflows.core.service import entries_of
from engine.workflows.records import stored
from engine.workflows.records.case_rows import CasesById, CaseTable, keys_of
from engine.workflows.records.following import choice_mark, kept_key, mark_of
from engine.workflows.records.tables import stored_setup, with_purge


@dataclass(frozen=True)
class OwnRows:
    """The subject's rows in a table that stays."""

    table: CaseTable
    rows: frozenset[int]
    keys: frozenset[str]  # The ids that are the subject's alone.
    marks: tuple[RowMark, ...]
    erasure: RowErasure


class PurgeScope:
    """Finds the subject's rows in all of a project's tables, removed ones too."""

    def __init__(self, project: Project, subject: Subject, keys: Collection[str] | None = None) -> None:
        """For a backup, give the `keys` from the project, as the number in the backup may be mistyped."""
        self._project, self._subject = project, subject
        cases = project.cases.all()
        self._others = [case for case in cases if case.id not in subject.case_ids]
        self._ids = CasesById(cases)
        entries = [*entries_of(project, Kind.RECORDS), *project.eraser.removed_tables()]
        self._all = [CaseTable(project, entry, self._ids) for entry in entries]
        self._taken = {key for case in self._others for key in keys_of(case)}
        self._former = (
            set(map(id_key, subject.former)) - set(map(id_key, subject.patients)) - self._taken - {""}
        )
        self.keys = set(subject.names - self._former - self._taken if keys is None else keys)
        if keys is None and project.state.get(OWN_TABLE_KEY):  # Its rows go by their images' names.
            files = project.eraser.files()
            self.keys |= {id_key(files[key]) for key in subject.images if key in files} - self._taken
        self._patients = set(map(id_key, subject.patients)) - set(map(id_key, subject.accessions)) - {""}
        # The subject has no patient who has another case too, and yet a row must not state another.
        stated = (id_key(case.patient) for case in cases if case.id in subject.case_ids)
        self._patient = max(self._patients or stated, default="")
        self._by_cases = subject.case_ids if keys is None else frozenset()

    def shared(self) -> set[int]:
        """The tables that are filed under the subject and have other patients' rows too."""
        return {each.entry.id for each in self._going() if self._has_others(each)}

    def cases_shown(self) -> Iterator[Case]:
        """The other cases whose reports may show a table that is purged."""
        going = self._going()
        return (case for case in self._others if any(each.rows_of(case) for each in going))

    def own_rows(self, known: Sequence[OwnRows] = ()) -> list[OwnRows]:
        """The subject's rows in the tables that stay. For a backup, give those `known` from the project."""
        by_table = {each.table.entry.id: each for each in known}
        found = (self._own(each, by_table.get(each.entry.id)) for each in self._staying())
        return [each for each in found if each.rows or each.erasure]

    def sole_keys(self, own: Sequence[OwnRows]) -> set[str]:
        """The subject's keys, less those that a row which stays has too."""
        going = {(each.table.entry.id, row) for each in own for row in each.rows}
        return self.keys - {
            key
            for each in self._staying()
            for row, key in each.index.columns.naming()
            if key in self.keys and (each.entry.id, row) not in going
        }

    def for_models(self, own: Sequence[OwnRows]) -> list[TableRows]:
        parts = [self._as_rows(each.table, sorted(each.rows), sorted(each.keys)) for each in own]
        for each in self._going():
            whole = self._as_rows(each, range(len(each.index.ids)), each.index.ids)
            sources = source_numbers(stored.sources_of(self._project, each.entry))
            parts.append(replace(whole, sources=sources.tolist()))
        return parts

    def doubtful(self) -> Iterator[tuple[str, list[int]]]:
        """Tables that stay, with the rows that have a like or a former number, or another patient."""
        cases = [case for case in self._project.cases.all() if case.id in self._subject.case_ids]
        for each in self._staying():
            rows = each.index.columns.rows_with(self._former)
            rows = rows.union(*map(each.doubtful_for, cases), *map(each.conflicting_for, cases))
            if rows := rows - self._rows(each, ()):
                yield each.entry.name, sorted(rows)

    def other_specimens(self, own: Sequence[OwnRows]) -> Iterator[tuple[str, list[int]]]:
        """Tables that stay, with the patient's rows that are not the subject's."""
        for each in self._staying():
            theirs = [one for one in own if one.table is each]
            identity, gone = each.index.columns.identity, {row for one in theirs for row in one.rows}
            patients = self._patients.union(*(identity(row).of(IdKind.PATIENT) for row in gone))
            if rows := each.index.columns.rows_with(patients) - gone:
                yield each.entry.name, sorted(rows)

    def _staying(self) -> list[CaseTable]:
        return [each for each in self._all if each.entry.id not in self._subject.image_ids]

    def _going(self) -> list[CaseTable]:
        return [each for each in self._all if each.entry.id in self._subject.image_ids]

    def _has_others(self, table: CaseTable) -> bool:
        own = self._rows(table, ())
        named = any(row not in own for row, _ in table.index.columns.naming())
        return any(table.rows_of(case) for case in self._others) or bool(own and named)

    def _names(self, known: Collection[str]) -> list[tuple[str, str]]:
        """The pairs of a number and a patient by which rows are the subject's."""
        pairs = [(number, self._patient) for number in self.keys - self._patients or {""}]
        return pairs + [("", key) for key in known if key not in self.keys]

    def _rows(self, table: CaseTable, marks: Collection[RowMark], known: Collection[str] = ()) -> set[int]:
        """The subject's rows in one table, less those that another case has too."""
        case_ids, keys = self._subject.case_ids, self.keys | set(known)
        naming = table.index.columns.rows_with(keys)
        rows = set[int]().union(*(table.rows_named(naming, *pair) for pair in self._names(known)))
        rows.update(*(table.by_id.get(case_id, ()) for case_id in self._by_cases))
        rows |= {row for mark in marks if (row := table.locator.find(mark)) is not None}
        for row, case_id, held in table.choices.values():
            if row is not None and case_id in case_ids:
                rows = rows | {row} if held else rows - {row}
        return rows.difference(*map(table.rows_of, self._others))

    def _own(self, table: CaseTable, known: OwnRows | None) -> OwnRows:
        project, image_id, locator = self._project, table.entry.id, table.locator
        named, marks = (known.keys, known.marks) if known else (frozenset(), ())
        rows, columns = self._rows(table, marks, named), table.index.columns
        marks = tuple(map(locator.marker.of, sorted(rows))) if locator.marker else marks
        staying = {key for row, key in columns.naming() if row not in rows} | self._taken
        keys = (self.keys | named).union(*(columns.identity(row).keys for row in rows)) - staying
        left = set[str]()  # The ids of the subject's rows that have left the table.

        def is_own(mark: RowMark, row: int | None) -> bool:
            if row is not None:
                return row in rows
            identity = locator.completed(mark).identity
            others = ((id_key(case.accession), id_key(case.patient)) for case in self._others)
            by_name = any(identity.is_of(*pair) for pair in self._names(named))
            is_unspecific = bool(identity.keys & keys) and not identity.of(IdKind.SPECIMEN)
            if not (by_name or is_unspecific) or any(identity.is_of(*pair) for pair in others):
                return False
            left.update(identity.keys)
            return True

        anchors = project.verdicts.anchors(Kind.RECORDS, image_id)
        anchors = [each for each in anchors if is_own(mark_of(each), locator.rows.get(each))]
        chosen = {
            number: choice_mark(value)
            for number, value in project.eraser.row_choices(image_id).items()
            if value.get("case") in self._subject.case_ids
            or is_own(choice_mark(value), locator.find(choice_mark(value)))
        }
        keys |= left - staying
        gone = {kept_key(mark) for mark in (*map(mark_of, anchors), *chosen.values())}
        state: dict[str, Any] = {}
        if kept := project.state.get(f"{MARKS_KEY}{image_id}"):
            own = {k for k, mark in kept.items() if k in gone or _is_only(RowMark.read(*mark), keys)}
            state |= {f"{MARKS_KEY}{image_id}": {k: kept[k] for k in kept.keys() - own}} if own else {}
        if rows or left:
            state[f"{PURGED_KEY}{image_id}"] = with_purge(project, image_id, sorted(keys), marks)
        erasure = RowErasure(image_id, anchors, list(chosen), self._results(table, marks, keys), state)
        return OwnRows(table, frozenset(rows), frozenset(keys if rows or left else ()), marks, erasure)

    def _results(self, table: CaseTable, marks: Collection[RowMark], keys: Collection[str]) -> Results | None:
        """The stored results without the subject's. They may be of an older file, with other rows."""
        if table.run is None:
            return None
        rows = self._rows(table.as_stored(), marks, keys)
        if not rows:
            return None
        verdicts, index = stored.stored_verdicts(self._project, table.run)
        gone = np.isin(np.arange(len(index.ids)), list(rows))
        verdicts = replace(
            verdicts,
            probabilities=np.where(gone[:, None], 0.0, verdicts.probabilities),
            calls=verdicts.calls * ~gone,
            statuses=np.where(gone, UNUSABLE, verdicts.statuses),
            notes={row: note for row, note in verdicts.notes.items() if row not in rows},
        )
        ids = [None if row in rows else name for row, name in enumerate(index.ids)]
        digests = None if index.digests is None else index.digests * ~gone
        index = RowIndex(ids, index.columns.without(rows), digests)
        counts, whole = stored.run_summary(verdicts, self._project.runs.tiles(table.run.id)[0].box)
        return table.run.id, {**table.run.plan, **counts}, whole, to_bytes(verdicts, index)

    def _as_rows(self, table: CaseTable, rows: Sequence[int], ids: Sequence[str | None]) -> TableRows:
        read = table.table if table.locator.marker else None
        return TableRows(table.entry.path.name, ids, read, stored_setup(self._project, table.entry.id), rows)


def _is_only(mark: RowMark, keys: set[str]) -> bool:
    return bool(mark.identity.keys) and mark.identity.keys <= keys


def model_erasures(
    homes: Sequence[Path], keys: Collection[str], tables: Sequence[TableRows]
) -> Mapping[Path, Erasure]:
    """What is to be erased from each records model that lies in one of the folders `homes`."""
    found = {}
    cards = (card for home in homes for card in sorted(home.glob(f"*/{CARD}")))
    for card in (card for card in cards if not is_link(card.parent)):  # A link could lead anywhere.
        with suppress(EvidiaError, KeyError, ValueError):  # It is another engine's, or damaged.
            if erasure := find_erasure(open_records_model(card.parent), keys, tables):
                found[card.parent] = erasure
    return found


class RowTraces(Traces):
    """The subject's rows in tables that stay, and in records models."""

    def __init__(self, project: Project, subject: Subject, original: Self | None = None) -> None:
        super().__init__(project, subject)
        self._tables: PurgeScope = PurgeScope(project, subject, original._tables.keys if original else None)
        self._own: list[OwnRows] = self._tables.own_rows(original._own if original else ())
        self._keys: set[str] = original._keys if original else self._tables.sole_keys(self._own)
        self._rows: list[TableRows] = original._rows if original else self._tables.for_models(self._own)
        self._copies = inside(project.folder, MODELS)
        self._homes = [self._copies, project.folder, *([] if original else [trained_models_folder()])]

    @classmethod
    def shared_files(cls, project: Project, subject: Subject) -> set[int]:
        return PurgeScope(project, subject).shared()

    def going(self) -> Iterator[str]:
        if tables := [each.table.entry.name for each in self._own]:
            yield f"Results, verdicts and edits of its rows in {listed(tables)}."
        if copied := {each.model.name for each in self._models(copies=True)}:
            yield f"Its ids and values in the project's copy of {listed(sorted(copied))}."
        if in_place := {each.model.name for each in self._models(copies=False)}:
            yield f"Its ids and values in {listed(sorted(in_place))}."

    def staying_in_files(self) -> Iterator[str]:
        return _rows_elsewhere(self._tables, self._own, self.project.state.get(OWN_TABLE_KEY))

    def staying_in_reports(self) -> Iterator[str]:
        return _signed_with_rows(self.project, self.subject, self._own)

    def staying_in_models(self) -> Iterator[str]:
        return _originals(self._in_models, self._copies)

    def cases_showing(self) -> set[int | None]:
        """The cases whose reports may show the rows.

        An earlier release printed all of a table in the report of the case that it was filed under.
        """
        filed = {each.table.entry.case_id for each in self._own}
        return filed | {case.id for case in self._tables.cases_shown()}

    def erase_from_files(self) -> None:
        for erasure in self._in_models.values():
            erase(erasure)

    def erasures(self) -> list[RowErasure]:
        return [each.erasure for each in self._own]

    @cached_property
    def _in_models(self) -> Mapping[Path, Erasure]:
        return model_erasures(self._homes, self._keys, self._rows)

    def _models(self, copies: bool) -> list[Erasure]:
        return [each for path, each in self._in_models.items() if (path.parent == self._copies) == copies]


def _rows_elsewhere(tables: PurgeScope, own: Sequence[OwnRows], rewritten: str | None) -> Iterator[str]:
    for each in (each for each in own if each.rows and each.table.entry.fingerprint != rewritten):
        numbers = listed(sorted(row + 1 for row in each.rows))
        yield f"Row {numbers} in the file of {each.table.entry.name}. Evidia reads it as empty from now on."
    for name, rows in tables.doubtful():
        numbers = listed([row + 1 for row in rows])
        yield f"Row {numbers} of {name}, which may be another patient's. To purge it, give it to the case."
    for name, rows in tables.other_specimens(own):
        numbers = listed([row + 1 for row in rows])
        yield f"Row {numbers} of {name}, which is the patient's but not this case's."


def _originals(erasures: Mapping[Path, Erasure], copies: Path) -> Iterator[str]:
    """Sentences on the models that hold rows and lie outside the project.

    A retrained model has no original: it was made in the project.
    """
    reached = {each.model.id for path, each in erasures.items() if path.parent != copies}
    models = (each.model for path, each in erasures.items() if path.parent == copies)
    for name in sorted({m.name for m in models if m.id not in reached and not m.card.retrained}):
        yield f"Its ids and values in the original of {name}, which lies outside the project."


def _signed_with_rows(project: Project, subject: Subject, own: Sequence[OwnRows]) -> Iterator[str]:
    """Sentences on other cases' signed reports that show a row, which they name as "Row 3 (id)"."""
    ids = {each.table.index.ids[row] for each in own for row in each.rows} - {None}
    for case_id in project.signatures.counts().keys() - subject.case_ids if ids else ():
        with suppress(EvidiaError):
            contents = (Content.from_bytes(each.content) for each in project.signatures.of(case_id))
            if any(f" ({name})" in words for words in map(repr, contents) for name in ids):
                accession = project.cases.get(case_id).accession
                yield f"The signed report of case {accession}, which shows its row."
