"""The one job contract.

A job is a module-level function whose first argument is a `Job` and whose others are picklable. Through
the `Job` it reports progress, emits typed partial results and learns of a cancel. The window and the
command line run the same functions and differ only in the callbacks.
"""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TypeVar

from engine.errors import Cancelled

T = TypeVar("T")

_REPORT_EVERY_S = 0.1


@dataclass(frozen=True)
class Progress:
    """How far the current stage is. `total` is 0 and `seconds_left` None while they are unknown."""

    stage: str
    done: int
    total: int
    seconds_left: float | None


class Job:
    """A job's link to whoever runs it. `Job()` is silent and never cancelled."""

    def __init__(
        self,
        on_progress: Callable[[Progress], None] = lambda _: None,
        on_partial: Callable[[object], None] = lambda _: None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._on_progress = on_progress
        self._on_partial = on_partial
        self._is_cancelled = is_cancelled
        self._stage = ""
        self._done = self._total = 0
        self._began = self._reported = 0.0

    def begin(self, stage: str, total: int = 0) -> None:
        """Start a stage of `total` similar steps."""
        self.check()
        self._stage, self._done, self._total = stage, 0, total
        self._began = self._reported = time.monotonic()
        self._on_progress(Progress(stage, 0, total, None))

    def step(self, count: int = 1) -> None:
        """Count finished steps, and stop here if cancelled."""
        self._done += count
        now = time.monotonic()
        if now - self._reported >= _REPORT_EVERY_S or self._done == self._total:
            self._reported = now
            left = (now - self._began) / max(self._done, 1) * max(self._total - self._done, 0)
            self._on_progress(Progress(self._stage, self._done, self._total, left if self._total else None))
        self.check()

    def each(self, stage: str, items: Collection[T]) -> Iterator[T]:
        """Run a stage with one step an item."""
        self.begin(stage, len(items))
        for item in items:
            yield item
            self.step()

    def silent(self) -> "Job":
        """A job for one step of this one: it shares the cancel, and reports nothing."""
        return Job(is_cancelled=self._is_cancelled)

    def emit(self, partial: object) -> None:
        """Hand over a finished part of the result."""
        self._on_partial(partial)

    def check(self) -> None:
        if self._is_cancelled():
            raise Cancelled


def time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.0f} s left" if seconds < 90 else f"{seconds / 60:.0f} min left"
