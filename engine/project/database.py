"""Connections to a project's SQLite file: one that writes, and as many that read as threads need.

The file is in write-ahead mode, so readers see the last commit and never wait for the writer. In a shared
folder it has a rollback journal instead, and they take turns: never write within a block that reads.
Never open the file with anything but SQLite: on POSIX, closing any handle drops the process's locks.
"""

import getpass
import os
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from engine.errors import EvidiaError
from engine.project import schema
from engine.project.layout import CLAIM, inside
from engine.project.sharing import other_writer
from engine.words import listed

_READ_WRITE = "mode=rw"
_READ_ONLY = "mode=ro"
_FROZEN = "mode=ro&immutable=1"  # Makes no file beside the database, and ignores its log.
_SUPER_JOURNAL = bytes.fromhex("d9d505f920a163d7")

_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again; earlier work is safe",
    sqlite3.SQLITE_IOERR: "the disk is full, disconnected or failing. Earlier work is safe",
    sqlite3.SQLITE_READONLY: "the disk or the folder is read-only",
    sqlite3.SQLITE_READONLY_ROLLBACK: "a change was cut short. Open the project again where it was made",
    sqlite3.SQLITE_CANTOPEN: "its database is gone, or the disk or the folder is read-only",
    sqlite3.SQLITE_BUSY: "another program has locked its database",
    sqlite3.SQLITE_CORRUPT: "its database is damaged. Open one of its backups",
    sqlite3.SQLITE_NOTADB: "its database is damaged or is not Evidia's. Open one of its backups",
}


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn SQLite's errors into a sentence that starts with `failure`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0)
        raise EvidiaError(f"{failure}: {_CAUSES.get(code) or _CAUSES.get(code & 0xFF, error)}.") from error
    except UnicodeEncodeError as error:
        raise EvidiaError(f"{failure}: {error.object!a} is not valid text.") from error


def uri_of(file: PurePath) -> str:
    """A file's URI for SQLite, which wants a share's computer in the path and not as the host."""
    return re.sub("^file://(?!/)", "file:////", file.as_uri())


def connect(file: Path, mode: str = "mode=rwc") -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{uri_of(file)}?{mode}", uri=True, timeout=10, isolation_level=None, check_same_thread=False
    )
    connection.row_factory = sqlite3.Row
    try:
        connection.executescript(
            "PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON;"
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16000000"
        )
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def is_writable(file: Path) -> bool:
    return os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)


def stored_format(file: Path, shared: bool = False) -> int:
    """The format of a database that this release can open, found without changing it."""
    _check_companions(file)
    with explained(f"{file.parent} cannot be opened"), closing(_first_look(file, shared)) as connection:
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        is_ours = application == schema.APPLICATION_ID and 1 <= found <= schema.current_format()
        altered = schema.altered_parts(connection, found) if is_ours else []
    if application != schema.APPLICATION_ID or found < 1:
        raise EvidiaError(f"{file} is not the database of an Evidia project.")
    if found > schema.current_format():
        raise EvidiaError(
            f"{file.parent} was saved by a newer Evidia (format {found}; this one reads up to "
            f"{schema.current_format()}). Update Evidia to open it. Nothing was changed."
        )
    if altered:
        raise EvidiaError(
            f"{file.parent} cannot be opened: another program has added, changed or removed "
            f"{listed(altered)} in its database. Undo that, or open one of its backups."
        )
    return int(found)


def damage(connection: sqlite3.Connection) -> list[str]:
    """What SQLite finds wrong with a database."""
    faults = [text for (text,) in connection.execute("PRAGMA integrity_check(5)") if text != "ok"]
    orphans = sorted({row[0] for row in connection.execute("PRAGMA foreign_key_check")})
    return [" ".join(text.split()) for text in faults] + [f"stray rows in {table}" for table in orphans]


def _check_companions(file: Path) -> None:
    """Refuse a journal that names a "super-journal": SQLite would delete that file, wherever it is."""
    *_, journal = [inside(file.parent, f"{file.name}-{kind}") for kind in ("wal", "shm", "journal")]
    if journal.is_file():
        with journal.open("rb") as content:
            content.seek(max(0, journal.stat().st_size - len(_SUPER_JOURNAL)))
            if content.read() == _SUPER_JOURNAL:
                raise EvidiaError(f"{journal} was not written by Evidia. Move it out of the project.")


