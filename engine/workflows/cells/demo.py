"""The demo's Pap fields: drawn by Evidia's own generator, and analysed for real."""

from pathlib import Path

from engine.cells.library import SYNTHETIC, choose_model
from engine.cells.synthetic import draw_field, save_field
from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.cells.lines import RESULTS, Detail, lines_of, write_lines
from engine.workflows.cells.results import analyse_entry, save_picture
from engine.workflows.core.service import Line, entries_of

# The synthetic model learned from seeds below 1,000,000, so these fields are new to it.
_FIRST_SEED = 1_000_000
# Each field's case, and how many abnormal cells are drawn in it.
_FIELDS = (("SYNTHETIC-PAP-1", 5), ("SYNTHETIC-PAP-1", 2), ("SYNTHETIC-PAP-2", 0))


def add_demo(job: Job, project: Project) -> None:
    known = {entry.path.name for entry in project.images.all()}
    for number, (accession, abnormal) in job.each("Drawing synthetic Pap fields", [*enumerate(_FIELDS, 1)]):
        path = project.folder / "images" / f"synthetic-pap-{number}.png"
        if path.name not in known:
            save_field(draw_field(_FIRST_SEED + number, abnormal), path)
            case = project.cases.find(accession) or project.cases.add(accession, site="Drawn cervix")
            project.images.add(path, kind=Kind.CELLS, case_id=case.id)


def write_sample(path: Path) -> Path:
    save_field(draw_field(_FIRST_SEED + 1, 2), path)
    return path


def write_demo(job: Job, project: Project, folder: Path) -> list[Line]:
    """Writes every cell, and returns the worst of each field."""
    choice, fields = choose_model(SYNTHETIC), []
    entries = [entry for entry in entries_of(project, Kind.CELLS) if entry.info.synthetic]
    for entry in job.each("Analysing Pap fields", entries):
        sheet = analyse_entry(job.silent(), project, entry, choice)
        save_picture(folder / f"cells-{entry.path.stem}-overlay.png", entry.path, sheet)
        fields.append(list(lines_of(entry.path, sheet, Detail())))
    write_lines(folder / RESULTS, (line for lines in fields for line in lines))
    return [lines[0] for lines in fields]
