"""Finding the header among a file's first rows, under any title, or finding that there is none."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise, takewhile, zip_longest

from engine.tables.cells import (
    has_digit,
    is_missing,
    is_unit,
    is_value,
    number_in,
    quantity,
    readings,
    to_number,
)
from engine.tables.delimited import Row
from engine.tables.table import Role

_LEAST_NUMBERED = 5  # Columns named 0, 1, 2…; fewer could be a row of scores.
_NEAR = 10  # Rows under a header, before a listing's next page repeats it.
_YEARS = range(1950, 2100)
_NUMERALS = re.compile(r"[\d\s.,'’+−-]")
_DASHES = re.compile(r"[-–—−－]+")
_POSITIVE = re.compile(r"\(?\d?[+＋]+\)?")
_ORANGE_TYPES = {"continuous", "discrete", "string", "text", "time", "basket"}
_ORANGE_ROLES = {"class": Role.LABEL, "meta": Role.IGNORED, "ignore": Role.IGNORED, "weight": Role.IGNORED}
_ORANGE_ROLES |= {flag[0]: role for flag, role in _ORANGE_ROLES.items()}
_ORANGE_HEADING = re.compile(r"([cmi][CDST]?|[CDST][cmi]?)#(.+)")

_MOST_LOWER = 2


@dataclass(frozen=True)
class Layout:
    header: Row | None
    start: int  # The first row of data.
    skipped: Sequence[Row]  # Titles, and rows of units or types.
    roles: Mapping[int, Role] = field(default_factory=dict)  # By column, where the file gives them.


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_layout(rows: Sequence[Row], header: bool | None) -> Layout:
    """Find the header among the first rows that are not empty.

    `header` is the user's word on whether there is one.
    """
    if header is False:
        return _by_content(rows, header)
    return (
        _under_comments(rows) or _of_tcga(rows) or _of_orange(rows) or _unprefixed(_by_content(rows, header))
    )


def _under_comments(rows: Sequence[Row]) -> Layout | None:
    """The layout under cBioPortal's rows of descriptions. They start with #, as a header may too."""
    count = len(list(takewhile(lambda row: row[0].lstrip().startswith("#"), rows)))
    rest = rows[count:]
    if not count or len(rest) < 2 or not (count > 1 or _numeric_columns(rest[1:])):
        return None
    layout = _by_content(rest, True if rows[count - 1][0].strip("# ").isdigit() and count > 3 else None)
    if layout.header is None:
        return None
    return replace(layout, start=count + layout.start, skipped=[*rows[:count], *layout.skipped])


def _of_tcga(rows: Sequence[Row]) -> Layout | None:
    """TCGA's layout: under the names stand their synonyms, and the numbers of their definitions."""
    for place, row in enumerate(rows[1:3], 1):
        if all(cell.startswith("CDE_ID") for cell in row if cell.strip()):
            return Layout(rows[0], place + 1, rows[1 : place + 1])
    return None


def _of_orange(rows: Sequence[Row]) -> Layout | None:
    """Orange's layout: under the names stand the types, or a category's values, and then any roles."""
    if len(rows) < 3:
        return None
    types = {cell.strip() for cell in rows[1] if " " not in cell.strip()}
    flags = [[flag for flag in re.split(r"(?<!\\) ", cell.strip()) if flag] for cell in rows[2]]
    has_flags = all(flag in _ORANGE_ROLES or "=" in flag[1:] for own in flags for flag in own)
    if not types <= {*_ORANGE_TYPES, *"cdst", ""} or not (types & _ORANGE_TYPES or has_flags):
        return None
    if not has_flags:
        return Layout(rows[0], 2, rows[1:2])
    roles = {at: _ORANGE_ROLES[flag] for at, own in enumerate(flags) for flag in own if flag in _ORANGE_ROLES}
    return Layout(rows[0], 3, rows[1:3], roles)


