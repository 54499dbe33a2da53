"""A scheduler and worker processes on this machine, for the length of one command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Nanny, Scheduler, Security, SpecCluster, Worker

from engine.folders import start_log
from engine.scratch import scratch_folder

_LOOPBACK = "127.0.0.1"
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def quieten_dask() -> None:
    """Send dask's warnings to the log, and nothing to standard error."""
    for name in ("distributed", "distributed.client", "distributed.gc", "tornado", "tornado.application"):
        logger = logging.getLogger(name)
        logger.handlers.clear()
        logger.propagate = True
        logger.setLevel(logging.WARNING)


class _Scheduler(Scheduler):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Even with no dashboard, dask would serve its logs and state to every user of the machine."""


class _Worker(Worker):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        start_log()
        quieten_dask()
        super().__init__(*arguments, **options)

    def start_http_server(self, *_: Any, **__: Any) -> None:
        """As for the scheduler."""


@contextmanager
def local_cluster(workers: int) -> Iterator[SpecCluster]:
    """Start a cluster whose peers need a key made for this run, as other users can reach the loopback."""
    environment = dict.fromkeys(_THREAD_COUNTS, max(1, CPU_COUNT // workers))
    settings = {
        # Dask has glibc hand back freed memory at once, which makes every tile fault its pages in again.
        "distributed.nanny.pre-spawn-environ": environment | {"MALLOC_TRIM_THRESHOLD_": None},
        "distributed.worker.profile.enabled": False,
        "distributed.scheduler.allowed-failures": 1,
        # Or a worker that takes 15 s to start again, or is killed twice in that time, is given up for good.
        "distributed.deploy.lost-worker-timeout": "52 weeks",
    }
    security = Security.temporary()
    place = {"host": _LOOPBACK, "protocol": "tls", "security": security}
    options = {"worker_class": _Worker, "nthreads": 1, "memory_limit": 0}
    with (
        scratch_folder() as scratch,
        dask.config.set(settings, temporary_directory=str(scratch)),
        SpecCluster(
            {number: {"cls": Nanny, "options": place | options} for number in range(workers)},
            {"cls": _Scheduler, "options": place | {"port": 0, "dashboard": False}},
            security=security,
        ) as cluster,
    ):
        yield cluster
