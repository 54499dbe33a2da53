"""Whose each row is: its patient, its specimen and its other ids, from every column that holds one."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

from engine.identifiers import id_key
from engine.records.roles import ANOTHER_ID, PERSON_WORDS, SET_BY_USER, ColumnRole, Roles, is_named_id
from engine.tables.cells import has_digit
from engine.tables.names import words
from engine.tables.numbers import each_text
from engine.tables.table import Role

_CASE = {"accession", "case", "fallnummer", "einsendenummer", "病理号"}
_SPECIMEN = _CASE | {"sample", "specimen", "标本号", "lab", "laboratory", "slide", "block"}
_SPECIMEN |= {"path", "pathology", "histology", "cytology", "biopsy"}
_PATIENT = PERSON_WORDS | {"hospital", "medical", "nhs", "病历号", "姓名"}
_NUMBER = {"no", "nr", "num", "number"}
_LEAST_DIGITS = 6  # Of a number that names a case by itself, in a column that could be about anything.


class IdKind(StrEnum):
    PATIENT = "patient"
    SPECIMEN = "specimen"
    OTHER = "other"
    SERIAL = "serial"  # Such as sample 1, 2 and 3. It tells one patient's rows apart, and names nobody.


@dataclass(frozen=True)
class Identity:
    """One row's ids, each as its `id_key`."""

    ids: tuple[tuple[IdKind, str], ...] = ()

    @classmethod
    def read(cls, pairs: Sequence[Sequence[str]]) -> Self:
        return cls(tuple((IdKind(kind), key) for kind, key in pairs))

    def of(self, kind: IdKind) -> set[str]:
        return {key for each, key in self.ids if each is kind}

    @property
    def keys(self) -> set[str]:
        """The keys that name somebody."""
        return {key for kind, key in self.ids if kind is not IdKind.SERIAL}

    def is_of(self, accession: str, patient: str) -> bool:
        """Whether the row is that of a case with these keys, of which the patient's may be empty."""
        if accession in self.keys:
            return not self.is_another_patients(patient)
        return patient in self.keys and self.of(IdKind.SPECIMEN) <= {patient}

    def is_another_patients(self, patient: str) -> bool:
        """Whether the row states another patient. A name and a number cannot be compared."""
        comparable = any(has_digit(key) == has_digit(patient) for key in self.of(IdKind.PATIENT))
        return bool(patient) and comparable and patient not in self.keys

    def is_another_specimen(self, other: "Identity") -> bool:
        """Whether their specimens differ. One of the two may have a column of specimens more."""
        own, theirs = self.of(IdKind.SPECIMEN), other.of(IdKind.SPECIMEN)
        return not (own <= theirs or theirs <= own)


@dataclass(frozen=True)
class IdColumns:
    """A table's columns of ids. Each cell is its `id_key`, or empty where it names nobody."""

    columns: Sequence[tuple[IdKind, Sequence[str]]] = ()

    def identity(self, row: int) -> Identity:
        return Identity(tuple((kind, keys[row]) for kind, keys in self.columns if keys[row]))

    def naming(self) -> Iterator[tuple[int, str]]:
        """The keys that name somebody, each with its row."""
        for kind, keys in self.columns:
            if kind is not IdKind.SERIAL:
                yield from ((row, key) for row, key in enumerate(keys) if key)

    @cached_property
    def rows(self) -> dict[str, list[int]]:
        """For each key that names somebody, the rows that have it."""
        rows: dict[str, list[int]] = {}
        for row, key in self.naming():
            rows.setdefault(key, []).append(row)
        return rows

    def rows_with(self, keys: Iterable[str]) -> set[int]:
        return {row for key in keys for row in self.rows.get(key, ())}

    def without(self, rows: Collection[int]) -> "IdColumns":
        return IdColumns(
            [
                (kind, ["" if row in rows else key for row, key in enumerate(keys)])
                for kind, keys in self.columns
            ]
        )


def id_columns(roles: Roles) -> IdColumns:
    """Find the columns of ids. One that only counts rows names nobody, unless it is the only one."""
    found = [one for one in roles.all if _holds_ids(one)]
    keys = {one.column: [id_key(text) for text in each_text(one.column.cells)] for one in found}
    first, columns = roles.id, list[tuple[IdKind, Sequence[str]]]()
    for column, own in keys.items():
        heading = set(words(column.heading))
        kind = _kind(heading)
        if kind is IdKind.OTHER and column is not first:
            own = ["" if key.isdecimal() and len(key) < _LEAST_DIGITS else key for key in own]
        tells = not _only_counts(own) or bool(heading & (_CASE | PERSON_WORDS))
        if column is not first and not heading & PERSON_WORDS:
            by_patient = first is not None and _kind(set(words(first.heading))) is IdKind.PATIENT
            tells &= not _is_shared(own, keys[first] if first else None, 1.5 if by_patient else 4)
            tells &= kind is not IdKind.SPECIMEN or any(map(has_digit, own))  # Not kinds of tissue.
        if tells or kind is IdKind.SPECIMEN:
            columns.append((kind if tells else IdKind.SERIAL, own))
    if first and not any(any(own) for kind, own in columns if kind is not IdKind.SERIAL):
        columns.append((IdKind.OTHER, keys[first]))
    return IdColumns(columns)


def _holds_ids(one: ColumnRole) -> bool:
    heading = set(words(one.column.heading))
    if one.role is Role.ID:
        return True
    if heading & {"first", "last"} or (one.reason == SET_BY_USER and one.role is not Role.IGNORED):
        return False
    numbered = bool(heading & _NUMBER and heading - _NUMBER) and heading - _NUMBER <= _SPECIMEN | _PATIENT
    # "Number of samples" is a count.
    return one.reason == ANOTHER_ID or is_named_id(heading) or (numbered and " of " not in one.column.heading)


def _kind(heading: set[str]) -> IdKind:
    if heading & _SPECIMEN:
        return IdKind.SPECIMEN
    return IdKind.PATIENT if heading & _PATIENT or heading == {"name"} else IdKind.OTHER


def _only_counts(keys: Sequence[str]) -> bool:
    """Whether the keys just number the rows, of which some may have been deleted since."""
    return all(key.isdecimal() and len(key) < 9 and int(key) <= 2 * len(keys) for key in keys if key)


def _is_shared(keys: Sequence[str], owners: Sequence[str] | None, limit: float) -> bool:
    """Whether a value has `limit` owners or more on average, as a doctor's id has."""
    pairs = {pair for pair in zip(keys, owners or range(len(keys)), strict=True) if pair[0]}
    return len(pairs) >= limit * len({key for key, _ in pairs})
