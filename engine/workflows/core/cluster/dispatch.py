"""Keeping workers busy a little ahead of the coordinator, which takes their results in the batch's order.

A result is taken once, whole, however often dask had to run its task. So a worker's death can neither lose
nor double a tile, and what is stored and printed is what one process would give.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from typing import Any, TypeVar

from distributed import Future, KilledWorker

from engine.errors import EvidiaError
from engine.imaging.stamps import FileStamps
from engine.jobs import Job
from engine.workflows.core.cluster.link import Link
from engine.workflows.core.cluster.tile_task import Outcome, TileTask, located, stamp_of
from engine.workflows.core.worker_pool import Analysis, Steps, WorkerPool, while_unchanged

T = TypeVar("T")

AHEAD = 4
"""Images, and bundles of pieces, that are under way for each worker. It bounds the coordinator's memory."""

_POLL_S = 0.02


class Cluster(WorkerPool):
    def __init__(self, link: Link) -> None:
        self._link = link

    def turns(
        self, steps: Steps, items: Iterable[T], foresee: Callable[[T], Any]
    ) -> Iterator[tuple[T, Analysis]]:
        return _Batch(self._link, steps).turns(iter(items), foresee)


@dataclass(eq=False)
class _Task:
    tile_task: TileTask
    future: Future | None = None  # Letting go of it takes the task off the cluster.


@dataclass(eq=False)
class _Image:
    number: int
    request: Any
    survey: _Task
    stamps: FileStamps | None
    surveyed: Outcome | None = None
    tasks: deque[_Task] = field(default_factory=deque)  # Its bundles that have not been taken.

    def settle(self, outcome: Outcome) -> None:
        self.tasks.extend(_Task(replace(self.survey.tile_task, bundle=bundle)) for bundle in outcome.bundles)
        self.surveyed, self.survey.future = replace(outcome, bundles=[]), None


class _Batch:
    def __init__(self, link: Link, steps: Steps) -> None:
        self._link, self._steps = link, steps
        self._images: deque[_Image] = deque()  # In the order in which their results are wanted.
        self._numbers = count()

    def turns(self, items: Iterator[T], foresee: Callable[[T], Any]) -> Iterator[tuple[T, Analysis]]:
        coming: deque[tuple[T, _Image | None]] = deque()
        try:
            while True:
                for item in islice(items, max(0, self._window() - len(coming))):
                    image = None
                    with suppress(Exception):  # It fails again in its turn, and is reported then.
                        if request := foresee(item):
                            image = self._image(request, next(self._numbers))
                            self._images.append(image)
                    coming.append((item, image))
                if not coming:
                    return
                item, image = coming.popleft()
                yield item, partial(self._analysis, image)
                self._drop(image)
        finally:
            while self._images:
                self._drop(self._images[0])

    def _analysis(self, image: _Image | None, job: Job, request: Any) -> Iterator[Any]:
        if image is None or image not in self._images or image.request != request:
            self._drop(image)
            image = self._image(request, -1)
            self._images.appendleft(image)
        yield from while_unchanged(image.stamps, self._parts(job, image))

    def _parts(self, job: Job, image: _Image) -> Generator[Any, None, None]:
        """What `Steps.run` gave on the workers, in its order."""
        path = image.request.path
        try:
            if image.surveyed is None:
                job.begin("Waiting for a worker's results")
                image.settle(self._outcome(job, image, image.survey))
            outcome = image.surveyed
            assert outcome is not None
            if outcome.plan is not None:
                yield outcome.plan
                job.begin("Analysing", outcome.pieces)
            while True:
                for part in outcome.parts:
                    yield part
                    job.step()
                if failure := outcome.failure:  # It names the file as the user did.
                    said = str(failure)
                    raise type(failure)(said.replace(str(path.absolute()), str(path)) if path else said)
                if not image.tasks:
                    return
                outcome = self._outcome(job, image, image.tasks[0])
                image.tasks.popleft()
        finally:
            self._drop(image)

    def _image(self, request: Any, number: int) -> _Image:
        try:
            stamp = request.path and stamp_of(request.path)
        except OSError as error:
            raise EvidiaError(f"{request.path}: the file cannot be read ({error.strerror}).") from None
        survey = _Task(TileTask(self._steps, located(request), stamp))
        return _Image(number, request, survey, request.path and FileStamps(request.path))

    def _drop(self, image: _Image | None) -> None:
        if image is not None and image in self._images:
            self._images.remove(image)
            image.survey.future = image.surveyed = None
            image.tasks.clear()

    def _window(self) -> int:
        return AHEAD * max(1, self._link.workers())

    def _outcome(self, job: Job, image: _Image, task: _Task) -> Outcome:
        """Wait for a task. Dask blames all that were queued on a dead worker, so one is retried alone."""
        with suppress(KilledWorker):
            return self._wait(job, image, task, alone=False)
        task.future = None
        for other in self._images:
            for each in (other.survey, *other.tasks):
                if each.future is not None and not each.future.done():
                    each.future = None
        try:
            return self._wait(job, image, task, alone=True)
        except KilledWorker:
            raise EvidiaError(
                f"{image.request.path or 'The table'}: every worker that tried it died. The file may be "
                "damaged, or need more memory than a worker has."
            ) from None

    def _wait(self, job: Job, image: _Image, task: _Task, *, alone: bool) -> Outcome:
        future = self._send(image, task)
        while True:
            job.check()
            window = self._window()  # It also notices that no worker is left.
            if not alone:
                self._send_ahead(window, task)
            if outcome := self._link.receive(future):
                return outcome
            time.sleep(_POLL_S)

    def _send_ahead(self, room: int, awaited: _Task) -> None:
        """Send every survey, and the first `room` bundles up to an image that is not yet surveyed."""
        for image in self._images:
            if image.surveyed is None:
                future = self._send(image, image.survey)
                ready = room and image.survey is not awaited and future.status == "finished"
                with suppress(KilledWorker):  # It is seen to in its turn.
                    if ready and (outcome := self._link.receive(future)):
                        image.settle(outcome)
            if image.surveyed is None:
                room = 0
            for task in list(islice(image.tasks, room)):
                self._send(image, task)
                room -= 1

    def _send(self, image: _Image, task: _Task) -> Future:
        if task.future is None:
            task.future = self._link.send(task.tile_task, -image.number)
        return task.future
