"""The networks' raw outputs in a project: storing them, and which runs an image's verdicts come from."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from engine.cells.library import CellModel, choose_model, open_cell_model
from engine.cells.perceived import Perception
from engine.cells.reference import ENOUGH_NUCLEI, Reference, pooled, reference_in
from engine.errors import EvidiaError
from engine.learning.model_folder import Choice
from engine.project.entries import ImageEntry, Kind, Run
from engine.project.project import Project
from engine.workflows.cells.analysis import Plan, Request
from engine.workflows.core.service import active_model
from engine.workflows.core.stored_runs import Recorder, why_out_of_date
from engine.workflows.core.versions import Version, runs_at

# Part of every run's key. Raise it when parts are cut, refused or read differently, or a run that is resumed
# or repeated would keep the old ones.
_CUTTING = 2
_MOST_LENDERS = 8


@dataclass(frozen=True)
class CurrentRuns:
    """The runs that an image's verdicts come from, the newest first. All used one model."""

    searches: tuple[Run, ...]  # The whole image, or its regions.
    pointed: tuple[Run, ...]
    project: Project = field(compare=False, repr=False)
    entry: ImageEntry = field(compare=False, repr=False)

    @cached_property
    def reference(self) -> Reference:
        """What the image's nuclei are measured against."""
        return _specimen_reference(self.project, self.entry, self)

    @property
    def newest(self) -> Run:
        return (*self.searches, *self.pointed)[0]


def recorder_for(project: Project, entry: ImageEntry, request: Request) -> Recorder[Request]:
    what = (request.region and request.region.wkb, request.points, request.single)
    depends = (_CUTTING, entry.fingerprint, entry.mpp, request.choice.model.id, what)
    return Recorder(project, entry, replace(request, mpp=entry.mpp), depends)


def serving(project: Project, entry: ImageEntry) -> Choice[CellModel]:
    """The model that would analyse the image now."""
    return choose_model(active_model(project, Kind.CELLS), synthetic=entry.info.synthetic)


def serving_points(project: Project, entry: ImageEntry) -> Choice[CellModel]:
    """The model that judges an added cell: the one that judged its neighbours."""
    runs = current_runs(project, entry)
    if runs and runs.searches:
        return Choice(open_cell_model(project.models.folder(runs.newest.model_id)))
    return serving(project, entry)


def current_runs(project: Project, entry: ImageEntry, then: Version | None = None) -> CurrentRuns | None:
    """The image's current runs, or those of an earlier version.

    Regions add up, as long as file, scale and model stay the same. The whole image replaces them.
    """
    # A run that ended before its first part says nothing, and must not hide an older one.
    runs = [run for run in project.runs.for_image(entry.id) if run.done or run.complete]
    if then:
        runs = runs_at(project, then, Kind.CELLS, runs)
    if not runs:
        return None
    searches = [run for run in runs if not Plan.of(run).pointed]
    newest = (searches or runs)[0]
    searches = [run for run in searches if _basis(run) == _basis(newest)]
    wholes = [run for run in searches if run.complete and Plan.of(run).region is None]
    pointed = [
        run
        for run in runs
        if Plan.of(run).pointed and run.model_id == newest.model_id and not why_out_of_date(entry, run)
    ]
    chosen = tuple(wholes[:1] or searches)
    return CurrentRuns(chosen, tuple(pointed), project, entry) if chosen or pointed else None


def perceptions(project: Project, runs: Sequence[Run]) -> Iterator[Perception]:
    for run in runs:
        for index in sorted(project.runs.finished(run.id)):
            if stored := project.runs.explanation(run.id, index):
                yield Perception.from_bytes(stored)


def _specimen_reference(project: Project, entry: ImageEntry, runs: CurrentRuns) -> Reference:
    """The normal nuclei of an image and, where those are few, of the case's nearest other images."""
    found = _own_reference(project, entry, runs)
    if entry.case_id is None or entry.mpp is None or found.nuclei >= ENOUGH_NUCLEI:
        return found
    for other in project.images.nearest_in_case(entry, _MOST_LENDERS):
        # Another pixel size may be another microscope, and wrong by another factor.
        lent = other.kind is Kind.CELLS and other.mpp == entry.mpp and current_runs(project, other)
        if lent and not why_out_of_date(other, lent.newest):
            with suppress(EvidiaError):  # Damaged results are reported with their own image.
                found = pooled([found, replace(_own_reference(project, other, lent), stained=0)])
        if found.nuclei >= ENOUGH_NUCLEI:
            break
    return found


def _own_reference(project: Project, entry: ImageEntry, runs: CurrentRuns) -> Reference:
    """It is stored with what it depends on, so that a list of images reads no cells."""
    chosen = runs.searches or runs.pointed
    key, basis = f"cells reference {entry.id}", repr([(run.key, run.done) for run in chosen])
    with suppress(KeyError, TypeError):
        return Reference(**project.state.get(key, {})[basis])
    found = reference_in(perceptions(project, chosen))
    with suppress(EvidiaError):  # A project that cannot be written is only slower.
        project.state.put(key, {basis: asdict(found)})
    return found


def _basis(run: Run) -> tuple[object, ...]:
    plan = Plan.of(run)
    return run.model_id, run.fingerprint, plan.mpp, plan.single
