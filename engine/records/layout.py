"""Finding the header among a file's first rows, under any title, or finding that there is none."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.records.numbers import is_missing, readings

Row = list[str]

_LEAST_NUMBERED = 5  # Columns named 0, 1, 2…; fewer could be a row of scores.


@dataclass(frozen=True)
class Layout:
    header: Row | None
    start: int  # The first row of data.
    skipped: Sequence[Row]  # Titles, and a row of units.


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_layout(rows: Sequence[Row], header: bool | None) -> Layout:
    """`rows` are the first that are not empty. `header` is the user's word on whether there is one."""
    widest = max(map(filled, rows))
    full = [place for place, row in enumerate(rows) if 2 * filled(row) > widest]
    numeric = _numeric_columns([rows[place] for place in full[1:] or full])
    if header is not False and _is_numbering(rows[full[0]]) and len(full) > 1:
        return Layout(rows[full[0]], full[0] + 1, rows[: full[0]])

    def holds(row: Row, number: bool) -> int:
        cells = (row[column] for column in numeric if column < len(row))
        return sum(bool(readings(cell)) == number for cell in cells if not is_missing(cell))

    data = next((place for place in full if holds(rows[place], True) > holds(rows[place], False)), None)
    if data is None:
        names = full[:1] if _stands_out(rows[full[0]], [rows[place] for place in full[1:]]) else []
    else:
        names = [place for place in range(data) if 2 * holds(rows[place], False) >= len(numeric)]
    if header is False or not (names or header):
        # A row with few values is still a row, if one of them is a number where numbers belong.
        first = next((place for place in range(full[0]) if holds(rows[place], True)), full[0])
        return Layout(None, first, rows[:first])
    # Of several rows of words, a title has few cells, and units and merged headings repeat themselves.
    place = max(names or full[:1], key=lambda place: len({cell.strip() for cell in rows[place]} - {""}))
    units = [rows[place + 1]] if place + 1 in names and not any(map(str.isdigit, rows[place + 1][0])) else []
    return Layout(rows[place], place + 1 + len(units), [*rows[:place], *units])


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    found = []
    for column in range(max(map(len, rows))):
        cells = [row[column] for row in rows[-40:] if column < len(row) and not is_missing(row[column])]
        if cells and 2 * sum(bool(readings(cell)) for cell in cells) >= len(cells):
            found.append(column)
    return found


def _is_numbering(row: Row) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    counts = ([str(first + step) for step in range(len(cells))] for first in (0, 1))
    return len(cells) >= _LEAST_NUMBERED and cells in counts


def _stands_out(first: Row, others: Sequence[Row]) -> bool:
    """In a table of words, a header's words do not come again in their columns."""
    again = sum(
        any(row[column : column + 1] == [cell] for row in others if row != first)
        for column, cell in enumerate(first)
    )
    return 2 * again < len(first)
