"""Keeping what people said of a table's rows on those rows, whatever becomes of its file."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from engine.errors import EvidiaError
from engine.identifiers import id_key
from engine.project.anchor import Anchor
from engine.project.entries import Kind, Run
from engine.project.layout import EDIT_KEY, MARKS_KEY
from engine.project.project import Project
from engine.records.identity import IdColumns
from engine.records.judging import RowIndex, from_bytes
from engine.records.marks import RowMark, RowMarker
from engine.tables.table import rows_by_key

SETUP_KEY = "table setup"  # Among a table's choices.

READER = 2
"""Kept with a table's results. Raise it when files come to be read with other rows or values."""


def is_by_this_reader(run: Run) -> bool:
    return run.plan.get("reader") == READER


def mark_of(anchor: Anchor) -> RowMark:
    return RowMark.read(anchor.row, anchor.content)


def choice_mark(choice: Mapping) -> RowMark:
    """The mark of an edit, or of a row that was chosen for a case."""
    return RowMark.read(choice["row"], choice.get("mark") or choice["digest"])


class RowLocator:
    """Finds the present rows of a table's marks.

    It has no `marker` if the file cannot be read, and then goes by the stored results.
    """

    def __init__(self, project: Project, image_id: int, marker: RowMarker | None) -> None:
        self._project, self._image_id, self.marker = project, image_id, marker
        self._has_sought = False

    def find(self, mark: RowMark) -> int | None:
        mark = self.completed(mark)
        return self.marker.find(mark) if self.marker else self._among_stored(mark)

    @cached_property
    def rows(self) -> dict[Anchor, int]:
        """The present row of each anchor that the project has on this table."""
        return self.rows_of(self._project.verdicts.anchors(Kind.RECORDS, self._image_id))

    def rows_of(self, anchors: Iterable[Anchor]) -> dict[Anchor, int]:
        """The present row of each anchor. One whose row is gone is left out."""
        marks = {anchor: self.completed(mark_of(anchor)) for anchor in anchors}
        if self.marker:
            rows: Mapping[RowMark, int | None] = self.marker.place(dict.fromkeys(marks.values()))
        else:
            rows = {mark: self._among_stored(mark) for mark in marks.values()}
        return {anchor: row for anchor, mark in marks.items() if (row := rows.get(mark)) is not None}

    def completed(self, mark: RowMark) -> RowMark:
        """The mark, with an id if an earlier release made it: that of the results of the same file."""
        if mark.twins:
            return mark
        if kept := self._kept.get(kept_key(mark)):
            return RowMark.read(*kept)
        self._seek_added_columns()
        when, run = self._times.get(mark), self._stored[0]
        started = run.started if run else None
        if when is None or started is None or mark.row >= len(self.stored_ids):
            return mark
        if any(min(when, started) < each < max(when, started) for each in self.renumberings):
            return mark
        name = self.stored_ids[mark.row] or ""
        return replace(mark, id=name, twins=len(self._stored_rows[id_key(name)])) if id_key(name) else mark

    def keep_completed(self) -> None:
        """Store what is now known of an earlier release's marks, before the stored results are replaced."""
        assert self.marker is not None
        new = {}
        for mark in self._times:
            if not mark.twins and kept_key(mark) not in self._kept:
                whole, row = self.completed(mark), self.find(mark)
                if row is not None and self.marker.is_unchanged(mark, row):
                    whole = self.marker.of(row)
                if whole.twins:
                    new[kept_key(mark)] = whole.row, whole.text
        if new:
            self._project.state.put(f"{MARKS_KEY}{self._image_id}", self._kept | new)

    def lacks(self, mark: RowMark) -> bool:
        """Whether the stored results prove that the row is gone."""
        key = id_key(self.completed(mark).id)
        return bool(key and any(self.stored_ids)) and key not in self._stored_rows

    @property
    def stored_ids(self) -> Sequence[str | None]:
        return self._stored[1].ids

    def _seek_added_columns(self) -> None:
        """Look once for columns that the table has gained since its results were stored."""
        if self.marker and not self._has_sought and (run := self._stored[0]):
            bare = [m.digest for m in self._times if not m.twins and kept_key(m) not in self._kept]
            if bare:
                self.marker.seek_added_columns(bare, self._project.runs.tiles(run.id)[0].box.width)
        self._has_sought = True

    def _among_stored(self, mark: RowMark) -> int | None:
        run, index = self._stored
        rows = self._stored_rows.get(id_key(mark.id), []) if mark.id else []
        rows = [row for row in rows if not mark.ids.is_another_specimen(index.columns.identity(row))]
        if mark.twins == 1 == len(rows):
            return rows[0]
        if run is None or self.renumberings or (mark.cells and not is_by_this_reader(run)):
            return None
        return mark.row if mark.row < len(index.ids) else None

    @cached_property
    def _kept(self) -> dict[str, tuple[int, str]]:
        return self._project.state.get(f"{MARKS_KEY}{self._image_id}", {})

    @cached_property
    def _stored(self) -> tuple[Run | None, RowIndex]:
        runs = self._project.runs
        for run in runs.for_image(self._image_id):
            with suppress(EvidiaError):
                return run, from_bytes(runs.explanation(run.id, 0) or b"")[1]
        return None, RowIndex([], IdColumns(), None)

    @cached_property
    def _stored_rows(self) -> dict[str, list[int]]:
        return rows_by_key(map(id_key, self.stored_ids))

    @cached_property
    def renumberings(self) -> list[datetime]:
        """When the file was replaced, or given another sheet or header. Each may have renumbered the rows."""
        project, image_id = self._project, self._image_id
        times, before = project.history.times(image_id, "replacement"), [None, None]
        for when, setup in project.choices.changes(image_id, SETUP_KEY):
            after = [(setup or {}).get(key) for key in ("sheet", "header")]
            if after != before:
                times.append(when)
            before = after
        return times

    @cached_property
    def _times(self) -> dict[RowMark, datetime]:
        """When each mark was first used."""
        project, image_id = self._project, self._image_id
        edits, edited = project.choices.all(image_id, EDIT_KEY), project.choices.times(image_id, EDIT_KEY)
        used = [(choice_mark(edit), edited[key]) for key, edit in edits.items()]
        used += [(mark_of(each.anchor), each.when) for each in project.flags.all(Kind.RECORDS, image_id)]
        given = project.verdicts.all(Kind.RECORDS, image_id, ended=True)
        used += [(mark_of(each.anchor), each.when) for each in given if each.when]
        return dict(sorted(used, key=lambda pair: pair[1], reverse=True))


def kept_key(mark: RowMark) -> str:
    return f"{mark.row} {mark.digest}"
