"""Items that a screener has passed on to a senior. Another reviewer's verdict answers a flag."""

from datetime import datetime

from engine.project.anchor import ANCHOR_COLUMNS, WITH_ANCHOR, Anchor, anchor_id, anchor_in, narrowed
from engine.project.database import Database
from engine.project.entries import Kind
from engine.project.history import History
from engine.project.reviewers import stored_reviewer
from engine.project.signing import checked_text
from engine.project.verdict import Flag

_SELECT = f"""
SELECT {ANCHOR_COLUMNS}, reviewer.name AS reviewer, note, at FROM flag {WITH_ANCHOR}
JOIN reviewer ON reviewer.id = reviewer_id JOIN history ON history.id = added_by
"""
_OPEN = "anchor_id = ? AND removed_by IS NULL"


class Flags:
    def __init__(self, database: Database, history: History) -> None:
        self._database = database
        self._history = history

    def all(self, kind: Kind | None = None, image_id: int | None = None) -> list[Flag]:
        """Those still open, the oldest first. An item has one at most."""
        where, values = narrowed(kind, image_id)
        rows = self._database.rows(
            f"{_SELECT} WHERE {where} AND removed_by IS NULL ORDER BY flag.id", *values
        )
        return [
            Flag(anchor_in(row), row["reviewer"], row["note"], datetime.fromisoformat(row["at"]))
            for row in rows
        ]

    def put(self, anchor: Anchor, reviewer: str, note: str = "") -> None:
        self._change(anchor, reviewer, checked_text(note))

    def remove(self, anchor: Anchor, reviewer: str) -> None:
        self._change(anchor, reviewer, None)

    def _change(self, anchor: Anchor, reviewer: str, note: str | None) -> None:
        with self._database.write() as connection:
            place, (person, name) = anchor_id(connection, anchor), stored_reviewer(connection, reviewer)
            if (
                note is None
                and not connection.execute(f"SELECT 1 FROM flag WHERE {_OPEN}", (place,)).fetchone()
            ):
                return
            words = f"Take the flag from {anchor.words}" if note is None else f"Flag {anchor.words}"
            step = self._history.record(connection, "verdicts", words, image_id=anchor.image_id, author=name)
            connection.execute(f"UPDATE flag SET removed_by = ? WHERE {_OPEN}", (step, place))
            if note is not None:
                added = "INSERT INTO flag (anchor_id, reviewer_id, added_by, note) VALUES (?, ?, ?, ?)"
                connection.execute(added, (place, person, step, note))
