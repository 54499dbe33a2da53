"""Signed reports and their addenda. What has been signed is never changed or removed."""

import hashlib
import json
import sqlite3
import unicodedata
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone

from engine.errors import EvidiaError
from engine.project.cases import stored_case
from engine.project.history import Store

LONGEST_NAME = 200
LONGEST_TEXT = 20_000


@dataclass(frozen=True)
class Signature:
    number: int  # 0 is the report; its addenda count from 1.
    signer: str
    when: datetime  # In the time zone where it was signed.
    text: str
    digest: str  # It covers the earlier signatures too. It shows damage; it proves nothing of the signer.
    content: bytes = field(repr=False)


class Signatures(Store):
    def counts(self) -> dict[int, int]:
        """For each signed case, how many signatures it has."""
        return dict(map(tuple, self._database.rows("SELECT case_id, count(*) FROM signature GROUP BY 1")))

    def of(self, case_id: int) -> list[Signature]:
        """A case's signed report and then its addenda; none while it is a draft."""
        with self._database.read() as connection:
            return _signatures(connection, case_id)

    def add(self, case_id: int, number: int, signer: str, text: str, content: bytes) -> None:
        """Sign the report (`number` 0) or an addendum. The number keeps a second click from adding one."""
        what = f"addendum {number}" if number else "the report"
        signer, text = " ".join(signer.split()), checked_text(text)
        if not any(map(str.isalpha, signer)) or len(signer) > LONGEST_NAME:
            raise EvidiaError(f"To sign, type your name, in at most {LONGEST_NAME} characters.")
        if not text:
            raise EvidiaError(f"Write {'the addendum' if number else 'a conclusion'} before signing.")
        local = datetime.now().astimezone()
        at = local.astimezone(UTC).isoformat(timespec="milliseconds")
        offset = (local.utcoffset() or timedelta()) // timedelta(minutes=1)
        with self._database.write() as connection:
            accession, earlier = stored_case(connection, case_id).accession, _signatures(connection, case_id)
            if number != len(earlier):
                cause = "is signed already" if number < len(earlier) else "has nothing to follow"
                raise EvidiaError(f"Case {accession}: {what} {cause}.")
            description = f"Sign {what} of case {accession} as {signer}"
            step = self._history.record(connection, "case", description, case_id=case_id, author=signer)
            digest = _digest(earlier, [signer, at, offset, text], content)
            connection.execute(
                "INSERT INTO signature (case_id, number, added_by, signer, at, utc_offset, text, digest,"
                " content) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (case_id, number, step, signer, at, offset, text, digest, content),
            )


def checked_text(text: str) -> str:
    """A conclusion or an addendum, with one kind of line end."""
    if len(text) > LONGEST_TEXT:
        raise EvidiaError(f"The text has {len(text):,} characters; the limit is {LONGEST_TEXT:,}.")
    if any(unicodedata.category(character) == "Cs" for character in text):
        raise EvidiaError("The text is not in this system's encoding.")
    return "\n".join(text.strip().splitlines())


def _signatures(connection: sqlite3.Connection, case_id: int) -> list[Signature]:
    found: list[Signature] = []
    query = "SELECT signer, at, utc_offset, text, digest, content FROM signature WHERE case_id = ?"
    for signer, at, offset, text, digest, content in connection.execute(
        f"{query} ORDER BY number", (case_id,)
    ):
        if not isinstance(content, bytes) or digest != _digest(found, [signer, at, offset, text], content):
            raise EvidiaError(
                f"The signed report of case {stored_case(connection, case_id).accession} is damaged or was "
                "altered. Open one of the project's backups."
            )
        when = datetime.fromisoformat(at).astimezone(timezone(timedelta(minutes=offset)))
        found.append(Signature(len(found), signer, when, text, digest, content))
    return found


def _digest(earlier: list[Signature], words: list[object], content: bytes) -> str:
    """A signature's digest. Projects store these, so the recipe must not change."""
    head = json.dumps([earlier[-1].digest if earlier else "", *words])
    return hashlib.sha256(head.encode() + content).hexdigest()