def _unprefixed(layout: Layout) -> Layout:
    """Take the role and type off the names in Orange's header of one row: cD#diagnosis."""
    found = [_ORANGE_HEADING.fullmatch(cell) for cell in layout.header or ()]
    if layout.header is None or not any(found):
        return layout
    flags = {place: one[1].strip("CDST") for place, one in enumerate(found) if one}
    names = [one[2] if one else cell for one, cell in zip(found, layout.header, strict=True)]
    return replace(
        layout, header=names, roles={at: _ORANGE_ROLES[flag] for at, flag in flags.items() if flag}
    )


def _by_content(rows: Sequence[Row], header: bool | None) -> Layout:
    """The layout of any other file, judged by where words give way to numbers."""
    widest = max(map(filled, rows))
    full = [place for place, row in enumerate(rows) if 2 * filled(row) > widest]
    numeric = _numeric_columns([rows[place] for place in full[1:] or full])
    if header is not False and _is_numbering(rows[full[0]]) and len(full) > 1:
        return Layout(rows[full[0]], full[0] + 1, rows[: full[0]])

    def holds(row: Row, number: bool) -> int:
        cells = [
            (row[at], forms) for at, forms in numeric.items() if at < len(row) and not is_missing(row[at])
        ]
        is_unusual = any(is_value(cell) and not _is_number(cell, forms) for cell, forms in cells)
        if is_unusual and _is_like_records(row, rows, numeric):
            return sum(is_value(cell) == number for cell, _ in cells)
        return sum(_is_number(cell, forms) == number for cell, forms in cells)

    data = next((place for place in full if holds(rows[place], True) > holds(rows[place], False)), None)
    top, lower = _grouped(rows, full[0]) if header is not False else (0, [])
    if lower:
        names = [top]
        data = next((place for place in full if place > top + len(lower) and holds(rows[place], True)), None)
        names += [
            place for place in range(top + 1, data or 0) if 2 * holds(rows[place], False) >= len(numeric)
        ]
    elif data is None:
        names = full[:1] if _stands_out(rows[full[0]], [rows[place] for place in full[1:]]) else []
    else:
        names = [place for place in range(data) if 2 * holds(rows[place], False) >= len(numeric)]
        if not set(names) & set(full) and _has_values_for_names(rows[full[0]], rows[full[0] + 1 :], numeric):
            names = full[:1]
    if header is False or not (names or header):
        # A row with few values is still a row, if one of them is a number where numbers belong.
        first = next((place for place in range(full[0]) if holds(rows[place], True)), full[0])
        return Layout(None, first, rows[:first])

    def is_heading(place: int) -> bool:
        """Whether this row, which is under the names, belongs to them. A record has an id or a value."""
        row = rows[place]
        if place <= main + len(lower):
            return True
        is_merged = row[0] == rows[main][0] != "" and not has_digit(row[0])
        if is_merged and not _shares_a_word(row, rows[place + 1 :][:_NEAR], numeric):
            return True
        if _is_dashes_for_units(row, rows[place + 1 :], numeric):
            return True
        if data is None or any(map(readings, row)) or (has_digit(row[0]) and not is_unit(row[0])):
            return False
        if all(is_unit(cell) for cell in row if cell.strip()):
            return holds(row, False) > 0 or not row[0].strip() or "---" in row[0]
        if _shares_a_word(row, rows[max(data, place + 1) :], numeric):
            return False
        return place in names or (not row[0].strip() and holds(row, False) > 1)

    # Of several rows of words, a title has few cells, and units and merged headings repeat themselves.
    main = top if lower else max(names or full[:1], key=lambda place: _count_names(rows[place]))
    start = main + 1 + len(list(takewhile(is_heading, range(main + 1, min(main + 4, len(rows))))))
    above = [row for row in rows[max(main - 2, 0) : main] if _may_name_groups(row)]
    joined = _joined(above, rows[main], [*lower, *rows[main + 1 + len(lower) : start]])
    others = [*rows[:main], *rows[main + 1 + len(lower) : start]]
    used = set(enumerate(joined))
    unused = [row for row in others if not any(cell and (at, cell) in used for at, cell in enumerate(row))]
    return Layout(joined, start, unused)


