import time
from dataclasses import replace

import numpy as np
import pytest

from engine.cells.library import open_cell_model
from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.card import HASH_LENGTH, Retraining
from engine.learning.model_folder import save_model
from engine.project.entries import FileState, Kind
from engine.project.project import Project
from engine.project.verdict import ModelAnswer
from engine.workflows.cells import labels
from engine.workflows.cells.knowledge import CELL_KNOWLEDGE, project_knowledge, read_knowledge
from engine.workflows.cells.replay import read_replay_cells
from engine.workflows.cells.results import stored_sheet, summary_of
from engine.workflows.cells.service import service
from engine.workflows.core import versions
from engine.workflows.core.versions import Effect, Rules, history, version
from engine.workflows.evolution import advice
from engine.workflows.evolution.changes import change, revert
from tests import made_case, made_cells
from tests.made_evolution import fill, laid_out, review, store


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "project") as made:
        yield made


def rows(project, then=None):
    return [line.row for line in service.results(project, then)]


def test_results_and_summaries_follow_a_change_and_its_revert(project, tmp_path):
    entry, _ = fill(project, tmp_path)
    before, counts = rows(project), summary_of(project, entry, FileState.PRESENT).classes
    made = change(project, tuning={"kr": 0.5}, reason="Too trusted", author="Reviewer B")
    assert (made.number, made.author, made.change) == (
        3,
        "Reviewer B",
        "Set the trust in the rules from 0.75 to 0.50",
    )
    assert made.effect.text == (
        "On 20 reviewed cells: accuracy 40.0% → 100.0%; abnormal called normal, flagged or not, 12 → 0; "
        "abnormal missed 0, unchanged."
    )
    assert summary_of(project, entry, FileState.PRESENT).classes["Sus-ASC-H"] == counts["Sus-ASC-H"] + 3
    changed = rows(project)
    assert changed != before and rows(project, version(project, 2)) == before
    assert (
        stored_sheet(project, entry).reading.set_by_hand
        == "Set by hand: trust in the rules 0.50 (default 0.75)."
    )

    assert revert(project, 2).number == 4 and rows(project) == before
    assert rows(project, version(project, 3)) == changed
    assert [each.number for each in history(project)] == [1, 2, 3, 4]


def test_what_changes_nothing_or_is_refused_makes_no_version(project):
    assert change(project, tuning={}).number == 1
    for tuning in ({"a": 0.4}, {"m:Colour": 0.9}, {"kr": float("nan")}):
        with pytest.raises(EvidiaError):
            change(project, knowledge=read_knowledge("paper"), tuning=tuning)
    assert len(history(project)) == 1 and project_knowledge(project).name == "default"


def test_version_1_keeps_the_default_rules_that_a_later_release_changes(project, monkeypatch):
    content = project_knowledge(project).content
    change(project, tuning={"kr": 0.8})
    paper = read_knowledge("paper")
    monkeypatch.setitem(vars(CELL_KNOWLEDGE), "default", (Rules.of("default", paper.content), paper.content))
    assert project_knowledge(project, version(project, 1).setup).content == content


def test_a_new_model_drops_only_the_values_set_for_networks_that_changed(project, tmp_path):
    entry, cells = fill(project, tmp_path)
    tuning = {"kr": 0.8, "m:Cell_size": 0.5, "y:Hyperchromatic": 0.9}
    change(project, tuning=tuning)
    old, card = rows(project), made_cells.card("Retrained")
    card.sub_features[3] = card.sub_features[3].model_copy(update={"specificity": 0.99})
    model = open_cell_model(save_model(tmp_path / "new", card, {"none": np.zeros(1)}).path)
    made = change(project, models={Kind.CELLS: model}, effect=Effect(on="9 cells", accuracy=(0.5, 0.75)))
    assert (
        made.setup.tuning_of(Kind.CELLS) == {"kr": 0.8, "m:Cell_size": 0.5}
        and "go back to the measured" in made.change
    )
    assert "has not yet analysed 1 image" in read_replay_cells(Job(), project).notes[0]

    store(project, entry, [made_cells.cell(cell.x, cell.y, 2) for cell in cells])
    new = rows(project)
    assert {row["model"] for row in new} == {"Retrained"} and rows(project, version(project, 3)) == old
    back = revert(project, 3)
    assert back.setup.tuning_of(Kind.CELLS) == tuning and back.effect.accuracy == (0.75, 0.5)
    assert rows(project) == old and rows(project, made) == new


