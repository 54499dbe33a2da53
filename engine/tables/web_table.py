"""The tables of a web page, which is what many laboratory systems save under the name .xls."""

from collections.abc import Iterator
from html.parser import HTMLParser

from engine.tables.delimited import Row

_WIDEST_SPAN = 1000  # As in browsers.


def web_rows(lines: Iterator[str], most_columns: int) -> Iterator[Row]:
    """The page's rows, each cut off just past `most_columns`. A cell that spans rows is in each."""
    parser = _Rows(most_columns)
    for line in lines:
        parser.feed(line)
        yield from parser.taken()
    parser.close()
    parser.handle_endtag("table")
    yield from parser.taken()


class _Rows(HTMLParser):
    def __init__(self, most_columns: int) -> None:
        super().__init__()
        self._most = most_columns
        self._rows: list[Row] = []
        self._row: Row = []
        self._cell: list[str] | None = None
        self._down = self._across = 1
        # By column: a text, and how many rows still get it.
        self._from_above: dict[int, tuple[str, int]] = {}

    def taken(self) -> list[Row]:
        rows, self._rows = self._rows, []
        return rows

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "tr":
            self.handle_endtag(tag)
        elif tag in ("td", "th"):
            self._end_cell()
            self._cell = []
            self._down, self._across = (_span(dict(attrs).get(name)) for name in ("rowspan", "colspan"))
        elif tag in ("br", "p"):
            self.handle_data(" ")

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self._cell.append(data)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._end_cell()
        if tag in ("tr", "table") and self._row:
            self._fill()
            self._rows.append(self._row)
            self._row = []

    def _end_cell(self) -> None:
        if self._cell is not None and len(self._row) <= self._most:
            self._fill()
            text = " ".join("".join(self._cell).split())
            if self._down > 1:
                self._from_above[len(self._row)] = text, self._down - 1
            self._row += [text, *[""] * (self._across - 1)]
        self._cell = None

    def _fill(self) -> None:
        while (column := len(self._row)) in self._from_above:
            text, left = self._from_above.pop(column)
            if left > 1:
                self._from_above[column] = text, left - 1
            self._row.append(text)


def _span(text: str | None) -> int:
    return min(max(int(text), 1), _WIDEST_SPAN) if text and text.isdecimal() and len(text) < 10 else 1
