import numpy as np
import pytest
from scipy.stats import binomtest

from engine.errors import EvidiaError
from engine.nuclei.scores import UNGRADED, Score, checked_limits, grades_of, hottest_spot, score_of
from engine.nuclei.summary import count_types, summarise
from engine.nuclei.table import NUCLEUS


def test_a_nucleus_at_a_limit_takes_the_higher_grade_and_one_without_dab_has_none():
    grades = grades_of(np.array([0.19, 0.2, 0.4, 0.59, 0.6, np.nan], np.float32), (0.2, 0.4, 0.6))
    assert grades.tolist() == [0, 1, 2, 2, 3, UNGRADED]
    assert score_of(grades) == Score((1, 1, 2, 1))
    assert score_of(grades[-1:]) is None


@pytest.mark.parametrize(
    ("grades", "percent", "h_score", "allred"),
    [
        ((10, 0, 0, 0), 0, 0, (0, 0)),
        ((199, 1, 0, 0), 0.5, 0.5, (1, 1)),
        ((95, 0, 5, 0), 5, 10, (2, 2)),
        ((70, 10, 10, 10), 30, 60, (3, 2)),
        ((50, 40, 10, 0), 50, 60, (4, 1)),
        ((0, 0, 0, 7), 100, 300, (5, 3)),
    ],
)
def test_scores_are_those_worked_out_by_hand(grades, percent, h_score, allred):
    score = Score(grades)
    assert (score.percent, score.h_score, score.allred) == (percent, h_score, allred)
    wilson = binomtest(score.positive, score.total).proportion_ci(method="wilson")
    assert score.interval == pytest.approx((100 * wilson.low, 100 * wilson.high), abs=1e-4)


def test_the_hottest_spot_lies_on_the_planted_one_and_needs_500_nuclei():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 4000, (20_000, 2))
    near = np.hypot(*(points - (3000, 800)).T) < 370
    grades = (rng.random(len(points)) < np.where(near, 0.6, 0.1)).astype(np.int8)
    spot = hottest_spot(points, grades)
    assert np.hypot(spot.x - 3000, spot.y - 800) < 60
    assert spot.score.total == (np.hypot(*(points - (spot.x, spot.y)).T) <= spot.radius + 1e-9).sum() == 500
    assert 55 < spot.score.percent < 68
    assert hottest_spot(points[:499], grades[:499]) is None


def test_thresholds_must_rise():
    assert checked_limits((0.5,)) == (0.5, 0.5, 0.6)
    for wrong in [(0.4, 0.2, 0.6), (0.0,), (float("nan"),), (0.1, 0.2), (20.0,)]:
        with pytest.raises(EvidiaError, match="DAB threshold"):
            checked_limits(wrong)


def test_a_cut_nucleus_is_counted_and_not_measured():
    nuclei = np.zeros(6, NUCLEUS)
    nuclei["area_um2"], nuclei["roundness"] = [10, 20, 30, 40, 50, 999], [0.9, 0.8, 0.7, 0.6, 0.5, 0.1]
    nuclei["dab"], nuclei["cut"][-1], nuclei["type"][0] = np.nan, True, 2
    assert count_types(nuclei, np.arange(6)) == {"epithelial": 5, "lymphocyte": 0, "stromal": 1}
    found = summarise(nuclei, np.arange(6))
    assert [found[f"area_um2_{each}"] for each in ("mean", "se", "worst")] == pytest.approx([30, 50**0.5, 40])
    assert (found["roundness_worst"], found["dab_mean"]) == (pytest.approx(0.6), None)
