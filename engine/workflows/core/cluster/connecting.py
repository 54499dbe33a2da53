"""The workers of `--workers` and `--scheduler`. Without either, dask is not imported and no port opened."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from engine.errors import EvidiaError
from engine.workflows.core.worker_pool import IN_PROCESS, WorkerPool

CONNECT_S = 30


@contextmanager
def connected(
    workers: int | None, scheduler: str | None, tell: Callable[[str], None]
) -> Iterator[WorkerPool]:
    """The pool to analyse with. With a scheduler, `workers` is how many to wait for; else, to start."""
    if workers is None and scheduler is None:
        yield IN_PROCESS
        return
    if not all(map(find_spec, ("distributed", "cryptography"))):
        raise EvidiaError(
            "--workers and --scheduler need Evidia's `cluster` extra, which is not installed. Add it with "
            "`pip install distributed cryptography`."
        )
    from engine.workflows.core.cluster import clients

    with clients.connect(workers, scheduler, tell, CONNECT_S) as pool:
        yield pool
