"""Verified copies of a project, made while it is in use, with the images that lie in its folder."""

import itertools
import os
import sys
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from engine.errors import EvidiaError
from engine.folders import private_mode
from engine.imaging.discovery import files_of
from engine.jobs import Job
from engine.project.copying import copy_file, copy_verified, new_folder
from engine.project.database import Database, connect, damage, explained
from engine.project.layout import BACKUPS, CLAIM, DATABASE, LOCK, MODELS, inside
from engine.project.models import Models
from engine.project.places import NOT_ALLOWED, locate, relative_path, stamp

UPGRADE = "_format-"  # In the name of the backup that is made before an upgrade.
_OWN = (DATABASE, *(f"{DATABASE}-{kind}" for kind in ("wal", "shm", "journal")), LOCK, CLAIM)


def dated_folder(project_folder: Path, remark: str = "") -> Path:
    """An unused name under the project's backups."""
    backups = inside(project_folder, BACKUPS)
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}{remark}"
    names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(backups / each for each in names if not (backups / each).exists())


def copy_database(database: Database, file: Path) -> None:
    """Copy one moment of the database, whatever is being written meanwhile."""
    with (
        database.read() as source,
        explained(f"{database.folder} was not copied"),
        closing(connect(file)) as copy,
    ):
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")  # The copy may lie on a share.


def back_up(job: Job, database: Database, target: Path, linking: bool = False) -> Path:
    """Make `target` a project of its own. This runs before a migration, so it must suit every format.

    With `linking`, the images in the project's folder are hard-linked where that can be done, not copied.
    """
    folder, target = database.folder, target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise EvidiaError(f"{target} already exists. Back up to a new or empty folder.")
    if target.is_relative_to(folder / MODELS):
        raise EvidiaError(f"{target} is among the project's models. Back up to another folder.")
    held: set[Path] = set()
    with new_folder(target, 0o777 if target.is_relative_to(folder) else private_mode(target.parent)) as draft:
        copy_database(database, draft / DATABASE)
        with explained(f"{folder} was not backed up"), closing(connect(draft / DATABASE)) as copy:
            copy.execute("BEGIN")
            for row in copy.execute("SELECT id, path, relative_path, size FROM image").fetchall():
                path = locate(row, folder)
                if path.parent.name == NOT_ALLOWED:
                    continue
                if files := held_by(folder, path):
                    held.update(files)
                    path = target / path.relative_to(folder)
                copy.execute(
                    "UPDATE image SET path = ?, relative_path = ? WHERE id = ?",
                    (str(path), relative_path(path, target), row["id"]),
                )
            copy.commit()
            if faults := damage(copy):
                raise EvidiaError(f"{folder} was not backed up, as it is damaged: {faults[0]}.")
        copy_held(job, held, folder, draft, folder if linking else _previous(folder, target))
        # After the database: a model is kept before a run names it, so none that the copy names is missed.
        models = Models(database)
        for model_id in models.ids():
            copy_verified(models.folder(model_id), draft / MODELS / model_id)
    return target


def _previous(folder: Path, target: Path) -> Path | None:
    """The dated backup before `target`. One made for an upgrade has links to the originals, not copies."""
    dated = target.parent.glob("[0-9]*") if target.parent == folder / BACKUPS else ()
    return max((each for each in dated if UPGRADE not in each.name), default=None)


def held_by(folder: Path, image: Path) -> list[Path]:
    """The image's files, if it lies in `folder`. A link to a file elsewhere does not."""
    if not image.is_relative_to(folder) or stamp(image) is None:
        return []
    return [
        file
        for file in files_of(image)
        if file.resolve().is_relative_to(folder) and file.relative_to(folder).parts[0].lower() not in _OWN
    ]


def copy_held(job: Job, files: Collection[Path], folder: Path, target: Path, twin: Path | None) -> None:
    """Copy files from `folder` to `target`. One that lies unchanged in `twin` is hard-linked from there."""
    for file in job.each("Copying the project's own images", sorted(files)):
        name, status = file.relative_to(folder), file.stat()
        copy = target / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not (twin and stamp(twin / name) == stamp(file) and _linked(twin / name, copy)):
            copy_file(file, copy)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def images_of(database: Database) -> dict[int, Path]:
    """The path of every image by id, including removed ones."""
    rows = database.rows("SELECT id, path, relative_path, size FROM image")
    return {row["id"]: locate(row, database.folder) for row in rows}


def erase_held(database: Database, image_ids: Collection[int], spared: Iterable[Path]) -> None:
    """Delete a backup's copies of these images, but no file that another image or one of `spared` needs."""
    folder, images = database.folder, images_of(database)
    needed = [*spared, *(path for id, path in images.items() if id not in image_ids)]
    kept = {file for path in needed for file in held_by(folder, path)}
    copies = [file for id in images.keys() & image_ids for file in held_by(folder, images[id])]
    # An image's first file leads to the others, so it goes last: a purge that is stopped can be repeated.
    for file in reversed([each for each in dict.fromkeys(copies) if each not in kept]):
        file.unlink()
        with suppress(OSError):  # Folders bear patients' names too. The backup's own is never empty.
            os.removedirs(file.parent)


def _linked(twin: Path, copy: Path) -> bool:
    if sys.platform == "win32" and not os.access(twin, os.W_OK):
        return False  # A link is as read-only as its file, and Windows would not let a purge delete it.
    try:
        os.link(twin.resolve(), copy)
    except OSError:  # FAT and many shares have no hard links.
        return False
    return True
