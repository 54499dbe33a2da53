from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn

from engine.cells.details import PROFILE
from engine.cells.networks.ensemble import fit_ensemble
from engine.cells.networks.subfeatures import choose_threshold, features_of, share
from engine.cells.networks.targets import Vgg19, class_logits
from engine.cells.settings import PRESETS, Derivation
from engine.errors import EvidiaError
from engine.jobs import Job
from ontology.knowledge import load


@pytest.mark.parametrize("reduced", [0, 300])
def test_each_member_knows_nothing_of_the_cells_that_it_leaves_out(reduced):
    labels, members = np.arange(60) % 3, np.arange(60) // 12
    features = np.random.default_rng(0).normal(np.eye(3)[labels].repeat(107, axis=1), 0.5).astype(np.float32)

    def logits(said):
        allowed = np.eye(4, dtype=bool)[said]
        return fit_ensemble(Job(), features, reduced, allowed, np.ones(60), members, 0).each(features)

    true, lied = logits(labels), logits(np.where(members == 0, (labels + 1) % 3, labels))
    assert np.array_equal(true[members, np.arange(60)].argmax(axis=1), labels)
    assert lied[0] == pytest.approx(true[0], abs=1e-4) and lied[1] != pytest.approx(true[1], abs=0.1)
    assert softmax(true, axis=2)[..., 3].max() < 1e-6  # There was no example of it.


def test_nuclear_area_moves_a_cells_odds_but_makes_no_cell_of_debris():
    features, allowed = np.zeros((40, PROFILE + 5), np.float32), np.tile(np.eye(8, dtype=bool), (5, 1))
    plain = fit_ensemble(Job(), features, 0, allowed, np.ones(40), np.arange(40) // 8, 0)
    features[:4, PROFILE] = np.log([25, 50, 100, 5000])
    before, after = (
        softmax(each.each(features[:4])[0], axis=1) for each in (plain, replace(plain, size_weight=2.0))
    )
    gain = (after[:, 1:3] / after[:, :1]) / (before[:, 1:3] / before[:, :1])
    assert gain == pytest.approx(np.tile([0.25, 1, 4, np.exp(1.8)], (2, 1)).T, rel=1e-3)
    assert after[1:, 5:] == pytest.approx(before[1:, 5:], abs=1e-6) and (after[0, 5:] > before[0, 5:]).all()


def test_what_differs_between_two_looks_of_a_cell_is_disregarded():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    shape, look = np.tile(labels[:200] + rng.normal(0, 0.5, 200), 2), labels + rng.normal(0, 0.2, 400)
    features, allowed = np.column_stack([shape, look]).astype(np.float32), np.eye(2, dtype=bool)[labels]
    features[200:, 1] += 2  # In this sample both looks still tell the class.

    def swayed(pairs):
        ensemble = fit_ensemble(Job(), features, 0, allowed, np.ones(400), np.arange(400) % 5, 0, pairs)
        chances = softmax(ensemble.each(np.float32([[0.5, 0], [0.5, 1]])).mean(axis=0), axis=1)
        return chances[1, 1] - chances[0, 1]

    assert swayed(200) < swayed(0) / 2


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
