"""What a measured image is made of: each class's area and nuclei, and the tumour's share of both."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.errors import EvidiaError
from engine.imaging.units import area_text
from engine.jobs import Job
from engine.nuclei.table import EPITHELIAL
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.entries import ImageEntry, Kind, Run
from engine.project.project import Project
from engine.regions.maps import UNFAMILIAR, UNSURE, ClassMap, areas_by_code, by_class, outline
from engine.regions.settings import ASSUMED_MPP, is_ignored
from engine.status import Status
from engine.terminal import in_lines
from engine.workflows.core.service import Line
from engine.workflows.core.stored_runs import why_out_of_date
from engine.workflows.core.versions import Version, runs_at
from engine.workflows.nuclei.count import Count
from engine.workflows.nuclei.runs import named_areas, read_count
from engine.workflows.regions.analysis import Plan, stored_map
from engine.workflows.regions.strokes import ORIGIN

NOT_VALIDATED = "The classifier has not been validated, so check its regions on the image."

UNLIKE_FROM, _UNPAINTED_FROM = 0.5, 0.2  # Shares of the tissue that are unfamiliar.


@dataclass(frozen=True)
class ClassArea:
    name: str
    pixels: float
    mm2: float | None  # None while the pixel size is unknown.
    percent: float | None  # Of the tissue. None for a class that is left out of it.
    nuclei: int | None  # None until they have been counted.


@dataclass(frozen=True)
class Composition:
    """The figures of a whole image or of a region. Percentages run from 0 to 100."""

    classes: tuple[ClassArea, ...]
    mpp: float | None
    tumour: str | None  # The class that stands for tumour.
    tumour_percent: float | None  # Of the tissue's area.
    tumour_nuclei_percent: float | None  # The epithelial nuclei in that class, of all the tissue's nuclei.
    nuclei_in_tumour_percent: float | None  # The same for nuclei of every type: an upper bound.
    unsure_percent: float
    unfamiliar_percent: float
    is_unlike: bool  # The image is unlike those that the model was taught on.
    complete: bool
    model: str
    notes: tuple[str, ...]  # What limits these figures, apart from how far the model can be trusted.

    @property
    def tissue_pixels(self) -> float:
        return sum(each.pixels for each in self.classes if each.percent is not None)

    @property
    def status(self) -> Status:
        return Status.UNUSABLE if self.complete and not self.tissue_pixels else Status.REVIEW

    @property
    def text(self) -> str:
        """The result in one sentence, without its full stop."""
        if not self.tissue_pixels:
            return "No tissue was found"
        tissue = f"the tissue ({area_text(self.tissue_pixels, self.mpp)})"
        if self.tumour_percent is None:
            shares = (f"{c.percent:.0f}% {c.name}" for c in self.classes if c.percent is not None)
            return f"Of {tissue}, there is {', '.join(shares)}"
        share = self.tumour_nuclei_percent
        nuclei = "" if share is None else f" and {percent_text(share)} of the nuclei"
        return f"Tumour is {percent_text(self.tumour_percent)} of {tissue}{nuclei}"

    def line(self, entry: ImageEntry, region: str | None = None) -> Line:
        def rounded(value: float | None) -> float | None:
            return value and float(f"{value:.5g}")

        figures = ("tumour", "tumour_nuclei", "nuclei_in_tumour", "unsure", "unfamiliar")
        row = {
            "path": str(entry.path),
            "image": entry.name,
            "region": region,
            "status": self.status,
            "complete": self.complete,
            "area_mm2": {c.name: rounded(c.mm2) for c in self.classes},
            "area_percent": {c.name: rounded(c.percent) for c in self.classes},
            "nuclei_by_class": {c.name: c.nuclei for c in self.classes},
            "tumour_class": self.tumour,
            **{f"{name}_percent": rounded(getattr(self, f"{name}_percent")) for name in figures},
            "unlike": self.is_unlike,
            "model": self.model,
            "notes": [*self.notes, NOT_VALIDATED],
        }
        areas = "; ".join(
            f"{c.name} {area_text(c.pixels, self.mpp, self.tissue_pixels)}"
            f" ({'left out' if c.percent is None else f'{c.percent:.1f}%'})"
            for c in self.classes
        )
        lines = [f"{entry.path}{f', {region}' if region else ''}: {self.status}, {self.text}", areas]
        caveats = [NOT_VALIDATED]
        if self.tumour_percent is not None and self.tumour_nuclei_percent is None:
            caveats.append(
                "For the tumour's share of the nuclei, run `evidia project analyse --kind nuclei`."
            )
        return Line(row, in_lines([*lines, *self.notes]), caveats=tuple(caveats))


@dataclass(frozen=True, eq=False)
class Measured:
    """An image's stored run, with its count of nuclei if it has one."""

    entry: ImageEntry
    run: Run
    plan: Plan
    maps: Mapping[int, ClassMap]
    stale: str | None  # Why it no longer holds.
    count: Count | None

    def covers(self, region: BaseGeometry | None) -> bool:
        return all(index in self.maps for index in self.plan.tiles_in(region))

    def composition(self, region: BaseGeometry | None = None) -> Composition:
        plan, wanted = self.plan, self.plan.tiles_in(region)
        maps, size = [self.maps[index] for index in wanted if index in self.maps], len(plan.classes)
        by_code, is_tissue = areas_by_code(maps, region), ~np.array([*map(is_ignored, plan.classes)])
        areas, (nuclei, epithelial) = by_class(by_code, size), self._nuclei(maps, region)
        tumour = plan.classes.index(plan.tumour) if plan.tumour and not is_ignored(plan.tumour) else None

        def percent(part: float, whole: NDArray) -> float:
            return float(100 * part / (whole[is_tissue].sum() or 1))

        def of_tumour(parts: NDArray | None, whole: NDArray | None) -> float | None:
            if tumour is None or parts is None or whole is None or not whole[is_tissue].any():
                return None
            return percent(parts[tumour], whole)

        unsure, unfamiliar = (
            percent(by_class(by_code, size, flag)[is_tissue].sum(), areas) for flag in (UNSURE, UNFAMILIAR)
        )
        notes = [self.stale, unfamiliar_note(unfamiliar / 100, plan.is_taught_here), plan.note]
        if len(maps) < len(wanted):
            notes.append(f"Only {len(maps):,} of {len(wanted):,} tiles were measured.")
        if plan.mpp is None:
            notes.append(f"The pixel size is unknown. The classifier assumed {ASSUMED_MPP} µm.")
        if nuclei is not None and self.count and self.count.result(region).unread_mm2:
            notes.append("Nuclei were not counted in some tissue, for blur, a fold, ink or another stain.")
        classes = (
            ClassArea(
                name,
                float(areas[at]),
                plan.mpp and float(areas[at]) * plan.mpp**2 / 1e6,
                percent(areas[at], areas) if is_tissue[at] else None,
                None if nuclei is None else int(nuclei[at]),
            )
            for at, name in enumerate(plan.classes)
        )
        return Composition(
            classes=tuple(classes),
            mpp=plan.mpp,
            tumour=plan.tumour,
            tumour_percent=of_tumour(areas, areas),
            tumour_nuclei_percent=of_tumour(epithelial, nuclei),
            nuclei_in_tumour_percent=of_tumour(nuclei, nuclei),
            unsure_percent=unsure,
            unfamiliar_percent=unfamiliar,
            is_unlike=unfamiliar >= 100 * UNLIKE_FROM and not plan.is_taught_here,
            complete=len(maps) == len(wanted),
            model=plan.model,
            notes=tuple(filter(None, notes)),
        )

    def _nuclei(
        self, maps: Sequence[ClassMap], region: BaseGeometry | None
    ) -> tuple[NDArray, NDArray] | tuple[None, None]:
        """How many nuclei each class holds, and how many of those are epithelial."""
        count = self.count
        if count is None or count.stale or count.plan.section is None or not count.covers(region):
            return None, None
        rows = np.flatnonzero(count.kept)
        rows = rows[np.argsort(count.nuclei["x"][rows])]
        x, y, types = (count.nuclei[name][rows] for name in ("x", "y", "type"))
        codes = np.zeros(len(rows), np.uint8)
        for each in maps:
            # With edges of another type, all of `x` would be converted for each tile.
            near = np.arange(*np.searchsorted(x, np.array((each.box.x, each.box.right), x.dtype)))
            near = near[(each.box.y <= y[near]) & (y[near] < each.box.bottom)]
            near = near if region is None else near[shapely.intersects_xy(region, x[near], y[near])]
            codes[near] = each.codes_at(x[near], y[near])
        every, epithelial = (
            by_class(np.bincount(chosen, minlength=256), len(self.plan.classes))
            for chosen in (codes, codes[types == EPITHELIAL])
        )
        return every, epithelial


