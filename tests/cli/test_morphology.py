import numpy as np
import pytest
from PIL import Image

from engine.box import Box
from engine.jobs import Job
from engine.learning.model_folder import open_model, save_model
from engine.tissue.adaptation import ReviewedTile, TissueAdapter
from engine.tissue.library import SELF_CONTAINED, choose_model
from engine.tissue.model import TissueModel
from tests.made_nuclei import drawn_section

RADII = {"carcinoma": 5.0, "normal": 3.6}


@pytest.fixture
def manifest(tmp_path):
    lines = ["path,label,patient,mpp"]
    for number, (label, radius) in enumerate([*RADII.items()] * 4):
        Image.fromarray(drawn_section(256, 256, radius_um=radius, seed=number).pixels).save(
            tmp_path / f"{number}.png"
        )
        lines.append(f"{number}.png,{label},{number},0.5")
    (file := tmp_path / "manifest.csv").write_text("\n".join(lines))
    return file


def test_a_model_learns_from_nuclei_and_judges_at_the_true_scale(command, manifest, tmp_path):
    quick = ("--features", "morphology", "--epochs", 1, "--networks", 1, "--no-cross-validate")
    code, _, err = command("tissue", "train", manifest, "--out", tmp_path / "model", *quick)
    assert code == 0 and "Using no atlas" in err
    assert open_model(tmp_path / "model").card.positive == "carcinoma"
    Image.fromarray(drawn_section(512, 512, mpp=0.25, radius_um=3.6).pixels).save(
        file := tmp_path / "fine.png"
    )
    found = [
        command("tissue", "predict", file, "--model", tmp_path / "model", "--mpp", mpp)[1][0]["label"]
        for mpp in (0.25, 0.36)
    ]
    assert found == ["normal", "carcinoma"]


def test_morphology_refuses_classes_that_name_no_carcinoma(command, manifest, tmp_path):
    manifest.write_text(manifest.read_text().replace("carcinoma", "fat"))
    code, _, err = command(
        "tissue", "train", manifest, "--out", tmp_path / "model", "--features", "morphology"
    )
    assert code == 1 and "needs two classes" in err


def test_a_retrained_model_keeps_its_nuclei_network_and_gives_the_answers_that_were_compared(
    manifest, tmp_path
):
    starter, bare = choose_model(SELF_CONTAINED).model, drawn_section(256, 256, radius_um=0.6).pixels
    Image.fromarray(bare).save(tmp_path / "0.png")
    files, labels = [tmp_path / f"{number}.png" for number in range(8)], ["malignant", "benign"] * 4
    tiles = [
        ReviewedTile(file, file.stem * 64, 0.5, starter.card.scale, Box(0, 0, 256, 256), label, number)
        for number, (file, label) in enumerate(zip(files, labels, strict=True))
    ]
    retrained = TissueAdapter(Job(), starter, tiles, []).fit(Job(), np.arange(8))
    model = TissueModel(save_model(tmp_path / "retrained", starter.card, retrained.weights()))
    given = [model.judge(np.array(Image.open(file))).probabilities["malignant"] for file in files]
    assert given == pytest.approx(retrained.answers(np.arange(8)).probabilities[:, 1].tolist(), abs=1e-3)
    assert given[0] < 0.25 and given[1] < 0.5 < given[2]
