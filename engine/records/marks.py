"""Finding a row again after its table has been sorted, corrected or extended."""

import base64
import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, combinations, islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.identifiers import id_key
from engine.records.identity import IdColumns, Identity, IdKind, id_columns
from engine.records.roles import EMPTY, Roles, Setup, assign_roles
from engine.tables.numbers import each_text
from engine.tables.table import Column, Role, Table, level_key, row_digest, rows_by_key

Codes = NDArray[np.uint32]

# A cell is `own` if no other row with the same id, or without one, has that value in that column.
_CELL = np.dtype([("column", "<u4"), ("value", "<u4"), ("own", "?")])
_MISSING, _FNV_PRIME = 0xFFFFFFFF, 0x100000001B3
_MOST_ADDED = 8  # Neighbouring columns that are tried as new ones, for a mark that is only a digest.
_MOST_SEARCHED = 20_000_000  # Cells that are read in the search for new columns that are not neighbours.
_IN_PLACE, _MOVED, _BY_ID, _BY_VALUES, _RESEMBLING = range(5)


@dataclass(frozen=True)
class RowMark:
    """What a project keeps of a row as its file had it. Earlier releases kept only the first two fields."""

    row: int
    digest: str
    id: str = ""
    id_column: str = ""
    twins: int = 0  # The rows that had this id and specimen or, without an id, these values. This one too.
    cells: str = ""
    ids: Identity = field(default_factory=Identity)

    @classmethod
    def read(cls, row: int, text: str) -> Self:
        if not text.startswith("["):
            return cls(row, text)
        digest, name, column, twins, cells, *ids = json.loads(text)
        return cls(row, digest, name, column, twins, cells, Identity.read(ids))

    @property
    def text(self) -> str:
        return json.dumps([self.digest, self.id, self.id_column, self.twins, self.cells, *self.ids.ids])

    @property
    def identity(self) -> Identity:
        """The row's ids. An earlier release's mark has only its `id`."""
        key = id_key(self.id)
        return self.ids if self.ids.ids or not key else Identity(((IdKind.OTHER, key),))


