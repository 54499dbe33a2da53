"""Who changed what, and when."""

import sqlite3
from datetime import UTC, datetime
from typing import Literal

from engine.project.database import Database
from engine.project.entries import HistoryEntry

Subject = Literal["annotations", "choices", "verdicts", "image", "replacement", "case", "class", "profile"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def entries(self, image_id: int | None = None, limit: int | None = None) -> list[HistoryEntry]:
        """The entries of the whole project or of one image, newest first."""
        where, values = ("", ()) if image_id is None else ("WHERE image_id = ?", (image_id,))
        rows = self._database.rows(
            f"SELECT id, at, author, image_id, description FROM history {where} ORDER BY id DESC LIMIT ?",
            *values,
            -1 if limit is None else limit,
        )
        return [HistoryEntry(row[0], datetime.fromisoformat(row[1]), *row[2:]) for row in rows]

    def times(self, image_id: int, subject: Subject) -> list[datetime]:
        query = "SELECT at FROM history WHERE image_id = ? AND subject = ? ORDER BY id"
        return [datetime.fromisoformat(at) for (at,) in self._database.rows(query, image_id, subject)]

    def record(
        self,
        connection: sqlite3.Connection,
        subject: Subject,
        description: str,
        *,
        image_id: int | None = None,
        case_id: int | None = None,
        undoes: int | None = None,
        author: str | None = None,
    ) -> int:
        """Add an entry within the transaction that makes the change, and return its id."""
        cursor = connection.execute(
            "INSERT INTO history (at, author, subject, description, image_id, case_id, undoes)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (now(), author or self._database.author, subject, description, image_id, case_id, undoes),
        )
        assert cursor.lastrowid is not None
        return cursor.lastrowid


class Store:
    """A part of a project whose changes are recorded in the history."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._history = History(database)
