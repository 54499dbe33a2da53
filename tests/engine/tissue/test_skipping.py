"""Work that a slide is spared, and the order of the rest."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import shapely
from PIL import Image

import resources
from engine.imaging.reader import open_image
from engine.imaging.tiling import area_of, cut_up
from engine.jobs import Job
from engine.tissue import graph
from engine.tissue.correction import Correction
from engine.tissue.findings import COUNT, LEAST_EPITHELIAL
from engine.tissue.library import DEFAULT, choose_model
from engine.tissue.model import TissueModel
from engine.tissue.priority import likeliest_first
from engine.tissue.synthetic import draw_tile
from engine.workflows.tissue.analysis import STEPS, Request
from tests.made_nuclei import drawn_section


def test_the_backbone_runs_only_where_there_is_epithelium(real_backbone, monkeypatch):
    model, runs, backbone_map = TissueModel(choose_model(DEFAULT).model), [], graph.backbone_map
    monkeypatch.setattr(graph, "backbone_map", lambda *given: runs.append(1) or backbone_map(*given))
    assert model.judge(draw_tile(3, True, (400, 300)).pixels).measurements[COUNT] >= LEAST_EPITHELIAL
    assert len(runs) == 1

    small_cells = drawn_section(radius_um=2.2).pixels
    spared = model.judge(small_cells)
    assert len(runs) == 1 and len(spared.nuclei) > 20 and spared.measurements[COUNT] < LEAST_EPITHELIAL
    for score in (-50.0, 50.0):  # Whatever it would have seen.
        monkeypatch.setattr(model, "_idle_score", lambda _, score=score: score)
        other = model.judge(small_cells)
        assert other.probabilities["malignant"] < 0.2 and other.explanation.local.max() < 0.2

    monkeypatch.delattr(model, "_idle_score")
    classifier, width = model._classifier, 24 + 3 * 25 + 384
    known = classifier.familiarity
    taught = Correction(1.0, np.zeros(width), np.zeros((width, 2)), np.array([0.5, -0.5]), known)
    model._classifier = replace(classifier, corrections=(taught,))
    assert model.judge(small_cells).probabilities["malignant"] < spared.probabilities["malignant"]
    assert len(runs) == 1


def test_tiles_rich_in_nuclei_come_first_and_the_rest_in_reading_order(tmp_path):
    rng = np.random.default_rng(0)
    grain = np.kron(rng.random((100, 250)) < 0.3, np.ones((4, 4), bool))[..., None]
    pixels = np.where(grain, (215, 110, 170), (235, 170, 205))
    pixels[:200, :200] = np.where(grain[:200, :200], (200, 40, 80), (230, 120, 150))  # Blood is dark too.
    for place in (np.s_[200:, 600:800], np.s_[:70, 400:470]):  # A sheet, and a small focus.
        pixels[place] = np.where(grain[place], (90, 60, 150), pixels[place])
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "section.png")
    with open_image(tmp_path / "section.png") as source:
        assert likeliest_first(cut_up(source, (200, 200), 1), source.info.bounds) == [
            8,
            2,
            0,
            1,
            *range(3, 8),
            9,
        ]


def test_the_core_biopsy_starts_in_its_carcinoma(shared_data):
    path = shared_data / "slides" / "breast-core-biopsy.tif"
    features = json.loads(path.with_suffix(".geojson").read_text())["features"]
    drawn = [
        shapely.geometry.shape(each["geometry"]) for each in features if "arcinoma" in str(each["properties"])
    ]
    with open_image(path) as source:
        plan, tiles = STEPS.survey(Job(), source, Request(path, choose_model(None), None))
    assert sorted(index for index, _ in tiles) == list(range(plan.tiles))
    assert all(shapely.union_all(drawn).intersects(area_of(tile.box)) for _, tile in tiles[:5])


def test_a_diagnosis_spares_slow_imports_which_training_still_gets():
    program = """
import sys
import engine.tissue.model
assert not {"torch._dynamo", "transformers", "onnx", "torch_geometric.datasets"} & set(sys.modules)
import torch
torch.optim.AdamW([torch.zeros(1, requires_grad=True)]).step()
"""
    subprocess.run([sys.executable, "-c", program], cwd=resources.FOLDER.parent, check=True)
