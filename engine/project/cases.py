"""Cases: the specimens that images are filed under."""

import re
import sqlite3
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from engine.errors import EvidiaError
from engine.project.entries import Case
from engine.project.history import Store

_SELECT = "SELECT id, accession, patient, site, side, collected FROM specimen"
_DETAILS = ("accession", "patient", "site", "side", "collected")
_DATE_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


class Cases(Store):
    def all(self) -> list[Case]:
        return [_case(row) for row in self._database.rows(f"{_SELECT} ORDER BY accession")]

    def get(self, case_id: int) -> Case:
        with self._database.read() as connection:
            return stored_case(connection, case_id)

    def find(self, accession: str) -> Case | None:
        rows = self._database.rows(f"{_SELECT} WHERE accession = ?", accession.strip())
        return _case(rows[0]) if rows else None

    def add(
        self, accession: str, patient: str = "", site: str = "", side: str = "", collected: date | None = None
    ) -> Case:
        with self._database.write() as connection:
            case = _checked(connection, Case(0, accession, patient, site, side, collected))
            cursor = connection.execute(
                "INSERT INTO specimen (accession, patient, site, side, collected) VALUES (?, ?, ?, ?, ?)",
                _values(case),
            )
            assert cursor.lastrowid is not None
            self._history.record(connection, "case", f"Add case {case.accession}", case_id=cursor.lastrowid)
        return replace(case, id=cursor.lastrowid)

    def update(self, case: Case) -> None:
        with self._database.write() as connection:
            old, case = stored_case(connection, case.id), _checked(connection, case)
            changes = [
                f"{detail} from '{before or ''}' to '{after or ''}'"
                for detail, before, after in zip(_DETAILS, _values(old), _values(case), strict=True)
                if before != after
            ]
            if not changes:
                return
            connection.execute(
                "UPDATE specimen SET accession = ?, patient = ?, site = ?, side = ?, collected = ?"
                " WHERE id = ?",
                (*_values(case), case.id),
            )
            description = f"Change case {old.accession}: {', '.join(changes)}"
            self._history.record(connection, "case", description, case_id=case.id)

    def remove(self, case_id: int) -> None:
        """Remove a case. Its images become unfiled."""
        with self._database.write() as connection:
            case = stored_case(connection, case_id)
            unfiled = f"Take out of case {case.accession}"
            for row in connection.execute("SELECT id FROM image WHERE case_id = ?", (case_id,)).fetchall():
                self._history.record(connection, "image", unfiled, image_id=row["id"], case_id=case_id)
            connection.execute("DELETE FROM specimen WHERE id = ?", (case_id,))
            self._history.record(connection, "case", f"Remove case {case.accession}", case_id=case_id)


def stored_case(connection: sqlite3.Connection, case_id: int) -> Case:
    row = connection.execute(f"{_SELECT} WHERE id = ?", (case_id,)).fetchone()
    if row is None:
        raise EvidiaError("That case is no longer in the project.")
    return _case(row)


def _checked(connection: sqlite3.Connection, case: Case) -> Case:
    accession = case.accession.strip()
    if not accession:
        raise EvidiaError("A case needs an accession number.")
    other = "SELECT 1 FROM specimen WHERE accession = ? AND id != ?"
    if connection.execute(other, (accession, case.id)).fetchone():
        raise EvidiaError(f"There is already a case {accession}.")
    return replace(case, accession=accession)


def _values(case: Case) -> tuple[str | None, ...]:
    collected = case.collected.isoformat() if case.collected else None
    return case.accession, case.patient, case.site, case.side, collected


def _case(row: sqlite3.Row) -> Case:
    collected = date.fromisoformat(row["collected"]) if row["collected"] else None
    return Case(row["id"], row["accession"], row["patient"], row["site"], row["side"], collected)


def read_date(typed: str) -> date:
    """Read a date as people type it. One that could be either of two days is refused."""
    text = " ".join(re.findall(r"\d+|[A-Za-z]+", re.sub(r"^\s*(\d{4})(\d\d)(\d\d)\s*$", r"\1 \2 \3", typed)))
    days = set()
    for form in _DATE_FORMS:
        with suppress(ValueError):
            days.add(datetime.strptime(text, form).date())
    if len(days) != 1:
        cause = "could be either of two days" if days else "is not a date"
        raise EvidiaError(f"“{typed[:30]}” {cause}. Write it with the year first, as 2026-03-31.")
    return days.pop()
