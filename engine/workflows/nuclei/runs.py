"""Counts that are kept in a project: the person's choices, resuming, and reading a corrected run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError
from shapely.geometry.base import BaseGeometry

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.project.annotation import Annotation
from engine.project.entries import ImageEntry, Kind, Run
from engine.project.project import Project
from engine.workflows.core.image_runs import analyse_entries
from engine.workflows.core.service import Line, active_model
from engine.workflows.core.stored_runs import (
    PieceDone,
    Recorder,
    RunPlan,
    earns_ok,
    named_region,
    why_out_of_date,
)
from engine.workflows.core.versions import Version, runs_at
from engine.workflows.core.worker_pool import IN_PROCESS, WorkerPool
from engine.workflows.nuclei.analysis import STEPS, Plan, Request, TileDone, choose_model
from engine.workflows.nuclei.corrections import corrected
from engine.workflows.nuclei.count import Choices, Count, failure_line

CHOICES = "nuclei choices"

# Part of every run's key. Raise it when nuclei are found or measured differently, or a run would mix both.
_METHOD = 1


def choices_of(project: Project, entry: ImageEntry) -> Choices:
    try:
        return Choices.model_validate(project.choices.get(entry.id, CHOICES, {}))
    except ValidationError:
        raise EvidiaError(
            f"{entry.name}: its settings for nuclei are damaged or need a newer Evidia."
        ) from None


def keep_choices(project: Project, entry: ImageEntry, choices: Choices) -> None:
    if choices != choices_of(project, entry):
        project.choices.put(entry.id, {CHOICES: choices.model_dump(mode="json")}, f"Count {choices.words}")


class _Recorder(Recorder[Request]):
    """It takes an immunostain out of Tissue, whose model knows only H&E, unless it has verdicts there."""

    def record(self, parts: Iterable[RunPlan | PieceDone]) -> None:
        super().record(map(self._noticing, parts))

    def _noticing(self, part: RunPlan | PieceDone) -> RunPlan | PieceDone:
        is_new_immunostain = isinstance(part, Plan) and part.is_immunostain and self.run is None
        if is_new_immunostain and not self._project.verdicts.all(Kind.TISSUE, self._entry.id):
            self._project.images.set_kind([self._entry.id], Kind.NUCLEI)
        return part


def recorder_for(
    project: Project, entry: ImageEntry, region: BaseGeometry | None = None, model: str | Path | None = None
) -> Recorder[Request]:
    """With the image's stored choices, and by default the project's model."""
    choice, asked = choose_model(model or active_model(project, Kind.NUCLEI)), choices_of(project, entry)
    request = Request(entry.path, choice, entry.mpp, region, asked.stain, asked.estimate_stains)
    depends = (Kind.NUCLEI.value, _METHOD, entry.fingerprint, entry.mpp, choice.model.id)
    recorder = _Recorder(
        project, entry.for_engine(Kind.NUCLEI), request, (*depends, str(asked.stain), asked.estimate_stains)
    )
    if recorder.run:
        recorder.request = replace(recorder.request, plan=Plan.of(recorder.run))
    return recorder


def request_of(project: Project, count: Count) -> Request:
    """For `outline_at`, with the model and the stains of the count."""
    choice = choose_model(project.models.folder(count.run.model_id))
    return Request(count.entry.path, choice, count.entry.mpp, plan=count.plan)


def standing_run(project: Project, entry: ImageEntry, then: Version | None = None) -> Run | None:
    """The newest, unless an older one of its model fits the pixel size and the stain that are now set."""
    runs = project.runs.for_image(entry.id, Kind.NUCLEI)
    runs = runs_at(project, then, Kind.NUCLEI, runs) if then else runs
    fitting = (run for run in runs if run.model_id == runs[0].model_id and not why_stale(project, entry, run))
    return next(fitting, runs[0]) if runs else None


def why_stale(project: Project, entry: ImageEntry, run: Run) -> str | None:
    asked = choices_of(project, entry)
    same = (run.plan.get("stain"), run.plan.get("estimate_stains")) == (asked.stain, asked.estimate_stains)
    cause = why_out_of_date(entry, run, project.images.state(entry))
    return cause or (None if same else "Out of date: the choice of stain has changed since.")


def read_count(project: Project, entry: ImageEntry, then: Version | None = None) -> Count | None:
    entry, run = entry.for_engine(Kind.NUCLEI), standing_run(project, entry, then)
    if run is None:
        return None
    done = (
        TileDone.read(row, project.runs.explanation(run.id, row.index)) for row in project.runs.tiles(run.id)
    )
    choices, stale = choices_of(project, entry), why_stale(project, entry, run)
    count = Count.of(Plan.of(run), choices, earns_ok(project, run), done, stale=stale, entry=entry, run=run)
    return with_corrections(project, count)


def with_corrections(project: Project, count: Count) -> Count:
    """As the project has them now. No tile is read."""
    return corrected(count, project.verdicts.all(Kind.NUCLEI, count.entry.id))


def counted_regions(project: Project, count: Count) -> list[tuple[str, Annotation]]:
    """The image's annotated areas whose tiles have all been counted, each with a name."""
    areas = named_areas(project.annotations.load(count.entry.id))
    return [(name, area) for name, area in areas if count.plan.section and count.covers(area.geometry)]


def named_areas(annotations: Sequence[Annotation]) -> list[tuple[str, Annotation]]:
    areas = (each for each in annotations if each.geometry.area)
    return [(each.name or f"{each.label or 'Region'} {number}", each) for number, each in enumerate(areas, 1)]


def lines_of(project: Project, count: Count) -> Iterator[Line]:
    """The whole image, and each region. Tiles that were counted only for a region's sake are no result."""
    entry, regions = count.entry, counted_regions(project, count)
    if count.complete or not regions:
        yield count.result().line(entry.path, image=entry.name)
    for name, area in regions:
        yield count.result(area.geometry).line(entry.path, name, image=entry.name)


def analyse_project(
    job: Job,
    project: Project,
    entries: Sequence[ImageEntry],
    model: str | Path | None = None,
    within: str | None = None,
    pool: WorkerPool = IN_PROCESS,
) -> Iterator[Line]:
    """A line for each image or, with `within`, for its annotations of that class or name together."""
    choose_model(model)  # A wrong name is said once, and not for each image.

    def result_of(entry: ImageEntry, _run: Run) -> Line:
        count = read_count(project, entry)
        assert count is not None
        return count.result(named_region(project, entry, within)).line(entry.path, within, image=entry.name)

    analysed = analyse_entries(
        job,
        pool,
        STEPS,
        Plan,
        entries,
        recorder_of=lambda entry: recorder_for(project, entry, named_region(project, entry, within), model),
        result_of=result_of,
        failed=lambda entry, cause: failure_line(entry.path, cause, image=entry.name),
    )
    return (line for _, line in analysed)
