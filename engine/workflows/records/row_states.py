"""What has become of a table's rows since their verdicts were given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from engine.project.entries import ImageEntry, Kind
from engine.project.layout import EDIT_KEY
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.records.identity import Identity
from engine.review.consensus import Judgement, conclude
from engine.tables.table import Table
from engine.terminal import in_lines
from engine.words import listed
from engine.workflows.core.service import Line
from engine.workflows.core.standing import Standing, standings, with_standing
from engine.workflows.records.following import RowLocator, choice_mark, mark_of
from engine.workflows.records.tables import locator_of, stored_edits


@dataclass(frozen=True)
class RowState:
    """Where a verdict's row is now, and what has changed in it."""

    row: int | None  # From 0. None if it is gone, or cannot be found without its file.
    id: str | None  # As it was.
    gone: bool = False
    changed: bool = False
    columns: tuple[str, ...] = ()  # That have changed. They may be unknown for an earlier release's verdict.
    identity: Identity = field(default_factory=Identity)  # As it was. Only of a row that was not found.

    @property
    def sentence(self) -> str:
        if self.gone:
            return "Its row is no longer in the table, so it does not count."
        if self.columns:
            return f"Values have changed since: {listed(self.columns)}."
        return "The row has changed since." if self.changed else ""


def row_states(project: Project, verdicts: Sequence[ExpertVerdict]) -> dict[int, RowState]:
    """The state of each verdict on a row, by its id. Each table is read once."""
    by_table: dict[int, list[ExpertVerdict]] = {}
    for verdict in verdicts:
        if verdict.anchor.kind is Kind.RECORDS:
            by_table.setdefault(verdict.anchor.image_id, []).append(verdict)
    found: dict[int, RowState] = {}
    for image_id, given in by_table.items():
        found |= table_row_states(project, locator_of(project, project.images.get(image_id)), given)
    return found


def row_standings(
    project: Project, entry: ImageEntry, table: Table | None = None
) -> dict[int, tuple[Standing, RowState]]:
    """The reviewers' standing on each present row, with the state of its latest verdict."""
    found = list(standings(project, entry).values())
    if not found:
        return {}
    latest = [standing.verdicts[-1] for standing in found]
    states = table_row_states(project, locator_of(project, entry, table), latest)
    pairs = zip(found, (states[verdict.id] for verdict in latest), strict=True)
    return {state.row: (standing, state) for standing, state in pairs if state.row is not None}


def table_row_states(
    project: Project, locator: RowLocator, given: Sequence[ExpertVerdict]
) -> dict[int, RowState]:
    """`row_states` for verdicts on one table."""
    if not given:
        return {}
    image_id, marker = given[0].anchor.image_id, locator.marker
    times = project.choices.times(image_id, EDIT_KEY)
    edits: dict[int | None, list[tuple[str, str]]] = {}
    for key, edit in stored_edits(project, image_id).items():
        edits.setdefault(locator.find(choice_mark(edit)), []).append((key, edit["column"]))

    def state(verdict: ExpertVerdict) -> RowState:
        mark, row = locator.completed(mark_of(verdict.anchor)), locator.rows.get(verdict.anchor)
        if row is None:
            gone = marker is not None or locator.lacks(mark)
            return RowState(None, mark.id or None, gone, identity=mark.identity)
        if marker and verdict.values:
            columns, unknown = marker.changed(verdict.values, row), False
        else:
            columns = [name for key, name in edits.get(row, ()) if verdict.when and times[key] > verdict.when]
            columns += marker.changed_in_file(mark, row) if marker else []
            unknown = marker is not None and not mark.cells and not marker.is_unchanged(mark, row)
        return RowState(row, mark.id or None, False, unknown or bool(columns), tuple(dict.fromkeys(columns)))

    return {verdict.id: state(verdict) for verdict in given}


def counted_rows(project: Project, entry: ImageEntry, table: Table) -> dict[int, Judgement]:
    """The judgements that count, by their present rows."""
    rows, held = locator_of(project, entry, table).rows, conclude(project.verdicts.all(entry.kind, entry.id))
    return {rows[each.anchor]: each for each in held.counted if each.anchor in rows}


def with_expert_verdicts(project: Project, entry: ImageEntry, lines: Iterable[Line]) -> Iterator[Line]:
    found = row_standings(project, entry)
    for line in lines:
        standing, state = found.get(line.row["row"] - 1, (None, None))
        line = with_standing(line, standing, expert_values_changed=bool(state and state.changed))
        yield replace(line, text=in_lines([line.text, state.sentence])) if state and state.changed else line