def test_a_revert_brings_back_the_results_of_a_starter_that_is_no_more(tmp_path, monkeypatch):
    with made_case.create(tmp_path) as project:
        tile = project.images.find("tile.png")
        first = project.runs.latest(tile.id)
        change(project, models={Kind.TISSUE: made_case.TISSUE_MODEL})
        time.sleep(0.002)  # Runs are dated to the millisecond.
        later = project.runs.start(tile.id, "later", "retrained", first.plan, 1)
        project.runs.store(later.id, *project.runs.tiles(first.id), None)
        monkeypatch.setattr(versions, "_starters", lambda _: {"the next release's"})
        revert(project, 1)
        assert project.runs.latest(tile.id) == first


def test_the_replay_holds_the_sheets_cells_with_labels_and_verdicts_alike(project, tmp_path):
    entry, cells = fill(project, tmp_path)
    other = project.images.add(made_cells.field(tmp_path / "other.png", (1000, 840)), Kind.CELLS, mpp=0.25)
    store(project, other, [replace(cell, cluster=True) for cell in laid_out((3, {"rank": 2}))])
    read_replay_cells(Job(), project)  # What is decoded now must not hide later verdicts.
    project.annotations.apply(other.id, labels.labelling([((143.0, 52.0), None)], "HSIL"))
    review(project, entry, cells[12:13], "AGC")
    replay_cells = read_replay_cells(Job(), project)
    wanted = {
        (each.id, cell.at): (cell.verdict.rank, not cell.verdict.is_sure, sheet.term(cell))
        for each in (entry, other)
        for sheet in [stored_sheet(project, each)]
        for cell in sheet.cells
    }
    terms = {cell: mark.term for cell, mark in replay_cells.marks.items()}
    assert wanted == {
        (replay_cells.location(at).entry.id, replay_cells.location(at).place): (
            replay_cells.replayed.label[at],
            replay_cells.replayed.review[at],
            terms.get(at),
        )
        for at in range(len(replay_cells.opinions))
    }
    assert np.bincount(replay_cells.answers.label).tolist() == [8, 12, 1]  # No class covers AGC.


def test_a_stale_proposal_is_refused(project, tmp_path):
    fill(project, tmp_path)
    replay_cells = read_replay_cells(Job(), project)
    proposals = advice.advise(project, replay_cells).applicable
    assert "8 of the 20" in advice.accept(project, replay_cells, proposals).reason
    with pytest.raises(EvidiaError, match="changed since"):
        advice.accept(project, replay_cells, proposals)


def test_verdicts_that_a_network_was_retrained_on_are_marked(project, tmp_path):
    entry, cells = fill(project, tmp_path)
    said = ModelAnswer("Non-ASC-H", "ok", {}, "Old", "old", 1, rc="Non-ASC-H", arc=0.7)
    review(project, entry, cells[12:13], "LSIL", said=said)
    assert not read_replay_cells(Job(), project).answers.taught.any()
    past = {"parent": "old", "parent_name": "Old", "classifier": "C", "counts": {}, "groups": 1}
    past = Retraining(**past, split="image", compared=0, balanced_accuracy=None)
    card = made_cells.card("New").model_copy(
        update={"retrained": [past], "training_hashes": [entry.fingerprint[:HASH_LENGTH]]}
    )
    change(project, models={Kind.CELLS: save_model(tmp_path / "new", card, {"none": np.zeros(1)})})
    store(project, entry, cells)
    assert read_replay_cells(Job(), project).answers.taught.all()
