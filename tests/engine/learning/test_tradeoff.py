import numpy as np
import pytest

from engine.learning.tradeoff import Calls, Tradeoff, routine_weights


def calls(labels, flags):
    return Calls(np.array(labels), np.array(flags, bool))


def judged(truth, before, after, weight, abnormal=(False, True)):
    patients = range(len(truth))
    return Tradeoff.of(
        truth, before, after, abnormal=abnormal, weight=weight, patients=patients, representative=True
    )


def test_the_figures_are_weighted_and_a_flagged_item_is_not_missed():
    before, after = calls([1, 1, 0, 0], [0, 1, 1, 0]), calls([0, 1, 0, 1], [0, 0, 0, 0])
    found = judged([0, 0, 1, 1], before, after, [3, 1, 1, 4])
    values = {
        key: (shift["before"]["value"], shift["after"]["value"])
        for key, shift in found.model_dump().items()
        if isinstance(shift, dict)
    }
    assert values["missed"] == pytest.approx((0.8, 0.2))
    assert values["false_alarms"] == pytest.approx((1, 0.25))
    assert values["review"] == pytest.approx((2 / 9, 0))
    assert values["error"] == pytest.approx((1, 0.225))
    assert not found.misses_more and found.lines()[0].startswith("Missed disease: 80.0% → 20.0%, -60.0")
    assert Tradeoff.model_validate_json(found.model_dump_json()) == found


def test_more_misses_by_count_are_not_hidden_by_a_heavy_verdict():
    found = judged([1, 1, 1], calls([0, 1, 1], [0] * 3), calls([1, 0, 0], [0] * 3), [50, 1, 1])
    assert found.missed.difference.value < 0 and found.misses_more and found.false_alarms is None


def test_a_change_in_a_few_verdicts_gets_no_interval():
    """Every resample holds the only abnormal verdict, so an interval would rule out chance."""
    truth, flags = [1] + [0] * 20, [0] * 21
    few = judged(truth, calls([0] * 21, flags), calls([1, 1] + [0] * 19, flags), [1] * 21)
    assert few.error.difference.high < 0 and few.error.interval == "-47.5 points, on only 2 verdicts"
    many = judged(truth, calls([0] * 21, flags), calls([1] * 6 + [0] * 15, flags), [1] * 21)
    assert many.error.interval.startswith("-37.5 points (")


def test_random_verdicts_stand_for_all_that_was_not_chosen():
    weight, representative = routine_weights(1000, [True] * 10 + [False] * 40)
    assert representative and weight.sum() == 1000 and set(weight) == {96, 1}
    weight, representative = routine_weights(1000, [True] * 9 + [False] * 40)
    assert not representative and set(weight) == {1}


@pytest.mark.parametrize(("mended", "helps"), [(1, False), (5, False), (6, True)])
def test_a_change_helps_only_if_chance_cannot_explain_its_gain(mended, helps):
    truth, flags = [1] * 10 + [0] * 10, [0] * 20
    better = calls([1] * mended + [0] * (20 - mended), flags)
    assert judged(truth, calls([0] * 20, flags), better, [1] * 20).helps == helps


def test_one_heavy_verdict_or_one_patient_is_no_gain():
    flags = [0] * 21
    before = calls([0] * 21, flags)
    heavy = judged([1] + [0] * 20, before, calls([1] * 6 + [0] * 15, flags), [1] * 21)
    assert heavy.error.difference.high < 0 and not heavy.helps
    truth, patients = [1] * 14 + [0] * 7, [0] * 7 + [*range(1, 8)] * 2
    after = calls([1] * 7 + [0] * 14, flags)
    alone = Tradeoff.of(
        truth, before, after, abnormal=(False, True), weight=[1] * 21, patients=patients, representative=True
    )
    assert alone.missed.counts == (14, 7) and not alone.helps
