from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from engine.learning.calibration import Calibration
from engine.learning.familiarity import learn_familiarity
from engine.nuclei.table import EPITHELIAL, NUCLEUS, RAYS, STROMAL, no_nuclei, outlines
from engine.tissue.classifier import Classifier, mean_features, new_network
from engine.tissue.graph import build_graph
from engine.tissue.library import SELF_CONTAINED, choose_model
from engine.tissue.model import TissueModel
from engine.tissue.morphology import CAUSAL, CHANNELS, CRITERIA, epithelial_count, epithelial_mean
from engine.tissue.network import Batch
from engine.tissue.settings import PRESETS
from tests.made_nuclei import drawn_section

SETTINGS = PRESETS["breast"].changed(atlas=False, skip_glass=False)
SIDE = 320
PINK = np.full((SIDE, SIDE, 3), (220, 160, 200), np.uint8)


def nuclei_at(points, area=30.0, kind=EPITHELIAL):
    nuclei = np.zeros(len(points), NUCLEUS)
    nuclei["x"], nuclei["y"] = np.transpose(points)
    nuclei["type"], nuclei["probabilities"], nuclei["area_um2"] = kind, np.eye(3)[kind], area
    nuclei["radii"] = np.full(RAYS, 2 * np.sqrt(area / np.pi))
    nuclei["major_axis_um"] = nuclei["minor_axis_um"] = 2 * np.sqrt(area / np.pi)
    return nuclei


def grid(across, down):
    return [(x, y) for x in range(10, SIDE, across) for y in range(10, SIDE, down)]


def graph_of(nuclei):
    return build_graph(PINK, SETTINGS, nuclei=nuclei)[0]


def shown(nuclei):
    return dict(zip(CHANNELS, epithelial_mean(graph_of(nuclei).features), strict=True))


@pytest.fixture
def classifier():
    torch.manual_seed(0)
    network = new_network(len(CHANNELS), 2, SETTINGS).eval()
    usual = graph_of(nuclei_at(grid(20, 20)))
    network.standardise.mean.copy_(torch.tensor(epithelial_mean(usual.features)))
    familiarity = learn_familiarity(mean_features(usual) + np.eye(len(CHANNELS)), CAUSAL)
    return Classifier((network,), Calibration(1.0, np.zeros(2)), familiarity)


def test_features_measure_size_and_arrangement_in_microns():
    sheet, files = shown(nuclei_at(grid(20, 20), area=60)), shown(nuclei_at(grid(12, 100)))
    assert sheet["size"] == pytest.approx(np.log(2), abs=0.04) and files["size"] == pytest.approx(0, abs=0.01)
    assert sheet["spacing"] == pytest.approx(10, abs=0.2)
    assert files["in_line"] > 0.9 and sheet["in_line"] < 0.45


def test_larger_nuclei_are_more_suspicious_whatever_the_weights_have_learned(classifier):
    with torch.no_grad():
        classifier.networks[0].gains.normal_(0, 1)
    found = classifier.probabilities(graph_of(nuclei_at(grid(20, 20), area)) for area in (20, 35, 60, 90))
    assert (np.diff(found[:, 1]) > 0).all()


@pytest.mark.parametrize(
    "nuclei", [no_nuclei(), nuclei_at(grid(20, 20), 90, STROMAL), nuclei_at(grid(20, 20)[:9], 90)]
)
def test_a_tile_without_epithelium_is_never_carcinoma(classifier, nuclei):
    eager = replace(classifier, calibration=Calibration(1.0, np.array([-20.0, 20.0])))
    assert eager.read(graph_of(nuclei_at(grid(20, 20)))).probabilities[1] > 0.99
    reading = eager.read(graph_of(nuclei))
    assert reading.probabilities[1] < 0.25 and reading.local.max() < 0.25


def test_stain_changes_neither_the_verdict_nor_familiarity(classifier):
    graph = graph_of(nuclei_at(grid(20, 20)))
    restained = replace(
        graph, features=graph.features + np.float16(50) * (np.arange(len(CHANNELS)) >= CAUSAL)
    )
    assert classifier.read(restained).probabilities == pytest.approx(classifier.read(graph).probabilities)
    assert classifier.knows(restained)
    assert not classifier.knows(replace(graph, features=graph.features + np.float16(50)))


def test_attention_and_suspicion_lie_on_the_abnormal_epithelium_and_evidence_adds_up(classifier):
    points = np.array(grid(20, 20))
    left, right = points[:, 0] < 80, points[:, 0] > 240
    parts = (
        nuclei_at(points[left], 200),
        nuclei_at(points[right], 15),
        nuclei_at(points[~left & ~right], 20, STROMAL),
    )
    graph, labels = build_graph(PINK, SETTINGS, nuclei=np.concatenate(parts))
    assert epithelial_count(graph.features) == left.sum() + right.sum()
    reading, (large, stroma, small) = classifier.read(graph), labels[80, [15, 80, 145]]
    assert reading.attention[stroma] < 0.2 < 0.6 < reading.attention[[large, small]].min()
    assert reading.local[large] > 0.6 > 0.5 > reading.local[[stroma, small]].max()
    odds = np.log(reading.probabilities[1] / reading.probabilities[0])
    assert reading.logits.sum(axis=0) @ [-1, 1] == pytest.approx(odds, abs=1e-4)


def test_turning_and_mirroring_change_nothing_and_the_evidence_turns_with_the_tile():
    model, pixels = (
        TissueModel(choose_model(SELF_CONTAINED).model),
        drawn_section(240, 160, radius_um=5).pixels,
    )
    first = model.judge(pixels)
    assert first.measurements["epithelial_nuclei"] > 20

    corners = (outlines(first.nuclei) @ [1, 1j] - (120 + 80j)).ravel()  # From the middle.

    for turns, step in product(range(4), (1, -1)):
        turned = np.rot90(pixels, turns)[::step].copy()
        other = model.judge(turned)
        assert (other.probabilities, other.measurements) == (first.probabilities, first.measurements)
        assert np.array_equal(other.explanation.labels, np.rot90(first.explanation.labels, turns)[::step])
        expected = corners * (-1j) ** turns
        found = (outlines(other.nuclei) @ [1, step * 1j]).ravel() - turned.shape[1::-1] @ np.array(
            [0.5, step * 0.5j]
        )
        assert np.abs(found[:, None] - expected).min(axis=1).max() < 0.01


def test_every_parameter_learns(classifier):
    network = classifier.networks[0].train()
    with torch.no_grad():
        network.rest.weight.fill_(0.1)
    graphs = [graph_of(nuclei_at(grid(20, 20 + area // 10), area)) for area in (20, 60)]
    network.loss(Batch.of(graphs, torch.device("cpu")), torch.arange(2)).backward()
    assert not [name for name, each in network.named_parameters() if each.grad is None]
    assert network.gains.grad[list(CRITERIA).index("size")] < 0
