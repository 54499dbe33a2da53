"""Analyses that are kept in a project: which model runs, resuming, and whether a result still holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.imaging.tiling import area_of
from engine.jobs import Job
from engine.learning.model_folder import ModelFolder
from engine.learning.verdict import best_guess
from engine.project.entries import ImageEntry, Kind, Run, TileRow
from engine.project.project import Project
from engine.status import Status
from engine.tissue.library import Choice, choose_model
from engine.workflows.core.image_runs import analyse_entries
from engine.workflows.core.service import Line, active_model, entries_of
from engine.workflows.core.stored_runs import Recorder, earns_ok, named_region, why_out_of_date
from engine.workflows.core.validation import WITHDRAWN, earned_here
from engine.workflows.core.versions import Setup, Version, runs_at, version
from engine.workflows.core.worker_pool import IN_PROCESS, WorkerPool
from engine.workflows.tissue.analysis import STEPS, Request
from engine.workflows.tissue.findings import Finding, Plan, summarise
from engine.workflows.tissue.regions import stored_regions

# Part of every run's key. Raise one when tiles are cut differently, or a resumed run would mix two grids.
_SLIDE_TILING, _PHOTOGRAPH_TILING = 1, 2


@dataclass(frozen=True)
class ImageFinding:
    entry: ImageEntry
    finding: Finding

    def line(self, explain: bool = False) -> Line:
        row = {"path": self.entry.path, "image": self.entry.name, **self.finding.as_row()}
        return self.finding.line(self.entry.path, row, explain)


@dataclass(frozen=True)
class StoredAnalysis:
    """A run with its tiles, and all that its finding depends on."""

    run: Run
    plan: Plan
    rows: Sequence[TileRow]
    stale: str | None  # Why it no longer holds.

    def finding(self) -> Finding:
        finding = summarise(self.plan, sorted(self.rows, key=lambda row: row.index))
        if self.stale is None:
            return finding
        return replace(finding, status=Status.REVIEW, notes=(self.stale, *finding.notes), in_doubt=True)


def field_of_view(project: Project, model: ModelFolder) -> float | None:
    """The field of view in µm, if the user has overridden the card's."""
    return version(project).setup.fields.get(model.id)


def recorder_for(
    project: Project, entry: ImageEntry, choice: Choice, field: float | None, region: BaseGeometry | None
) -> Recorder[Request]:
    field = field if entry.mpp else None
    tiling = _SLIDE_TILING if entry.info.is_slide else _PHOTOGRAPH_TILING
    depends = (tiling, entry.fingerprint, entry.mpp, choice.model.id, field, region and region.wkb)
    return Recorder(project, entry, Request(entry.path, choice, entry.mpp, region, field), depends)


def analyse_project(
    job: Job,
    project: Project,
    entries: Sequence[ImageEntry],
    model: str | Path | None = None,
    within: str | None = None,
    pool: WorkerPool = IN_PROCESS,
) -> Iterator[ImageFinding]:
    """Analyse and store the images. With `within`, only annotations of that class or name are analysed."""
    asked = model or active_model(project, Kind.TISSUE)
    choices = {synthetic: choose_model(asked, synthetic=synthetic) for synthetic in (False, True)}

    def recorder_of(entry: ImageEntry) -> Recorder[Request]:
        choice, region = choices[entry.info.synthetic], named_region(project, entry, within)
        return recorder_for(project, entry, choice, field_of_view(project, choice.model), region)

    def finding_of(entry: ImageEntry, run: Run) -> ImageFinding:
        return _image_finding(project, entry, read_analysis(project, entry, run))

    def failed(entry: ImageEntry, cause: str) -> ImageFinding:
        return ImageFinding(entry, Finding(Status.ERROR, notes=(cause,)))

    for _, found in analyse_entries(
        job, pool, STEPS, Plan, entries, recorder_of=recorder_of, result_of=finding_of, failed=failed
    ):
        yield found


