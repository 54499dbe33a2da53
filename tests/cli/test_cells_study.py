import json

import pytest
from PIL import Image

from engine.cells.library import open_cell_model
from engine.cells.perceiver import Perceiver
from engine.cells.settings import CellSettings
from engine.cells.synthetic import draw_field, save_dataset
from engine.errors import Cancelled
from engine.imaging.reader import open_image
from engine.jobs import Job
from engine.learning.card import About, Epoch
from engine.workflows.cells.training import CellTrainingRequest, train

QUICK = ("--steps", 8, "--width", 4)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return save_dataset(tmp_path_factory.mktemp("pap"), fields=6, cells=20, seed=3_000_000, side=520)


def test_evaluate_reports_the_fused_verdict_beside_its_parts(command, data):
    code, (row,), _ = command("cells", "evaluate", data, "--finder")
    assert code == 0 and row["n"] == len(data.read_text().splitlines()) - 1 and row["seen_in_training"] == 0
    assert row["accuracy"] == pytest.approx(sum(row["confusion"][k][k] for k in range(3)) / row["n"])
    assert row["classifier"]["accuracy"] > 0.9 and row["auc"] > 0.95 and row["nucleus_dice"] > 0.9
    assert row["rules"]["accuracy"] < row["classifier"]["accuracy"]  # They misjudge columnar cells.
    assert row["calibration_error"] is None and 0 < row["classifier"]["calibration_error"] < 0.2
    assert row["finder"]["hit"] == {"count": row["n"] - 20, "of": row["n"] - 20}


def test_a_trained_model_is_measured_and_knows_its_own_cells(command, data, tmp_path):
    code, (row,), err = command("cells", "train", data, "--out", tmp_path / "m", *QUICK)
    assert code == 0 and "measures head" in err and "came from Synthetic" in err
    assert row["classifier"]["accuracy"] > 0.85 and row["split"] == "group"
    card = open_cell_model(tmp_path / "m").card
    assert card.synthetic and card.figures.n == row["n"] and len(card.map) == row["n"]
    assert (card.about.credit, card.about.terms) == ("Evidia", "No restrictions")  # Of the lender.
    assert open_cell_model(tmp_path / "m").weights()["target.size_weight"] == 0  # It is of one laboratory.
    _, (again,), err = command("cells", "evaluate", data, "--model", tmp_path / "m")
    assert again["seen_in_training"] == row["n"] and "flatter" in err


def test_fields_with_no_pixel_size_are_read_at_the_scale_that_an_analysis_would_assume(command, tmp_path):
    drawn = draw_field(2_000_000, 4, (1000, 800))
    Image.fromarray(drawn.pixels).reduce(2).save(tmp_path / "field.png")
    rows = [f"field.png,{cell.label},{cell.x / 2},{cell.y / 2}" for cell in drawn.cells]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,x,y", *rows]))
    code, (row,), err = command("cells", "evaluate", tmp_path, "--model", "cells-synthetic")
    assert code == 0 and "0.5 µm a pixel was assumed" in err and row["classifier"]["sensitivity"] == 1


def test_compare_tries_each_classifier_at_three_sizes(command, data, tmp_path):
    arguments = ("--only", "Measures, cnn,VGG19,backbone", "--folds", 1, *QUICK)
    code, rows, err = command("cells", "compare", data, "--out", tmp_path, *arguments)
    assert code == 0 and "backbone head was not run" in err
    assert [row["classifier"] for row in rows] == ["Measures head"] * 3 + ["CNN"] * 3 + ["VGG19"] * 3
    assert rows[0]["size"] < rows[1]["size"] < rows[2]["size"] and rows[2]["accuracy"] > 0.8
    assert json.loads((tmp_path / "results.json").read_text())["trials"] == rows
    assert "synthetic" in (tmp_path / "results.md").read_text() and (tmp_path / "fusion.png").is_file()


def test_training_from_scratch_resumes_and_repeats_itself(data, tmp_path):
    settings = CellSettings(
        classifier="vae", from_scratch=True, finder_steps=3, outliner_steps=3, steps=4, epochs=2
    )
    request, epochs, stages = CellTrainingRequest([data], tmp_path / "a", settings, About(), False), [], []
    with pytest.raises(Cancelled):
        train(Job(stages.append, epochs.append, lambda: bool(epochs)), request)
    assert not request.out.exists() and isinstance(epochs[0], Epoch)
    assert any(now.stage == "Training the finder" and now.done for now in stages)
    stages.clear()
    model = train(Job(stages.append), request).model
    assert not any(now.stage == "Training the finder" and now.done for now in stages)
    assert model.card.curves[0] == epochs[0] and len(model.card.sub_features) == 4
    with open_image(next(data.parent.glob("field-*.png"))) as source:
        (cell,) = Perceiver(model).points(Job(), source, None, [(99, 99)]).cells
    assert sum(cell.probabilities.values()) == pytest.approx(1, abs=1e-3) and len(cell.latent) == 16


def test_a_head_on_the_backbone_trains_and_serves(command, data, tmp_path, real_backbone):
    code, _, _ = command("cells", "train", data, "--out", tmp_path / "m", "--no-cross-validate", *QUICK)
    model = open_cell_model(tmp_path / "m")
    assert code == 0 and model.card.backbone_digest and model.card.figures is None
    with open_image(data.parent / "cell-3000009.png") as source:
        assert Perceiver(model).single(source, None).cells[0].probabilities["ASC-H"] > 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("train", "{few}", "--out", "{out}"), "each class needs cells from 3 or more"),
        (("train", "{data}", "{data}", "--out", "{out}"), "give it once"),
        (("train", "{data}", "--out", "{folder}"), "is not a model"),
        (("train", "{data}", "--out", "{out}", "--steps", 0), "steps"),
        (("train", "{data}", "--out", "{out}", "--classifier", "backbone"), "models fetch"),
        (("compare", "{data}", "--out", "{out}", "--only", "svm"), "no classifier “svm”"),
        (("evaluate", "{data}", "--model", "tissue-synthetic"), "not a cell model"),
    ],
)
def test_a_request_that_cannot_be_met_names_the_cause(command, data, tmp_path, arguments, cause):
    few = data.with_name("few.csv")
    few.write_text("\n".join(data.read_text().splitlines()[:9]))
    names = {"few": few, "data": data, "out": tmp_path / "out", "folder": data.parent}
    code, rows, err = command("cells", *(str(word).format(**names) for word in arguments))
    assert code == 1 and not rows and cause in err