def _first_look(file: Path, shared: bool) -> sqlite3.Connection:
    """A connection for reading the format, which changes nothing unless a killed writer left a journal."""
    if _has_log(file, ["journal"]):
        # Only a connection that may write can take back the half of a change that a killed writer left.
        may_mend = is_writable(file) and not other_writer(file.parent)
        return connect(file, _READ_WRITE if may_mend else _READ_ONLY)
    is_written = shared and inside(file.parent, CLAIM).exists()
    return connect(file, _READ_ONLY if is_written or _has_log(file) else _FROZEN)


def _has_log(file: Path, kinds: Sequence[str] = ("wal", "journal")) -> bool:
    """Whether the file alone may not be the whole project."""
    for kind in kinds:
        with suppress(FileNotFoundError):
            if file.with_name(f"{file.name}-{kind}").stat().st_size > 0:
                return True
    return False


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def _new_writer(file: Path, shared: bool) -> sqlite3.Connection:
    connection = connect(file, _READ_WRITE)
    # With a journal, EXTRA makes a commit last through a power cut, and a writer waits for a backup to end.
    mode = "DELETE; PRAGMA synchronous = EXTRA; PRAGMA busy_timeout = 60000" if shared else "WAL"
    try:
        connection.executescript(f"PRAGMA journal_mode = {mode}; SELECT count(*) FROM sqlite_master")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class Database:
    """Transactions on one file, from any thread. `folder` is the project's."""

    def __init__(self, folder: Path, file: Path, read_only: bool, shared: bool = False) -> None:
        self.folder = folder
        self.shared = shared
        self.read_only = read_only
        self.author = _login_name()
        self._file = file
        self._closed = False
        self._idle: list[sqlite3.Connection] = []
        self._idle_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        if not read_only:
            with explained(f"{folder} cannot be opened"):
                self._writer = _new_writer(file, shared)

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A connection that sees one moment of the project."""
        with explained(f"{self.folder} cannot be read"):
            with self._idle_lock:
                if self._closed:
                    raise EvidiaError(f"{self.folder} has been closed.")
                connection = self._idle.pop() if self._idle else self._new_reader()
            try:
                connection.execute("BEGIN")
                yield connection
            finally:
                connection.rollback()
                with self._idle_lock:
                    if self._closed:
                        connection.close()
                    else:
                        self._idle.append(connection)

    def rows(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self.read() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """One transaction. It is on the disk when the block ends, or leaves no trace."""
        with self._write_lock, explained(f"The change was not saved in {self.folder}"):
            connection = self.require_writer()
            try:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    def require_writer(self) -> sqlite3.Connection:
        if self._writer is None:
            why = "has been closed" if self._closed else "is open for reading only"
            raise EvidiaError(f"The change was not saved: {self.folder} {why}.")
        return self._writer

    def migrate(self) -> None:
        with self._write_lock, explained(f"{self.folder} cannot be upgraded, and is as it was"):
            schema.migrate(self.require_writer())

    def rewrite(self) -> bool:
        """Vacuum the file and empty its log. Returns False if a reader still holds the old pages."""
        with self._write_lock, explained(f"{self.folder} was not rewritten"):
            connection = self.require_writer()
            connection.execute("VACUUM")
            busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not busy

    def close(self) -> None:
        with self._write_lock, self._idle_lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()
            if self._writer:
                self._writer.close()  # Last, so that it folds the log into the file.
                self._writer = None

    def _new_reader(self) -> sqlite3.Connection:
        if self.shared and self._writer:  # It must be able to take back a change that the network cut short.
            connection = connect(self._file, _READ_WRITE)
            connection.execute("PRAGMA query_only = ON")
            return connection
        # Following a writer takes a shared-memory file, which a full or read-only disk cannot make.
        # No writer can start there either, so without a log the file alone is the whole project.
        if self.shared or is_writable(self._file) or _has_log(self._file):
            try:
                return connect(self._file, _READ_ONLY)
            except sqlite3.OperationalError:
                if self._writer or _has_log(self._file):
                    raise
        return connect(self._file, _FROZEN)
