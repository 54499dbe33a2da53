"""Verdicts from a table: all that can be placed are stored in one step, and each other row is named."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PureWindowsPath

import shapely

from engine.errors import EvidiaError, explain
from engine.jobs import Job
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.project.signing import checked_text
from engine.project.verdict import ExpertVerdict, Outline
from engine.tables.reader import read_table
from engine.tables.sources import SheetNeeded
from engine.tables.table import Table
from engine.words import counted
from engine.workflows.core.review import GONE, Item, NotFound, Source
from engine.workflows.core.service import schema_of
from engine.workflows.review.columns import Columns, MissingColumn, Question, find_columns
from engine.workflows.review.giving import confirms, findings_named, label_named, outline_of
from engine.workflows.review.items import as_kind, source_of
from engine.workflows.review.merging import MatchedRow, after_blind_answers, apart, changes, one_each
from ontology.schema import Schema

MOST_ROWS = 200_000
ENDED = "ended"
"""The standing of an exported verdict that was amended or withdrawn."""


@dataclass(frozen=True)
class Request:
    path: Path
    reviewer: str | None = None  # Of the rows that name none.
    image: str | None = None  # Likewise.
    column: str | None = None  # That holds the verdicts.
    sheet: str | None = None
    add: bool = False  # Keep verdicts on cells and tiles that the analysis does not have.


@dataclass(frozen=True)
class Imported:
    added: int
    amended: int
    unchanged: int
    empty: int  # Rows with no verdict.
    problems: dict[int, str]  # By row, from 1 under the header.
    notes: tuple[str, ...]
    addable: int  # The problems that `Request.add` would mend.

    @property
    def sentence(self) -> str:
        counts = {"amended": self.amended, "there already": self.unchanged, "left empty": self.empty}
        counts["not imported"] = len(self.problems)
        rest = "".join(f", {count:,} {words}" for words, count in counts.items() if count)
        return f"{counted(self.added, 'verdict')} added{rest}."


def import_or_ask(job: Job, project: Project, request: Request) -> Imported | Question:
    """Import verdicts or, for the window to ask, return what the table leaves open and store nothing."""
    try:
        return import_verdicts(job, project, request)
    except SheetNeeded as needed:
        return Question("sheet", "Which sheet holds the verdicts?", needed.sheets)
    except MissingColumn as missing:
        return missing.question


def import_verdicts(job: Job, project: Project, request: Request) -> Imported:
    table = read_table(job, request.path, request.sheet, header=True)
    if len(table) > MOST_ROWS:
        raise EvidiaError(f"{table.name}: at most {MOST_ROWS:,} verdicts are imported at once. Split it.")
    schemas = {kind: schema_of(project, kind) for kind in Kind}
    features = [feature for schema in schemas.values() if schema for feature in schema.features]
    columns = find_columns(table, features, request.column)
    if "reviewer" not in columns.parts and request.reviewer is None:
        raise MissingColumn(
            f"{table.name}: no column names the reviewer. Give one with --reviewer.",
            Question(
                "reviewer",
                "The table names no reviewer. Whose verdicts are these?",
                (*project.reviewers.all(),),
            ),
        )
    rows = [
        r
        for r in range(len(table))
        if columns.text("verdict", r) and columns.text("standing", r) not in (ENDED, GONE)
    ]
    problems: dict[int, str] = {}
    matched: list[MatchedRow] = []
    addable = 0
    job.begin("Matching rows", len(rows))
    for source, row in _with_sources(project, request, table, columns, rows, problems):
        try:
            where = columns.where(row, source.entry)
            item = source.item(source.find(where, request.add))
            verdict = _read(item, request, columns, row, schemas[item.anchor.kind])
            matched.append(MatchedRow(row, verdict, where, source.entry))
        except EvidiaError as error:
            problems[row] = explain(error)
            addable += isinstance(error, NotFound)
        job.step()
    own = list(apart(matched, request.add, problems))
    addable += len(matched) - len(own)
    wanted = one_each(own, problems)
    new, amended = changes(project, wanted)
    borrowed = {
        (each.verdict.anchor, each.verdict.reviewer)
        for each in own
        if confirms(columns.text("verdict", each.row))
    }
    new = [replace(each, blind=False) if (each.anchor, each.reviewer) in borrowed else each for each in new]
    description = f"Import {counted(len(new), 'verdict')} from {request.path.name}"
    project.verdicts.give(after_blind_answers(project, new), description)
    named = {row + 1: f"{table.name}, row {row + 1}: {problems[row]}" for row in sorted(problems)}
    unchanged = len(rows) - len(problems) - len(new)
    return Imported(
        len(new) - amended, amended, unchanged, len(table) - len(rows), named, table.notes, addable
    )


def _with_sources(
    project: Project,
    request: Request,
    table: Table,
    columns: Columns,
    rows: Sequence[int],
    problems: dict[int, str],
) -> Iterator[tuple[Source, int]]:
    """Yield each row with its file's items, a file at a time so that each is read once."""
    known = project.images.names()

    @cache
    def named(name: str) -> ImageEntry | str:
        # As it is; from the table's folder; or by its file's name, if the path is another computer's.
        spellings = name, str(request.path.parent / name), PureWindowsPath(name).name
        for spelling in spellings[:-1]:
            with suppress(OSError, ValueError):
                if len(found := known.matches(spelling)) == 1:
                    return found[0]
        try:
            return known.find(spellings[-1])
        except (EvidiaError, OSError, ValueError) as error:
            return str(error)

    default = project.images.find(request.image) if request.image else _only_file(project, columns)
    if default is None and "image" not in columns.parts:
        names = tuple(entry.name for entry in project.images.all())
        if not names:
            raise EvidiaError(f"{project.name} holds no image or table for verdicts to be about.")
        raise MissingColumn(
            f"{table.name}: no column names the image. Add one headed “image”, or give --image.",
            Question("image", "The table names no file. Which one are its verdicts about?", names),
        )
    by_entry: dict[ImageEntry, list[int]] = {}
    for row in rows:
        entry = named(name) if (name := columns.text("image", row)) else default or "It names no image."
        if isinstance(entry, str):
            problems[row] = entry
            continue
        try:
            # Another program's table may have such a column too, so only an engine's name counts.
            kind = next((each for each in Kind if each == columns.text("kind", row).casefold()), None)
            by_entry.setdefault(as_kind(entry, kind), []).append(row)
        except EvidiaError as error:
            problems[row] = explain(error)
    for entry, theirs in by_entry.items():
        try:
            source = source_of(project, entry)
        except (EvidiaError, OSError) as error:
            problems |= dict.fromkeys(theirs, explain(error))
        else:
            yield from ((source, row) for row in theirs)


