"""What a verdict on an image covers, where the model saw less than the file holds."""

import numpy as np
import pytest
from PIL import Image

from engine.jobs import Job
from engine.learning.card import About
from engine.project.project import Project
from engine.tissue.settings import TissueSettings
from engine.tissue.synthetic.artefacts import through_eyepiece
from engine.workflows.review.giving import give
from engine.workflows.review.items import Items
from engine.workflows.tissue import runs, training
from engine.workflows.tissue.case_verdict import verdict_on
from engine.workflows.tissue.similar import labelled_tiles
from engine.workflows.tissue.training_data import load_dataset
from tests.made_images import ome, section, write_pages


@pytest.fixture(scope="module")
def model(tiles, tmp_path_factory):
    settings = TissueSettings(features="texture", epochs=1, networks=1)
    out = tmp_path_factory.mktemp("whole") / "model"
    return training.train(
        Job(), training.TrainingRequest(tiles, out, settings, About(), cross_validate=False)
    ).model


def test_the_lit_field_of_an_eyepiece_photograph_stands_for_the_image(model, tiles, tmp_path):
    pixels = np.asarray(Image.open(tiles / "malignant/1.png").convert("RGB"))
    frame = np.pad(pixels, ((30, 30), (120, 120), (0, 0)), "reflect")
    centre, radius = (frame.shape[1] / 2, frame.shape[0] / 2), min(pixels.shape[:2]) / 2
    Image.fromarray(through_eyepiece(frame, centre, radius, np.random.default_rng(0))).save(
        tmp_path / "a.png"
    )
    with Project.create(tmp_path / "project") as project:
        entry = project.images.add(tmp_path / "a.png")
        project.images.set_label([entry.id], "benign")
        entry = project.images.get(entry.id)
        list(runs.analyse_project(Job(), project, [entry], model.path))
        (tile,), _ = labelled_tiles(project, [entry], model.id)
        assert tile.label == "benign" and tile.box.area < entry.info.bounds.area / 2

        item = Items(project).find(entry)
        assert item.whole and item.said
        give(project, item, "Reviewer A", "malignant")
        assert Items(project).find(entry).said == item.said
        (tile,), _ = labelled_tiles(project, [entry], model.id)
        assert (tile.label, tile.by) == ("malignant", "Reviewer A")
    assert [(each.label, each.region) for each in load_dataset(project.folder).items] == [("malignant", None)]


def test_a_guessed_overview_is_named_until_it_is_added(model, tiles, tmp_path, command):
    pixels = np.asarray(Image.open(tiles / "benign/0.png").convert("RGB"))
    path = write_pages(tmp_path / "a.ome.tif", (pixels, ome("Image0", 0.8)), (section(), ome("Image1", 8)))
    code, (row,), _ = command("tissue", "predict", path, "--model", model.path)
    assert code == 0 and "FILE#overview" in str(row)
    with Project.create(tmp_path / "project") as project:
        entries = [project.images.add(path)]
        list(runs.analyse_project(Job(), project, entries, model.path))
        assert "#overview of a.ome.tif" in " ".join(verdict_on(project, entries).notes)
        entries.append(project.images.add(tmp_path / "a.ome.tif#overview"))
        assert not entries[1].info.is_associated
        assert "#overview of a.ome.tif" not in " ".join(verdict_on(project, entries).notes)
