"""Connecting to a scheduler, or starting one with its workers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import dask
import distributed
from dask.system import CPU_COUNT

from engine.errors import EvidiaError
from engine.workflows.core.cluster.dispatch import Cluster
from engine.workflows.core.cluster.link import Link, checked_address
from engine.workflows.core.cluster.local import local_cluster, quieten_dask

_RESTART_S = 120


@contextmanager
def connect(
    workers: int | None, scheduler: str | None, tell: Callable[[str], None], timeout: float
) -> Iterator[Cluster]:
    quieten_dask()
    with ExitStack() as stack:
        if scheduler is None:
            cluster = stack.enter_context(local_cluster(_affordable(workers or 1)))
            link = Link(
                stack.enter_context(distributed.Client(cluster, set_as_default=False)), tell, _RESTART_S
            )
        else:
            address = checked_address(scheduler, dask.config.get("distributed.comm.default-scheme"))
            try:
                # With `direct_to_workers`, which dask's configuration may set, it would call other addresses.
                client = distributed.Client(
                    address, timeout=timeout, set_as_default=False, direct_to_workers=False
                )
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                cause = str(error.__cause__ or error).partition("\n")[0]
                raise EvidiaError(
                    f"{scheduler}: no scheduler could be reached there. Check the address, that it runs, "
                    f"and the TLS settings ({cause})."
                ) from None
            link = Link(stack.enter_context(client), tell)
            link.check_scheduler()
            link.wait_for(workers or 0)
            link.check_versions()
        stack.callback(link.close)
        yield Cluster(link)


def _affordable(workers: int) -> int:
    """Refuse so many workers that a mistyped number would exhaust the machine."""
    if workers > (most := max(8, 2 * CPU_COUNT)):
        raise EvidiaError(f"--workers {workers} is too many for {CPU_COUNT} cores; the limit is {most}.")
    return workers
