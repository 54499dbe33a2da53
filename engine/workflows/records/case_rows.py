"""Which rows of a project's tables are a case's: those with its id, and those that a person chose for it."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from engine.errors import EvidiaError
from engine.identifiers import id_key, near_key
from engine.jobs import Job
from engine.project.entries import Case, FileState, ImageEntry, Kind
from engine.project.layout import CASE_ROW_KEY, PURGED_KEY
from engine.project.project import Project
from engine.records.identity import IdColumns, IdKind
from engine.records.judging import RowIndex
from engine.records.marks import RowMarker
from engine.records.roles import Setup, assign_roles
from engine.tables.table import Table
from engine.words import counted, listed
from engine.workflows.core.service import entries_of
from engine.workflows.records import stored
from engine.workflows.records.analysis import Analysis, analyse_table, index_of
from engine.workflows.records.following import RowLocator, choice_mark
from engine.workflows.records.tables import read_entry, stored_setup


def keys_of(case: Case) -> set[str]:
    return {id_key(case.accession), id_key(case.patient)} - {""}


class CasesById:
    """The cases that an id names, by their number or their patient."""

    def __init__(self, cases: Sequence[Case]) -> None:
        named: dict[str, list[Case]] = {}
        for case in cases:
            for key in keys_of(case):
                named.setdefault(key, []).append(case)
        patients = {key: {id_key(case.patient) for case in each} - {""} for key, each in named.items()}
        # One case's number may be another patient's id. A row with it could be either's.
        self.contested = {key for key, each in patients.items() if len(each) > 1}
        self._named = {key: each for key, each in named.items() if key not in self.contested}

    def of(self, name: str | None) -> list[Case]:
        return self._named.get(id_key(name), [])


class CaseTable:
    """A table's rows, sorted into cases. Its file is read only when the stored results do not suffice."""

    def __init__(
        self, project: Project, entry: ImageEntry, ids: CasesById, table: Table | None = None
    ) -> None:
        """With a `table`, the file is not read and nothing is judged."""
        self._project, self.entry, self._ids, self._given = project, entry, ids, table
        self.run = stored.finished_run(project, entry)

    @cached_property
    def state(self) -> FileState:
        return self._project.images.state(self.entry)

    @cached_property
    def is_current(self) -> bool:
        """Whether the stored results are of the table as the project has it."""
        run = self.run
        return run is not None and stored.is_current(self._project, self.entry, run)

    @cached_property
    def table(self) -> Table:
        return self._given or read_entry(Job(), self._project, self.entry, self._setup)

    @cached_property
    def analysis(self) -> Analysis:
        """The table with its present edits, judged by the model of the stored results."""
        assert self.run is not None
        return analyse_table(Job(), self.table, self._setup, stored.model_of(self._project, self.run))

    @cached_property
    def locator(self) -> RowLocator:
        with suppress(EvidiaError, OSError):
            return RowLocator(self._project, self.entry.id, RowMarker(self.table, self._setup))
        return RowLocator(self._project, self.entry.id, None)

    @cached_property
    def index(self) -> RowIndex:
        """The rows' ids. It is empty if neither the file nor stored results can be read."""
        kept = self._stored_index
        whole = kept.digests is not None and not self._project.state.get(f"{PURGED_KEY}{self.entry.id}")
        if (whole and self.is_current and not self._given) or self.locator.marker is None:
            return kept
        with suppress(EvidiaError):
            if self.run and not self._given:
                return self.analysis.index()
        return index_of(self.table, assign_roles(self.table, self._setup))

    @cached_property
    def choices(self) -> dict[str, tuple[int | None, int, bool]]:
        """What people chose, by key: the row if it is still there, the case, and whether it is in."""
        kept = self._project.choices.all(self.entry.id, CASE_ROW_KEY)
        return {key: (self.locator.find(choice_mark(c)), c["case"], c["held"]) for key, c in kept.items()}

    @cached_property
    def by_id(self) -> dict[int, set[int]]:
        """For each case, the rows that name it, and that state no other specimen or patient."""
        index, found = self.index, dict[int, set[int]]()
        for case, rows in self._naming.items():
            if own := self.rows_named(rows, id_key(case.accession), id_key(case.patient)):
                found[case.id] = own
        # To file a table that is one nameless row is to choose that row.
        if self.entry.case_id and len(index.ids) == 1 and not index.columns.identity(0).keys:
            found[self.entry.case_id] = {0}
        return found

    @cached_property
    def rows(self) -> dict[int, list[int]]:
        """Each case's rows, from 0, by id or by choice. A case with none is left out."""
        found = {case_id: set(rows) for case_id, rows in self.by_id.items()}
        for row, case_id, held in self.choices.values():
            if row is not None and held:
                found.setdefault(case_id, set()).add(row)
            elif row is not None:
                found.get(case_id, set()).discard(row)
        live = {case.id for case in self._project.cases.all()} if self.choices else found.keys()
        return {case_id: sorted(rows) for case_id, rows in found.items() if rows and case_id in live}

    def rows_named(self, among: Iterable[int], accession: str, patient: str) -> set[int]:
        """The rows of a case with these keys. Where some have its number, the others are not its."""
        fitting = {
            row: own for row in among if (own := self.index.columns.identity(row)).is_of(accession, patient)
        }
        numbered = {r: own for r, own in fitting.items() if accession in own.keys | own.of(IdKind.SERIAL)}
        found = numbered or fitting
        patients = [keys for own in found.values() if (keys := own.of(IdKind.PATIENT))]
        # Rows of several patients may bear one number or one name. The first column has the patient's id.
        owners = {id_key(self.index.ids[row]) for row in found} - {""}
        is_clear = not patients or all(keys == patients[0] for keys in patients) or len(owners) <= 1
        return set(found) if is_clear else set()

    def as_stored(self) -> "CaseTable":
        """The table as its stored results have it, which may be of an older file."""
        then = CaseTable(self._project, self.entry, self._ids)
        then.index = self._stored_index
        if not (self.is_current or self._is_read_alike):
            then.locator = RowLocator(self._project, self.entry.id, None)
        return then

    def rows_of(self, case: Case | None) -> list[int]:
        """The case's rows; for None, the rows that are no case's."""
        if case:
            return self.rows.get(case.id, [])
        taken = {row for rows in self.rows.values() for row in rows}
        return [row for row in range(len(self.index.ids)) if row not in taken]

    def lost_for(self, case: Case) -> int:
        """How many rows that were chosen for the case cannot be found now."""
        return sum(choice == (None, case.id, True) for choice in self.choices.values())

    def doubtful_for(self, case: Case) -> list[int]:
        """The rows whose id is only like the case's, and that nobody has yet chosen or taken out."""
        near = {near_key(case.accession), near_key(case.patient)} - {""}
        rows = {row for key in near for row in self._near.get(key, ())} - self._decided(case)
        identity = self.index.columns.identity
        return sorted(row for row in rows if not any(map(self._ids.of, identity(row).keys)))

    def conflicting_for(self, case: Case) -> list[int]:
        """The rows that name the case and another patient, and that nobody has yet chosen or taken out."""
        accession, patient = id_key(case.accession), id_key(case.patient)
        rows = self._naming.get(case, set()) - self.by_id.get(case.id, set()) - self._decided(case)
        found = {row: self.index.columns.identity(row) for row in rows}
        is_unclear = case.id not in self.by_id
        return sorted(
            row
            for row, own in found.items()
            if accession in own.keys or (is_unclear and own.is_of(accession, patient))
        )

    def _decided(self, case: Case) -> set[int | None]:
        return {row for row, case_id, _ in self.choices.values() if case_id == case.id}

    @cached_property
    def _naming(self) -> dict[Case, set[int]]:
        """The rows that have a case's number or its patient in any column of ids."""
        found: dict[Case, set[int]] = {}
        for row, key in self.index.columns.naming():
            for case in self._ids.of(key):
                found.setdefault(case, set()).add(row)
        return found

    @property
    def _is_read_alike(self) -> bool:
        """Whether an earlier release's results are of this file, and have the rows that it has now."""
        run = self.run
        is_same = run is not None and run.key == stored.run_key(self._project, self.entry, run.model_id)
        return is_same and self._stored_index.ids == self.index.ids

    @cached_property
    def _stored_index(self) -> RowIndex:
        with suppress(EvidiaError):
            if self.run:
                return stored.stored_verdicts(self._project, self.run)[1]
        return RowIndex([], IdColumns(), None)

    @cached_property
    def _near(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, key in self.index.columns.naming():
            rows.setdefault(near_key(key), []).append(row)
        return rows

    @property
    def _setup(self) -> Setup:
        return stored_setup(self._project, self.entry.id)


def case_tables(project: Project) -> list[CaseTable]:
    ids = CasesById(project.cases.all())
    return [CaseTable(project, entry, ids) for entry in entries_of(project, Kind.RECORDS)]


def case_table(project: Project, entry: ImageEntry, table: Table | None = None) -> CaseTable:
    return CaseTable(project, entry, CasesById(project.cases.all()), table)


def cases_by_row(project: Project, by_case: CaseTable) -> dict[int, list[Case]]:
    found: dict[int, list[Case]] = {}
    for case in project.cases.all():
        for row in by_case.rows_of(case):
            found.setdefault(row, []).append(case)
    return found


def choose_rows(project: Project, by_case: CaseTable, case: Case, rows: Collection[int], held: bool) -> None:
    """Give rows to a case or, if not `held`, take them out of it. It is one step, which can be undone."""
    entry, marker, rows = (
        by_case.entry,
        RowMarker(by_case.table, stored_setup(project, by_case.entry.id)),
        set(rows),
    )
    if outside := [row + 1 for row in rows if not 0 <= row < len(by_case.table)]:
        raise EvidiaError(f"{entry.name} has rows 1 to {len(by_case.table):,}, and no row {outside[0]}.")
    for row, others in cases_by_row(project, by_case).items() if held else ():
        for other in others if row in rows else ():
            if other.id != case.id and not keys_of(other) & keys_of(case):
                raise EvidiaError(
                    f"{entry.name}: row {row + 1} belongs to case {other.accession}, which may be "
                    "another patient's. Take it out of that case first."
                )
    values: dict[str, object] = {
        key: None for key, (row, case_id, _) in by_case.choices.items() if case_id == case.id and row in rows
    }
    for mark in map(marker.of, sorted(rows)):
        chosen = {"mark": mark.text, "row": mark.row, "case": case.id, "held": held}
        values[f"{CASE_ROW_KEY}{case.id} {mark.digest} {mark.row}"] = chosen
    which = f"{counted(len(rows), 'row')} ({listed([row + 1 for row in sorted(rows)])})"
    words = f"Give {which} to" if held else f"Take {which} out of"
    project.choices.put(entry.id, values, f"{words} case {case.accession}")
