import cv2
import numpy as np
import pytest
from PIL import Image

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.card import About
from engine.learning.model_folder import STARTERS, open_model
from engine.nuclei import baseline, training
from engine.nuclei.crops import Crops
from engine.nuclei.dataset import read_marked
from engine.nuclei.evaluation import figures
from engine.nuclei.table import TYPES
from engine.nuclei.training import NucleiSettings
from tests.made_nuclei import drawn_section

STARTER = open_model(STARTERS / "nuclei-breast")


def marked_set(folder, masks=True, count=3, mpp=0.5):
    folder.mkdir()
    manifest, points = ["path,mask,patient,site,mpp,fold"], ["path,x,y,type"]
    for n in range(count):
        drawn = drawn_section(round(100 / mpp), round(100 / mpp), mpp, seed=n + 10 * masks)
        Image.fromarray(drawn.pixels).save(folder / f"{n}.png")
        cv2.imwrite(str(folder / f"{n}-mask.png"), (7 * drawn.mask).astype(np.uint16))
        manifest.append(f"{n}.png,{f'{n}-mask.png' if masks else ''},P{n},S{n},{mpp},{n}")
        points += [
            f"{n}.png,{x:.0f},{y:.0f},{TYPES[i % 3].title()}" for i, (x, y) in enumerate(drawn.points - 0.5)
        ]
    (folder / "manifest.csv").write_text("\n".join(manifest))
    if not masks:
        (folder / "points.csv").write_text("\n".join(points))
    return folder


def test_masks_and_points_are_read_from_a_folder_of_sets(tmp_path):
    marked_set(tmp_path / "outlined"), marked_set(tmp_path / "pointed", masks=False)
    outlined, pointed = read_marked([tmp_path])[::3]
    assert outlined.points == pytest.approx(drawn_section(200, 200, seed=10).points, abs=0.7)
    assert outlined.mask.max() == len(outlined.points)
    assert pointed.mask is None
    assert pointed.types[:4].tolist() == [0, 1, 2, 0]


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("points.csv", "path,x,y,type\n0.png,5,5,tumor", "line 2: the type “tumor” is not one of"),
        ("points.csv", "path,x,y\n0.png,500,5", "lies outside 0.png"),
        ("points.csv", "path,x,y\n0-mask.png,5,5", "none of its images has marked nuclei"),
        (
            "points.csv",
            "path,x,y\n0.png,5,5\n1.pgn,5,5",
            "line 3: the path “1.pgn” is not an image of this set",
        ),
        ("points.csv", "path,x,y,type\n0.png,5,5,positive\n0.png,9,9,", "line 3: in an immunostain"),
        ("manifest.csv", "path\n0.png", "pixel size is not known"),
        ("manifest.csv", "path,mask,mpp\n0.png,1.png,0.5", "a mask is a grey"),
    ],
)
def test_a_faulty_set_is_refused_with_its_cause(tmp_path, file, text, cause):
    (marked_set(tmp_path / "set", masks=False) / file).write_text(text)
    with pytest.raises(EvidiaError, match=cause):
        read_marked([tmp_path / "set"])


def test_a_turned_and_scaled_crop_keeps_its_marks_on_the_nuclei(tmp_path):
    crops = Crops(read_marked([marked_set(tmp_path / "set", count=1, mpp=0.25)]), np.random.default_rng(0))
    for _ in range(6):
        crop = crops.draw()
        known = np.isfinite(crop.radii).all(axis=1)
        assert known.sum() > 8
        assert 6 < np.median(crop.radii[known]) < 10  # 4 µm, give or take the zoom.
        assert crop.inside[crop.centres > 0.7].mean() > 0.95
        grey = cv2.resize(crop.pixels[..., 0], crop.inside.shape, interpolation=cv2.INTER_AREA)
        assert np.corrcoef(grey[crop.marked], crop.inside[crop.marked])[0, 1] < -0.7


def test_training_from_scratch_learns_and_holds_out_a_fold_and_a_site(tmp_path):
    data = [
        marked_set(tmp_path / "outlined", count=4),
        marked_set(tmp_path / "pointed", masks=False, count=4),
    ]
    settings = NucleiSettings(epochs=40, learning_rate=0.02, test_site="s1")
    model, tested = training.train(Job(), data, tmp_path / "model", settings, About())
    assert tested.n == 4
    assert tested.figures["outlined"]["detection_f1"].value > 0.9
    assert "On unseen patients" in model.card.accuracy_sentence()
    assert training.evaluate(Job(), data[:1], model).seen_in_training == 4
    with pytest.raises(EvidiaError, match="other data or settings"):
        training.train(Job(), data[:1], tmp_path / "model", settings, About())


def test_a_model_that_began_from_the_starter_keeps_its_credit_and_its_skill(tmp_path):
    data = [marked_set(tmp_path / "set")]
    model, tested = training.train(
        Job(), data, tmp_path / "model", NucleiSettings(epochs=2), About(), STARTER
    )
    assert model.card.about.credit == STARTER.card.about.credit
    assert tested.figures["set"]["panoptic_quality"].value > 0.75


def test_the_baseline_finds_plain_nuclei(tmp_path):
    found = figures(read_marked([marked_set(tmp_path / "set", count=1)]), baseline.Watershed().find)["set"]
    assert found["detection_f1"].value > 0.95
    assert found["panoptic_quality"].value > 0.5
