"""Reading a table as people really save it. Whatever is skipped is named in its notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.tables.cells import Mark, is_value
from engine.tables.delimited import SAMPLE, Row
from engine.tables.layout import Layout, filled, find_layout
from engine.tables.numbers import TEXT, Notation, Texts, decimal_mark, notation_of
from engine.tables.sources import MOST_CELLS, MOST_COLUMNS, ShownRow, Source, open_source
from engine.tables.summaries import other_rows
from engine.tables.table import Column, Table
from engine.words import listed

_CELLS_AT_ONCE = 30_000


@dataclass
class _Body:
    """The rows under the header, gathered a column at a time."""

    name: str
    header: Row | None
    usual: int  # Cells in most rows.
    width: int
    repeated: Sequence[Row] = ()  # The header's rows, which a long listing repeats on each page.
    count: int = 0
    parts: list[Texts] = field(default_factory=list)
    stored_parts: list[Texts] = field(default_factory=list)  # Of a sheet whose rows are `ShownRow`s.
    ragged: set[int] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)

    def add(self, rows: Sequence[Row]) -> None:
        kept: list[Row] = []
        stored: list[Row] = []
        for row in rows:
            if row in self.repeated or (row[0].startswith("#") and filled(row) == 1 < self.width):
                self.skipped.append(next(filter(None, row)))
            else:
                kept.append(row if len(row) == self.usual == self.width else self._fit(row, len(kept)))
                if isinstance(row, ShownRow):
                    stored.append(row.stored)
        self.count += len(kept)
        if (self.count + len(self.skipped)) * self.width > MOST_CELLS:
            raise EvidiaError(f"{self.name}: a table may hold at most {MOST_CELLS:,} cells. Split it.")
        self.parts.append(np.array(kept, TEXT).reshape(-1, self.width))
        if stored:
            self.stored_parts.append(np.array(stored, TEXT))

    def _fit(self, row: Row, place: int) -> Row:
        number = self.count + place
        if filled(row[self.width :]):
            raise EvidiaError(
                f"{self.name}, row {number + 1} (it starts “{row[0][:20]}”): it has {len(row)} cells and the "
                f"table {self.width} columns. Look for a separator or a decimal comma inside a value."
            )
        if len(row) < self.usual or filled(row[self.usual :]):
            self.ragged.add(number)
        return row[: self.width] + [""] * (self.width - len(row))

    def columns(self, job: Job, parts: list[Texts]) -> Iterator[Texts]:
        for column in range(self.width if parts else 0):
            job.check()
            yield np.concatenate([part[:, column] for part in parts])
        while parts:  # Freed all at once, they would hold up the window's thread.
            parts.pop()


def read_table(job: Job, path: Path, sheet: str | None = None, header: bool | None = None) -> Table:
    """Read any supported file. `header` says whether the columns are named; None works that out."""
    job.begin(f"Reading {path.name}")
    with open_source(path, sheet) as source:
        rows = (row for row in source.rows if any(map(str.strip, row)))
        first = list(islice(rows, SAMPLE))
        if not first:
            raise EvidiaError(f"{source.name}: it holds no rows.")
        if max(map(len, [*first, source.header or []])) > MOST_COLUMNS:
            raise EvidiaError(f"{source.name}: a table may have at most {MOST_COLUMNS:,} columns.")
        layout = Layout(source.header, 0, ()) if source.header else find_layout(first, header)
        body, footer = _start_body(source, layout.header, first[layout.start :]), list[Row]()
        body.repeated = first[: layout.start][-5:]
        everything = _without_footer(chain(first[layout.start :], rows), body.width, footer)
        while part := list(islice(everything, _CELLS_AT_ONCE // body.width + 1)):
            body.add(part)
            job.step(len(part))
    if not body.count:
        raise EvidiaError(f"{source.name}: it has a header and no rows.")

    by_place, mark = _columns(job, source, body)
    declared = {by_place[place].name: role for place, role in layout.roles.items() if place in by_place}
    others = {} if source.header else other_rows(list(by_place.values()))
    kept = np.ones(body.count, bool)
    kept[list(others)] = False
    # Most such rows are the last, and a slice copies nothing.
    records = slice(int(kept.sum())) if kept[: kept.sum()].all() else kept
    columns = tuple(by_place.pop(place).part(records) for place in list(by_place))
    new_places = np.cumsum(kept) - 1

    starts = [*(next(filter(str.strip, row)) for row in (*layout.skipped, *footer)), *body.skipped]
    skipped = [*others.values(), *source.skipped, *(f"“{text.strip()[:40]}”" for text in starts)]
    notes = [f"Skipped, as not a record: {listed(skipped)}."] if skipped else []
    return Table(
        name=source.name,
        columns=columns,
        file=path,
        has_header=layout.header is not None,
        mark=mark,
        separator=source.separator or ",",
        ragged=frozenset(int(new_places[row]) for row in body.ragged if kept[row]),
        notes=(*notes, *source.notes),
        sheets=source.sheets,
        declared=declared,
    )


def _start_body(source: Source, names: Row | None, first: Sequence[Row]) -> _Body:
    usual = Counter(map(len, first)).most_common(1)[0][0] if first else 1
    if names is None:
        return _Body(source.name, None, usual, usual)
    if source.header is not None:
        return _Body(source.name, names, len(names), len(names))
    if usual == len(names) + 1 and all(row[-1].strip() for row in first if len(row) == usual):
        starts = [row[0] for row in first]
        if len(set(starts)) == len(starts) and not any("." in start for start in starts):
            names = ["", *names]  # R writes no heading over its row names.
    named = max((place + 1 for place, name in enumerate(names) if name.strip()), default=1)
    return _Body(source.name, names, min(max(usual, named), len(names)), len(names))


def _without_footer(rows: Iterator[Row], width: int, footer: list[Row]) -> Iterator[Row]:
    """The rows, less the closing sentences, which go to `footer`. A lone id is a row with no values."""
    for row in rows:
        start = (row[0] or next(filter(None, row))).strip()
        is_remark = " " in start or not any(map(str.isalnum, start))
        if is_remark and filled(row) == 1 < width - 1 and not is_value(start):
            footer.append(row)
            if len(footer) > SAMPLE:  # No footer is so long.
                yield footer.pop(0)
            continue
        if footer:
            yield from footer
            footer.clear()
        yield row


def _columns(job: Job, source: Source, body: _Body) -> tuple[dict[int, Column], Mark]:
    """The columns by their place in the file, and the table's decimal mark if it has one."""
    texts = list(body.columns(job, body.parts))
    notations = [notation_of(cells) for cells in texts]
    shown = frozenset(mark for notation in notations for mark in notation.shown)
    columns, names = dict[int, Column](), set[str]()
    for place, (heading, cells) in enumerate(zip(body.header or [""] * body.width, texts, strict=True)):
        job.check()
        if heading.strip() or (cells != "").any():
            name = " ".join(heading.split()) or f"column {len(columns) + 1}"
            while name in names:
                name += " (again)"
            names.add(name)
            columns[place] = Column.of(name, heading, cells, *_mark(source, notations[place], shown))
    for place, stored in enumerate(body.columns(job, body.stored_parts)):
        if place in columns and (stored != texts[place]).any():
            columns[place] = replace(columns[place], stored=stored)
    marks = shown or {columns[place].mark for place in columns if "," in notations[place].unclear}
    return columns, next(iter(marks)) if len(marks) == 1 and not source.has_points else None


def _mark(source: Source, own: Notation, shown: frozenset[Mark]) -> tuple[Mark, bool]:
    if not source.has_points:
        return decimal_mark(own, shown, source.separator)
    if "," in own.shown or ("," in own.unclear and "," in shown):
        return None, False
    return ".", "," not in own.unclear and not own.counts
