"""An image's verdicts, derived from its raw outputs under the rules and parameters in force."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, tee

import numpy as np
import shapely
from numpy.typing import NDArray

from engine.box import Box
from engine.cells.library import CellModel, open_cell_model
from engine.cells.perceived import Outline, Perception, Point, ScaleTrust
from engine.cells.reference import Reference, pooled, reference_in, related
from engine.cells.verdicts import NOT_VALIDATED, Judge, Verdict
from engine.imaging.tiling import area_of, box_of
from engine.learning.preparation import Preparation, refusal_sentence
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.project import Project
from engine.words import counted
from engine.workflows.cells.analysis import USUAL_MPP, Plan
from engine.workflows.cells.knowledge import CELL_KNOWLEDGE, project_knowledge
from engine.workflows.cells.runs import CurrentRuns, perceptions
from engine.workflows.cells.wording import set_sentence
from engine.workflows.core.stored_runs import why_out_of_date
from engine.workflows.core.validation import earned_here
from engine.workflows.core.versions import Setup

_SAME_WITHIN = 2.0  # µm: one nucleus, found in two regions that overlap.
_TRUSTED_SHARE = 0.75  # Of an image's cells: unless more lie in parts whose scale passed, none is trusted.

# A project's copy of a model never changes, and its images need not each read and hold their own.
_kept_model = lru_cache(maxsize=4)(open_cell_model)


@dataclass(frozen=True, eq=False, slots=True)
class Cell:
    """A verdict, with its outlines as (n, 2) arrays: a slide's would take ten times the memory as tuples."""

    verdict: Verdict
    nucleus: NDArray[np.float32]
    cytoplasm: NDArray[np.float32]

    @property
    def at(self) -> Point:
        return self.verdict.cell.x, self.verdict.cell.y

    @property
    def is_mass(self) -> bool:
        """Whether it is a cluster in which no nucleus was found."""
        return self.verdict.label is None and self.verdict.cell.kind is None

    @property
    def is_doubtful(self) -> bool:
        return self.verdict.doubted or self.is_mass

    @property
    def order(self) -> tuple[float, bool, float]:
        """A key that sorts the worst first. A mass, or a doubted negative, comes before a sure negative."""
        verdict = self.verdict
        return (
            -(0.5 if self.is_mass else verdict.rank),
            verdict.rank == 0 and not verdict.doubted,
            -verdict.score,
        )


@dataclass(frozen=True)
class Reading:
    """The model's verdicts on one image, with how they were reached. It holds no expert's label."""

    model: CellModel
    judge: Judge
    plan: Plan  # Of the newest run.
    found: tuple[Cell, ...]  # Worst first.
    mpp: float  # What lengths were measured with; only an assumption unless `scale` is `STATED`.
    scale: ScaleTrust
    notes: tuple[str, ...]
    pointed: Mapping[Point, Cell] = field(default_factory=dict)
    regions: tuple[str, ...] = ()  # Hexadecimal WKB, unless the whole image was searched.
    unfinished: tuple[Plan, ...] = ()
    out_of_date: bool = False
    refused: Preparation | None = None  # What all that was analysed looks like, if no cell of it was judged.
    reference: Reference = field(default_factory=Reference)  # What its nuclei were measured against.

    @cached_property
    def set_by_hand(self) -> str:
        return set_sentence(self.judge, self.model.card)

    @property
    def unearned(self) -> str:
        """Why no verdict here is `ok`, to be said once for the image. It may be empty."""
        return "" if self.judge.earns_ok or not (self.found or self.pointed) else NOT_VALIDATED

    @property
    def is_partial(self) -> bool:
        return bool(self.regions or self.plan.pointed)

    def searched_box(self, bounds: Box) -> Box:
        """The box round all that was searched of an image with these bounds."""
        searched = shapely.union_all(shapely.from_wkb(self.regions)) & area_of(bounds)
        return bounds if searched.is_empty else box_of(searched)


def read(
    model: CellModel,
    judge: Judge,
    plan: Plan,
    runs: Sequence[Iterable[Perception]],
    doubts: Sequence[str] = (),
    reference: Reference | None = None,
) -> Reading:
    """Judge the parts of each of `runs`. Of a nucleus that two runs have found, the first counts.

    Nuclei are measured against `reference`, by default that of the runs' first parts.
    """
    regions = (plan.region,) if plan.region else ()
    basis = Perception((), plan.mpp or USUAL_MPP, ScaleTrust.STATED if plan.mpp else ScaleTrust.ASSUMED)
    if plan.refused:
        notes: tuple[str, ...] = (*doubts, refusal_sentence(plan.refused))
        return Reading(
            model, judge, plan, (), basis.mpp, basis.scale, notes, regions=regions, refused=plan.refused
        )
    doubts, cells = [*doubts, *plan.doubts], list[Cell]()
    parts: list[Perception] = []
    if reference is None:
        copies = [tee(run) for run in runs]
        reference = pooled(reference_in(copy) for copy, _ in copies)
        runs = [run for _, run in copies]
        del copies  # Or each would hold on to all of its run.
    for run in runs:
        found: list[Cell] = []
        for part in run:
            found += _cells(judge, related(part, reference), doubts)
            parts.append(replace(part, cells=()))
        cells += apart(found, cells, _SAME_WITHIN / parts[0].mpp) if cells else found
    # One slide has one pixel size. A part with few cells can pass at a wrong one, and a stray part can fail.
    trusted = [cell.verdict.cell.scale is ScaleTrust.STATED for cell in cells if cell.verdict.label]
    doubted = next((part for part in parts if part.scale is not ScaleTrust.STATED), None)
    if doubted is not None and not (trusted and np.mean(trusted) > _TRUSTED_SHARE):
        basis, cells = doubted, _at_scale(judge, cells, doubted.scale, doubts)
    said = (note for part in parts if part.scale is basis.scale for note in part.notes)
    notes = tuple(dict.fromkeys(filter(None, [*doubts, *said, plan.left_out, plan.note])))
    ordered = tuple(cells if plan.pointed else sorted(cells, key=lambda cell: cell.order))
    return Reading(
        model, judge, plan, ordered, basis.mpp, basis.scale, notes, regions=regions, reference=reference
    )


