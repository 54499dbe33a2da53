"""The demo's tissue: images from Evidia's own generator."""

from pathlib import Path

from engine.jobs import Job
from engine.project.annotation import Annotation, Edit, Shape
from engine.project.entries import Kind
from engine.project.project import Project
from engine.tissue.synthetic import draw_tile, outline_of, save_slide, save_tile
from engine.workflows.core.service import Line, entries_of
from engine.workflows.tissue.prediction import Diagnosis, written
from engine.workflows.tissue.runs import analyse_project, read_analysis

# No model has learned from seeds as high as these.
_FIRST_SEED = 1_000_000
_TILES = 8
# Of a tile, by its number. The last lesion is a small focus, on which the network and the rules differ.
_LESION_SHARES = {1: 0.6, 3: 0.7, 5: 0.5}


def add_demo(job: Job, project: Project) -> None:
    known = {entry.path.name for entry in project.images.all()}
    for number in job.each("Drawing synthetic images", range(1, _TILES + 2)):
        name = f"synthetic-tile-{number}.png" if number <= _TILES else "synthetic-slide.tif"
        if name in known:
            continue
        path, malignant = project.folder / "images" / name, number % 2 == 1
        if number <= _TILES:
            drawn = draw_tile(_FIRST_SEED + number, malignant, share=_LESION_SHARES.get(number))
            save_tile(drawn, path)
            lesion = outline_of(drawn.lesion)
        else:
            lesion = save_slide(_FIRST_SEED, path)
        accession = f"SYNTHETIC-{(number + 1) // 2}"
        case = project.cases.find(accession)
        entry = project.images.add(
            path, case_id=(case or project.cases.add(accession, site="Drawn breast")).id
        )
        if number <= _TILES:
            project.images.set_label([entry.id], "malignant" if malignant else "benign")
        if not lesion.is_empty:
            mark = Annotation(lesion, Shape.AREA, "malignant", "Known lesion", origin="synthetic generator")
            project.annotations.apply(entry.id, Edit("Mark the known lesion", added=(mark,)))


def write_sample(path: Path) -> Path:
    save_tile(draw_tile(_FIRST_SEED + 1, malignant=True), path)
    return path


def write_demo(job: Job, project: Project, folder: Path) -> list[Line]:
    from engine.workflows.tissue.pictures import save_picture  # It loads matplotlib.

    entries = [entry for entry in entries_of(project, Kind.TISSUE) if entry.info.synthetic]
    diagnoses = []
    for result in analyse_project(job, project, entries):
        entry, picture = result.entry, None
        if result.finding.probabilities and (run := project.runs.latest(entry.id)):
            picture = folder / f"{entry.path.stem}-overlay.png"
            analysis, why = read_analysis(project, entry, run), project.runs.explanation(run.id, 0)
            save_picture(picture, entry.path, analysis.plan, analysis.rows, result.finding, why)
        diagnoses.append(Diagnosis(entry.path, result.finding, picture))
    return [diagnosis.line() for diagnosis in written(folder, diagnoses)]
