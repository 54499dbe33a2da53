"""What is not a Pap preparation is unusable and yields no cell, however it is asked for."""

import json
import shutil

import cv2
import numpy as np
import pytest
import shapely
import skimage.data
from PIL import Image

from engine.cells.library import SELF_CONTAINED, SYNTHETIC, choose_model, open_cell_model
from engine.cells.synthetic import draw_cell, draw_field, save_dataset
from engine.imaging.specimen import open_specimen
from engine.jobs import Job
from engine.learning.model_folder import Choice
from engine.learning.preparation import Preparation
from engine.learning.preparation_check import preparation_of
from engine.project.entries import FileState, Kind
from engine.project.project import Project
from engine.tissue.synthetic import draw_tile
from engine.workflows.cells import analysis, results
from engine.workflows.cells.service import service
from engine.workflows.report import jobs
from scripts.preparations.material import examples
from tests import made_cells
from tests.made_nuclei import drawn_section

SMEAR = draw_field(2_000_000, 4, (1200, 1200)).pixels
SECTION = draw_tile(6001, True).pixels
NOISE = np.random.default_rng(0).integers(0, 256, (400, 500, 3), np.uint8)
PAPER = np.full((400, 500, 3), 250, np.uint8)
for line in range(20, 400, 24):
    cv2.putText(PAPER, "Request for cervical cytology, form 12", (10, line), 0, 0.7, (20, 30, 140), 2)


@pytest.fixture
def saved(tmp_path):
    def save(pixels, name="image.png"):
        Image.fromarray(pixels).save(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def networks(monkeypatch):
    scripted = made_cells.Scripted([made_cells.cell(100, 100, 2), made_cells.cell(1500, 100, 2)])
    monkeypatch.setattr(analysis, "_loaded", lambda *_: scripted)
    return scripted


@pytest.mark.parametrize(
    ("pixels", "refused"),
    [
        pytest.param(SECTION, "section", id="section"),
        pytest.param(skimage.data.immunohistochemistry(), "immunostain", id="immunostain"),
        pytest.param(drawn_section(600, 500, 0.25, 0).pixels, "immunostain", id="negative immunostain"),
        pytest.param(skimage.data.astronaut(), "other", id="photograph"),
        pytest.param(NOISE, "other", id="noise"),
        pytest.param(cv2.resize(NOISE[:50, :60], (500, 400)), "other", id="coarse noise"),
        pytest.param(PAPER, "other", id="writing"),
        pytest.param(SMEAR[:500, :500, 1], "grey", id="grey smear"),
    ],
)
def test_it_is_refused_as_a_field_a_region_points_and_one_cell(command, saved, networks, pixels, refused):
    image = saved(pixels)
    (points := image.with_suffix(".csv")).write_text("x,y\n50,60\n200,210\n")
    for more, places in (
        ((), [None]),
        (("--mpp", 0.25, "--region", "10,10,90,90"), [None]),
        (("--single",), [None]),
        (("--points", points), [50, 200]),
    ):
        code, rows, _ = command("cells", "predict", image, *more)
        assert code == 0 and [row["x"] for row in rows] == places
        assert {(row["status"], row["label"], row["refused"]) for row in rows} == {
            ("unusable", None, refused)
        }
        assert all(row["notes"][0].startswith("Not a Pap preparation: it") for row in rows)
    assert networks.calls == 0


def test_drawn_smears_pass_at_any_stated_size_and_glass_is_not_named(saved):
    cells = [draw_cell(2_000_001, name).pixels for name in ("superficial", "columnar", "LSIL", "HSIL")]
    for pixels in (SMEAR, *cells):
        with open_specimen(saved(pixels)) as source:
            assert {preparation_of(source, mpp) for mpp in (None, 0.125, 0.5)} == {Preparation.PAP}
    with open_specimen(saved(np.full((300, 300, 3), 240, np.uint8))) as source:
        assert preparation_of(source, None) is None


def test_a_slide_of_a_section_is_refused_in_lists_totals_and_reports(drawn, saved, networks, tmp_path):
    with Project.create(tmp_path / "project") as project:
        case = project.cases.add("P-1")
        slide = project.images.add(drawn / "slide.tif", Kind.CELLS, case.id)
        smear = project.images.add(saved(SMEAR), Kind.CELLS, case.id, 0.25)
        service.analyse(Job(), project, [slide, smear], None)
        headline = service.headline(project, slide, FileState.PRESENT)
        assert (headline.status, headline.text, headline.complete) == (
            "unusable",
            "not a Pap preparation",
            True,
        )
        totals = [(line.row["status"], line.row["refused"]) for line in results.summary_lines(project)]
        assert sorted(totals[:2]) == [("review", 0), ("unusable", 1)] and totals[2] == ("review", 1)
        jobs.save(Job(), jobs.open_report(Job(), project, case), [tmp_path / "report.html"])
    assert networks.calls == 1
    assert "does not look like a Pap preparation" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_refused_region_takes_nothing_from_the_others(saved, networks, tmp_path):
    halves = np.hstack([SMEAR, cv2.resize(SECTION[:, :460], (1200, 1200))])
    with Project.create(tmp_path / "project") as project:
        entry, choice = project.images.add(saved(halves), Kind.CELLS, mpp=0.25), choose_model(SELF_CONTAINED)
        for left in (0, 1200):
            sheet = results.analyse_entry(
                Job(), project, entry, choice, shapely.box(left, 0, left + 1200, 1200)
            )
    assert [cell.at for cell in sheet.cells] == [(100, 100)] and len(sheet.reading.regions) == 1
    assert "Left out as not a Pap preparation: 1 region." in sheet.reading.notes


def plan_for(path, model):
    return next(analysis.STEPS.analysis(Job(), analysis.Request(path, Choice(model))))


def test_a_model_trained_on_another_stain_is_given_that_stain(command, saved, tmp_path):
    manifest = save_dataset(tmp_path / "ours", fields=0, cells=20, seed=3_000_000)
    for file in manifest.parent.glob("cell-*[0-9].png"):
        Image.open(file).convert("L").save(file)
    quick = ("--steps", 4, "--width", 4, "--no-cross-validate")
    assert command("cells", "train", manifest, "--out", tmp_path / "m", *quick)[0] == 0
    ours = open_cell_model(tmp_path / "m")
    assert plan_for(saved(SMEAR[..., 1]), ours).refused is None
    assert plan_for(saved(NOISE), ours).refused == "other"


def test_an_own_model_of_an_earlier_release_is_doubted_and_not_locked_out(saved, tmp_path):
    copy = shutil.copytree(choose_model(SYNTHETIC).model.path, tmp_path / "model")
    card = json.loads((copy / "card.json").read_bytes()) | {"synthetic": False}
    card.pop("preparations", None)
    (copy / "card.json").write_text(json.dumps(card))
    section, smear = (plan_for(saved(pixels), open_cell_model(copy)) for pixels in (SECTION, SMEAR))
    assert (section.refused, section.parts, smear.doubts) == (None, 1, [])
    assert "may not be a Pap preparation" in section.doubts[0]


def test_real_images_that_it_did_not_learn_from_are_told_apart(shared_data):
    sources = {}
    for each in examples(shared_data):
        if each.use == "measure":
            sources.setdefault(each.source, []).append(each)
    assert {"cric", "herlev", "sipakmed", "lbc", "ucsb", "slides"} <= set(sources)
    for each in (each for held in sources.values() for each in held[:: -(-len(held) // 3)]):
        with open_specimen(each.path) as source:
            passed = preparation_of(source, each.mpp) is Preparation.PAP
        assert passed == (each.shows is Preparation.PAP), each.path
