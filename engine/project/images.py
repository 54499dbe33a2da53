"""The files that a project refers to. They are read, and never altered."""

import bisect
import itertools
import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.box import Box
from engine.errors import EvidiaError
from engine.files import Stamp
from engine.imaging.address import address, file_of, resolved, split_address
from engine.imaging.discovery import files_of
from engine.imaging.fingerprint import part_fingerprint
from engine.imaging.reader import AS_OPENSLIDE, READER_VERSION, read_info
from engine.imaging.scale import checked_mpp
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.project.cases import stored_case
from engine.project.classes import ensure_classes
from engine.project.database import Database
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.history import Store
from engine.project.names import ImageNames
from engine.project.places import FileVersion, ImageFiles, files_under, stamp

if TYPE_CHECKING:
    from engine.imaging.earlier import Change

READ_DIFFERENTLY = "read differently"
"""Stands in for the fingerprint of a run that rests on pixels which its file no longer gives."""

TABLE_INFO = ImageInfo(0, 0, Box(0, 0, 0, 0), mpp=None, is_slide=False)
# An image's info names the version of its reader, unless one of the first releases stored it.
_IS_EARLIER = f"kind != '{Kind.RECORDS}' AND NOT instr(info, '\"reader\":')"


class Images(Store):
    def __init__(self, database: Database, files: ImageFiles) -> None:
        super().__init__(database)
        self._files = files
        self._changes: dict[int, Change | None] = {}

    def all(self) -> list[ImageEntry]:
        """The images and tables, in the order added."""
        return [self._entry(row) for row in self._rows()]

    def of_case(self, case_id: int) -> list[ImageEntry]:
        rows = self._database.rows("SELECT * FROM image WHERE NOT removed AND case_id = ?", case_id)
        return [self._entry(row) for row in rows]

    def nearest_in_case(self, entry: ImageEntry, count: int) -> list[ImageEntry]:
        """The other images of its case that were added closest to it, the closest first."""
        query = "SELECT * FROM image WHERE NOT removed AND case_id = ? AND id {} LIMIT ?"
        sides = (query.format(side) for side in ("< ? ORDER BY id DESC", "> ? ORDER BY id"))
        rows = [row for side in sides for row in self._database.rows(side, entry.case_id, entry.id, count)]
        return [self._entry(row) for row in sorted(rows, key=lambda row: abs(row["id"] - entry.id))[:count]]

    def get(self, image_id: int) -> ImageEntry:
        return self._entry(self._row(image_id))

    def find(self, name: str) -> ImageEntry:
        """Find an image by exact name, else by path, file name or stem in any case if only one fits."""
        return self.names().find(name)

    def names(self) -> ImageNames:
        """An index for finding many images by name."""
        return ImageNames(self.all(), self._database.folder)

    def add(
        self, path: Path, kind: Kind = Kind.TISSUE, case_id: int | None = None, mpp: float | None = None
    ) -> ImageEntry:
        """Add a file or one of its scenes, unless the project has it. `files_to_add` lists them all.

        A file that is already here is returned as it is. One with the content of a missing or removed
        image takes that image's place, with its annotations.
        """
        self._database.require_writer()
        mpp = None if mpp is None else checked_mpp(mpp)
        path = resolved(Path(path))
        kind = Kind(kind).of_files
        info = _info(path, kind)
        if info.is_associated or split_address(path)[1] == AS_OPENSLIDE:
            raise EvidiaError(f"{path} is not one of the file's scenes. Add the file itself.")
        path = _numbered(path, info)
        file = self._files.read(path)
        parts = {path, *files_of(path)}  # Any file of a DICOM series stands for the whole slide.
        with self._database.write() as connection:
            if case_id is not None:
                stored_case(connection, case_id)
            same = "SELECT * FROM image WHERE fingerprint = ? ORDER BY removed, id DESC"
            twins = connection.execute(same, (file.fingerprint,)).fetchall()
            twins.sort(key=lambda row: (row["removed"], self._files.locate(row) not in parts))
            for row in twins:
                if not row["removed"] and self._files.locate(row) in parts:
                    return self._entry(row)
                if row["removed"] or self._files.state(row) is not FileState.PRESENT:
                    image_id = row["id"]
                    self._relink(connection, row, file)
                    if row["removed"]:
                        self._restore(connection, row, kind)
                    break
            else:
                image_id = self._insert(connection, file, kind, info)
            connection.execute(
                "UPDATE image SET case_id = coalesce(?, case_id), set_mpp = coalesce(?, set_mpp)"
                " WHERE id = ?",
                (case_id, mpp, image_id),
            )
        self.catch_up(image_id)
        return self.get(image_id)

    def move(self, image_ids: Iterable[int], case_id: int | None) -> None:
        with self._database.write() as connection:
            description = "Take out of its case"
            if case_id is not None:
                description = f"File under case {stored_case(connection, case_id).accession}"
            self._set(connection, image_ids, "case_id", case_id, description)

    def set_label(self, image_ids: Iterable[int], label: str | None) -> None:
        with self._database.write() as connection:
            ensure_classes(connection, [label])
            self._set(connection, image_ids, "label", label, f"Label {label}" if label else "Clear the label")

    def set_mpp(self, image_ids: Iterable[int], mpp: float | None) -> None:
        """Set the pixel size. None goes back to what the file states."""
        description = "Use the file's pixel size"
        if mpp is not None:
            mpp = checked_mpp(mpp)
            description = f"Set the pixel size to {mpp:g} µm"
        with self._database.write() as connection:
            self._set(connection, image_ids, "set_mpp", mpp, description)

    def set_kind(self, image_ids: Iterable[int], kind: Kind) -> None:
        """Move images to another engine. Annotations stay, and results return if they are moved back."""
        with self._database.write() as connection:
            for image_id in image_ids:
                self._set_kind(connection, image_row(connection, image_id), Kind(kind).of_files)

    def remove(self, image_ids: Iterable[int]) -> None:
        """Remove images from the list. Their annotations and results return if they are added again."""
        with self._database.write() as connection:
            self._set(connection, image_ids, "removed", 1, "Remove from the project")

    def state(self, entry: ImageEntry) -> FileState:
        """Whether an image's file is present. It is read only if its size or time has changed."""
        row = self._row(entry.id)
        state = self._files.state(row)
        # Its file was out of reach when the project caught up. Until it does, nothing may be read from it.
        if state is FileState.PRESENT and (change := self._change(row)) and change.matters:
            return FileState.REPLACED
        return state

    def catch_up(self, image_id: int | None = None) -> None:
        """Bring entries that the first releases stored in line with how their files are read now.

        Further scenes are added, results that rest on other pixels go out of date, and annotations stay on
        the pixels that they were drawn on. An entry whose file is out of reach waits for the next time.
        """
        self._database.require_writer()
        which = "" if image_id is None else f" AND id = {int(image_id)}"
        rows = self._database.rows(f"SELECT * FROM image WHERE NOT removed AND {_IS_EARLIER}{which}")
        present = (row for row in rows if self._files.state(row) is FileState.PRESENT)
        if changes := [(row, change) for row in present if (change := self._change(row))]:
            with self._database.write() as connection:
                for row, change in changes:
                    self._catch_up(connection, row, change)

    def relink(self, job: Job, folder_or_file: Path) -> list[ImageEntry]:
        """Look for missing and replaced images by content, whatever they are called now."""
        self._database.require_writer()
        lost = [row for row in self._rows() if self._files.state(row) is not FileState.PRESENT]
        sizes = {row["size"] for row in lost}
        job.begin("Listing files")
        candidates = []
        for path in files_under(Path(folder_or_file).resolve()):
            job.check()
            if (now := stamp(path)) and now.size in sizes:
                candidates.append(path)
        versions: dict[str, list[FileVersion]] = {}
        for path in job.each("Comparing files", candidates):
            if file := self._files.read_if_possible(path):
                versions.setdefault(file.fingerprint, []).append(file)
        found = {}
        for row in lost:
            was, part = split_address(self._files.locate(row))
            keys = (key for key in versions if part_fingerprint(key, part) == row["fingerprint"])
            if copies := versions.get(next(keys, "") if part else row["fingerprint"]):
                namesakes = [copy for copy in copies if copy.path.name == was.name]
                found[row] = _part_of((namesakes or copies)[0], part)
        with self._database.write() as connection:
            for row, version in found.items():
                self._relink(connection, row, version)
        self.catch_up()
        return [self.get(row["id"]) for row in found]

    def accept_replacement(self, image_id: int) -> ImageEntry:
        """Take the file now at the image's path as the image. Annotations stay; results go out of date."""
        self.catch_up(image_id)
        row = self._row(image_id)
        entry = self._entry(row)
        info = _info(entry.path, entry.kind)
        whole = self._files.read(file_of(entry.path))
        file = _part_of(whole, split_address(_numbered(entry.path, info))[1])
        further = self._scenes(whole, entry.kind, range(entry.info.scenes + 1, info.scenes + 1))
        with self._database.write() as connection:
            self._store(connection, image_id, file, info)
            description = f"Accept the changed {entry.name}"
            self._history.record(connection, "replacement", description, image_id=image_id)
            self._insert_beside(connection, row, further, entry.set_mpp)
        return self.get(image_id)

    def _change(self, row: sqlite3.Row) -> "Change | None":
        """How the file is now read differently; None if the entry is up to date or it cannot be read."""
        if Kind(row["kind"]).is_table or '"reader":' in row["info"]:
            return None
        if row["id"] not in self._changes:
            from engine.imaging.earlier import change_of  # It loads the TIFF codecs.

            try:
                self._changes[row["id"]] = change_of(self._files.locate(row), self._entry(row).info)
            except EvidiaError:
                return None
        return self._changes[row["id"]]

    def _catch_up(self, connection: sqlite3.Connection, row: sqlite3.Row, change: "Change") -> None:
        image_id, entry, now = row["id"], self._entry(row), change.now
        whole = FileVersion(entry.path, Stamp(row["size"], row["modified_ns"]), row["fingerprint"])
        marks = (f"SELECT 1 FROM {table} WHERE image_id = ?1" for table in ("annotation", "anchor", "choice"))
        stays = bool(
            change.moved_to and connection.execute(" UNION ALL ".join(marks), (image_id,)).fetchone()
        )
        set_mpp = entry.set_mpp if (now.width * now.height == entry.info.width * entry.info.height) else None
        if stays:
            file = _part_of(whole, change.moved_to)
            self._store(connection, image_id, file, replace(read_info(file.path), mpp=entry.info.mpp))
            name = _free_name(connection, f"{entry.name}#{change.moved_to}")
            connection.execute("UPDATE image SET name = ? WHERE id = ?", (name, image_id))
            description = f"Keep what was drawn on {entry.name} as {name}"
            self._history.record(connection, "image", description, image_id=image_id)
        else:
            self._store(connection, image_id, _part_of(whole, "1" if now.scenes > 1 else ""), now)
            connection.execute("UPDATE image SET set_mpp = ? WHERE id = ?", (set_mpp, image_id))
        if change.alters_pixels:
            # Its key is spoiled too, so that a new analysis neither resumes nor reuses it.
            outdate = "UPDATE run SET fingerprint = ?, key = 'earlier ' || key WHERE image_id = ?"
            connection.execute(outdate, (READ_DIFFERENTLY, image_id))
        numbers = range(1 if stays else 2, now.scenes + 1)
        self._insert_beside(connection, row, self._scenes(whole, entry.kind, numbers), set_mpp)

    def _scenes(self, whole: FileVersion, kind: Kind, numbers: range) -> list[tuple[FileVersion, ImageInfo]]:
        files = (_part_of(whole, str(number) if numbers.stop > 2 else "") for number in numbers)
        return [(file, _info(file.path, kind)) for file in files]

    def _insert_beside(
        self,
        connection: sqlite3.Connection,
        row: sqlite3.Row,
        scenes: Iterable[tuple[FileVersion, ImageInfo]],
        set_mpp: float | None,
    ) -> None:
        """Add further scenes of the file of `row` to its case."""
        for file, info in scenes:
            known = "SELECT 1 FROM image WHERE path = ? AND fingerprint = ?"
            if not connection.execute(known, (str(file.path), file.fingerprint)).fetchone():
                image_id = self._insert(connection, file, Kind(row["kind"]), info)
                values = (row["case_id"], set_mpp, image_id)
                connection.execute("UPDATE image SET case_id = ?, set_mpp = ? WHERE id = ?", values)

    def _store(
        self, connection: sqlite3.Connection, image_id: int, file: FileVersion, info: ImageInfo
    ) -> None:
        self._files.store(connection, image_id, file)
        connection.execute("UPDATE image SET info = ? WHERE id = ?", (_as_json(info), image_id))

    def _rows(self) -> list[sqlite3.Row]:
        return self._database.rows("SELECT * FROM image WHERE NOT removed ORDER BY id")

    def _row(self, image_id: int) -> sqlite3.Row:
        with self._database.read() as connection:
            return image_row(connection, image_id)

    def _entry(self, row: sqlite3.Row) -> ImageEntry:
        try:
            stated = json.loads(row["info"])
            stated.pop("reader", None)
            stated |= {key: tuple(stated.get(key, ())) for key in ("associated", "guessed")}
            stated["bounds"] = Box(**stated["bounds"])
            info = ImageInfo(**stated)
        except (ValueError, RecursionError, TypeError, KeyError, AttributeError):
            raise EvidiaError(f"The entry of {row['name']} is damaged. Open one of the backups.") from None
        return ImageEntry(
            id=row["id"],
            case_id=row["case_id"],
            name=row["name"],
            path=self._files.locate(row),
            kind=Kind(row["kind"]),
            fingerprint=row["fingerprint"],
            info=info,
            label=row["label"],
            set_mpp=row["set_mpp"],
        )

    def _insert(self, connection: sqlite3.Connection, file: FileVersion, kind: Kind, info: ImageInfo) -> int:
        name = _free_name(connection, file.path.name)
        image_id = connection.execute(
            "INSERT INTO image (name, kind, info, path, relative_path, size, modified_ns, fingerprint)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (name, kind, _as_json(info), *self._files.columns(file)),
        ).lastrowid
        assert image_id is not None
        self._history.record(connection, "image", f"Add {name}", image_id=image_id)
        return image_id

    def _relink(self, connection: sqlite3.Connection, row: sqlite3.Row, file: FileVersion) -> None:
        self._files.store(connection, row["id"], file)
        if self._files.locate(row) != file.path:
            self._history.record(connection, "image", f"Relink to {file.path}", image_id=row["id"])

    def _restore(self, connection: sqlite3.Connection, row: sqlite3.Row, kind: Kind) -> None:
        name = _free_name(connection, row["name"])
        connection.execute("UPDATE image SET removed = 0, name = ? WHERE id = ?", (name, row["id"]))
        self._set_kind(connection, row, kind)
        # Its classes could be removed while it was away.
        used = "SELECT DISTINCT label FROM annotation WHERE image_id = ? AND removed_by IS NULL"
        labels = [label for (label,) in connection.execute(used, (row["id"],))]
        ensure_classes(connection, [row["label"], *labels])
        self._history.record(connection, "image", f"Add {name} again", image_id=row["id"])

    def _set_kind(self, connection: sqlite3.Connection, row: sqlite3.Row, kind: Kind) -> None:
        if row["kind"] != kind:
            if Kind(row["kind"]).is_table or kind.is_table:
                raise EvidiaError(f"{row['name']} was added as {row['kind']}, and cannot become {kind}.")
            self._set(connection, [row["id"]], "kind", kind, f"Move to {kind.title()}")

    def _set(
        self, connection: sqlite3.Connection, ids: Iterable[int], column: str, value: object, description: str
    ) -> None:
        for image_id in dict.fromkeys(ids):
            if image_row(connection, image_id)[column] != value:
                connection.execute(f"UPDATE image SET {column} = ? WHERE id = ?", (value, image_id))
                self._history.record(connection, "image", description, image_id=image_id)


