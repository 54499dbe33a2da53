"""A cell model gives `ok` only once it has earned that, and ranks its cells all the same."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from cli.app import run
from engine.cells.dataset import Item
from engine.cells.library import DEFAULT, SELF_CONTAINED, choose_model, open_cell_model
from engine.cells.perceived import ScaleTrust
from engine.cells.samples import Sample, Samples
from engine.cells.synthetic import save_dataset
from engine.cells.training.assessment import Assessment, own_assurance
from engine.cells.verdicts import NOT_VALIDATED, Judge
from engine.jobs import Job
from engine.project.entries import FileState, Kind
from engine.project.project import Project
from engine.workflows.cells import analysis, results
from engine.workflows.cells.service import service
from engine.workflows.evolution.changes import set_active_model
from engine.workflows.report import jobs
from engine.workflows.report.layout import Appendix
from ontology.knowledge import load
from tests import made_cells
from tests.made_cells import CLASSES, cell

CELLS = [cell(100, 100), cell(200, 600, doubts=("It is odd.",)), cell(300, 100, 2)]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "_loaded", lambda *_: made_cells.Scripted(CELLS))
    return made_cells.model(tmp_path / "model", earned=False)


@pytest.mark.parametrize("name", [DEFAULT, SELF_CONTAINED])
def test_the_starters_have_earned_nothing(name):
    (verdict,) = Judge.of(load(), choose_model(name).model.card).verdicts([cell(1, 1, 2)])
    assert (verdict.label, verdict.status, verdict.doubted) == ("ASC-H", "review", False)


def test_every_row_is_for_review_in_the_same_order_and_people_are_told_once(model, command, capsys, tmp_path):
    fields = [str(made_cells.field(tmp_path / name)) for name in ("a.png", "b.png")]
    line = ["cells", "predict", *fields, "--mpp", "0.25", "--model", str(model.path)]
    rows = command(*line)[1][:3]
    assert [(row["x"], row["label"], row["status"], row["doubted"]) for row in rows] == [
        (300, "ASC-H", "review", False),
        (200, "Non-ASC-H", "review", True),
        (100, "Non-ASC-H", "review", False),
    ]
    assert all(NOT_VALIDATED in row["notes"] for row in rows)
    run(line)
    assert "".join(capsys.readouterr()).count("not been validated") == 1


def test_a_projects_fields_cases_and_reports_are_for_review(model, tmp_path):
    with Project.create(tmp_path / "project") as project:
        set_active_model(project, Kind.CELLS, model)
        case = project.cases.add("P-1")
        field = project.images.add(made_cells.field(tmp_path / "a.png"), Kind.CELLS, case.id, 0.25)
        service.analyse(Job(), project, [field], None)
        headline = service.headline(project, field, FileState.PRESENT)
        assert (headline.status, headline.text, headline.alarming) == ("review", "1 high grade", True)
        totals = [line.row for line in results.summary_lines(project)]
        assert [(row["status"], row["for_review"], row["doubted"]) for row in totals] == [
            ("review", 3, 1)
        ] * 2
        assert sum(NOT_VALIDATED in line.caveats for line in service.results(project)) == 1
        jobs.save(Job(), jobs.open_report(Job(), project, case), [tmp_path / "report.html"], list(Appendix))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "For review: 1 high grade" in page and page.count("not been validated") == 1


def tried(said=lambda number, rank: cell(1, 1, rank), **who):
    """The assurance from 120 cells of 12 patients or groups, of which `said` gives the networks' outputs."""
    ranks, base = [number % 3 for number in range(120)], load()
    items = [
        Item(None, CLASSES[rank], **{key: value and f"{number // 10}" for key, value in who.items()})
        for number, rank in enumerate(ranks)
    ]
    samples = [Sample(item, "ours", f"{number}", None, None, None, True) for number, item in enumerate(items)]
    verdicts = Judge.of(base, made_cells.card(earned=False)).verdicts([*map(said, np.arange(120), ranks)])
    return own_assurance(Assessment(Samples(tuple(samples), False, (), ()), base, dict(enumerate(verdicts))))


def test_right_verdicts_earn_ok_on_patients_and_cases_but_not_on_fields():
    assert tried(patient=True).earned and tried(group=True, in_case=True).earned
    assert "patients were not known" in tried(group=True).sentence()


def test_missed_high_grade_cells_count_against_a_model_unless_it_doubted_them():
    def missing(**more):
        return lambda number, rank: cell(1, 1, 0, **more) if number in (2, 5) else cell(1, 1, rank)

    assert "2 of 40 severe cases passed as normal" in tried(missing(), patient=True).sentence()
    assert not tried(missing(), patient=True).earned
    assert tried(missing(doubts=("It is odd.",)), patient=True).earned


def test_cells_of_unknown_size_earn_nothing():
    unscaled = tried(lambda _, rank: replace(cell(1, 1, rank), scale=ScaleTrust.ASSUMED), patient=True)
    assert (unscaled.earned, unscaled.trials[0].ok) == (False, 0)


def test_training_leaves_each_laboratory_out_in_turn(command, tmp_path):
    manifest = save_dataset(tmp_path / "pap", fields=0, cells=30, seed=3_000_000)
    with manifest.open(encoding="utf-8") as file:
        head, *rows = csv.reader(file)
    with manifest.open("w", encoding="utf-8", newline="") as file:
        named = ([*row, "North" if number < 20 else "South"] for number, row in enumerate(rows))
        csv.writer(file).writerows([[*head, "laboratory"], *named])
    code, (row,), _ = command("cells", "train", manifest, "--out", tmp_path / "m", "--steps", 4, "--width", 4)
    assurance = open_cell_model(tmp_path / "m").card.assurance
    assert code == 0 and row["earns_ok"] is False and assurance.basis == "laboratories"
    assert [(each.laboratory, each.n, each.severe) for each in assurance.trials] == [
        ("North", 20, 4),
        ("South", 10, 2),
    ]
    assert open_cell_model(tmp_path / "m").weights()["target.size_weight"] > 0