def _only_file(project: Project, columns: Columns) -> ImageEntry | None:
    """The one table or the one image that rows without a name can be about."""
    of_rows = "x" not in columns.parts and ("row" in columns.parts or "id" in columns.parts)
    entries = [entry for entry in project.images.all() if entry.kind.is_table == of_rows]
    return entries[0] if len(entries) == 1 else None


def _read(item: Item, request: Request, columns: Columns, row: int, schema: Schema | None) -> ExpertVerdict:
    reviewer = columns.text("reviewer", row) or request.reviewer
    if reviewer is None:
        raise EvidiaError("It names no reviewer. Fill that in.")
    blind_answer = columns.text("blind_verdict", row)
    return ExpertVerdict(
        item.anchor,
        reviewer,
        label_named(item, columns.text("verdict", row), schema),
        checked_text(columns.text("note", row)),
        findings_named(columns.findings(row), schema),
        _outline(columns.text("nucleus", row), item),
        _outline(columns.text("cytoplasm", row), item),
        item.said,
        columns.is_set("blind", row),
        settles=columns.is_set("settles", row),
        origin=request.path.name,
        values=item.values,
        blind_label=label_named(item, blind_answer, schema) if blind_answer else None,
    )


def _outline(text: str, item: Item) -> Outline:
    if not text:
        return ()
    shape = shapely.from_wkt(text, on_invalid="ignore")
    if not isinstance(shape, shapely.Polygon):
        raise EvidiaError("An outline is written as WKT: POLYGON ((x y, x y, …)).")
    return outline_of(shapely.get_coordinates(shape.exterior).tolist(), item)