def results(project: Project, then: Version | None = None) -> list[ImageFinding]:
    """The finding of each image that has one, as it stands or under an earlier version."""
    analyses = ((each, standing_analysis(project, each, then)) for each in entries_of(project, Kind.TISSUE))
    return [_image_finding(project, entry, analysis) for entry, analysis in analyses if analysis]


def _image_finding(project: Project, entry: ImageEntry, analysis: StoredAnalysis) -> ImageFinding:
    regions = stored_regions(project, analysis.run, analysis.plan, analysis.rows)
    return ImageFinding(entry, replace(analysis.finding(), regions=regions))


def standing_run(project: Project, newest_first: Sequence[Run], setup: Setup | None = None) -> Run:
    """The run that speaks for an image.

    It is the newest, except that a look at a part hides neither a positive finding nor the whole image's.
    """

    def basis(run: Run) -> tuple[object, ...]:
        return run.model_id, run.fingerprint, run.plan.get("mpp"), run.plan.get("field")

    def is_whole(run: Run) -> bool:
        return run.complete and not run.plan.get("region")

    def weight(run: Run) -> tuple[bool, bool]:
        calls = (best_guess(tile.probabilities) for tile in judged_tiles(project, run, setup))
        return run.plan.get("positive") in calls, is_whole(run)

    newest = newest_first[0]
    alike = [run for run in newest_first if basis(run) == basis(newest)]
    replaced = [run for run in alike if not run.plan.get("region")][1:]
    rivals = [run for run in alike if run not in replaced]
    return newest if is_whole(newest) or len(rivals) == 1 else max(rivals, key=weight)


def run_of(project: Project, entry: ImageEntry) -> Run | None:
    """The image's standing run, if it has been analysed."""
    stored = project.runs.for_image(entry.id)
    return standing_run(project, stored) if stored else None


def standing_analysis(
    project: Project, entry: ImageEntry, then: Version | None = None
) -> StoredAnalysis | None:
    """The image's analysis as it stands, or under an earlier version."""
    stored, setup = project.runs.for_image(entry.id), then.setup if then else None
    stored = runs_at(project, then, Kind.TISSUE, stored) if then else stored
    return read_analysis(project, entry, standing_run(project, stored, setup), setup) if stored else None


def judged_tiles(project: Project, run: Run, setup: Setup | None = None) -> list[TileRow]:
    return plan_of(project, run, setup).judged(
        [tile for tile in project.runs.tiles(run.id) if tile.probabilities]
    )


def plan_of(project: Project, run: Run, setup: Setup | None = None) -> Plan:
    """A run's plan, with the rules and parameters of a `setup` or of the one in force."""
    plan = Plan.of(run).model_copy(update={"earns_ok": earns_ok(project, run)})
    if plan.accuracy is not None:
        from engine.workflows.tissue.knowledge import with_rules  # The window opens without the rules.

        plan = with_rules(project, plan, setup or version(project).setup)
    here = earned_here(project, Kind.TISSUE, run, setup)
    return plan if here is None else plan.model_copy(update={"earns_ok": here, "unearned": WITHDRAWN})


def same_tiles(areas: shapely.STRtree, box: Box) -> list[int]:
    """The numbers of the areas that count as the same tile as `box`: they share over half of their union."""
    area = area_of(box)
    near = ((at, areas.geometries[at]) for at in areas.query(area).tolist())
    return [at for at, other in near if (area & other).area > (area | other).area / 2]


def read_analysis(
    project: Project, entry: ImageEntry, run: Run, setup: Setup | None = None
) -> StoredAnalysis:
    """Read a run's tiles, and check it against an earlier version's `setup` or the one in force."""
    stale = why_out_of_date(entry, run, project.images.state(entry))
    if stale is None and not (setup or version(project).setup).has_field_of(run):
        stale = "Out of date: the field of view has changed since."
    plan = plan_of(project, run, setup)
    return StoredAnalysis(run, plan, plan.judged(project.runs.tiles(run.id)), stale)
