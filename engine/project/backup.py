"""Verified copies of a project, made while it is in use."""

import itertools
from contextlib import closing
from datetime import datetime
from pathlib import Path

from engine.errors import EvidiaError
from engine.project.copying import copy_verified, new_folder
from engine.project.database import Database, connect, damage, explained
from engine.project.layout import BACKUPS, DATABASE, MODELS, inside
from engine.project.models import Models
from engine.project.places import NOT_ALLOWED, locate, relative_path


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


def back_up(database: Database, target: Path) -> Path:
    """Make `target` a project of its own. This runs before a migration, so it must suit every format."""
    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise EvidiaError(f"{target} already exists. Back up to a new or empty folder.")
    if target.is_relative_to(database.folder / MODELS):
        raise EvidiaError(f"{target} is among the project's models. Back up to another folder.")
    with new_folder(target) as draft:
        copy_database(database, draft / DATABASE)
        with explained(f"{database.folder} was not backed up"), closing(connect(draft / DATABASE)) as copy:
            copy.execute("BEGIN")
            for row in copy.execute("SELECT id, path, relative_path, size FROM image").fetchall():
                path = locate(row, database.folder)
                if path.parent.name == NOT_ALLOWED:
                    continue
                copy.execute(
                    "UPDATE image SET path = ?, relative_path = ? WHERE id = ?",
                    (str(path), relative_path(path, target), row["id"]),
                )
            copy.commit()
            if faults := damage(copy):
                raise EvidiaError(f"{database.folder} was not backed up, as it is damaged: {faults[0]}.")
        # After the database: a model is kept before a run names it, so none that the copy names is missed.
        models = Models(database)
        for model_id in models.ids():
            copy_verified(models.folder(model_id), draft / MODELS / model_id)
    return target
