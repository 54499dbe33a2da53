"""What a worker does: survey an image, or judge some of its pieces. It writes nothing."""

import hashlib
import os
import pickle
import socket
import threading
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import engine
from engine.errors import Aborted, EvidiaError, explain
from engine.imaging.address import file_of
from engine.jobs import Job
from engine.workflows.core.cluster.model_copies import own_copy
from engine.workflows.core.worker_pool import Steps, Survey

_ENDS = 2**16

# A process loads one copy of a model, however many threads its worker was started with.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class TileTask:
    steps: Steps
    request: Any  # With absolute paths.
    stamp: str | None  # Of the file, as the coordinator sees it.
    bundle: bytes | None = None  # Pickled pieces from the survey; None asks for the survey.
    model_sent_as: str = ""


@dataclass
class Outcome:
    plan: Any = None  # From a survey, as are `pieces` and `bundles`.
    pieces: int = 0
    bundles: list[bytes] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)
    failure: EvidiaError | None = None  # What stopped it after `parts`.


def stamp_of(path: Path) -> str:
    """A quick digest of a file's size and ends, to tell it from another with the same path elsewhere."""
    with file_of(path).open("rb") as file:
        size, start = os.fstat(file.fileno()).st_size, file.read(_ENDS)
        file.seek(max(0, size - _ENDS))
        return hashlib.sha256(size.to_bytes(8) + start + file.read()).hexdigest()


def version() -> str:
    return engine.__version__


def perform(expected: str, tile_task: bytes) -> bytes:
    """Run a task, and return its pickled `Outcome`. That holds any failure, so dask logs no file name."""
    outcome = Outcome()
    try:
        if version() != expected:  # Before unpickling, which another version might not survive.
            raise Aborted(f"This is Evidia {expected}, but {_worker()} has {version()}.")
        with _one_at_a_time:
            _perform(pickle.loads(tile_task), outcome)
    except Exception as error:
        outcome.failure = error if isinstance(error, Aborted) else EvidiaError(explain(error))
    return pickle.dumps(outcome)


def _perform(tile_task: TileTask, outcome: Outcome) -> None:
    request, size = tile_task.request, tile_task.steps.per_task
    if tile_task.stamp:
        _check_file(request.path, tile_task.stamp)
    model = request.choice.model
    if (folder := own_copy(model, tile_task.model_sent_as)) is None:
        raise Aborted(f"{model.path}: {_worker()} does not have this model, or it has just changed.")
    request = _with_model_in(folder, request)
    steps = replace(tile_task.steps, load=partial(_load, tile_task.steps, model.name))
    given = None if tile_task.bundle is None else pickle.loads(tile_task.bundle)
    with closing(steps.run(Job(), request, given)) as parts:
        for part in parts:
            if not isinstance(part, Survey):
                outcome.parts.append(part)
                continue
            outcome.plan, outcome.pieces = part.plan, len(part.pieces)
            if outcome.pieces > size:  # Fewer are judged here and now, so that a photograph is decoded once.
                starts = range(0, outcome.pieces, size)
                outcome.bundles = [pickle.dumps(part.pieces[at : at + size]) for at in starts]
                return


def _check_file(path: Path, stamp: str) -> None:
    advice = "Every machine must see the images under the same paths."
    try:
        found = stamp_of(path)
    except OSError as error:
        raise EvidiaError(f"{path}: {_worker()} cannot read it ({error.strerror}). {advice}") from None
    if found != stamp:
        raise EvidiaError(f"{path}: it has just changed, or {_worker()} has another file there. {advice}")


def _load(steps: Steps, name: str, folder: Path, model_id: str) -> Any:
    try:
        return steps.load(folder, model_id)
    except EvidiaError as error:
        raise Aborted(f"{name} does not run on {_worker()}. {error}") from None


def _worker() -> str:
    return f"the worker on {socket.gethostname()}"


def located(request: Any) -> Any:
    """The request with paths that hold from any working folder."""
    request = replace(request, path=request.path and request.path.absolute())
    return _with_model_in(request.choice.model.path.absolute(), request)


def _with_model_in(folder: Path, request: Any) -> Any:
    return replace(request, choice=replace(request.choice, model=replace(request.choice.model, path=folder)))