def composition_of(
    project: Project, entry: ImageEntry, region: BaseGeometry | None = None
) -> Composition | None:
    """Each class's area in an image or a region of it, and the tumour's share. None if it is unmeasured."""
    measured = read_measured(project, entry)
    return measured.composition(region) if measured else None


def read_measured(project: Project, entry: ImageEntry, then: Version | None = None) -> Measured | None:
    runs = project.runs.for_image(entry.id, Kind.REGIONS)
    run = next(iter(runs_at(project, then, Kind.REGIONS, runs) if then else runs), None)
    if run is None:
        return None
    rows, stale = project.runs.tiles(run.id), why_out_of_date(entry, run, project.images.state(entry))
    maps = {row.index: stored_map(row, project.runs.explanation(run.id, row.index)) for row in rows}
    return Measured(entry, run, Plan.of(run), maps, stale, read_count(project, entry, then))


def compositions(project: Project, measured: Measured) -> Iterator[tuple[str | None, Composition]]:
    """That of the whole image, named None, and of each annotated area that was measured.

    Tiles that were measured only for a region's sake are no result.
    """
    areas = named_areas(project.annotations.load(measured.entry.id))
    areas = [(n, a) for n, a in areas if not a.origin.startswith(ORIGIN) and measured.covers(a.geometry)]
    if measured.run.complete or not areas:
        yield None, measured.composition()
    for name, area in areas:
        yield name, measured.composition(area.geometry)


