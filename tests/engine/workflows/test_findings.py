import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.imaging.flaws import Flaw
from engine.learning.assurance import NOT_VALIDATED
from engine.learning.false_alarms import FalseAlarms
from engine.tissue.doubts import doubts_about
from engine.workflows.tissue.case_verdict import Analysed, combine
from engine.workflows.tissue.findings import summarise
from tests.made_tiles import CAREFUL, STARTER, slide


def finding(*arguments, **changes):
    return summarise(*slide(*arguments, **changes))


def among_500(score, *places):
    return [score if place in places else 0.1 for place in range(500)]


@pytest.mark.parametrize(
    ("scores", "alarms", "status", "label", "strength"),
    [
        ([0.1] * 500, STARTER, "ok", "benign", "none"),
        (among_500(0.95, 7), STARTER, "review", "benign", "stray"),
        (among_500(0.95, 7, 300), STARTER, "review", "malignant", "weak"),
        (among_500(0.95, 7, 8), STARTER, "review", "malignant", "focus"),
        (among_500(0.95, 7, 33), STARTER, "review", "malignant", "focus"),  # Corner to corner.
        (
            among_500(0.95, 24, 25),
            STARTER,
            "review",
            "malignant",
            "weak",
        ),  # A row's end, and the next's start.
        (among_500(0.95, 7, 300), CAREFUL, "ok", "malignant", "strong"),
        (among_500(0.95, 7, 300), None, "review", "malignant", "weak"),
        (among_500(0.95, 7, 8), None, "ok", "malignant", "strong"),
        (among_500(0.95, *range(300)), STARTER, "ok", "malignant", "strong"),
        (among_500(0.6, 7), STARTER, "ok", "benign", "none"),
        (among_500(0.7, 7, 8), STARTER, "review", "benign", "none"),
        (among_500(0.7, *range(0, 500, 10)), STARTER, "review", "benign", "none"),
        ([0.1, 0.1, 0.9], STARTER, "review", "malignant", "weak"),
        ([0.1, 0.1, 0.6], STARTER, "review", "benign", "none"),
        ([0.1, 0.4], STARTER, "review", "benign", "none"),
        ([0.7, 0.7, 0.4], STARTER, "review", "malignant", "none"),
    ],
)
def test_a_focus_is_never_benign_and_a_stray_tile_condemns_nothing(scores, alarms, status, label, strength):
    found = finding(scores, false_alarms=alarms)
    assert (found.status, found.label, found.tally.strength) == (status, label, strength)


def test_the_verdict_says_what_chance_would_give():
    found = finding(among_500(0.95, 7, 8), false_alarms=STARTER)
    assert (found.verdict, found.brief) == ("malignant in 2 of 500 tiles", "malignant 2/500")
    assert "all in one focus, but false alarms could" in found.notes[0] and "average 50" in found.notes[1]
    evidence = found.as_row()["evidence"]
    assert evidence["expected_by_chance"] == pytest.approx(50) and evidence["chance"] > 0.99


def test_unsure_tiles_leave_a_benign_slide_benign():
    rng = np.random.default_rng(0)
    for unsure, most, status in ((0.3, 0.49, "ok"), (0.3, 0.74, "review"), (0.6, 0.49, "review")):
        scores = np.where(rng.random(500) < unsure, rng.uniform(0.26, most, 500), 0.1)
        found = finding(scores.tolist(), false_alarms=STARTER)
        assert (found.status, found.label) == (status, "benign")


def test_benign_slides_with_the_measured_mistakes_are_seldom_condemned():
    rng, alarms = np.random.default_rng(0), FalseAlarms(share=0.1, correlation=0.2, patients=15)
    shares = rng.beta(0.4, 3.6, 100)  # That share and that correlation.
    slides = [finding(np.where(rng.random(500) < share, 0.9, 0.1), false_alarms=alarms) for share in shares]
    assert 1 <= sum((one.status, one.label) == ("ok", "malignant") for one in slides) <= 10


@given(st.lists(st.floats(0, 1), min_size=2, max_size=60), st.sampled_from([None, STARTER, CAREFUL]))
def test_no_slide_is_cleared_over_a_suspect_tile(scores, alarms):
    found, suspects = finding(scores, false_alarms=alarms), sum(score >= 0.75 for score in scores)
    assert found.label == "malignant" or suspects < 2
    assert (found.status, found.label) != ("ok", "benign") or not suspects
    assert (found.status, found.label) != ("ok", "malignant") or suspects >= 2


