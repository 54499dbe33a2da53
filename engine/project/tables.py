"""What a project holds of its tables. The tables' files are never altered.

People's work (set-ups, edits and typed records) and a model's results lie in different tables.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from engine.errors import EvidiaError
from engine.project.database import Database
from engine.project.history import History
from engine.project.images import image_row


@dataclass(frozen=True)
class CellEdit:
    anchor: str  # Names the row by its content.
    column: str
    value: str | None  # None goes back to the file's.


@dataclass(frozen=True)
class TypedRecord:
    id: int
    name: str
    cells: Mapping[str, str]


@dataclass(frozen=True)
class TableRun:
    key: str  # Digests all that the results depend on.
    model_id: str
    results: bytes


class Tables:
    def __init__(self, database: Database, history: History) -> None:
        self._database = database
        self._history = history

    def setup(self, image_id: int) -> str | None:
        rows = self._database.rows("SELECT setup FROM table_setup WHERE image_id = ?", image_id)
        return rows[0]["setup"] if rows else None

    def put_setup(self, image_id: int, setup: str) -> None:
        if setup == self.setup(image_id):
            return
        with self._database.write() as connection:
            image_row(connection, image_id)
            connection.execute("INSERT OR REPLACE INTO table_setup VALUES (?, ?)", (image_id, setup))
            self._history.record(connection, "table", "Set how its columns are read", image_id=image_id)

    def edits(self, image_id: int) -> list[CellEdit]:
        query = "SELECT anchor, column_name, value FROM table_edit WHERE image_id = ? ORDER BY 1, 2"
        return [CellEdit(*row) for row in self._database.rows(query, image_id)]

    def edit(self, image_id: int, edit: CellEdit, description: str) -> None:
        cell = (image_id, edit.anchor, edit.column)
        with self._database.write() as connection:
            image_row(connection, image_id)
            connection.execute(
                "DELETE FROM table_edit WHERE image_id = ? AND anchor = ? AND column_name = ?", cell
            )
            if edit.value is not None:
                connection.execute("INSERT INTO table_edit VALUES (?, ?, ?, ?)", (*cell, edit.value))
            self._history.record(connection, "table", description, image_id=image_id)

    def typed(self) -> list[TypedRecord]:
        rows = self._database.rows("SELECT id, name, cells FROM typed_record WHERE NOT removed ORDER BY id")
        return [TypedRecord(row["id"], row["name"], json.loads(row["cells"])) for row in rows]

    def add_typed(self, name: str, cells: Mapping[str, str]) -> TypedRecord:
        with self._database.write() as connection:
            made = connection.execute(
                "INSERT INTO typed_record (name, cells) VALUES (?, ?)", (name, json.dumps(dict(cells)))
            )
            self._history.record(connection, "table", f"Type the patient {name}")
        assert made.lastrowid is not None
        return TypedRecord(made.lastrowid, name, dict(cells))

    def put_typed(self, record: TypedRecord, description: str, removed: bool = False) -> None:
        """A removed record is hidden, not deleted."""
        values = (record.name, json.dumps(dict(record.cells)), removed, record.id)
        with self._database.write() as connection:
            update = "UPDATE typed_record SET name = ?, cells = ?, removed = ? WHERE id = ?"
            if not connection.execute(update, values).rowcount:
                raise EvidiaError("That patient is not in the project.")
            self._history.record(connection, "table", description)

    def run(self, image_id: int) -> TableRun | None:
        query = "SELECT key, model_id, results FROM table_run WHERE image_id = ?"
        return next((TableRun(*row) for row in self._database.rows(query, image_id)), None)

    def put_run(self, image_id: int, run: TableRun) -> None:
        with self._database.write() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO table_run VALUES (?, ?, ?, ?)",
                (image_id, run.key, run.model_id, run.results),
            )

    def model_ids(self) -> list[str]:
        return [row[0] for row in self._database.rows("SELECT DISTINCT model_id FROM table_run")]
