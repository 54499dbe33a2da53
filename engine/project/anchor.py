"""Where a cell, a tile or a table's row is, whichever analysis found it."""

import sqlite3
from dataclasses import astuple, dataclass
from typing import Self

from engine.box import Box
from engine.project.entries import Kind
from engine.project.images import image_row

ANCHOR_COLUMNS = "anchor.image_id, anchor.kind, x, y, width, height, number, content"
_TAKEN = ", ".join(f"'{engine} {file}'" for engine in Kind for file in Kind if engine.takes(file))
# Anchors are hidden, not deleted, while their image is removed or belongs to another engine.
WITH_ANCHOR = f"""JOIN anchor ON anchor.id = anchor_id
JOIN image ON image.id = anchor.image_id AND NOT image.removed
AND anchor.kind || ' ' || image.kind IN ({_TAKEN})"""

_NAMES = "image_id, kind, x, y, width, height, number, content"


@dataclass(frozen=True, order=True, slots=True)
class Anchor:
    """The place of one item. Verdicts with equal anchors are about the same item. Unused fields stay 0."""

    image_id: int
    kind: Kind
    x: float = 0.0  # A cell's nucleus, or a tile's top left corner.
    y: float = 0.0
    width: int = 0
    height: int = 0
    row: int = 0  # From 0, where it was at first. If the rows move, `content` finds it.
    content: str = ""  # The text of its `engine.records.marks.RowMark`.

    @classmethod
    def of_cell(cls, image_id: int, at: tuple[float, float]) -> Self:
        return cls(image_id, Kind.CELLS, float(at[0]), float(at[1]))

    @classmethod
    def of_tile(cls, image_id: int, box: Box) -> Self:
        return cls(image_id, Kind.TISSUE, float(box.x), float(box.y), int(box.width), int(box.height))

    @classmethod
    def of_row(cls, image_id: int, row: int, content: str) -> Self:
        return cls(image_id, Kind.RECORDS, row=int(row), content=content)

    @property
    def at(self) -> tuple[float, float]:
        return self.x, self.y

    @property
    def box(self) -> Box:
        return Box(int(self.x), int(self.y), self.width, self.height)

    @property
    def words(self) -> str:
        """The place in words, such as “the cell at x 120, y 88”."""
        if self.kind.is_table:
            return f"row {self.row + 1}"
        return f"the {self.kind.noun} at x {self.x:.0f}, y {self.y:.0f}"


def anchor_id(connection: sqlite3.Connection, anchor: Anchor) -> int:
    """The id of an anchor's row, which is added if it is new."""
    image_row(connection, anchor.image_id)
    values, gaps = astuple(anchor), "?, ?, ?, ?, ?, ?, ?, ?"
    connection.execute(f"INSERT OR IGNORE INTO anchor ({_NAMES}) VALUES ({gaps})", values)
    return int(connection.execute(f"SELECT id FROM anchor WHERE ({_NAMES}) = ({gaps})", values).fetchone()[0])


def anchor_in(row: sqlite3.Row) -> Anchor:
    """The anchor of a row that starts with `ANCHOR_COLUMNS`."""
    return Anchor(row[0], Kind(row[1]), *row[2:8])


def narrowed(kind: Kind | None, image_id: int | None) -> tuple[str, list[object]]:
    """An SQL condition on anchors, and its values."""
    asked = {"anchor.kind": kind, "anchor.image_id": image_id}
    given = {column: value for column, value in asked.items() if value is not None}
    return " AND ".join([f"{column} = ?" for column in given] or ["1"]), [*given.values()]