def test_flawed_tiles_neither_condemn_nor_clear():
    blurred = doubts_about([Flaw.FOCUS], [], familiar=True)
    found = finding(among_500(0.95, 7, 8), doubts=dict.fromkeys((7, 8), blurred), false_alarms=CAREFUL)
    assert (found.status, found.label, found.causes) == ("review", "malignant", {"blur": 2})
    found = finding([0.1] * 500, doubts=dict.fromkeys(range(100), doubts_about([], [], familiar=False)))
    assert (found.status, found.label, found.causes) == ("review", "benign", {"unfamiliar": 100})


@pytest.mark.parametrize(
    ("flaws", "familiar", "score", "causes"),
    [
        ([], True, 0.6, ["unsure"]),
        ([], False, 0.9, ["unfamiliar"]),
        ([Flaw.STAIN], True, 0.9, ["stain"]),
        ([Flaw.FOCUS, Flaw.FOLD, Flaw.INK], False, 0.5, ["blur", "fold", "ink", "unfamiliar", "unsure"]),
        ([], True, 0.9, []),
    ],
)
def test_a_finding_counts_the_causes_of_its_tiles(flaws, familiar, score, causes):
    assert list(finding([score], doubts={0: doubts_about(flaws, [], familiar=familiar)}).causes) == causes


@pytest.mark.parametrize(
    ("scores", "total", "status", "label"),
    [
        ([0.1] * 499, 500, "review", None),
        ([], 500, "review", None),
        ([0.9, 0.9], 500, "ok", "malignant"),
        ([], 0, "unusable", None),
    ],
)
def test_a_partial_run_is_never_negative(scores, total, status, label):
    found = finding(scores, total)
    assert (found.status, found.label) == (status, label)
    assert found.complete == (not total)
    assert any("Unfinished" in note for note in found.notes) == bool(total)


def test_areas_count_what_was_not_analysed():
    row = finding([0.1, 0.1, 0.6], 5, tissue_outside=100).as_row()
    assert row["area_mm2"] == pytest.approx({"benign": 1.0, "malignant": 0.5})
    assert row["not_analysed_mm2"] == pytest.approx(2.0)


def test_a_benign_region_does_not_clear_the_slide():
    found = finding([0.1, 0.1], region="00")
    assert found.status == "review" and "nothing is known of the rest" in found.limits[0]


def test_the_synthetic_model_is_never_sure_of_real_tissue():
    assert finding([0.99], synthetic_model=True).status == "review"
    assert finding([0.99], synthetic_model=True, synthetic_image=True).status == "ok"


def test_without_a_positive_class_tiles_are_averaged():
    found = finding([0.1, 0.1, 1.0], positive=None)
    assert (found.status, found.probabilities["malignant"]) == ("review", pytest.approx(0.4))


@pytest.mark.parametrize("scores", [[0.99], [0.01], [0.01] * 500, [0.99] * 500])
def test_a_model_that_has_not_earned_ok_keeps_its_guess_and_says_so_once(scores):
    earned, unearned = (finding(scores, false_alarms=CAREFUL, earns_ok=each) for each in (True, False))
    assert (earned.status, unearned.status, unearned.in_doubt) == ("ok", "review", False)
    assert (unearned.label, unearned.probabilities) == (earned.label, earned.probabilities)
    assert unearned.notes == (*earned.notes, NOT_VALIDATED)
    assert unearned.as_row()["causes"] == {"unvalidated": len(scores)}
    plan, rows = slide(scores, false_alarms=CAREFUL, earns_ok=False)
    for images in (1, 2):
        case = combine([Analysed("a", plan, rows)] * images)
        assert (case.status, case.label, case.notes.count(NOT_VALIDATED)) == ("review", earned.label, 1)


def test_the_first_tiles_of_a_run_are_weighed_against_all_that_will_follow():
    """They are the likeliest, so that ten suspects among the first ten are no surprise."""
    early = finding([0.95] * 10, total=500, false_alarms=STARTER)
    whole = finding(among_500(0.95, *range(10)), false_alarms=STARTER)
    assert finding([0.95] * 10, false_alarms=STARTER).status == "ok" and early.status == "review"
    assert (early.tally.chance, early.tally.expected) == (whole.tally.chance, whole.tally.expected)