def outline_regions(job: Job, project: Project, entry: ImageEntry, region: BaseGeometry | None) -> Edit:
    """The edit that adds an annotation for each class of tissue, unless the image has that very one."""
    measured = read_measured(project, entry)
    if measured is None or measured.stale or not measured.covers(region):
        raise EvidiaError(f"{entry.name}: measure it first, with `evidia project analyse --kind regions`.")
    plan, made = measured.plan, []
    maps = [measured.maps[index] for index in plan.tiles_in(region)]
    known = {(e.label, e.geometry) for e in project.annotations.load(entry.id) if e.origin.startswith(ORIGIN)}
    for number, name in enumerate(job.each("Outlining regions", plan.classes), 1):
        area = outline(maps, number)
        parts = shapely.get_parts(area if region is None else area.intersection(region))
        area = shapely.MultiPolygon([part for part in parts if part.area])
        if area.area and not is_ignored(name) and (name, area) not in known:
            made.append(Annotation(area, Shape.AREA, name, origin=f"{ORIGIN}{plan.model}"))
    return Edit("Turn regions into annotations", added=tuple(made))


def unfamiliar_note(share: float, is_taught_here: bool) -> str | None:
    if share >= UNLIKE_FROM and not is_taught_here:
        return (
            "This image is new to the classifier, so its regions may be wrong. Paint a few strokes on it too."
        )
    if share >= _UNPAINTED_FROM:
        return f"{share:.0%} of the tissue is unlike any stroke, so its class is a guess. Paint there too."
    return None


def percent_text(percent: float) -> str:
    return "under 1%" if 0 < percent < 1 else f"{percent:.0f}%"
