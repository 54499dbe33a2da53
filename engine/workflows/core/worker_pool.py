"""The one runner of analyses. Its executor is this process, or a cluster's workers."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from engine.errors import Cancelled, explain
from engine.imaging.specimen import open_specimen
from engine.imaging.stamps import FileStamps
from engine.jobs import Job

T = TypeVar("T")
R = TypeVar("R")

Analysis = Callable[[Job, Any], Iterator[Any]]
"""For an engine's request: its plan, then a result for each piece that is not finished, in order."""


@dataclass(frozen=True)
class Survey:
    plan: Any
    pieces: Sequence[Any]  # Those that are not finished.


@dataclass(frozen=True)
class Steps:
    """An engine's analysis of one request, in steps that machines can share.

    A request has a `choice` of model, and the `path` of the image that the steps are given as an
    `ImageSource`. One that carries its own data has None for both the path and the source.
    """

    survey: Callable[[Job, Any, Any], tuple[Any, Sequence[Any]]]  # The plan, and the pieces left.
    load: Callable[[Path, str], Any]  # The model with this folder and id.
    work: Callable[[Job, Any, Any, Any, Sequence[Any]], Iterator[Any]]  # A result for each piece.
    per_task: int  # Pieces that a worker is given at once: some seconds' work.

    def run(self, job: Job, request: Any, pieces: Sequence[Any] | None = None) -> Generator[Any, None, None]:
        """Yield a `Survey`, unless the `pieces` are given, and then each piece's result."""
        with open_specimen(request.path) if request.path else nullcontext() as source:
            if pieces is None:
                plan, pieces = self.survey(job, source, request)
                yield Survey(plan, pieces)
            if pieces:
                job.begin("Loading the model")
                model = self.load(request.choice.model.path, request.choice.model.id)
                yield from self.work(job, model, source, request, pieces)

    def analysis(self, job: Job, request: Any) -> Iterator[Any]:
        """The `Analysis` that runs in this process."""
        yield from while_unchanged(request.path and FileStamps(request.path), self.run(job, request))


def while_unchanged(stamps: FileStamps | None, parts: Generator[Any, None, None]) -> Iterator[Any]:
    """Yield the plan and the results until the file changes, so that no run mixes two files."""
    with closing(parts):
        for part in parts:
            if stamps:
                stamps.check()
            yield part.plan if isinstance(part, Survey) else part


class WorkerPool:
    """Runs analyses in this process. A cluster overrides `turns`."""

    def turns(
        self, steps: Steps, items: Iterable[T], foresee: Callable[[T], Any]
    ) -> Iterator[tuple[T, Analysis]]:
        """Each item in order, with the function that analyses it.

        `foresee` gives the request that an item is going to make, so that a cluster can work ahead. None
        stands for no request. If it fails or guesses wrong, only time is lost.
        """
        for item in items:
            yield item, steps.analysis

    def batch(
        self,
        job: Job,
        steps: Steps,
        items: Sequence[T],
        *,
        foresee: Callable[[T], Any],
        work: Callable[[Job, T, Analysis], R],
        failed: Callable[[T, str], R],
        stage: str | None = None,
    ) -> Iterator[tuple[T, R]]:
        """Yield each item with the result of `work`, or of `failed` with the cause. The rest go on.

        With a `stage`, progress counts the items. Without one, each item reports its own.
        """
        if stage:
            job.begin(stage, len(items))
        for item, analysis in self.turns(steps, items, foresee):
            try:
                job.check()
                result = work(job.silent() if stage else job, item, analysis)
            except (Cancelled, BrokenPipeError):  # Nobody reads the output any more.
                raise
            except Exception as error:
                result = failed(item, explain(error))
            yield item, result
            if stage:
                job.step()


IN_PROCESS = WorkerPool()
