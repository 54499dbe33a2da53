"""How a worker comes by a model: where Evidia is installed, on shared storage, or from the coordinator.

A retrained model and a region classifier lie in the project, which workers never open.
"""

import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

from distributed import Worker, WorkerPlugin

from engine.errors import EvidiaError
from engine.learning.model_folder import CARD, STARTERS, WEIGHTS, ModelFolder, open_model
from engine.scratch import scratch_folder

_received: dict[str, Path] = {}  # By the name of the `SentModel`.


def own_copy(model: ModelFolder, sent_as: str) -> Path | None:
    """A folder on this machine with the model's very content."""
    return _received.get(sent_as) or _first_with(model.id, [model.path, STARTERS / model.path.name])


def _first_with(model_id: str, folders: list[Path]) -> Path | None:
    for folder in folders:
        with suppress(EvidiaError, OSError):
            if open_model(folder).id == model_id:
                return folder
    return None


class SentModel(WorkerPlugin):
    """A model's files for every worker, later ones too. One that lacks them keeps them until `teardown`."""

    def __init__(self, model: ModelFolder) -> None:
        self.name, self._path, self._id = f"model-{uuid.uuid4().hex}", model.path, model.id
        self._files = {name: (model.path / name).read_bytes() for name in (CARD, WEIGHTS)}

    def setup(self, worker: Worker) -> None:
        self._cleanup = ExitStack()
        if _first_with(self._id, [self._path]) is None:
            # A model without a name on its card is called by its folder's.
            folder = self._cleanup.enter_context(scratch_folder()) / self._path.name
            folder.mkdir()
            for name, content in self._files.items():
                (folder / name).write_bytes(content)
            if _first_with(self._id, [folder]):  # Unless it was replaced after it had been chosen.
                _received[self.name] = folder

    def teardown(self, worker: Worker) -> None:
        _received.pop(self.name, None)
        self._cleanup.close()
