import numpy as np
import pytest
import torch
from torch import nn

from engine.cells.networks.head import fit_head
from engine.cells.networks.subfeatures import choose_threshold, features_of, share
from engine.cells.networks.targets import Vgg19, class_logits
from engine.cells.outlines import Outlines
from engine.cells.settings import PRESETS, Derivation
from engine.errors import EvidiaError
from ontology.knowledge import load


@pytest.mark.parametrize("wide", [False, True])
def test_held_out_scores_know_nothing_of_their_own_group(wide):
    rng = np.random.default_rng(0)
    labels, groups = np.arange(60) % 3, np.arange(60) // 6
    features = [rng.normal(labels[:, None], 0.5, (60, count)) for count in (5, 8, 8, 300)]
    outlines = Outlines(np.zeros((60, 2)), np.zeros((60, 2, 32)), np.exp(features[0]), *features[1:3])
    backbone, weights = features[3] if wide else None, rng.uniform(0.5, 2, 60)
    head, scores = fit_head(outlines, backbone, labels, weights, groups, 4)
    assert np.mean(scores.argmax(axis=1) == labels) > 0.95
    assert np.array_equal(head.scores(outlines, backbone).argmax(axis=1), labels)
    _, lied = fit_head(outlines, backbone, np.where(groups == 0, 3, labels), weights, groups, 4)
    assert lied[:6] == pytest.approx(scores[:6], abs=1e-6) and lied[6:] != pytest.approx(scores[6:], abs=0.01)


@pytest.mark.parametrize(("rule", "wanted"), [("range", 95), ("grade", 200), ("median", 150)])
def test_thresholds_follow_their_stated_rule(rule, wanted):
    measures = np.tile(np.arange(1.0, 301)[:, None], 5)
    how = Derivation(measure="cell_area", above="a", below="b", chosen_as=rule)
    assert choose_threshold(how, measures, np.arange(300) // 100, np.ones(300)) == pytest.approx(
        wanted, abs=1
    )


def test_a_few_cells_all_right_are_no_ground_for_certainty():
    assert share(np.ones(8, bool)) == 0.9 and share(np.ones(0, bool)) == 0.5


def test_sub_features_take_their_names_from_the_knowledge_base():
    schema, derivations = load("paper").schema, PRESETS["default"].derivations
    assert [each.name for each in features_of(schema, derivations[::-1])][:2] == [
        "Hyperchromatic",
        "Nucleus_size",
    ]
    with pytest.raises(EvidiaError, match="h_l and h_s"):
        features_of(schema, derivations[:3])


def test_columnar_cells_count_as_the_mildest_class():
    assert np.exp(class_logits(np.log([[0.2, 0.1, 0.3, 0.4]]))) == pytest.approx(np.array([[0.6, 0.1, 0.3]]))


def test_the_paper_preset_has_the_whole_vgg19():
    settings = PRESETS["paper"]
    with torch.device("meta"):
        network = Vgg19(4, settings.window, settings.width)
        assert network(torch.zeros(2, 3, 128, 128)).shape == (2, 4)
    filters = [layer.out_channels for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert filters == [64] * 2 + [128] * 2 + [256] * 4 + [512] * 8
    assert [layer.out_features for layer in network.modules() if isinstance(layer, nn.Linear)] == [
        4096,
        4096,
        4,
    ]
