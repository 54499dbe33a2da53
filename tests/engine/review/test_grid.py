import pytest

from engine.review.grid import Suggestion, suggest_rules

SHAPE, TABLE = (2, 2), [0, 1, 1, 2]


def at(combination, *decided, table=TABLE, **more):
    return suggest_rules(SHAPE, table, [combination] * len(decided), decided, **more)


def test_nothing_is_offered_where_the_rules_are_right_as_often():
    assert at(1) == at(1, 1, 1, 0) == at(1, 1, 0) == []


@pytest.mark.parametrize(
    ("decided", "supported"), [([2] * 2, False), ([2] * 3, True), ([0] * 3, False), ([0] * 4, True)]
)
def test_a_milder_rule_needs_more_verdicts(decided, supported):
    assert at(1, *decided) == [Suggestion(1, 1, decided[0], len(decided), len(decided), 0, supported)]


def test_a_gap_always_has_an_offer():
    gap = [0, 1, 2, -1]
    assert at(0, table=gap) == [Suggestion(3, -1, 2, 0, 0, 0, False)]
    assert at(3, 0, 1, table=gap) == [Suggestion(3, -1, 1, 2, 1, 0, False)]
    assert len(at(0, table=[-1] * 4)) == 4


def test_one_heavy_cell_is_not_many_verdicts():
    (offer,) = at(1, 2, 1, 1, weights=[500, 1, 1])
    assert (offer.to, offer.supported) == (2, False)


def test_a_rule_on_measurements_that_is_right_is_left_alone():
    assert at(1, 2, 2, 2, 1, concluded=[2, 2, 2, 1]) == []


def test_a_negative_rule_is_not_proposed_over_many_abnormal_cells():
    assert at(3, *[0] * 9, *[1] * 3) == [Suggestion(3, 2, 0, 12, 9, 0, False, worse=3)]
    assert at(3, *[0] * 19, 1, 2)[0].supported
