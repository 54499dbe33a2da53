"""Finding a model's features among a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from engine.errors import EvidiaError
from engine.learning.splits import Floats
from engine.nuclei.summary import COLUMNS as NUCLEI_COLUMNS
from engine.records.features import Feature, Scaling
from engine.records.roles import EMPTY, Roles, Setup
from engine.records.values import Doubts, read_values
from engine.tables.names import is_generic, pair_names, words
from engine.tables.table import Role, Table
from engine.words import listed

_ROWS_CHECKED, _ROWS_TO_COMPARE = 2000, 20
_ALIKE, _CLEAR_GAIN = 0.5, 2.0
_OF_NUCLEI = frozenset(name for name in NUCLEI_COLUMNS if "_um" in name)  # WDBC has a texture_mean too.


@dataclass(frozen=True)
class Match:
    """The columns that hold a model's features."""

    columns: dict[str, str | None]  # For each feature that was found; None if it was not measured.
    lacking: tuple[str, ...]
    problem: str = ""  # Why some are lacking.
    notes: tuple[str, ...] = ()
    by_position: tuple[str, ...] = ()  # The features that no name and no person vouches for.
    refused: bool = False  # No matching by hand can mend it.

    def require(self, table: Table) -> None:
        if self.refused:
            raise EvidiaError(f"{table.name}: {self.problem} `evidia records train` does that.")
        if self.lacking:
            raise EvidiaError(
                f"{table.name}: {self.problem} Map a column with --map “{self.lacking[0]}=COLUMN”, "
                "with nothing after = if it was not measured, or train a model on this table."
            )


def candidates(roles: Roles, features: Sequence[Feature]) -> list[str]:
    """The columns that could be these features by position."""
    only_numbers = not any(feature.levels for feature in features)
    return [
        one.column.name
        for one in roles.all
        if (one.role is Role.FEATURE or one.reason == EMPTY)
        and (one.column.is_numeric or one.column.missing.all() or not only_numbers)
    ]


def match_columns(table: Table, roles: Roles, features: Sequence[Feature], setup: Setup) -> Match:
    """Evidia's own measurements of nuclei are given only to a model that learned from such a table."""
    match, names = _match(table, roles, features, setup), tuple(feature.name for feature in features)
    is_foreign = _OF_NUCLEI.intersection(table.named) and _OF_NUCLEI.isdisjoint(names)
    if is_foreign and (2 * len(match.lacking) > len(names) or {*NUCLEI_COLUMNS} & {*match.columns.values()}):
        problem = (
            "it holds Evidia's measurements of nuclei, and the model learned from others, in other units. "
            "Train a model on this table instead."
        )
        return Match({}, names, problem, refused=True)
    return match


def _match(table: Table, roles: Roles, features: Sequence[Feature], setup: Setup) -> Match:
    """Match by hand, then by name; by position only if the table names nothing and counts agree."""
    names = [feature.name for feature in features]
    by_hand = {
        name: column
        for name, column in setup.mapping.items()
        if name in names and (column is None or column in table.named)
    }
    wanted = [name for name in names if name not in by_hand]
    barred = {*by_hand.values(), *(name for name, role in setup.roles.items() if role is not Role.FEATURE)}
    free = [column.name for column in table.columns if column.heading.strip() and column.name not in barred]
    # Two columns of one heading: there is no telling which is meant.
    twins = [name for name in free if f"{name} (again)" in free and f"{name} (again)" not in names]
    found = pair_names(wanted, [name for name in free if name.replace(" (again)", "") not in twins])
    notes = [
        f"“{column}” was taken for “{name}”."
        for name, column in found.items()
        if len("".join(words(name))) != len("".join(words(column)))
    ]
    lacking = tuple(name for name in wanted if name not in found)
    if not lacking:
        return Match({**found, **by_hand}, (), notes=tuple(notes))

    positions = [name for name in candidates(roles, features) if name not in by_hand.values()]
    if not found and (not table.has_header or (positions and all(map(is_generic, positions)))):
        if len(positions) == len(wanted):
            note = (
                f"The columns have no names, so {positions[0]} to {positions[-1]} were matched by position."
            )
            columns = {**dict(zip(wanted, positions, strict=True)), **by_hand}
            return Match(columns, (), notes=(note,), by_position=tuple(wanted))
        problem = (
            f"its columns have no names, and {len(positions)} hold measurements where the model needs "
            f"{len(wanted)} ({listed(wanted)}), so they cannot be matched by position."
        )
        return Match(dict(by_hand), lacking, problem)
    problem = f"it has no column for {listed(lacking)}."
    if doubled := list(pair_names(lacking, twins).values()):
        problem = f"two columns are called {doubled[0]}."
    elif close := get_close_matches(lacking[0], [name for name in free if name not in found.values()], 1):
        problem += f" Is {lacking[0]} its “{close[0]}”?"
    return Match({**found, **by_hand}, lacking, problem)


def checked_order(table: Table, match: Match, scaling: Scaling) -> Match:
    """The match, with its pairs by position undone unless the columns' typical values bear them out."""
    places = [p for p, one in enumerate(scaling.features) if one.name in match.by_position and not one.levels]
    if not places:
        return match
    values = read_matched(table, match, scaling.features, slice(_ROWS_CHECKED))[0]
    typical = np.ma.filled(np.ma.median(np.ma.masked_invalid(values), axis=0), np.nan)
    far = [place for place in places if scaling.far(typical)[place]]
    inputs = [int(np.argmax(scaling.owners == place)) for place in places]
    # For each column and each feature: how unlike it the column is, in squared deviations.
    unlike = np.nan_to_num((typical[places, None] - scaling.centre[inputs]) / scaling.spread[inputs]) ** 2
    own = np.diag(unlike)
    gain = own[:, None] + own - unlike - unlike.T
    gain[np.maximum(unlike, unlike.T) > _ALIKE] = 0
    if len(far) > (0 if len(table) >= _ROWS_TO_COMPARE else 1):
        name = scaling.features[far[0]].name
        cause = f"{match.columns[name]} is far from the model's {name} ({scaling.seen(far[0])})"
    elif len(table) >= _ROWS_TO_COMPARE and gain.max() > _CLEAR_GAIN:
        one, other = (scaling.features[places[at]].name for at in divmod(int(gain.argmax()), len(places)))
        cause = f"{match.columns[one]} looks like the model's {other}, and {match.columns[other]} like {one}"
    else:
        return match
    by_hand = {name: column for name, column in match.columns.items() if name not in match.by_position}
    problem = f"its columns have no names, and cannot be matched by position: {cause}."
    return Match(by_hand, match.by_position, problem)


def read_matched(
    table: Table, match: Match, features: Sequence[Feature], rows: slice
) -> tuple[Floats, Doubts]:
    """`read_values` for every feature, as (rows, features)."""
    count = len(range(len(table))[rows])
    values, doubts = np.full((count, len(features)), np.nan), np.zeros((count, len(features)), np.int8)
    for place, feature in enumerate(features):
        if name := match.columns.get(feature.name):
            values[:, place], doubts[:, place] = read_values(table.named[name].part(rows), feature)
    return values, doubts
