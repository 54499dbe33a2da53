"""What workers achieve with each engine, and what 10,000 slides need: `python -m benchmarks.cluster DATA`.

The same slides are analysed into a project by one process on one thread, and by a worker a core. The workers'
processor time is then scaled to slides of a stated area. A table's rows are explained in both ways too.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from dask.system import CPU_COUNT

from benchmarks.records import ONE_THREAD, write_table
from benchmarks.repeating import repeating
from benchmarks.slide_projects import project_of, region_model, slide_for
from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.core.cluster.connecting import connected
from engine.workflows.core.service import Line, service_of
from engine.workflows.core.worker_pool import IN_PROCESS, WorkerPool
from engine.workflows.records.analysis import predict
from engine.workflows.records.reasons import explained_lines
from engine.workflows.records.tables import TableRequest

SLIDES, SLIDE_MM2 = 10_000, 300
_SIDES = {Kind.TISSUE: 4500, Kind.NUCLEI: 3072, Kind.REGIONS: 12_288, Kind.CELLS: 4000}
_WARMING, _REPEATED = 0.25, 4  # Times the side.
_ROWS = 600  # For each worker.


@dataclass(frozen=True)
class Measured:
    rows: list[dict[str, Any]]
    seconds: float
    own_seconds: float  # Processor time of this process: with workers, the coordinator and the scheduler.
    worker_seconds: float


def measured(work: Callable[[], list[Line]]) -> Measured:
    def clocks() -> tuple[float, float, float]:
        theirs = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
        return time.perf_counter(), time.process_time(), theirs

    before, lines = clocks(), work()
    assert lines and not any(line.error or line.row["status"] == "unusable" for line in lines[:1]), lines[:1]
    return Measured([line.row for line in lines], *(b - a for a, b in zip(before, clocks(), strict=True)))


def analysed(kind: Kind, model: Path | None, slides: list[Path], pool: WorkerPool, folder: Path) -> Measured:
    with Project.open(project_of(kind, slides, folder)) as project:

        def work() -> list[Line]:
            lines: list[Any] = []
            entries = [entry.for_engine(kind) for entry in project.images.all()]
            service_of(kind).analyse(Job(on_partial=lines.append), project, entries, model, None, pool)
            return lines

        return measured(work)


def compared(alone: Measured, shared: Measured) -> list[str]:
    """The cells that every engine has."""
    memory = max(child.memory_info().rss for child in psutil.Process().children())
    same = "yes" if alone.rows == shared.rows else "**no**"
    return [same, f"{alone.seconds / shared.seconds:.1f}×", f"{memory / 1e6:,.0f} MB"]


def slide_row(kind: Kind, data: Path, folder: Path, pool: WorkerPool, workers: int) -> list[str]:
    def slides(times: float, count: int) -> list[Path]:
        side = round(times * _SIDES[kind])  # A project takes each content once, so the sides differ.
        return [slide_for(kind, data, folder, side - each) for each in range(count)]

    run = partial(analysed, kind, region_model(data, folder) if kind is Kind.REGIONS else None)
    run(slides(_WARMING, 1), IN_PROCESS, folder / "first alone")
    run(slides(_WARMING, 2 * workers), pool, folder / "first shared")
    batch = slides(1, workers)
    cells = compared(run(batch, IN_PROCESS, folder / "alone"), shared := run(batch, pool, folder / "shared"))
    with repeating(kind):  # So that a few workers press on the coordinator as many would.
        repeated = run(slides(_REPEATED, 1), pool, folder / "repeated")
    mm2 = (_SIDES[kind] * (0.25 if kind is Kind.CELLS else 0.5) / 1000) ** 2
    work = shared.worker_seconds / (workers * mm2)
    coordinating = repeated.own_seconds / (_REPEATED**2 * mm2)
    stored = sum(file.stat().st_size for file in (folder / "repeated").iterdir() if file.is_file())
    gigabytes = stored / (_REPEATED**2 * mm2) * SLIDES * SLIDE_MM2 / 1e9
    needs = f"{work * SLIDES * SLIDE_MM2 / 3600:,.0f} core-hours, {gigabytes:,.0f} GB"
    return [*cells, f"{work:.2g} s/mm²", f"{work / coordinating:.0f}", needs]


def table_row(folder: Path, pool: WorkerPool, workers: int) -> list[str]:
    def run(rows: int, pool: WorkerPool) -> Measured:
        found = predict(Job(), TableRequest(write_table(folder / "table.csv", rows)), None)
        return measured(lambda: list(explained_lines(Job(), found, pool)))

    rows = _ROWS * workers
    run(rows // 3, pool)
    alone, shared = run(rows, IN_PROCESS), run(rows, pool)
    return [*compared(alone, shared), f"{1000 * shared.worker_seconds / rows:.0f} ms/row", "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cric/ and slides/")
    parser.add_argument("kinds", nargs="*", type=Kind, metavar="engine", help="all if none")
    parser.add_argument("--workers", type=int, default=CPU_COUNT)
    asked = parser.parse_args()
    os.environ.update(ONE_THREAD)
    heads = "Engine | Same results | Speed-up | Worker's memory | Work | Workers fed"
    print(f"| {heads} | {SLIDES:,} slides of {SLIDE_MM2} mm² |\n" + "|---" * 7 + "|", flush=True)
    for kind in asked.kinds or (*_SIDES, Kind.RECORDS):
        with tempfile.TemporaryDirectory() as name, connected(asked.workers, None, print) as pool:
            where = Path(name), pool, asked.workers
            cells = table_row(*where) if kind is Kind.RECORDS else slide_row(kind, asked.data, *where)
        print(f"| {' | '.join([kind.title(), *cells])} |", flush=True)


if __name__ == "__main__":
    main()
