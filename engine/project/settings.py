"""Small named values that a project remembers: microscopes, and where the window was left."""

import json
from typing import Any

from engine.errors import EvidiaError
from engine.imaging.scale import checked_mpp
from engine.project.database import Database
from engine.project.history import Store


class Profiles(Store):
    """Named microscopes and their pixel sizes in µm. An image takes a copy of the number."""

    def all(self) -> dict[str, float]:
        rows = self._database.rows("SELECT name, mpp FROM profile ORDER BY name")
        return {row["name"]: row["mpp"] for row in rows}

    def put(self, name: str, mpp: float) -> None:
        name, mpp = name.strip(), checked_mpp(mpp)
        if not name:
            raise EvidiaError("A microscope profile needs a name.")
        with self._database.write() as connection:
            connection.execute("INSERT OR REPLACE INTO profile (name, mpp) VALUES (?, ?)", (name, mpp))
            self._history.record(connection, "profile", f"Set microscope {name} to {mpp:g} µm a pixel")

    def remove(self, name: str) -> None:
        with self._database.write() as connection:
            if not connection.execute("DELETE FROM profile WHERE name = ?", (name,)).rowcount:
                raise EvidiaError(f"There is no microscope profile {name}.")
            self._history.record(connection, "profile", f"Remove microscope {name}")


class ViewState:
    """JSON values by key that are not a person's work, and so have no history."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: str, default: Any = None) -> Any:
        rows = self._database.rows("SELECT value FROM view_state WHERE key = ?", key)
        return json.loads(rows[0]["value"]) if rows else default

    def put(self, key: str, value: Any) -> None:
        with self._database.write() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO view_state (key, value) VALUES (?, ?)", (key, json.dumps(value))
            )
