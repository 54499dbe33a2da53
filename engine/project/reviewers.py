"""The people who review. A name is typed, and nothing checks who typed it."""

import sqlite3
import unicodedata

from engine.errors import EvidiaError
from engine.project.database import Database
from engine.project.signing import LONGEST_NAME


class Reviewers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[str]:
        """The reviewers' names, in the order in which they joined."""
        return [name for (name,) in self._database.rows("SELECT name FROM reviewer ORDER BY id")]

    def spelled(self, name: str) -> str:
        """A name as the project first spelled it, or tidied if it is new."""
        known = self._database.rows("SELECT name FROM reviewer WHERE key = ?", name_key(name))
        return known[0]["name"] if known else _tidy(name)


def name_key(name: str) -> str:
    """A key that is the same for “Dr. Ng” and “dr ng”."""
    return " ".join(unicodedata.normalize("NFKC", _tidy(name)).casefold().replace(".", " ").split())


def stored_reviewer(connection: sqlite3.Connection, name: str) -> tuple[int, str]:
    """A reviewer's id, and the name as it was first spelled. A new name is added."""
    key = name_key(name)
    row = connection.execute("SELECT id, name FROM reviewer WHERE key = ?", (key,)).fetchone()
    if row is None:
        added = "INSERT INTO reviewer (name, key) VALUES (?, ?) RETURNING id, name"
        row = connection.execute(added, (_tidy(name), key)).fetchone()
    return row["id"], row["name"]


def _tidy(name: str) -> str:
    name = " ".join(name.split())
    if not any(map(str.isalnum, name)) or len(name) > LONGEST_NAME:
        raise EvidiaError(f"A reviewer needs a name, of at most {LONGEST_NAME} characters.")
    return name
