from types import SimpleNamespace

import numpy as np

from engine.jobs import Job
from engine.learning.adaptation import Lessons
from engine.nuclei.adaptation import Described, NucleiAdapter

SIZE = 20


def changed_calls(wanted_of):
    """Eight patients are corrected. For new nuclei: what was said, is wanted, and is said now."""
    random, parts, labels, groups = np.random.default_rng(0), [], [], []
    weights = {"corrections.weight": np.zeros((4, SIZE)), "corrections.bias": np.zeros(4)}

    def nuclei(count):
        features = random.normal(size=(count, SIZE))
        logits = np.c_[features[:, :3], np.full(count, -1.0)]
        return features, logits, features[:, :3].argmax(axis=1), wanted_of(features, random)

    for patient in range(8):
        features, logits, said, wanted = nuclei(200)
        order, wrong = np.argsort(said == wanted, kind="stable"), int((said != wanted).sum())
        parts.append(Described(len(labels) + np.arange(wrong), features[order], logits[order]))
        labels, groups = [*labels, *wanted[order[:wrong]]], groups + [patient] * wrong
    lessons = Lessons("abcd", (), np.array(labels), np.array(groups), (), ())
    adapter = NucleiAdapter(SimpleNamespace(weights=lambda: weights), lessons, parts)
    new = adapter.fit(Job(), np.arange(len(labels))).weights()
    features, logits, said, wanted = nuclei(2000)
    odds = np.exp(logits + features @ new["corrections.weight"].T + new["corrections.bias"])
    return said, wanted, np.where(odds[:, 3] >= odds[:, :3].sum(axis=1), 3, odds[:, :3].argmax(axis=1))


def test_corrections_that_follow_no_pattern_change_nothing():
    def wanted_of(features, random):
        slips = random.random(len(features)) < 0.3
        return np.where(slips, random.integers(4, size=len(features)), features[:, :3].argmax(axis=1))

    said, _, now = changed_calls(wanted_of)
    assert (now == said).all()


def test_a_kind_of_debris_is_learned_and_the_types_stay():
    said, wanted, now = changed_calls(lambda each, _: np.where(each[:, 9] > 1, 3, each[:, :3].argmax(axis=1)))
    assert (now == 3)[wanted == 3].mean() > 0.6 > 10 * (now == 3)[wanted != 3].mean()
    assert (now == said)[now != 3].all()
