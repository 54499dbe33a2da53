"""A project with a slide of any size for each engine that reads slides."""

from pathlib import Path

import shapely

from benchmarks.giant_slide import PERIOD, build_slide, build_smear
from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.regions.settings import RegionSettings
from engine.workflows.regions import analysis
from engine.workflows.regions.strokes import Lesson, Section, Teaching


def slide_for(kind: Kind, data: Path, folder: Path, side: int) -> Path:
    """A square of Pap smear at 0.25 µm a pixel for cells, and otherwise of tissue at 0.5 µm."""
    if kind is Kind.CELLS:
        return build_smear(data / "cric", folder / f"smear-{side}.svs", side)
    return build_slide(data / "slides", folder / f"section-{side}.svs", side)


def project_of(kind: Kind, slides: list[Path], folder: Path) -> Path:
    with Project.create(folder) as project:
        for slide in slides:
            project.images.add(slide, Kind.CELLS if kind is Kind.CELLS else Kind.TISSUE)
    return folder


def region_model(data: Path, folder: Path) -> Path:
    """A classifier that tells the upper half of the slides' repeated square from the lower."""
    with Project.create(folder / "taught") as project:
        section = Section.of(project.images.add(slide_for(Kind.REGIONS, data, folder, PERIOD)))
    lessons = tuple(
        Lesson(section, name, shapely.box(0, top, PERIOD, top + PERIOD // 2))
        for name, top in (("tumour", 0), ("stroma", PERIOD // 2))
    )
    return analysis.train(Job(), Teaching(lessons, RegionSettings()), folder / "regions").path