class RowMarker:
    """Makes the marks of a table's rows, and finds marked rows. Edits made in Evidia move no row."""

    def __init__(self, table: Table, setup: Setup) -> None:
        self.table, self._setup = table, setup
        self._codes: dict[Column, Codes] = {}
        self._by_id: dict[str, dict[str, list[int]]] = {}
        self._by_values: dict[tuple[str, ...], tuple[Codes, dict[bytes, list[int]]]] = {}
        self._by_digest: dict[tuple[int, ...], dict[str, list[int]]] = {}  # By the columns that are left out.

    def of(self, row: int) -> RowMark:
        column, identity = self._roles.id, self._ids.identity(row)
        name = column.cells[row].strip() if column else ""
        if column and (key := id_key(name)):
            twins = len(self._of_specimen(identity, self._rows_by_id(column)[key]))
        else:
            name, (values, alike) = "", self._indexed(self._compared)
            twins = len(alike[values[row].tobytes()])
        cells = self._cells.copy()
        cells["value"] = self._values[row]
        cells["own"] = True if name and twins == 1 else self._is_unique[row]
        digest = self.table.digest(row)
        return RowMark(row, digest, name, column.name if column else "", twins, _packed(cells), identity)

    def seek_added_columns(self, digests: Collection[str], former_count: int) -> None:
        """Prepare for marks that are only digests, made when the table had `former_count` columns."""
        count = len(self.table.columns)
        if not 0 < (added := count - former_count) < count:
            return
        together = (tuple(range(at, at + added)) for at in reversed(range(former_count + 1)))
        tried = chain(together, combinations(range(count), added) if added > 1 else ())
        wanted, texts = set(digests), [self.table.file_texts(row) for row in range(len(self.table))]
        for places in islice(tried, max(count, _MOST_SEARCHED // max(1, len(texts)) // count)):
            if any(_digest(each, places) in wanted for each in texts):
                self._index_digests(places)
                return

    def place(self, marks: Iterable[RowMark]) -> dict[RowMark, int]:
        """The present row of each mark, with no row given twice. A mark whose row is gone is left out."""
        found: dict[RowMark, int] = {}
        taken: set[int] = set()
        offers = sorted(((self._candidates(mark), mark) for mark in marks), key=lambda offer: offer[0][0])
        for (_, rows), mark in offers:
            if (row := next((each for each in rows if each not in taken), None)) is not None:
                found[mark] = row
                taken.add(row)
        return found

    def find(self, mark: RowMark) -> int | None:
        """The mark's present row. None if it is gone, or has moved and several rows could be it."""
        _, rows = self._candidates(mark)
        return rows[0] if len(rows) == 1 else None

    def values(self, row: int) -> str:
        """What is judged in a row, with its edits, in the form that `changed` takes."""
        names, cells = self._judged
        cells = cells.copy()
        cells["value"] = [self._coded(self.table.named[name])[row] for name in names]
        return _packed(cells)

    def changed(self, values: str, row: int) -> list[str]:
        """The columns in which a row no longer has these `values`. A column that is new is no change."""
        return self._differing(values, self.table, row)

    def changed_in_file(self, mark: RowMark, row: int) -> list[str]:
        return self._differing(mark.cells, self._unedited, row)

    def digests(self, names: Iterable[str]) -> NDArray[np.uint64]:
        """For each row, a number that changes with its values in these columns."""
        digests = np.zeros(len(self.table), np.uint64)
        for name in names:
            digests = digests * np.uint64(_FNV_PRIME) + self._coded(self.table.named[name])
        return digests

    def is_unchanged(self, mark: RowMark, row: int) -> bool:
        """Whether the file has the very text that was marked, apart from columns that were added."""
        if self.table.digest(row) == mark.digest or self._added_columns(mark, row) is not None:
            return True
        return not mark.cells and any(row in each.get(mark.digest, ()) for each in self._by_digest.values())

    @cached_property
    def _unedited(self) -> Table:
        return self.table.edited(self.table.originals)

    @cached_property
    def _roles(self) -> Roles:
        return assign_roles(self._unedited, self._setup)

    @cached_property
    def _ids(self) -> IdColumns:
        return id_columns(self._roles)

    @cached_property
    def _compared(self) -> tuple[str, ...]:
        """The columns by which rows are told apart.

        Ignored numbers are left out, as a counter is renumbered when rows go.
        """
        return tuple(
            one.column.name
            for one in self._roles.all
            if one.role is not Role.ID and not (one.role is Role.IGNORED and one.column.is_numeric)
        )

    @cached_property
    def _cells(self) -> np.ndarray:
        return _blank_cells(self._compared)

    @cached_property
    def _judged(self) -> tuple[list[str], np.ndarray]:
        names = [
            one.column.name
            for one in self._roles.all
            if one.role in (Role.FEATURE, Role.LABEL)
            or one.reason == EMPTY
            or one.column.name in self._setup.mapping.values()
        ]
        return names, _blank_cells(names)

    @cached_property
    def _names_by_code(self) -> dict[int, str]:
        return {_name_code(name): name for name in self.table.named}

    @cached_property
    def _values(self) -> Codes:
        return self._stacked(self._compared)

    @cached_property
    def _is_unique(self) -> NDArray[np.bool_]:
        groups = np.zeros(len(self.table), np.int64)
        for key, rows in self._rows_by_id(self._roles.id).items() if self._roles.id else ():
            groups[rows] = rows[0] + 1 if key else 0
        own = np.empty(self._values.shape, bool)
        for place, codes in enumerate(self._values.T):
            _, inverse, counts = np.unique(groups << 32 | codes, return_inverse=True, return_counts=True)
            own[:, place] = counts[inverse] == 1
        return own

    def _candidates(self, mark: RowMark) -> tuple[int, list[int]]:
        """How sure the match is, and the rows that fit it equally."""
        if mark.row < len(self.table) and self.table.digest(mark.row) == mark.digest:
            return _IN_PLACE, [mark.row]
        column = (self._unedited.named.get(mark.id_column) or self._roles.id) if mark.id else None
        specimens, rows = mark.ids.of(IdKind.SPECIMEN), []
        if specimens and id_key(mark.id) not in mark.ids.keys:  # Its id only counted the rows, if it had one.
            rows = sorted(self._ids.rows_with(specimens))
        rows = rows or (self._rows_by_id(column).get(id_key(mark.id), []) if column else [])
        if rows:
            if not (rows := self._of_specimen(mark.ids, rows)):
                return _BY_ID, []
            if same := [row for row in rows if self.is_unchanged(mark, row)]:
                return _MOVED, same
            return (_BY_ID, rows) if mark.twins == 1 == len(rows) else self._by_cells(mark, rows)
        if column and column.name == mark.id_column:
            return _BY_ID, []
        if same := self._with_digest(mark):
            return _MOVED, same
        rank, rows = self._by_cells(mark, None)
        rows = self._of_specimen(mark.ids, rows)
        # Its id's column is gone, so nothing shows that a row which merely resembles it is that patient's.
        return rank, [] if mark.id and (rank == _RESEMBLING or len(rows) > 1) else rows

    def _of_specimen(self, identity: Identity, rows: list[int]) -> list[int]:
        if not identity.of(IdKind.SPECIMEN):
            return rows
        return [row for row in rows if not identity.is_another_specimen(self._ids.identity(row))]

    def _by_cells(self, mark: RowMark, among: list[int] | None) -> tuple[int, list[int]]:
        every = _unpacked(mark.cells)
        cells = every[[code in self._names_by_code for code in every["column"].tolist()]]
        if 2 * len(cells) <= len(every):
            return _BY_VALUES, []
        values, alike = self._indexed(tuple(self._names_by_code[code] for code in cells["column"].tolist()))
        same = [row for row in alike.get(cells["value"].tobytes(), []) if among is None or row in among]
        if same and (mark.id or len(same) >= mark.twins):
            return _BY_VALUES, [mark.row] if mark.row in same else same
        rows = np.arange(len(values)) if among is None else np.array(among)
        agrees = (values if among is None else values[rows]) == cells["value"]
        own = agrees[:, cells["own"]]
        near = (2 * agrees.sum(axis=1) > len(cells)) & (2 * own.sum(axis=1) > own.shape[1])
        return _RESEMBLING, rows[near].tolist() if near.sum() == 1 else []

    def _with_digest(self, mark: RowMark) -> list[int]:
        """The rows with the mark's digest; for a mark with no cells, also without added columns."""
        if not mark.cells and mark.row < len(self.table) and (added := self._added_columns(mark, mark.row)):
            self._index_digests(added)
        self._index_digests(())
        rows = next((found[mark.digest] for found in self._by_digest.values() if mark.digest in found), [])
        return [mark.row] if mark.row in rows else rows

    def _index_digests(self, added: tuple[int, ...]) -> None:
        if added not in self._by_digest:
            rows = map(self.table.file_texts, range(len(self.table)))
            self._by_digest[added] = rows_by_key(_digest(texts, added) for texts in rows)

    def _added_columns(self, mark: RowMark, row: int) -> tuple[int, ...] | None:
        if mark.cells:
            return None
        texts = self.table.file_texts(row)
        counts = range(1, _MOST_ADDED + 1)
        spans = (tuple(range(at, at + count)) for count in counts for at in range(len(texts) - count + 1))
        return next((span for span in spans if _digest(texts, span) == mark.digest), None)

    def _rows_by_id(self, column: Column) -> dict[str, list[int]]:
        if column.name not in self._by_id:
            self._by_id[column.name] = rows_by_key(map(id_key, each_text(column.cells)))
        return self._by_id[column.name]

    def _indexed(self, names: tuple[str, ...]) -> tuple[Codes, dict[bytes, list[int]]]:
        if names not in self._by_values:
            values = self._stacked(names)
            self._by_values[names] = values, rows_by_key(codes.tobytes() for codes in values)
        return self._by_values[names]

    def _stacked(self, names: Sequence[str]) -> Codes:
        values = np.empty((len(self.table), len(names)), "<u4")
        for place, name in enumerate(names):
            values[:, place] = self._coded(self._unedited.named[name])
        return values

    def _coded(self, column: Column) -> Codes:
        """A code for each cell. It is the same for 12.5, 12,5 and 12.50, so saving again changes none."""
        if column not in self._codes:
            with np.errstate(over="ignore"):
                codes = (column.numbers + 0.0).astype("<f4").view("<u4")
            codes[column.missing] = _MISSING
            texts = column.cells[column.worded].tolist()
            known = {text: _text_code(text) for text in set(texts)}
            codes[column.worded] = [known[text] for text in texts]
            self._codes[column] = codes
        return self._codes[column]

    def _differing(self, packed: str, table: Table, row: int) -> list[str]:
        cells = _unpacked(packed)
        pairs = zip(
            map(self._names_by_code.get, cells["column"].tolist()), cells["value"].tolist(), strict=True
        )
        return [name for name, value in pairs if name and self._coded(table.named[name])[row] != value]


def _digest(texts: list[str], without: tuple[int, ...]) -> str:
    """The `row_digest` of a row without these columns, which are in rising order."""
    kept = texts.copy()
    for place in reversed(without):
        del kept[place]
    return row_digest(kept)


def _text_code(text: str) -> int:
    return zlib.crc32(level_key(text).encode())


def _name_code(name: str) -> int:
    return zlib.crc32(name.encode())


def _blank_cells(names: Sequence[str]) -> np.ndarray:
    cells = np.zeros(len(names), _CELL)
    cells["column"] = [_name_code(name) for name in names]
    return cells


def _packed(cells: np.ndarray) -> str:
    return base64.b64encode(cells.tobytes()).decode()


def _unpacked(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), _CELL)
