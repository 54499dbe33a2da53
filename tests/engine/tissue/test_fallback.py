from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from engine.learning.calibration import Calibration
from engine.learning.familiarity import Familiarity
from engine.tissue.classifier import Classifier, new_network
from engine.tissue.fallback import Fallback
from engine.tissue.graph import Graph
from engine.tissue.novelty import Novelty
from engine.tissue.settings import TissueSettings
from engine.tissue.training import learn_fallback


def pair(*mean):
    return Graph(
        np.array(mean, np.float16) + np.array([[0.25], [-0.25]], np.float16),
        np.array([[0, 1]], np.int32),
        np.ones(1, np.float32),
    )


@pytest.mark.parametrize(("novelty", "left"), [(1.0, 5), (1.05, 3), (2, 1)])
def test_a_strange_tile_loses_its_offset_but_not_the_atlas_or_its_nodes_differences(novelty, left):
    seen = Fallback(np.ones(2), 1.0)(pair(5, 7), np.array([5.0, 7.0]), novelty)
    assert seen.features.tolist() == pair(left, 7).features.tolist()


def test_the_atlas_decides_a_strange_tile_and_the_patients_a_usual_one():
    """Channel 0 speaks for malignant, 1 is usual only near 0, and the atlas speaks for benign."""
    settings = TissueSettings()
    network = new_network(3, 2, settings).eval()
    network.linear.fit(np.array([[-1.0, 1.0], [0, 0], [-1, 1]]), np.zeros(2))
    made = Classifier(
        (network,),
        Calibration(1.0, np.zeros(2)),
        Familiarity(np.zeros(3), np.ones(3), 9.0),
        novelty=Novelty(np.eye(3)[[0, 2]], 1.0),
        fallback=Fallback(np.zeros(3), 1.0),
    )
    stored, graphs = Classifier.from_weights(made.weights(), 2, settings), [pair(6, 0, -3), pair(6, 5, -3)]
    found = stored.probabilities(graphs)
    assert found.argmax(axis=1).tolist() == [1, 0]
    assert replace(stored, fallback=None).probabilities(graphs).argmax(axis=1).tolist() == [1, 1]
    assert softmax(stored.read(graphs[1]).logits.sum(axis=0)) == pytest.approx(found[1], abs=1e-5)


@pytest.mark.parametrize(("sign", "depth"), [(2, 1), (-2, 1), (0, 0)])
def test_classes_that_the_atlas_cannot_tell_apart_have_no_fallback(sign, depth):
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    means = np.c_[labels, sign * labels + rng.normal(0, 0.5, 200)]
    assert learn_fallback(means, np.eye(2)[labels], labels, np.full(200, 1 / 200)).depth == depth