def read_stored(
    project: Project, entry: ImageEntry, runs: CurrentRuns, state: FileState, setup: Setup
) -> Reading:
    """Judge an image's stored runs under `setup`."""
    model = _kept_model(project.models.folder(runs.newest.model_id))
    judge = Judge.of(project_knowledge(project, setup).base, model.card, setup.tuning_of(Kind.CELLS))
    if model.card.earns_ok:  # Its trial holds for the rules and values that it had then.
        judge = replace(judge, earns_ok=model.card.tried_under == CELL_KNOWLEDGE.departure(project, setup))
    if (here := earned_here(project, Kind.CELLS, runs.newest, setup)) is not None:
        judge = replace(judge, earns_ok=here)
    plans = [Plan.of(run) for run in runs.searches or runs.pointed]
    # Regions add up, so one that was refused takes nothing from the others.
    plan = next((each for each in plans if not each.refused), plans[0])
    doubts = list(filter(None, [why_out_of_date(entry, runs.newest, state)]))
    reference = runs.reference
    pointed = read(model, judge, plan, [perceptions(project, runs.pointed[::-1])], doubts, reference)
    whole = replace(pointed, found=())
    if runs.searches:
        searched = [perceptions(project, [run]) for run in runs.searches]
        whole = read(model, judge, plan, searched, doubts, reference)
    unfinished = [run for run in runs.searches if not run.complete]
    notes = [f"Unfinished: {run.done} of {run.total} parts. Nothing is ruled out." for run in unfinished[:1]]
    if not plan.refused and (left := sum(bool(each.refused) for each in plans)):
        notes.append(f"Left out as not a Pap preparation: {counted(left, 'region')}.")
    added = _at_scale(judge, pointed.found, whole.scale, [*doubts, *plan.doubts])
    return replace(
        whole,
        notes=(*notes, *whole.notes),
        pointed={cell.at: cell for cell in added},
        regions=tuple(filter(None, (each.region for each in plans if plan.refused or not each.refused))),
        unfinished=tuple(map(Plan.of, unfinished)),
        out_of_date=bool(doubts),
    )


def box_around(at: Point, side: float) -> Box:
    """A square of `side` pixels about a point."""
    return Box(round(at[0] - side / 2), round(at[1] - side / 2), max(1, round(side)), max(1, round(side)))


def near(these: Sequence[Point], those: Sequence[Point], reach: float) -> list[tuple[int, int]]:
    """The pairs of places in the two lists that lie within `reach` of each other, the nearest first."""
    if not (these and those):
        return []
    left, right = shapely.points(these), shapely.points(those)
    pairs = shapely.STRtree(right).query(left, "dwithin", reach)
    order = np.argsort(shapely.distance(left[pairs[0]], right[pairs[1]]), kind="stable")
    return [(this, that) for this, that in pairs.T[order].tolist()]


def apart(cells: Sequence[Cell], others: Sequence[Cell], reach: float) -> list[Cell]:
    """Those of `cells` that have none of `others` within `reach`."""
    close = {at for at, _ in near([cell.at for cell in cells], [cell.at for cell in others], reach)}
    return [cell for at, cell in enumerate(cells) if at not in close]


def _cells(judge: Judge, part: Perception, doubts: Sequence[str]) -> list[Cell]:
    bare = [replace(cell, nucleus=(), cytoplasm=()) for cell in part.cells]
    return [
        Cell(verdict, _as_array(cell.nucleus), _as_array(cell.cytoplasm))
        for verdict, cell in zip(judge.verdicts(bare, doubts), part.cells, strict=True)
    ]


def _as_array(ring: Outline) -> NDArray[np.float32]:
    return np.fromiter(chain.from_iterable(ring), np.float32, 2 * len(ring)).reshape(-1, 2)


def _at_scale(judge: Judge, cells: Sequence[Cell], scale: ScaleTrust, doubts: Sequence[str]) -> list[Cell]:
    """The cells judged again, with no more trust in the pixel size than `scale`."""
    if scale is ScaleTrust.STATED:
        return list(cells)
    verdicts = judge.verdicts([replace(cell.verdict.cell, scale=scale) for cell in cells], doubts)
    return [replace(cell, verdict=verdict) for cell, verdict in zip(cells, verdicts, strict=True)]
