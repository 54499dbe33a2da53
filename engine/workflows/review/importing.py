"""Verdicts from a table: all that can be placed are stored in one step, and each other row is named."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PureWindowsPath

import shapely

from engine.errors import EvidiaError, explain
from engine.jobs import Job
from engine.project.anchor import Anchor
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.project.reviewers import name_key
from engine.project.signing import checked_text
from engine.project.verdict import ExpertVerdict, Outline
from engine.records.names import counted, listed
from engine.records.reader import read_table
from engine.records.table import Table
from engine.workflows.cells.knowledge import project_knowledge
from engine.workflows.review.columns import Columns, find_columns
from engine.workflows.review.giving import awaited, findings_named, label_named, outline_of
from engine.workflows.review.item import Source
from engine.workflows.review.items import source_of
from ontology.errors import KnowledgeError
from ontology.schema import Schema

MOST_ROWS = 200_000
ENDED = "ended"
"""The standing of an exported verdict that was amended or withdrawn."""

_Key = tuple[Anchor, str, bool]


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

    @property
    def sentence(self) -> str:
        counts = {"amended": self.amended, "there already": self.unchanged, "left empty": self.empty}
        counts["not imported"] = len(self.problems)
        rest = "".join(f", {count:,} {words}" for words, count in counts.items() if count)
        return f"{counted(self.added, 'verdict')} added{rest}."


def import_verdicts(job: Job, project: Project, request: Request) -> Imported:
    table = read_table(job, request.path, request.sheet, header=True)
    if len(table) > MOST_ROWS:
        raise EvidiaError(f"{table.name}: at most {MOST_ROWS:,} verdicts are imported at once. Split it.")
    schema = project_knowledge(project).base.schema
    columns = find_columns(table, schema, request.column)
    if "reviewer" not in columns.parts and request.reviewer is None:
        raise EvidiaError(f"{table.name}: no column names the reviewer. Give one with --reviewer.")
    rows = [
        r for r in range(len(table)) if columns.text("verdict", r) and columns.text("standing", r) != ENDED
    ]
    problems: dict[int, str] = {}
    found: dict[_Key, dict[int, ExpertVerdict]] = {}
    job.begin("Matching rows", len(rows))
    for source, row in _with_sources(project, request, table, columns, rows, problems):
        try:
            verdict = _read(
                source, request, columns, row, schema if source.entry.kind is Kind.CELLS else None
            )
            found.setdefault(_key(verdict), {})[row] = verdict
        except EvidiaError as error:
            problems[row] = explain(error)
        job.step()
    for key, twins in list(found.items()):
        if len({each.label for each in twins.values()}) > 1:
            numbers = listed([row + 1 for row in twins])
            problems |= dict.fromkeys(
                twins, f"Rows {numbers} give one reviewer different verdicts on {key[0].words}."
            )
            del found[key]
    # In the table's order, as a settlement stands only over what came before it.
    wanted = [
        verdict for _, verdict in sorted((max(twins.items()) for twins in found.values()), key=lambda p: p[0])
    ]
    new, amended = _changes(project, wanted)
    project.verdicts.give(new, f"Import {counted(len(new), 'verdict')} from {request.path.name}")
    named = {row + 1: f"{table.name}, row {row + 1}: {problems[row]}" for row in sorted(problems)}
    unchanged = len(rows) - len(problems) - len(new)
    return Imported(len(new) - amended, amended, unchanged, len(table) - len(rows), named, table.notes)


def _with_sources(
    project: Project,
    request: Request,
    table: Table,
    columns: Columns,
    rows: Sequence[int],
    problems: dict[int, str],
) -> Iterator[tuple[Source, int]]:
    """A file at a time, so that each is read once."""

    @cache
    def named(name: str) -> ImageEntry | str:
        # As it is; from the table's folder; or by its file's name, if the path is another computer's.
        spellings = name, str(request.path.parent / name), PureWindowsPath(name).name
        for spelling in spellings[:-1]:
            with suppress(EvidiaError, OSError, ValueError):
                return project.images.find(spelling)
        try:
            return project.images.find(spellings[-1])
        except (EvidiaError, OSError, ValueError) as error:
            return str(error)

    default = project.images.find(request.image) if request.image else _only_file(project, columns)
    if default is None and "image" not in columns.parts:
        raise EvidiaError(
            f"{table.name}: no column names the image. Add one headed “image”, or give --image."
        )
    by_entry: dict[ImageEntry, list[int]] = {}
    for row in rows:
        entry = named(name) if (name := columns.text("image", row)) else default or "It names no image."
        if isinstance(entry, str):
            problems[row] = entry
        else:
            by_entry.setdefault(entry, []).append(row)
    for entry, theirs in by_entry.items():
        try:
            source = source_of(project, entry)
        except (EvidiaError, KnowledgeError, OSError) as error:
            problems |= dict.fromkeys(theirs, explain(error))
        else:
            yield from ((source, row) for row in theirs)


def _only_file(project: Project, columns: Columns) -> ImageEntry | None:
    """The one table or the one image that rows without a name can be about."""
    of_rows = "x" not in columns.parts and ("row" in columns.parts or "id" in columns.parts)
    entries = [entry for entry in project.images.all() if (entry.kind is Kind.RECORDS) == of_rows]
    return entries[0] if len(entries) == 1 else None


def _read(
    source: Source, request: Request, columns: Columns, row: int, schema: Schema | None
) -> ExpertVerdict:
    item = source.item(source.find(columns.where(row, source.entry), request.add))
    reviewer = columns.text("reviewer", row) or request.reviewer
    if reviewer is None:
        raise EvidiaError("It names no reviewer. Fill that in, or give one with --reviewer.")
    return ExpertVerdict(
        item.anchor,
        reviewer,
        label_named(item, columns.text("verdict", row), schema),
        checked_text(columns.text("note", row)),
        findings_named(columns.findings(row), schema),
        _outline(columns.text("nucleus", row), schema),
        _outline(columns.text("cytoplasm", row), schema),
        item.said,
        columns.is_set("blind", row),
        settles=columns.is_set("settles", row),
        origin=request.path.name,
    )


def _outline(text: str, schema: Schema | None) -> Outline:
    if not text:
        return ()
    shape = shapely.from_wkt(text, on_invalid="ignore")
    if not isinstance(shape, shapely.Polygon):
        raise EvidiaError("An outline is written as WKT: POLYGON ((x y, x y, …)).")
    return outline_of(shapely.get_coordinates(shape.exterior).tolist(), schema)


def _key(verdict: ExpertVerdict) -> _Key:
    return verdict.anchor, "" if verdict.settles else name_key(verdict.reviewer), verdict.settles


def _changes(project: Project, wanted: Sequence[ExpertVerdict]) -> tuple[list[ExpertVerdict], int]:
    """Those that say something new, and how many of them amend another."""
    stored = project.verdicts.all(ended=True)
    current = {_key(each): each for each in stored if not each.ended}
    imported = {(_key(each), each.origin): each for each in stored if each.origin}
    rounds = {(name_key(name), anchor): found for (name, anchor), found in awaited(project).items()}
    new, amended = [], 0
    for verdict in wanted:
        old, last = current.get(_key(verdict)), imported.get((_key(verdict), verdict.origin))
        # The same table again must not undo what was amended in the window since.
        if old and any(each and _adds_nothing(verdict, each) for each in (old, last)):
            continue
        if old:  # What the table does not hold is kept.
            verdict = _filled(verdict, old)
            amended += 1
        if waiting := rounds.get((name_key(verdict.reviewer), verdict.anchor)):
            played, slot = waiting
            verdict = replace(
                verdict, chance=slot.chance, round_id=played.id, blind=verdict.blind or played.blind
            )
        new.append(verdict)
    return new, amended


def _filled(verdict: ExpertVerdict, old: ExpertVerdict) -> ExpertVerdict:
    return replace(
        verdict,
        note=verdict.note or old.note,
        findings={**old.findings, **verdict.findings},
        nucleus=verdict.nucleus or old.nucleus,
        cytoplasm=verdict.cytoplasm or old.cytoplasm,
    )


def _adds_nothing(verdict: ExpertVerdict, old: ExpertVerdict) -> bool:
    return _filled(verdict, old).content == old.content
