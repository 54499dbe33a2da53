"""The project's copies of the models that it used, so that an old result can still be explained."""

import re
from pathlib import Path

from engine.errors import EvidiaError
from engine.learning.model_folder import CARD, WEIGHTS
from engine.project.copying import copy_verified, new_folder
from engine.project.database import Database
from engine.project.layout import MODELS, inside

_ID = re.compile("[0-9a-f]{1,128}")


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    def ids(self) -> list[str]:
        """The ids of the models that have been copied in."""
        folders = inside(self._database.folder, MODELS).glob("*")
        return sorted(path.name for path in folders if _ID.fullmatch(path.name))

    def keep(self, model_id: str, source_folder: Path) -> Path:
        """Copy a model into the project, unless it is there already."""
        target = self.folder(model_id)
        if not target.is_dir():
            self._database.require_writer()
            if not source_folder.is_dir():
                raise EvidiaError(f"{source_folder} is not a model's folder.")
            with new_folder(target) as draft:
                copy_verified(source_folder, draft, (CARD, WEIGHTS))
        return target

    def folder(self, model_id: str) -> Path:
        """The folder for a model's copy, which may not exist."""
        if not _ID.fullmatch(model_id):
            raise EvidiaError(f"{self._database.folder} names a model {model_id!r}, which is not a model id.")
        folder = inside(inside(self._database.folder, MODELS), model_id)
        for path in folder.rglob("*"):
            inside(path.parent, path.name)
        return folder
