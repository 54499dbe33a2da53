"""Counting the nuclei of files, without a project."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from engine.errors import EvidiaError
from engine.imaging.reader import find_images, read_info
from engine.imaging.scale import checked_mpp
from engine.jobs import Job
from engine.nuclei.table import no_nuclei
from engine.project.exchange.importing import read_annotations
from engine.workflows.core.service import Line
from engine.workflows.core.worker_pool import IN_PROCESS, Analysis, WorkerPool
from engine.workflows.nuclei.analysis import STEPS, Request, choose_model
from engine.workflows.nuclei.count import Choices, Detections, failure_line
from engine.workflows.nuclei.runs import named_areas


class Batch:
    """Files to count. One that fails gets a line with the status `error`, and the rest go on."""

    def __init__(
        self,
        job: Job,
        paths: Sequence[Path],
        choices: Choices,
        model: str | Path | None = None,
        mpp: float | None = None,
        regions: Path | None = None,
        pool: WorkerPool = IN_PROCESS,
    ) -> None:
        """`regions` is a file of annotations, to whose areas the count is kept."""
        self._job, self._choices, self._pool, self._choice = job, choices, pool, choose_model(model)
        self._mpp, self.files = None if mpp is None else checked_mpp(mpp), find_images(paths)
        self._areas = _areas(job, regions, self.files) if regions else [(None, None)]
        self._region = shapely.union_all([area for _, area in self._areas]) if regions else None

    def summaries(self) -> Iterator[Line]:
        """A line for each image, or for each region."""

        def work(job: Job, path: Path, analysis: Analysis) -> list[Line]:
            plan, *done = analysis(job, self._request(path))
            found = Detections.of(plan, self._choices, self._choice.model.card.earns_ok, done)
            return [found.result(area).line(path, name) for name, area in self._areas]

        return self._each(work)

    def detect(self, outlined: bool, emit: Callable[[dict[str, object]], None]) -> Iterator[Line]:
        """Emit a row for each nucleus as its tile is done, and hold none. An image's line has notes."""

        def work(job: Job, path: Path, analysis: Analysis) -> list[Line]:
            parts, emptied = analysis(job, self._request(path)), []
            plan = next(parts)
            for done in parts:
                found = Detections.of(plan, self._choices, False, [done])
                for row in found.rows(found.chosen(self._region), outlined):
                    emit({"path": str(path), **row})
                emptied.append(replace(done, result=replace(done.result, nuclei=no_nuclei())))
            notes = Detections.of(plan, self._choices, False, emptied).result(self._region).notes
            return [Line({"path": str(path), "notes": notes}, "")]

        return self._each(work)

    def _request(self, path: Path) -> Request:
        asked = self._choices
        return Request(path, self._choice, self._mpp, self._region, asked.stain, asked.estimate_stains)

    def _each(self, work: Callable[[Job, Path, Analysis], list[Line]]) -> Iterator[Line]:
        for _, lines in self._pool.batch(
            self._job,
            STEPS,
            self.files,
            foresee=self._request,
            work=work,
            failed=lambda path, cause: [failure_line(path, cause)],
            stage=None if len(self.files) == 1 else "Counting nuclei",
        ):
            yield from lines


def _areas(job: Job, file: Path, images: Sequence[Path]) -> list[tuple[str | None, BaseGeometry | None]]:
    if len(images) != 1:
        raise EvidiaError(f"{file}: regions are those of one image, and {len(images):,} were given.")
    if not (areas := named_areas(read_annotations(job.silent(), file, read_info(images[0]), []).drawn)):
        raise EvidiaError(f"{file}: it holds no annotated area.")
    return [(name, area.geometry) for name, area in areas]
