import math

import numpy as np
import pytest
import torch

from engine.records.fitting import make_views
from engine.records.network import Networks, supervised_contrastive
from engine.records.settings import PRESETS


def loss(vectors, labels, temperature, other_classes_only):
    z, targets = np.array([vectors], np.float32), np.eye(2, dtype=np.float32)[None, labels]
    return supervised_contrastive(z, targets, temperature, other_classes_only)[0][0]


def test_the_loss_against_values_worked_out_by_hand():
    # Each anchor has one positive at cosine 1 and two others at 0.
    pairs = [(1, 0), (3, 0), (0, 1), (0, 2)], [0, 0, 1, 1]
    assert loss(*pairs, 1, False) == pytest.approx(-math.log(math.e / (math.e + 2)), abs=1e-6)
    assert loss(*pairs, 1, True) == pytest.approx(-math.log(math.e / 2), abs=1e-6)
    # Anchor 1: log(1 + e⁻²) = 0.126928. Anchor 2: log 2 = 0.693147. Anchor 3 has no positive.
    assert loss([(1, 0), (0, 1), (-1, 0)], [0, 0, 1], 0.5, False) == pytest.approx(0.410038, abs=1e-5)
    assert loss([(1, 0), (0, 1)], [0, 0], 0.5, True) == 0


@pytest.mark.parametrize("preset", PRESETS)
def test_the_gradient_is_that_of_the_published_loss(preset):
    settings, rng = PRESETS[preset].changed(width=8, alpha=0.7), np.random.default_rng(0)
    networks = Networks.new(2, 5, 3, settings, rng)
    views, labels = rng.normal(size=(2, 9, 5)).astype(np.float32), np.array([0, 0, 0, 1, 1, 1, 1, 0, 2])
    kept = (rng.random((2, 2, 9, 8)) > 0.2).astype(np.float32) / 0.8
    gradient = networks.like(np.zeros_like(networks.values))
    networks.backward(views, np.eye(3, dtype=np.float32)[np.stack([labels, labels])], kept, gradient)

    layers = [
        [
            torch.tensor(array[1], dtype=torch.float64, requires_grad=True)
            for array in (layer.weight, layer.bias)
        ]
        for layer in networks.layers
    ]
    h = torch.tensor(views[1], dtype=torch.float64)
    for (weight, bias), mask in zip(layers[:2], kept[:, 1], strict=True):
        h = torch.relu(h @ weight + bias) * torch.tensor(mask)
    z = torch.nn.functional.normalize(h @ layers[3][0] + layers[3][1])
    scores, terms = z @ z.T / settings.temperature, []
    for i in range(8):  # The last view has no positive.
        positives = [p for p in range(9) if p != i and labels[p] == labels[i]]
        rest = [a for a in range(9) if a != i and not (settings.other_classes_only and a in positives)]
        terms.append(-(scores[i, positives] - scores[i, rest].logsumexp(0)).mean())
    cross_entropy = torch.nn.functional.cross_entropy(h @ layers[2][0] + layers[2][1], torch.tensor(labels))
    (cross_entropy + 0.7 * torch.stack(terms).mean()).backward()

    for ours, (weight, bias) in zip(gradient.layers, layers, strict=True):
        assert np.allclose(ours.weight[1], weight.grad, atol=1e-4)
        assert np.allclose(ours.bias[1], bias.grad, atol=1e-4)


def test_a_view_hides_a_tenth_of_the_features_and_a_category_as_a_whole():
    owners = np.array([0, 1, 1, 1, 2])
    views = make_views(np.ones((4000, 5), np.float32), owners, PRESETS["paper"], np.random.default_rng(0))
    assert set(views.ravel()) == {0, 1}
    assert (views == 0).mean(axis=0) == pytest.approx([0.1] * 5, abs=0.015)
    assert (views[:, 1] == views[:, 3]).all() and (views[:, 0] != views[:, 4]).any()
