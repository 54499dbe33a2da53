import numpy as np
import pytest
from scipy.stats import betabinom, binom

from engine.learning.false_alarms import FalseAlarms, measure_false_alarms


def measured(shares, tiles):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(shares)), tiles)
    scores = np.where(rng.random(len(groups)) < np.asarray(shares)[groups], 0.9, 0.6)
    return measure_false_alarms(np.c_[1 - scores, scores], np.zeros(len(groups)), groups, 1, 0.75)


@pytest.mark.parametrize(("count", "tiles"), [(0, 5), (1, 1), (2, 3), (2, 500), (200, 500), (9000, 20_000)])
def test_the_chance_is_the_larger_of_scipys_two(count, tiles):
    wanted = max(betabinom.sf(count - 1, tiles, 0.4, 3.6), binom.sf(count - 1, tiles, 0.1))
    alarms = FalseAlarms(share=0.1, correlation=0.2, patients=15)
    assert alarms.chance(count, tiles) == pytest.approx(wanted, rel=1e-4)


def test_it_finds_how_mistakes_gather_in_patients():
    gathered = measured(np.random.default_rng(1).beta(0.4, 3.6, 400), 30)
    assert (gathered.share, gathered.correlation) == pytest.approx((0.1, 0.2), abs=0.03)
    even = measured([0.1] * 400, 30)
    assert even.share == pytest.approx(0.1, abs=0.01) and even.correlation < 0.02


def test_few_patients_without_a_mistake_promise_little():
    assert measured([0] * 3, 10).share > 0.05 > 0.005 > measured([0] * 300, 10).share
    assert measure_false_alarms(np.full((2, 2), 0.5), [1, 1], [0, 1], 1, 0.75) is None