def _is_dashes_for_units(row: Row, records: Sequence[Row], numeric: Mapping[int, object]) -> bool:
    """Whether a row only says of its columns, with dashes, that they have no unit.

    Beside “+”, a dash is a result. So in a table of such results it is a record, unless it lacks their id.
    """
    if not records or not all(_DASHES.fullmatch(cell.strip()) for cell in row if cell.strip()):
        return False
    has_results = any(_POSITIVE.fullmatch(cell.strip()) for other in records for cell in other)
    ids = {other[0] for other in records if has_digit(other[0]) and not _POSITIVE.fullmatch(other[0].strip())}
    return not has_results or (0 not in numeric and 2 * len(ids) > len(records))


def _may_name_groups(row: Row) -> bool:
    """Whether the row could name groups of columns, unlike a title or “Exported:” and a date."""
    return filled(row) > 1 and ":" not in row[0]


def _grouped(rows: Sequence[Row], last: int) -> tuple[int, list[Row]]:
    """The place of a row of groups' names, which is at most `last`, and the header's rows under it."""
    for place in range(max(last - 2, 0), last + 1):
        if _may_name_groups(rows[place]) and (lower := _lower_rows(rows[place], rows[place + 1 :])):
            return place, lower
    return 0, []


def _is_like_records(row: Row, rows: Sequence[Row], numeric: Mapping[int, object]) -> bool:
    """Whether the row has an id or a diagnosis as the records do, whatever its values are."""
    has_id = (
        0 not in numeric and has_digit(row[0]) and any(has_digit(other[0]) for other in rows if other != row)
    )
    return has_id or _shares_a_word(row, [other for other in rows if other[0] != row[0]], numeric)


def _has_values_for_names(row: Row, records: Sequence[Row], numeric: Mapping[int, object]) -> bool:
    """Whether it is a header such as “id, 25%, diagnosis” or “id, 2019, 2020”, by its words."""
    words = [cell for cell in row if not is_value(cell) and not is_missing(cell)]
    if not words or not records or _is_like_records(row, records, numeric):
        return False
    is_over_ids = not has_digit(row[0]) and 2 * sum(has_digit(other[0]) for other in records) > len(records)
    if not any(map(readings, row)):
        return sum([is_over_ids, len(words) > 1, any(map(quantity, row))]) > 1
    steps = [to_number(number_in(cell), None) for cell in row if is_value(cell)]
    is_series = len(steps) > 1 and all(step < later for step, later in pairwise(steps))
    return is_over_ids and is_series and (len(words) > 1 or all(step in _YEARS for step in steps))


def _shares_a_word(row: Row, records: Sequence[Row], numeric: Mapping[int, object]) -> bool:
    """Whether a record has one of the row's words, such as a diagnosis, in the same column."""
    words = [(at, cell) for at, cell in enumerate(row) if at not in numeric and not is_missing(cell)]
    return any(other[at : at + 1] == [cell] and other != row for at, cell in words for other in records)


def _count_names(row: Row) -> int:
    return len({cell.strip() for cell in row if not is_unit(cell)} - {""})


def _joined(above: Sequence[Row], main: Row, below: Sequence[Row]) -> Row:
    """One name a column, from a header in which a group's name stands over those of its columns."""
    width = max(map(len, [main, *below]))
    stack = [
        [cell.strip() for cell in row[:width]] + [""] * (width - len(row)) for row in (*above, main, *below)
    ]
    names, counts = stack[len(above)], Counter(stack[len(above)])
    unnamed = [not name or counts[name] > 1 for name in names]
    if len(stack) == 1 or not any(unnamed):
        return main
    for row in stack[len(above) + 1 :]:
        if any(gap and cell and not is_unit(cell) for gap, cell in zip(unnamed, row, strict=True)):
            names = [
                name if not cell or is_unit(cell) else cell for name, cell in zip(names, row, strict=True)
            ]
    for row in reversed(stack[: len(above)]):
        names = [name or cell for name, cell in zip(names, row, strict=True)]
    for row in reversed(stack):
        counts, groups = Counter(names), _filled_across(row)
        names = [
            f"{group} {name}"
            if name and counts[name] > 1 and group not in name and not is_unit(group)
            else name
            for name, group in zip(names, groups, strict=True)
        ]
    # A heading that is as the file has it keeps its spaces, for export.
    return [own if own.strip() == name else name for name, own in zip_longest(names, main, fillvalue="")]


