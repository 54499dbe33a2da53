"""A case of all three kinds, with its results stored directly."""

import numpy as np
import pypdfium2
from PIL import Image

from engine.box import Box
from engine.cells.library import Choice
from engine.cells.perceived import Perception, ScaleTrust
from engine.imaging.tiling import Fit
from engine.jobs import Job
from engine.learning.model_folder import STARTERS, open_model
from engine.project.entries import Kind, TileRow
from engine.project.project import Project
from engine.records.wdbc import write_wdbc
from engine.status import Status
from engine.tissue.explanation import Explanation
from engine.workflows.cells import analysis, runs
from engine.workflows.records.service import service
from engine.workflows.tissue.findings import Plan
from tests import made_cells
from tests.made_cells import cell

CELLS = (cell(100, 100), cell(300, 100, 2), cell(500, 500, 1))
TISSUE_MODEL = open_model(STARTERS / "tissue-texture")


def create(folder):
    """Its images lie beside it."""
    project = Project.create(folder / "project")
    case = project.cases.add("B-1", "Müller", "breast", "left")
    judge_tissue(project, add_tissue(project, "tile.png", case), [0.9])
    field = project.images.add(made_cells.field(folder / "field.png"), Kind.CELLS, case_id=case.id, mpp=0.25)
    judge_cells(project, field, CELLS)
    rows = write_wdbc(folder / "fna.csv", held_out=True).read_text().splitlines()
    (folder / "fna.csv").write_text("\n".join(rows[:4]))
    service.analyse(
        Job(), project, [project.images.add(folder / "fna.csv", Kind.RECORDS, case_id=case.id)], None
    )
    return project


def add_tissue(project, name, case=None):
    path = project.folder.parent / name
    Image.new("RGB", (200, 100), (230, 150, 100 + len(project.images.all()))).save(path)
    return project.images.add(path, case_id=case and case.id, mpp=0.5)


def judge_tissue(project, entry, malignancies, tiles=None, region=None, measurements=None):
    """Its tiles lie side by side. In each, the left half speaks for malignancy and the right against."""
    tiles = tiles or len(malignancies)
    plan = Plan(
        fit=Fit.WHOLE if tiles == 1 else Fit.TILED,
        downsample=1,
        tiles=tiles,
        mpp=entry.mpp,
        field=None,
        region=region,
        tissue_area=200 * 100,
        tissue_outside=0,
        model=TISSUE_MODEL.name,
        classes=["benign", "malignant"],
        positive="malignant",
        synthetic_image=False,
        synthetic_model=False,
        accuracy=0.85 if measurements else None,
    )
    project.models.keep(TISSUE_MODEL.id, TISSUE_MODEL.path)
    run = project.runs.start(
        entry.id, repr((entry.fingerprint, malignancies, plan)), TISSUE_MODEL.id, plan.model_dump(), tiles
    )
    halves = np.float32([[0, 5], [5, 0]])
    why = Explanation(
        np.int32([[0, 1]]), halves, np.float32([1, 0]), halves, np.int32([[0, 1]]), np.float32([1])
    )
    for index, share in enumerate(malignancies):
        box = Box(index * 200 // tiles, 0, 200 // tiles, 100)
        numbers = measurements[index] if measurements else {}
        row = TileRow(index, box, Status.OK, {"benign": 1 - share, "malignant": share}, 1.0, (), numbers)
        project.runs.store(run.id, row, why.to_bytes())


def judge_cells(project, entry, cells, parts=1):
    model = made_cells.model(project.folder.parent / "cell model")
    record = runs.recorder_for(project, entry, analysis.Request(entry.path, Choice(model)))
    record(
        analysis.Plan(
            parts=parts, mpp=entry.mpp, model=model.name, synthetic_image=False, synthetic_model=False
        )
    )
    record(analysis.PartDone(0, entry.info.bounds, Perception(tuple(cells), 0.25, ScaleTrust.STATED)))


def pdf_pages(file):
    """Each page's words, on one line."""
    with pypdfium2.PdfDocument(file) as document:
        return [" ".join(page.get_textpage().get_text_range().split()) for page in document]
