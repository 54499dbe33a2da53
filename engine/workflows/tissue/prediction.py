"""Diagnosing files without a project."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from engine.files import replacing
from engine.imaging.reader import find_images, read_info
from engine.imaging.scale import checked_mpp
from engine.jobs import Job
from engine.project.entries import TileRow
from engine.status import Status
from engine.tissue.library import choose_model
from engine.tissue.verdicts import TileJudge
from engine.workflows.core import own_results
from engine.workflows.core.own_results import picture_name
from engine.workflows.core.service import Line
from engine.workflows.core.worker_pool import IN_PROCESS, Analysis, WorkerPool
from engine.workflows.tissue.analysis import STEPS, Request
from engine.workflows.tissue.findings import Finding, Plan, summarise
from engine.workflows.tissue.regions import RegionFinder, regions_file

RESULTS = "results.jsonl"


@dataclass(frozen=True)
class Diagnosis:
    path: Path
    finding: Finding
    picture: Path | None = None

    def line(self, explain: bool = False) -> Line:
        return self.finding.line(self.path, self.as_row(), explain)

    def as_row(self) -> dict[str, Any]:
        row = {"path": str(self.path), **self.finding.as_row()}
        if self.picture:
            row["overlay"] = str(self.picture)
        if self.picture and self.finding.regions:
            row["geojson"] = str(regions_file(self.picture))
        return row


def predict(
    job: Job,
    paths: Sequence[Path],
    model: str | Path | None = None,
    mpp: float | None = None,
    field: float | None = None,
    out: Path | None = None,
) -> list[Diagnosis]:
    return list(diagnoses(job, paths, model, mpp, field, out))


def diagnoses(
    job: Job,
    paths: Sequence[Path],
    model: str | Path | None = None,
    mpp: float | None = None,
    field: float | None = None,
    out: Path | None = None,
    pool: WorkerPool = IN_PROCESS,
    replace: bool = False,
) -> Iterator[Diagnosis]:
    """Yield each file's diagnosis as it is made. One that fails gets the status `error`."""
    mpp = None if mpp is None else checked_mpp(mpp)
    choices = {synthetic: choose_model(model, synthetic=synthetic) for synthetic in (False, True)}

    def request_for(path: Path) -> Request:
        return Request(path, choices[read_info(path).synthetic], mpp, field=field)

    files, taken = find_images(paths), set[str]()

    def work(job: Job, path: Path, analysis: Analysis) -> Diagnosis:
        picture = out and out / picture_name(path, taken)
        finding = diagnose(job, request_for(path), picture, analysis)
        return Diagnosis(path, finding, picture if finding.probabilities else None)

    stage = None if len(files) == 1 else "Diagnosing"
    batch = pool.batch(job, STEPS, files, foresee=request_for, work=work, failed=_failure, stage=stage)
    made = (diagnosis for _, diagnosis in batch)
    return _guarded(out, files, replace, made) if out else made


def _failure(path: Path, cause: str) -> Diagnosis:
    return Diagnosis(
        path, Finding(Status.ERROR, notes=(cause if path.name in cause else f"{path}: {cause}",))
    )


def _guarded(
    out: Path, files: Sequence[Path], replace: bool, made: Iterable[Diagnosis]
) -> Iterator[Diagnosis]:
    taken: set[str] = set()
    overlays = [out / picture_name(path, taken) for path in files]
    with own_results.predictions([out / RESULTS], [*overlays, *map(regions_file, overlays)], replace):
        yield from written(out, made)


def written(folder: Path, made: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    """Pass the diagnoses on, writing each to the folder's file of results."""
    with replacing(folder / RESULTS) as draft, draft.open("w", encoding="utf-8") as results:
        for diagnosis in made:
            results.write(json.dumps(diagnosis.as_row()) + "\n")
            yield diagnosis


def diagnose(
    job: Job, request: Request, picture: Path | None = None, analysis: Analysis = STEPS.analysis
) -> Finding:
    """Analyse one image. Of each tile but the last, only the little that regions need is held."""
    rows: list[TileRow] = []
    explanation, finder = None, RegionFinder()
    for part in analysis(job, request):
        if isinstance(part, Plan):
            plan = part if part.accuracy is None else part.under(TileJudge.default(part.accuracy))
        else:
            rows.append(part.row)
            explanation = part.explanation
            finder.add(plan, part.row, explanation)
    rows = plan.judged(sorted(rows, key=lambda row: row.index))
    finding = replace(summarise(plan, rows), regions=finder.regions(plan, rows))
    if picture and finding.probabilities:
        from engine.workflows.tissue.pictures import save_picture  # It loads matplotlib.

        save_picture(picture, request.path, plan, rows, finding, explanation)
    return finding