def _form(cell: str) -> str:
    """What a quantity has beside its number: a limit's sign, a unit or a flag."""
    return "" if readings(cell) else _NUMERALS.sub("", cell)


def _is_number(cell: str, forms: set[str]) -> bool:
    """Whether the cell is a value in one of its column's forms. “24 h” over plain numbers is not."""
    return is_value(cell) and _form(cell) in forms


def _numeric_columns(rows: Sequence[Row]) -> dict[int, set[str]]:
    """The columns of numbers, each with its values' forms.

    A plain number fits, unless they all have a unit.
    """
    found = {}
    for column in range(max(map(len, rows))):
        cells = [row[column] for row in rows[-40:] if column < len(row) and not is_missing(row[column])]
        if cells and 2 * sum(map(is_value, cells)) >= len(cells):
            forms = {_form(cell) for cell in cells[1:] or cells if is_value(cell)}
            found[column] = forms if all(map(is_unit, forms)) else forms | {""}
    return found


def _is_numbering(row: Row) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    counts = ([str(first + step) for step in range(len(cells))] for first in (0, 1))
    return len(cells) >= _LEAST_NUMBERED and cells in counts


def _stands_out(first: Row, others: Sequence[Row]) -> bool:
    """Whether the first row heads a table of words: its words do not come again in their columns."""
    again = sum(
        any(row[column : column + 1] == [cell] for row in others if row != first)
        for column, cell in enumerate(first)
    )
    return 2 * again < len(first)


def _lower_rows(top: Row, rest: Sequence[Row]) -> list[Row]:
    """The first of `rest` that belong to the header `top`.

    A number or a unit gets its group's name: “size 2019”.
    """
    width = max(map(len, [top, *rest]))
    upper, *rows = ([cell.strip() for cell in row] + [""] * (width - len(row)) for row in (top, *rest))
    found = []
    for place, row in enumerate(rows[:_MOST_LOWER]):
        # A long listing repeats its header on each page.
        records = [other for other in rows[place + 1 :] if other not in (upper, row)]
        groups = _groups(upper, [row, *records])
        if not _is_lower(upper, row, groups, records):
            break
        bare = {group for at, group in groups.items() if readings(row[at]) or is_unit(row[at])}
        found.append(
            [
                f"{groups[at]} {cell}" if cell and groups.get(at) in bare else cell
                for at, cell in enumerate(row)
            ]
        )
        upper = [cell or name for name, cell in zip(upper, found[-1], strict=True)]
    return found


def _filled_across(row: Row) -> Row:
    """The row with each group's name repeated over all the group's columns."""
    return list(accumulate(row, lambda group, cell: cell or group, initial=""))[1:]


def _groups(upper: Row, rows: Sequence[Row]) -> dict[int, str]:
    """By column, the name that it shares with a neighbour."""
    names = _filled_across(upper)
    used = [at for at, name in enumerate(names) if name and any(row[at] for row in rows)]
    pairs = [(at, other) for at, other in pairwise(used) if names[at] == names[other]]
    return {at: names[at] for pair in pairs for at in pair}


def _is_lower(upper: Row, row: Row, groups: dict[int, str], records: Sequence[Row]) -> bool:
    # A heading such as “id” spans both rows: under it is nothing or, where cells are merged, itself.
    spanning = [
        at
        for at, name in enumerate(upper)
        if name and at not in groups and row[at] in ("", name) and not is_value(name)
    ]
    if not any(2 * sum(bool(other[at]) for other in records) > len(records) for at in spanning):
        return False
    if not any(row[at] for at in groups) or (any(map(readings, upper)) and any(map(readings, row))):
        return False
    words = [(at, cell) for own in (upper, row) for at, cell in enumerate(own) if not is_value(cell)]
    if any(other[at] == cell for at, cell in words if not is_missing(cell) for other in records):
        return False
    alone = [cell for at, cell in enumerate(row) if upper[at] and at not in groups and at not in spanning]
    if row[0] in ("", upper[0]):
        return not any(map(is_value, alone))
    return not alone and not any(map(str.isdigit, row[0]))