def image_row(connection: sqlite3.Connection, image_id: int) -> sqlite3.Row:
    row = connection.execute("SELECT * FROM image WHERE id = ? AND NOT removed", (image_id,)).fetchone()
    if row is None:
        raise EvidiaError("That image is no longer in the project.")
    return row


def _info(path: Path, kind: Kind) -> ImageInfo:
    return TABLE_INFO if Kind(kind).is_table else read_info(path)


def _as_json(info: ImageInfo) -> str:
    return json.dumps(asdict(info) | {"reader": READER_VERSION})


def _numbered(path: Path, info: ImageInfo) -> Path:
    """The path with a scene's number exactly if the file has several scenes."""
    file, part = split_address(path)
    return address(file, info.scene if info.scenes > 1 else "") if not part or part.isdigit() else path


def _part_of(whole: FileVersion, part: str) -> FileVersion:
    return FileVersion(address(whole.path, part), whole.stamp, part_fingerprint(whole.fingerprint, part))


def _free_name(connection: sqlite3.Connection, name: str) -> str:
    """`name`, numbered if it is taken. Bisection keeps it quick when a camera names every file alike."""

    def numbered(number: int) -> str:
        return f"{Path(name).stem} ({number}){Path(name).suffix}" if number > 1 else name

    def is_free(number: int) -> bool:
        taken = "SELECT 1 FROM image WHERE name = ? AND NOT removed"
        return not connection.execute(taken, (numbered(number),)).fetchone()

    free = next(2**power for power in itertools.count() if is_free(2**power))
    return numbered(bisect.bisect(range(free), False, lo=free // 2 + 1, key=is_free))
