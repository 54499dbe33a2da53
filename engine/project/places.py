"""Where an image's file is, and whether it is still the same file.

Each file is stored with two paths. The relative one finds it when it moved with the project, and the
absolute one when it stayed behind.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from engine.errors import EvidiaError
from engine.files import Stamp, file_stamp, is_on_network
from engine.imaging.address import file_of
from engine.imaging.discovery import companions_of, is_hidden
from engine.imaging.fingerprint import fingerprint
from engine.imaging.formats import IMAGE_SUFFIXES
from engine.imaging.reader import find_images
from engine.project.database import Database
from engine.project.entries import FileState, Kind
from engine.project.shares import allow, may_look_at
from engine.tables.other_formats import OTHER_SUFFIXES

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".arff", ".xlsx", ".xlsm", ".xls", ".ods")
NOT_ALLOWED = "(on a file server; relink to allow it)"  # Stands in for the folder of such a file.


@dataclass(frozen=True)
class FileVersion:
    """A file's path, with the stamp and fingerprint that it had when it was read."""

    path: Path
    stamp: Stamp
    fingerprint: str


def stamp(path: Path) -> Stamp | None:
    """The stamp of the file behind an image's address."""
    return file_stamp(file_of(path))


def image_stamp(path: Path) -> Stamp | None:
    """An image's stamp. For an MRXS or DICOM slide, the time is a digest of all its files' stamps."""
    own = stamp(path)
    try:
        others = sorted((file.name, stamp(file)) for file in companions_of(path)) if own else []
    except OSError:
        return None
    if not own or not others:
        return own
    digest = hashlib.sha256(repr((own, others)).encode()).digest()
    return Stamp(own.size, int.from_bytes(digest[:8], signed=True))


def files_under(folder_or_file: Path) -> Iterator[Path]:
    if not folder_or_file.exists():
        raise EvidiaError(f"{folder_or_file} does not exist.")
    if folder_or_file.is_file():
        yield folder_or_file
    for parent, folders, names in os.walk(folder_or_file):
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from (Path(parent, name).resolve() for name in sorted(names))


def files_to_add(paths: Iterable[Path], kind: Kind) -> list[tuple[Path, Kind]]:
    """The files that `paths` stand for. A folder with none is passed on, for `add` to say so.

    Folders are searched for files of `kind`. A table that is named is a table whatever `kind` is, and an
    image among tables is tissue.
    """
    found: dict[Path, Kind] = {}
    for path in paths:
        suffix = "" if path.is_dir() else path.suffix.lower()
        if suffix in TABLE_SUFFIXES + OTHER_SUFFIXES or (kind.is_table and suffix not in IMAGE_SUFFIXES):
            found |= dict.fromkeys(_tables_under(path) or [path], Kind.RECORDS)
        else:
            found |= dict.fromkeys(find_images([path]), Kind.TISSUE if kind.is_table else kind)
    return list(found.items())


def _tables_under(path: Path) -> list[Path]:
    files = files_under(path) if path.is_dir() else ()
    # Names that start so are macOS's and Excel's companions of a table. Text in a folder is mostly notes.
    visible = (file for file in files if not file.name.startswith((".", "~$")))
    return [
        file for file in visible if file.suffix.lower() in TABLE_SUFFIXES and file.suffix.lower() != ".txt"
    ]


def relative_path(path: Path, folder: Path) -> str | None:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # Windows has no relative path to another drive.
        return None


def locate(row: sqlite3.Row, folder: Path) -> Path:
    """The likelier of an image row's two paths, for a project that is now in `folder`."""
    stayed = Path(row["path"])
    if not may_look_at(row["path"], folder):
        stayed = folder / NOT_ALLOWED / PureWindowsPath(row["path"]).name
    if row["relative_path"] is None or is_on_network(row["relative_path"]):
        return stayed
    moved = Path(os.path.normpath(folder / row["relative_path"]))
    if moved == stayed:
        return stayed
    found = {path: now for path in (moved, stayed) if (now := stamp(path))}
    # A copy rarely keeps its time, so only the size can tell the image from a namesake.
    return max(found, key=lambda path: found[path].size == row["size"], default=stayed)


class ImageFiles:
    """Compares rows of the image table with the disk."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._seen: dict[Path, FileVersion] = {}

    def locate(self, row: sqlite3.Row) -> Path:
        return locate(row, self._database.folder)

    def read(self, path: Path) -> FileVersion:
        """Fingerprint a file now."""
        now = image_stamp(path)
        if now is None:
            raise EvidiaError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
        allow(str(path))
        self._seen[path] = FileVersion(path, now, fingerprint(path))
        return self._seen[path]

    def read_if_possible(self, path: Path) -> FileVersion | None:
        try:
            return self.read(path)
        except (OSError, EvidiaError):
            return None

    def state(self, row: sqlite3.Row) -> FileState:
        path = self.locate(row)
        file = self._known(row, path) or self.read_if_possible(path)
        if file is None:
            return FileState.MISSING
        return FileState.PRESENT if file.fingerprint == row["fingerprint"] else FileState.REPLACED

    def columns(self, file: FileVersion) -> tuple[object, ...]:
        """The values of path, relative_path, size, modified_ns and fingerprint."""
        return str(file.path), relative_path(file.path, self._database.folder), *file.stamp, file.fingerprint

    def store(self, connection: sqlite3.Connection, image_id: int, file: FileVersion) -> None:
        connection.execute(
            "UPDATE image SET path = ?, relative_path = ?, size = ?, modified_ns = ?, fingerprint = ?"
            " WHERE id = ?",
            (*self.columns(file), image_id),
        )

    def remember(self) -> None:
        """Store where files are now, so that the project can move again and copies are read only once."""
        query = "SELECT path, relative_path, size, modified_ns, fingerprint, id FROM image WHERE NOT removed"
        with self._database.write() as connection:
            for row in connection.execute(query).fetchall():
                path = self.locate(row)
                has_moved = (str(path), relative_path(path, self._database.folder)) != row[:2]
                file = self._known(row, path) if has_moved or path in self._seen else None
                if file and file.fingerprint == row["fingerprint"] and self.columns(file) != row[:5]:
                    self.store(connection, row["id"], file)

    def _known(self, row: sqlite3.Row, path: Path) -> FileVersion | None:
        """What `path` holds, if that can be said without reading it."""
        stored = FileVersion(path, Stamp(row["size"], row["modified_ns"]), row["fingerprint"])
        now = image_stamp(path)
        return next((file for file in (self._seen.get(path), stored) if file and file.stamp == now), None)
