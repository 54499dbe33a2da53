import numpy as np

from engine.learning.familiarity import learn_familiarity
from engine.tissue.novelty import Novelty, learn_novelty


def test_features_within_their_ranges_but_combined_anew_are_not_known():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 4)) @ rng.normal(size=(4, 48)) + rng.normal(0, 0.1, (400, 48))
    trained, fresh, (one, other) = features[:200], features[200:], np.arange(200).reshape(2, -1)
    first = learn_familiarity(trained)
    made = learn_novelty(features, first, [(one, other), (other, one)], patients=50)
    novelty, strangers = Novelty.from_weights(made.weights(), 48), rng.permuted(fresh, axis=0)
    assert all(map(first.knows, strangers))
    assert not any(novelty.knows(each, first) for each in strangers)
    assert np.mean([novelty.knows(each, first) for each in fresh]) > 0.95


def test_a_model_without_it_has_none():
    assert Novelty.from_weights({}, 48) is None
