"""Writing an image's nuclei for QuPath, as detections, and for spreadsheets."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from engine.errors import EvidiaError
from engine.files import replacing
from engine.imaging.source import ImageInfo
from engine.jobs import Job
from engine.nuclei.table import MEASUREMENTS, TYPES
from engine.outputs import guarded
from engine.project.entries import ImageEntry
from engine.project.exchange.exporting import refuse_overwriting
from engine.project.exchange.geometry import to_qupath
from engine.project.project import Project
from engine.workflows.core.stored_runs import region_of
from engine.workflows.nuclei.count import GRADE_COLOURS, TYPE_COLOURS
from engine.workflows.nuclei.runs import counted_regions, read_count
from engine.workflows.nuclei.table import write_table

SUFFIXES = (".geojson", ".xlsx", ".csv")

_SHEET_ROWS = 1_048_575  # Under the header.
_QUPATH_GRADES = ("Negative", "1+", "2+", "3+")


def export_nuclei(
    job: Job,
    project: Project,
    entry: ImageEntry,
    path: Path,
    region: BaseGeometry | None = None,
    replace: bool = False,
) -> list[str]:
    """Write the nuclei that count, in the format that the suffix names. Returns notes on them."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise EvidiaError(
            f"{path}: end the name with .geojson for QuPath, or with .xlsx or .csv for a table."
        )
    refuse_overwriting(path, project.images.all())
    if (count := read_count(project, entry)) is None:
        raise EvidiaError(f"{entry.name}: its nuclei have not been counted.")
    if region is None and not count.complete:
        region = region_of([area for _, area in counted_regions(project, count)])
    result = count.result(region)
    if count.stale or not result.nuclei:
        raise EvidiaError(f"{entry.name}: there are no nuclei to export. {' '.join(result.notes)}".strip())
    if suffix == ".xlsx" and result.nuclei > _SHEET_ROWS:
        raise EvidiaError(
            f"{path}: a sheet holds {_SHEET_ROWS:,} rows, and there are {result.nuclei:,} nuclei. "
            "Use .csv, or export a region."
        )

    def rows() -> Iterator[dict[str, Any]]:
        job.begin("Writing", result.nuclei)
        for row in count.rows(result.chosen, outlined=suffix == ".geojson"):
            yield row
            job.step()

    with guarded([path], replace, f"nuclei {entry.fingerprint} {region and region.wkb_hex}"):
        if suffix == ".geojson":
            _write_geojson(path, entry.info, rows())
        else:
            write_table(path, ({"image": entry.name, **row} for row in rows()))
    return result.notes


def _write_geojson(path: Path, info: ImageInfo, rows: Iterator[dict[str, Any]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for number, row in enumerate(rows):
            file.write((",\n" if number else "\n") + json.dumps(_feature(row, info), separators=(",", ":")))
        file.write("\n]}\n")


def _feature(row: dict[str, Any], info: ImageInfo) -> dict[str, Any]:
    """QuPath reads “Epithelial: 2+” as a class with an intensity, and scores it as it does its own."""
    ring = to_qupath(np.array(row["outline"] + row["outline"][:1]), info).round(2).tolist()
    geometry: dict[str, Any] = {"type": "Polygon", "coordinates": [ring]}
    if info.focal_plane or info.time_point:
        geometry["plane"] = {"c": -1, "z": info.focal_plane, "t": info.time_point}
    name, colour = row["type"].title(), TYPE_COLOURS[TYPES.index(row["type"])]
    if row["grade"] is not None:
        name, colour = f"{name}: {_QUPATH_GRADES[row['grade']]}", GRADE_COLOURS[row["grade"]]
    estimate = " (estimated)" if row["mpp_estimated"] else ""
    properties = {
        "objectType": "detection",
        "classification": {"name": name, "color": list(bytes.fromhex(colour[1:]))},
        "measurements": {
            f"{each.name} {each.unit}".strip() + (estimate if "µm" in each.unit else ""): row[each.key]
            for each in MEASUREMENTS
            if row[each.key] is not None
        },
    }
    if marks := [key for key in ("corrected", "cut") if row[key]]:
        properties["metadata"] = dict.fromkeys(marks, "yes")
    return {"type": "Feature", "geometry": geometry, "properties": properties}
