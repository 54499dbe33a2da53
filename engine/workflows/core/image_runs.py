"""What the analyses of all image engines share: the request, the plan, the job, and a project's batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from shapely.geometry.base import BaseGeometry

from engine.imaging.source import ImageSource
from engine.jobs import Job
from engine.learning.model_folder import Choice, ModelFolder
from engine.project.entries import ImageEntry, Run
from engine.workflows.core.stored_runs import Recorder, RunPlan, read_plan
from engine.workflows.core.worker_pool import Analysis, Steps, WorkerPool

Model = TypeVar("Model", bound=ModelFolder)
Result = TypeVar("Result")


@dataclass(frozen=True)
class ImageRequest(Generic[Model]):
    """An image to analyse with a model. Each engine adds its own options."""

    path: Path
    choice: Choice[Model]
    mpp: float | None = None  # Overrides the file's.
    region: BaseGeometry | None = None
    finished: frozenset[int] = field(default=frozenset(), kw_only=True)  # Pieces that an earlier run did.


class ImagePlan(RunPlan):
    """What every engine stores of how it analysed an image. Each adds its own fields, and `pieces`."""

    mpp: float | None  # The image's pixel size, as it was then known.
    region: str | None = None  # Hexadecimal WKB, if only part of the image was chosen.
    model: str
    synthetic_image: bool
    synthetic_model: bool
    note: str = ""

    @classmethod
    def for_request(cls, source: ImageSource, request: ImageRequest[Any], **own: Any) -> Self:
        """The plan of a new run. `own` are the engine's fields, and may replace the shared ones."""
        shared = {
            "mpp": request.mpp or source.info.mpp,
            "region": None if request.region is None else request.region.wkb_hex,
            "model": request.choice.model.name,
            "synthetic_image": source.info.synthetic,
            "synthetic_model": request.choice.model.card.synthetic,
            "note": request.choice.note,
        }
        return cls(**shared | own)

    @classmethod
    def of(cls, run: Run) -> Self:
        """The plan that a run was stored with."""
        return read_plan(cls, run)


def analyse(job: Job, steps: Steps, request: ImageRequest[Any]) -> None:
    """The window's job: emit the plan, then a result for each piece that is not finished."""
    for part in steps.analysis(job, request):
        job.emit(part)


def complete_run(job: Job, recorder: Recorder[Any], plan_type: type[ImagePlan], analysis: Analysis) -> Run:
    """Analyse and store what the recorder's run lacks. A run that lacks nothing only becomes the latest."""
    if recorder.run and recorder.run.complete:
        recorder(plan_type.of(recorder.run))
    else:
        recorder.record(analysis(job, recorder.request))
    assert recorder.run is not None
    return recorder.run


def analyse_entries(
    job: Job,
    pool: WorkerPool,
    steps: Steps,
    plan_type: type[ImagePlan],
    entries: Sequence[ImageEntry],
    *,
    recorder_of: Callable[[ImageEntry], Recorder[Any]],
    result_of: Callable[[ImageEntry, Run], Result],
    failed: Callable[[ImageEntry, str], Result],
) -> Iterator[tuple[ImageEntry, Result]]:
    """Complete each image's run, and yield its result. One that fails does not stop the others."""

    def foresee(entry: ImageEntry) -> object:
        recorder = recorder_of(entry)
        return None if recorder.run and recorder.run.complete else recorder.request

    def work(job: Job, entry: ImageEntry, analysis: Analysis) -> Result:
        return result_of(entry, complete_run(job, recorder_of(entry), plan_type, analysis))

    return pool.batch(job, steps, entries, foresee=foresee, work=work, failed=failed)
