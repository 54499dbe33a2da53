"""Summaries as a table for Records: a row an image or region, with its measurements as WDBC has them.

Records learns only from the measurements: it takes the other headings for ids, the label, or earlier results.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.nuclei.summary import COLUMNS
from engine.nuclei.table import TYPES
from engine.project.entries import ImageEntry, Kind
from engine.project.layout import inside
from engine.project.project import Project
from engine.records.roles import RESULT_PREFIX
from engine.reports.record_export import write_rows
from engine.workflows.core.service import entries_of
from engine.workflows.nuclei.runs import counted_regions, read_count

_COUNTS = ("status", "stain", "nuclei", *TYPES, "tissue_mm2", "density_per_mm2")
_RESULTS = (
    *_COUNTS,
    "positive_percent",
    "h_score",
    "allred",
    "mpp",
    "mpp_estimated",
    "epithelial_only",
    "notes",
)


def table_row(names: Mapping[str, str | None], summary: Mapping[str, Any]) -> dict[str, Any]:
    """`summary` is the row of a `Line`."""
    results = {**summary, **(summary["counts"] or {}), "notes": " ".join(summary["notes"])}
    measured = {column: (summary["measurements"] or {}).get(column) for column in COLUMNS}
    return {**names, **measured, **{RESULT_PREFIX + key: results.get(key) for key in _RESULTS}}


def write_table(target: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """As CSV or xlsx. The first row's keys are the headings."""
    as_numbers = target.suffix.lower() == ".xlsx"

    def cell(value: Any) -> str | float:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int | float):
            return value if as_numbers else f"{value:.9g}"
        return str(value or "")

    def lines() -> Iterator[list[str | float]]:
        for number, row in enumerate(rows):
            if not number:
                yield list(row)
            yield [cell(value) for value in row.values()]

    write_rows(target, lines())


def add_records_table(job: Job, project: Project) -> ImageEntry:
    """Write the project's counts into its folder, and add that table to Records.

    An image gives one row if it is counted whole, and else one for each counted region. So does an image with
    no label whose regions have classes.
    """
    rows = []
    for entry in job.each("Summarising the nuclei", entries_of(project, Kind.NUCLEI)):
        found = read_count(project, entry)
        if found is None or found.stale:
            continue
        case = project.cases.get(entry.case_id) if entry.case_id else None
        # Rows that may be one patient's must have one id, so that they stay in one fold.
        patient = (case.patient.strip() or case.accession) if case else entry.name
        regions = [(name, area.geometry, area.label) for name, area in counted_regions(project, found)]
        classed = [] if entry.label else [region for region in regions if region[2]]
        for name, area, label in classed or ([("", None, None)] if found.complete else regions):
            result = found.result(area)
            names = {
                "patient id": patient,
                "case id": case.accession if case else None,
                "image id": entry.name,
            }
            names |= {"region id": name, "diagnosis": label or entry.label}
            rows += [table_row(names, result.line(entry.path).row)] if result.nuclei else []
    if not rows:
        raise EvidiaError("No image or region has a count that is finished and up to date. Count some first.")
    folder = inside(project.folder, "tables")
    target = next(path for n in count(1) if not (path := inside(folder, f"nuclei-{n}.csv")).exists())
    write_table(target, rows)
    return project.images.add(target, Kind.RECORDS)
