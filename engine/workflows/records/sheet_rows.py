"""Which row a line of a reviewer's sheet means, as the table may have changed since it was made."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import blake2b

from engine.errors import EvidiaError
from engine.identifiers import id_key
from engine.project.anchor import Anchor
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.records.identity import IdKind
from engine.records.marks import RowMark, RowMarker
from engine.workflows.core.review import SheetLine, Where
from engine.workflows.records.following import RowLocator, mark_of

_MARK = re.compile(r"r(\d{1,9})-([0-9a-f]{24})(?:-([0-9a-f]{8}))?")
_INSTEAD = "Give this verdict in a new sheet from `evidia review list`."


def sheet_mark(mark: RowMark) -> str:
    """The row's number, a digest of its text and, if its ids tell it from all others, one of those."""
    return "-".join(filter(None, (f"r{mark.row + 1}", mark.digest, _ids_digest(mark))))


def _ids_digest(mark: RowMark) -> str:
    keys = mark.ids.keys & {id_key(mark.id)} | mark.ids.of(IdKind.SPECIMEN)
    is_clear = keys and mark.twins == 1
    return blake2b("\n".join(sorted(keys)).encode(), digest_size=4).hexdigest() if is_clear else ""


class SheetRows:
    def __init__(
        self,
        project: Project,
        entry: ImageEntry,
        marker: RowMarker,
        ids: Sequence[str | None],
        numbers: Mapping[Anchor, int],
    ) -> None:
        """`numbers` are the present rows of the project's anchors."""
        self._project, self._entry, self._numbers = project, entry, numbers
        self._marker, self._ids = marker, ids
        self._follower = RowLocator(project, entry.id, marker)
        self._renumberings = self._follower.renumberings

    def marked(self, where: Where, text: str) -> int:
        """The present row of a line that has a row mark."""
        if not (parts := _MARK.fullmatch(text.casefold())):
            raise EvidiaError(f"“{text[:50]}” is not a row's mark as Evidia writes it.")
        bare = RowMark(int(parts[1]) - 1, parts[2])
        alike = self._anchors.get(bare.digest, [])
        # An anchor keeps its first number, which is not the sheet's if the table had been sorted by then.
        anchor = next((each for each in alike if each.row == bare.row), None)
        if anchor is None and alike and mark_of(alike[0]).twins == 1:
            anchor = alike[0]
        if anchor:
            row = self._numbers.get(anchor)
        elif (row := self._marker.find(bare)) is None and parts[3]:
            row = self._by_ids.get(parts[3])
        if row is None:
            raise EvidiaError(
                f"{self._entry.name} no longer has row {bare.row + 1} as the sheet had it. {_INSTEAD}"
            )
        is_other_id = where.id and self._ids[row] and id_key(where.id) != id_key(self._ids[row])
        if where.row not in (None, bare.row) or (is_other_id and not self._renumberings):
            raise EvidiaError("Its row_mark is that of another row. Give each row its own line of the sheet.")
        return row

    def of_round(self, where: Where, line: SheetLine) -> int | None:
        """The present row of a line with no mark, in a sheet from before the table's only change."""
        if len(self._renumberings) != 1 or line.saved is None or line.saved > self._renumberings[0]:
            return None
        anchor = None if where.row is None else self._first_rows.get(where.row)
        if anchor is None:
            return None
        if where.id and id_key(where.id) != id_key(self._follower.completed(mark_of(anchor)).id):
            return None
        if anchor not in self._numbers:
            raise EvidiaError(f"{self._entry.name} no longer has its former row {anchor.row + 1}.")
        return self._numbers[anchor]

    def check_number(self, row: int, line: SheetLine) -> None:
        """Refuse a bare number that may be from before the table changed, or from an earlier reader."""
        if line.is_filled_in and self._is_renumbered:
            raise EvidiaError(
                f"{self._entry.name} was read with other rows when the sheet was made. {_INSTEAD}"
            )
        if not self._renumberings or (
            not line.is_filled_in and line.saved and line.saved > max(self._renumberings)
        ):
            return
        anchor = self._first_rows.get(row)
        if len(self._renumberings) > 1 or anchor is None or self._numbers.get(anchor) != row:
            raise EvidiaError(
                f"{self._entry.name} has changed, so row {row + 1} may be another patient's now. {_INSTEAD}"
            )

    @cached_property
    def _is_renumbered(self) -> bool:
        """Whether rows have moved although the file is the same."""
        return not self._renumberings and any(anchor.row != row for anchor, row in self._numbers.items())

    @cached_property
    def _anchors(self) -> dict[str, list[Anchor]]:
        """The table's anchors, by their rows' digests."""
        found: dict[str, list[Anchor]] = {}
        for anchor in self._project.verdicts.anchors(Kind.RECORDS, self._entry.id):
            found.setdefault(mark_of(anchor).digest, []).append(anchor)
        return found

    @cached_property
    def _by_ids(self) -> dict[str, int | None]:
        rows: dict[str, int | None] = {}
        for row in range(len(self._ids)):
            digest = _ids_digest(self._marker.of(row))
            rows[digest] = None if digest in rows else row
        return rows

    @cached_property
    def _first_rows(self) -> dict[int, Anchor]:
        """The anchors of rounds from before the table first changed, by their rows then."""
        rounds = (each for each in self._project.rounds.all() if each.started < min(self._renumberings))
        anchors = (slot.anchor for each in rounds for slot in each.slots)
        return {anchor.row: anchor for anchor in anchors if anchor.image_id == self._entry.id}
