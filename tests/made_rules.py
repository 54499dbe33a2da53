"""A project under the paper's rules, with reviewed cells in a gap and in a combination that they misjudge."""

from engine.jobs import Job
from engine.project.anchor import Anchor
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.workflows.cells import analysis, results, runs
from engine.workflows.cells.knowledge import read_knowledge
from engine.workflows.evolution.changes import change
from tests import made_cells

GAP, MISJUDGED = "c_l nc_s nu_s h_s", "c_l nc_s nu_l h_s"


def project(folder, monkeypatch):
    """Five normal cells with an enlarged nucleus, two in a gap, and an ASC-H cell that nobody has reviewed.

    The expert corrects the findings of one in the gap, which moves it to the other five.
    """
    cells = [made_cells.cell(100 + 150 * n, 100, 0, findings=MISJUDGED) for n in range(5)]
    cells += [made_cells.cell(100 + 150 * n, 400, 0, findings=GAP) for n in range(2)]
    scripted = made_cells.Scripted([*cells, made_cells.cell(500, 600, 2, findings="c_s nc_l nu_l h_s")])
    monkeypatch.setattr(analysis, "_loaded", lambda *_: scripted)
    with Project.create(folder / "project") as made:
        model = made_cells.model(folder / "model")
        change(made, knowledge=read_knowledge("paper"), models={Kind.CELLS: model})
        entry = made.images.add(made_cells.field(folder / "field.png"), Kind.CELLS, mpp=0.25)
        results.analyse_entry(Job(), made, entry, runs.serving(made, entry))
        made.verdicts.give(
            [
                ExpertVerdict(
                    Anchor.of_cell(entry.id, (cell.x, cell.y)),
                    "Reviewer A",
                    "NILM",
                    findings={"Nucleus_size": "nu_l"} if cell is cells[-1] else {},
                )
                for cell in cells
            ]
        )
    return folder / "project"
