"""An analysis's suspect regions, which follow its tiles' fused verdicts, and annotations made of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import shapely

from engine.imaging.reader import read_info
from engine.imaging.tiling import area_of
from engine.jobs import Job
from engine.learning.verdict import best_guess
from engine.project.annotation import Annotation, Shape
from engine.project.entries import Run, TileRow
from engine.project.exchange.exporting import write_geojson
from engine.project.project import Project
from engine.reports.colours import REGION
from engine.status import Status
from engine.tissue.explanation import Explanation
from engine.tissue.opinion import opinion_of
from engine.tissue.regions import Regions, TileMap, find_regions
from engine.workflows.tissue.findings import Plan


class RegionFinder:
    """Finds one run's regions as its tiles grow or its rules change, and reads each tile only once."""

    def __init__(self, read: Callable[[int], bytes | None] = lambda _: None) -> None:
        """`read` gives the stored explanation of a tile that has not been added."""
        self._read = read
        self._maps: dict[int, TileMap | None] = {}

    def add(self, plan: Plan, row: TileRow, explanation: bytes | None) -> None:
        mpp = plan.mpp or plan.estimated_mpp
        if explanation and mpp and row.measurements:
            self._maps[row.index] = TileMap.of(row.box, Explanation.from_bytes(explanation), mpp)

    def regions(self, plan: Plan, rows: Sequence[TileRow]) -> Regions | None:
        """The regions of fused rows; None if the model reads no nuclei, or has no positive class."""
        mpp, judged = plan.mpp or plan.estimated_mpp, [row for row in rows if row.probabilities]
        if not (mpp and plan.positive and any(row.measurements for row in judged)):
            return None
        called = [row for row in judged if best_guess(row.probabilities) == plan.positive]
        near = shapely.STRtree([area_of(row.box) for row in called])
        # A lesion's edge may lie in a negative tile, unless that is negative because the rules cleared it.
        beside = [
            row
            for row in judged
            if best_guess(row.probabilities) != plan.positive
            and len(near.query(area_of(row.box)))
            and not ((opinion := opinion_of(row)) and opinion.rc == plan.positive)
        ]
        sure = shapely.STRtree([area_of(row.box) for row in called if row.status is Status.OK])
        found = [
            replace(region, in_doubt=not len(sure.query(region.outline, "intersects")))
            for region in find_regions(self._mapped(plan, called), self._mapped(plan, beside), mpp)
        ]
        tissue = sum(row.box.area * row.tissue_share for row in judged)
        return Regions(tuple(found), tissue, mpp, estimated=plan.mpp is None)

    def _mapped(self, plan: Plan, rows: Sequence[TileRow]) -> list[TileMap]:
        for row in rows:
            if row.index not in self._maps:
                self.add(plan, row, self._read(row.index))
        return [tile for row in rows if (tile := self._maps.get(row.index))]


def stored_regions(project: Project, run: Run, plan: Plan, rows: Sequence[TileRow]) -> Regions | None:
    return RegionFinder(partial(project.runs.explanation, run.id)).regions(plan, rows)


def region_annotations(plan: Plan, regions: Regions) -> list[Annotation]:
    """An annotation for each region, in their order."""
    origin = f"model: {plan.model}"
    return [
        Annotation(region.outline, Shape.AREA, plan.positive, f"Suspect region {number}", origin=origin)
        for number, region in enumerate(regions.found, 1)
    ]


def regions_file(overlay: Path) -> Path:
    """Where the regions are written beside an image's overlay."""
    return overlay.with_name(overlay.name.removesuffix("overlay.png") + "regions.geojson")


def save_regions(target: Path, image: Path, plan: Plan, regions: Regions) -> None:
    """Write the regions for QuPath, each with its size as its note."""
    made = [
        replace(annotation, note=f"{plan.model}, for research use only: {regions.describe(region)}")
        for annotation, region in zip(region_annotations(plan, regions), regions.found, strict=True)
    ]
    write_geojson(Job(), target, read_info(image), made, {str(plan.positive): REGION})
