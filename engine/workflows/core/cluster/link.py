"""The coordinator's connection to a scheduler: tasks go out, outcomes come back, failures become sentences.

Dask runs what its peers send, and tasks name patients' files, so every address must be private.
"""

import ipaddress
import math
import pickle
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from engine.errors import Aborted, EvidiaError
from engine.learning.model_folder import STARTERS, ModelFolder
from engine.workflows.core.cluster.model_copies import SentModel
from engine.workflows.core.cluster.tile_task import Outcome, TileTask, perform, version

_RECOUNT_S = 2.0
_RESTART_S = 20.0  # A worker that is back within this time is not worth a word.
_ADDRESS = re.compile(
    r"(?:(?P<scheme>tcp|tls)://)?(?P<host>[\w.-]+|\[[\w:.%]+\]):(?P<port>[0-9]{1,5})/*", re.IGNORECASE
)


class Link:
    """A connected dask client. `patience` is how many seconds to wait while there is no worker."""

    def __init__(self, client: Client, tell: Callable[[str], None], patience: float = math.inf) -> None:
        self._client, self._tell, self._patience = client, tell, patience
        self._address = client.scheduler.address
        self._workers, self._counted = 0, -math.inf
        self._attended, self._told = time.monotonic(), False
        self._sent: dict[tuple[Path, str], str] = {}  # The name of each model's plugin.

    def close(self) -> None:
        """Have the workers delete the models that they were sent."""
        with suppress(Aborted), self._connected():
            while self._sent:
                self._client.unregister_worker_plugin(self._sent.popitem()[1])

    def check_scheduler(self) -> None:
        """Refuse a scheduler that was reached on the loopback, but listens on the network too."""
        with self._connected():
            _require_private("scheduler", [self._client.scheduler_info()["address"]])

    def wait_for(self, workers: int) -> None:
        with self._connected():
            if (there := len(self._client.nthreads())) < workers:
                self._tell(f"Waiting for workers: {there} of {workers} have joined {self._address}.")
                self._client.wait_for_workers(workers)

    def check_versions(self) -> None:
        """Refuse workers with another Evidia, by name. One that joins later is checked with each task."""
        with self._connected():
            _require_private("worker", self._client.nthreads())
            found = self._client.run(pickle.loads, _call(version), on_error="return")
        for address, theirs in found.items():
            if isinstance(theirs, ImportError | AttributeError):
                raise Aborted(f"The worker {address} does not have Evidia {version()} ({theirs}).")
            if isinstance(theirs, str) and theirs != version():
                raise Aborted(f"This is Evidia {version()}, but the worker {address} has {theirs}.")

    def workers(self) -> int:
        """How many workers there were a moment ago."""
        now = time.monotonic()
        if now - self._counted > _RECOUNT_S:
            if self._workers:
                self._attended = now  # The coordinator may have been busy since it last looked.
            with self._connected():
                _require_private("worker", addresses := self._client.nthreads())
            self._workers, self._counted = len(addresses), now
            if self._workers:
                self._told = False
            elif now - self._attended > self._patience:
                raise Aborted("The workers have stopped and do not start again. The log has details.")
            elif now - self._attended > _RESTART_S and not self._told:
                self._told = True
                self._tell("No worker is running. Waiting for one.")
        return self._workers

    def send(self, tile_task: TileTask, priority: int) -> Future:
        tile_task = replace(tile_task, model_sent_as=self._sent_as(tile_task.request.choice.model))
        key = f"{'survey' if tile_task.bundle is None else 'judge'}-{uuid.uuid4().hex}"
        call = _call(perform, version(), pickle.dumps(tile_task))
        with self._connected():
            return self._client.submit(pickle.loads, call, key=key, priority=priority)

    def _sent_as(self, model: ModelFolder) -> str:
        """Send the workers a model once, unless it came with Evidia."""
        key = model.path, model.id
        if model.path.parent != STARTERS and key not in self._sent:
            try:
                plugin = SentModel(model)
            except OSError as error:
                raise Aborted(f"{model.path}: the model can no longer be read ({error.strerror}).") from None
            self._sent[key] = plugin.name
            with self._connected():
                self._client.register_plugin(plugin)
        return self._sent.get(key, "")

    def receive(self, future: Future) -> Outcome | None:
        """A task's outcome, or None if it is not ready. Raises `KilledWorker` if dask has given up."""
        with self._connected():
            try:
                # Not `result(timeout)`, whose time also runs out in the middle of a transfer.
                return pickle.loads(future.result()) if future.done() else None
            except (ImportError, AttributeError) as error:
                raise Aborted(f"A worker does not have Evidia {version()} ({error}).") from None

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (Aborted, KilledWorker):
            raise
        except Exception as error:
            # While dask tries to reconnect, its calls fail in many ways.
            lost = isinstance(error, OSError | CancelledError | ClosedClientError)
            if lost or self._client.status != "running":
                raise Aborted(f"The connection to the scheduler {self._address} was lost.") from error
            raise


def _require_private(role: str, addresses: Iterable[str]) -> None:
    for address in addresses:
        if not is_private(address):
            raise Aborted(
                f"The {role} {address} listens beyond this machine's loopback without TLS. "
                "Start it with --protocol tls, or with --host 127.0.0.1."
            )


def _call(function: Callable[..., Any], *arguments: object) -> bytes:
    """Bytes that call `function` when unpickled.

    Dask unpickles a task's function in the scheduler, and in the worker's own loop, which a failed import
    would end. With `pickle.loads` for a function, a missing Evidia is an ordinary error of the task.
    """

    class Call:
        def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
            return function, arguments

    return pickle.dumps(Call())


def checked_address(typed: str, default_scheme: str) -> str:
    """Check a typed address without looking it up, and add its scheme so that dask cannot choose another."""
    found = _ADDRESS.fullmatch(typed.strip())
    # Given no address, dask would start a cluster of its own, dashboard and all.
    if not found or int(found["port"]) >= 2**16:
        raise EvidiaError(f"“{typed}” is not a scheduler's address, such as tls://head:8786.")
    scheme = found["scheme"] or ("tls" if default_scheme == "tls" else "tcp")
    place = f"{found['host']}:{found['port']}"
    if not is_private(address := f"{scheme.lower()}://{place}"):
        raise EvidiaError(
            f"{typed}: a scheduler beyond this machine's loopback needs TLS, or file names would travel in "
            f"clear and any peer could run code here. Set it up as the manual says, and give tls://{place}."
        )
    return address


def is_private(address: str) -> bool:
    """Whether an address is encrypted, or is spelled as the loopback."""
    if not (found := _ADDRESS.fullmatch(address)):
        return False
    if found["scheme"] == "tls" or found["host"].lower() == "localhost":
        return True
    try:
        return ipaddress.ip_address(found["host"].strip("[]")).is_loopback
    except ValueError:
        return False
