import pytest
import shapely

from engine.cells.library import open_cell_model
from engine.cells.synthetic import draw_field, save_field
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.project.anchor import Anchor
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.verdict import ExpertVerdict
from engine.workflows.cells.knowledge import read_knowledge
from engine.workflows.cells.service import service
from engine.workflows.core.retraining import Target
from engine.workflows.evolution.changes import change
from engine.workflows.retraining.candidates import keep, promote
from engine.workflows.retraining.jobs import retrain, standing
from tests.made_lessons import REVIEWER, moved

WHOLE, SIZE = Target(Kind.CELLS), Target(Kind.CELLS, "Nucleus_size")


@pytest.fixture
def project(tmp_path):
    """Four drawn fields. The first cell of each has an outline, and the others a finding."""
    with Project.create(tmp_path / "study") as project:
        change(project, knowledge=read_knowledge("paper"))  # Its findings come from networks.
        for number in range(4):
            field = draw_field(4_000_000 + number, 8, (700, 600))
            save_field(field, tmp_path / f"field {number}.png")
            entry = project.images.add(tmp_path / f"field {number}.png", Kind.CELLS)
            for at, cell in enumerate(field.cells):
                said = {"findings": {SIZE.part: "nu_s" if cell.label == "NILM" else "nu_l"}}
                ring = tuple(shapely.Point(cell.x, cell.y).buffer(30).exterior.coords[:-1])
                label = "AGC" if (number, at) == (0, 1) else cell.label
                anchor = Anchor.of_cell(entry.id, (cell.x, cell.y))
                project.verdicts.give(
                    [ExpertVerdict(anchor, REVIEWER, label, **said if at else {"nucleus": ring})]
                )
        yield project


def test_each_classifier_is_retrained_and_compared_on_its_own(project, tmp_path):
    total, starter = len(project.verdicts.all()), open_cell_model(service.serving_model(project).path)
    whole = keep(project, retrain(Job(), project.folder, WHOLE))
    assert (whole.verdicts, whole.comparison.n, whole.comparison.split) == (total - 1, total - 1, "image")
    assert any("1 verdict of “AGC”" in note for note in whole.notes)
    keep(project, retrain(Job(), project.folder, SIZE))
    promote(project, WHOLE)
    with pytest.raises(EvidiaError, match="no longer the active model"):
        promote(project, SIZE)

    assert standing(Job(), project, WHOLE).comparable == 0
    size = standing(Job(), project, SIZE)
    assert (size.comparable, size.counts["by outline alone"]) == (total, 4)
    assert standing(Job(), project, Target(Kind.CELLS, "Cell_size")).verdicts == 0
    assert keep(project, retrain(Job(), project.folder, SIZE)).comparison.n == total
    promote(project, SIZE)
    card = open_cell_model(service.serving_model(project).path).card
    assert [step.classifier for step in card.retrained] == ["Whole cell", "Nucleus size"]
    changed = [
        now.name for was, now in zip(starter.card.sub_features, card.sub_features, strict=True) if was != now
    ]
    assert changed == [SIZE.part]
    assert card.figures is None

    first = project.images.all()[0]
    with moved(project, tmp_path / "receiver") as receiver:
        service.analyse(Job(), project, [first], None)
        service.analyse(Job(), receiver, [receiver.images.add(first.path, Kind.CELLS)], None)
        ours, theirs = (
            [line.row | {"expert": None} for line in service.results(each)] for each in (project, receiver)
        )
    assert theirs and [row for row in theirs if row not in ours] == []
