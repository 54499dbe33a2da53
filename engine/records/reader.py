"""Reading a table as people really save it. Whatever is skipped is named in its notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.records.layout import Row, filled, find_layout
from engine.records.numbers import TEXT, Mark, Texts, find_mark, readings
from engine.records.sources import MOST_CELLS, MOST_COLUMNS, SAMPLE, Source, open_source
from engine.records.table import Column, Table
from engine.words import listed

_CELLS_AT_ONCE = 30_000
_SUMMARIES = {"total", "totals", "sum", "mean", "average", "median", "sd", "grand total"}


@dataclass
class _Body:
    """The rows under the header, gathered a column at a time."""

    name: str
    header: Row | None
    usual: int  # Cells in most rows.
    width: int
    count: int = 0
    parts: list[Texts] = field(default_factory=list)
    ragged: set[int] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)

    def add(self, rows: Sequence[Row]) -> None:
        kept: list[Row] = []
        for row in rows:
            if row == self.header or (row[0].startswith("#") and filled(row) == 1 < self.width):
                self.skipped.append(next(filter(None, row)))
            else:
                kept.append(row if len(row) == self.usual == self.width else self._fit(row, len(kept)))
        self.count += len(kept)
        if (self.count + len(self.skipped)) * self.width > MOST_CELLS:
            raise EvidiaError(f"{self.name}: a table may hold at most {MOST_CELLS:,} cells. Split it.")
        self.parts.append(np.array(kept, TEXT).reshape(-1, self.width))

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

    def columns(self, job: Job) -> Iterator[Texts]:
        for column in range(self.width):
            job.check()
            yield np.concatenate([part[:, column] for part in self.parts])
        while self.parts:  # Freed all at once, they would hold up the window's thread.
            self.parts.pop()


def read_table(job: Job, path: Path, sheet: str | None = None, header: bool | None = None) -> Table:
    """`header` says whether the columns are named, where that is not to be worked out."""
    job.begin(f"Reading {path.name}")
    with open_source(path, sheet) as source:
        rows = (row for row in source.rows if any(map(str.strip, row)))
        first = list(islice(rows, SAMPLE))
        if not first:
            raise EvidiaError(f"{source.name}: it holds no rows.")
        if max(map(len, first)) > MOST_COLUMNS:
            raise EvidiaError(f"{source.name}: a table may have at most {MOST_COLUMNS:,} columns.")
        names, titles = source.header, []
        if names is None:
            layout = find_layout(first, header)
            names, titles, first = layout.header, list(layout.skipped), first[layout.start :]
        body, footer = _start_body(source, names, first), list[Row]()
        everything = _without_footer(chain(first, rows), body.width, footer)
        while part := list(islice(everything, _CELLS_AT_ONCE // body.width + 1)):
            body.add(part)
            job.step(len(part))
    if not body.count:
        raise EvidiaError(f"{source.name}: it has a header and no rows.")

    skipped = [*(next(filter(str.strip, row)) for row in (*titles, *footer)), *body.skipped]
    quoted = listed([f"“{text.strip()[:40]}”" for text in skipped])
    notes = [f"Skipped, as not a record: {quoted}."] if skipped else []
    mark = _mark(source, body)
    columns = _columns(body, body.columns(job), mark)
    return Table(
        name=source.name,
        columns=columns,
        file=path,
        has_header=names is not None,
        mark=mark,
        separator=source.separator,
        ragged=frozenset(body.ragged),
        notes=tuple(notes),
        sheets=source.sheets,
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
    """Last rows that are a sentence or a total go to `footer`. A lone id is a row with no values."""
    for row in rows:
        start = (row[0] or next(filter(None, row))).strip()
        is_total = start.casefold().rstrip(":") in _SUMMARIES
        is_remark = " " in start or not any(map(str.isalnum, start))
        if is_total or (is_remark and filled(row) == 1 < width - 1 and not readings(start)):
            footer.append(row)
            if len(footer) > SAMPLE:  # No footer is so long.
                yield footer.pop(0)
            continue
        if footer:
            yield from footer
            footer.clear()
        yield row


def _mark(source: Source, body: _Body) -> Mark:
    if source.has_points:
        return None
    cells = [cell for part in (body.parts[0], body.parts[-1]) for cell in part[:SAMPLE].ravel().tolist()]
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    by_separator = source.separator == ";" and not any("." in cell and readings(cell) for cell in cells)
    return find_mark(cells) or ("," if by_separator and any("," in cell for cell in cells) else None)


def _columns(body: _Body, texts: Iterator[Texts], mark: Mark) -> tuple[Column, ...]:
    columns: dict[str, Column] = {}
    for heading, cells in zip(body.header or [""] * body.width, texts, strict=True):
        if heading.strip() or (cells != "").any():
            name = " ".join(heading.split()) or f"column {len(columns) + 1}"
            while name in columns:
                name += " (again)"
            columns[name] = Column.of(name, heading, cells, mark)
    return tuple(columns.values())
