"""A spawned process that runs jobs, so that torch is never loaded beside the window. No Qt here."""

import contextlib
import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

from engine.errors import Cancelled, EvidiaError, explain
from engine.folders import start_log
from engine.interpreter import collect_less
from engine.jobs import Job, Progress

log = logging.getLogger(__name__)

_POLL_S = 0.05
_GRACE_S = 15.0  # A job that ignores a cancel for this long is ended with its process.


class Worker:
    """A worker process, which is started when first needed, and again after it has died."""

    def __init__(self, name: str, niceness: int) -> None:
        self._name, self._niceness = name, niceness
        self._closed = False
        self._link: tuple[BaseProcess, Any] | None = None

    @property
    def pid(self) -> int | None:
        return self._link[0].pid if self._link else None

    def run(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        on_progress: Callable[[Progress], None],
        on_partial: Callable[[Any], None],
        is_cancelled: Callable[[], bool],
    ) -> Any:
        """Call `function(job, *arguments)` in the process, and wait. It returns or raises as the job did."""
        pipe = self._pipe()
        self._send(pipe, (function, arguments))
        deadline = None
        try:
            while True:
                if deadline is None and is_cancelled():
                    deadline = time.monotonic() + _GRACE_S
                    self._send(pipe, None)
                if deadline is not None and time.monotonic() > deadline:
                    raise Cancelled
                kind, value = self._receive(pipe)
                if kind == "progress":
                    on_progress(value)
                elif kind == "partial":
                    on_partial(value)
                elif kind is not None:
                    break
        except BaseException:
            self.end()  # It is still in mid-job, and would answer the next one with this one's events.
            raise
        if kind == "done":
            return value
        raise Cancelled if kind == "cancelled" else EvidiaError(value)

    def kill(self) -> None:
        """Stop for good, from any thread. Jobs write only whole files, so none is left half done."""
        self._closed = True
        if link := self._link:
            link[0].kill()

    def end(self) -> None:
        if link := self._link:
            self._link = None
            link[0].kill()
            link[0].join()
            link[1].close()

    def _pipe(self) -> Any:
        if self._link and not self._link[0].is_alive():
            self.end()
        if self._link is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_serve, args=(theirs, self._niceness), name=self._name, daemon=True
            )
            process.start()
            theirs.close()
            self._link = process, ours
            # Until it has taken its end of the pipe, sending a large job could block for ever on Windows.
            while not self._closed and self._receive(ours)[0] != "ready":
                pass
        if self._closed:
            raise Cancelled
        return self._link[1]

    def _send(self, pipe: Connection, message: object) -> None:
        with contextlib.suppress(OSError):  # If it has died, receiving says so.
            pipe.send(message)

    def _receive(self, pipe: Connection) -> tuple[str | None, Any]:
        try:
            is_alive = self._link is not None and self._link[0].is_alive()
            if pipe.poll(_POLL_S):
                return pipe.recv()
            if not is_alive:  # On Windows the pipe of a process that died as it started is never closed.
                raise EOFError
            return None, None
        except (EOFError, OSError):
            if self._closed:
                raise Cancelled from None
            log.error("The %s process died", self._name)
            raise EvidiaError(
                "The engine stopped, perhaps for lack of memory. Finished work is kept; try again."
            ) from None


def _serve(pipe: Connection, niceness: int) -> None:
    start_log()
    collect_less()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C in a terminal is the window's to handle.
    if sys.platform != "win32":
        os.nice(niceness)
    else:
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    with contextlib.suppress(EOFError, OSError):  # The window has gone.
        pipe.send(("ready", None))
        while True:
            if request := pipe.recv():  # None is a cancel that came after its job had ended.
                pipe.send(_attempt(pipe, *request))


def _attempt(pipe: Connection, function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[str, Any]:
    # Whatever waits in the pipe during a job is a cancel, or the end of the window.
    job = Job(lambda now: pipe.send(("progress", now)), lambda part: pipe.send(("partial", part)), pipe.poll)
    try:
        return "done", function(job, *arguments)
    except Cancelled:
        return "cancelled", None
    except Exception as error:
        return "failed", explain(error)
