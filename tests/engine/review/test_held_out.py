"""Limits, each rule's Kr and new rules are fitted, and judged on patients who had no say in them."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from engine.reasoning.decision import NO_RULE, Row, decide
from engine.reasoning.fusion import fuse
from engine.reasoning.knowledge import knowledge_from
from engine.reasoning.reliability import Chain
from engine.reasoning.tuning import limit_parameters, tuned
from engine.review.answers import UNSEEN, Reviewed, answers_of
from engine.review.estimates import records_of
from engine.review.limits import histogram
from engine.review.proposal import Rejections, Settings
from engine.review.proposals import accepting, propose
from engine.review.replay import Batch, NewRule, opinions_of, replay
from engine.review.rules import edits
from engine.tissue.findings import DOMAIN
from engine.tissue.verdicts import TileJudge
from ontology.form import Form, Limit
from ontology.knowledge import locate
from tests.made_large_nuclei import tiles
from tests.made_tiles import measured

BREAST = knowledge_from(DOMAIN, "breast", locate("breast").read_bytes())
JUDGE = TileJudge.of(BREAST.base, 0.85)
BENIGN, MALIGNANT = BREAST.base.schema.outcomes


def laboratory(patients):
    """Each patient is a list of tiles, all reviewed."""
    chances, numbers, labels = zip(*(tile for own in patients for tile in own), strict=True)
    opinions = opinions_of(BREAST.base, Batch(JUDGE.outputs(chances, numbers), JUDGE.parameters), noun="tile")
    drawn = np.ones(len(labels), bool)
    answers = answers_of(
        len(labels), range(len(labels)), labels, np.full((len(labels), 7), UNSEEN), drawn, ~drawn
    )
    whose = np.repeat(range(len(patients)), [len(own) for own in patients])
    return opinions, replace(answers, patients=whose)


@pytest.fixture(scope="module")
def given():
    return laboratory([tiles(patient) for patient in range(6)])


def test_the_recommended_changes_hold_on_new_patients_as_their_figures_said(given):
    advice = propose(*given, {}, DOMAIN)
    chosen = advice.recommended()
    found = {each.key: each for each in chosen}
    assert 55 < found["limit1"].value < 85
    assert any(
        "crowding" in key and each.title.endswith("benign, as an exception to rule2")
        for key, each in found.items()
    )
    rules = [each.action.form for each in chosen if isinstance(each.action, NewRule)]
    assert all(len(each.findings) + len(each.limits) == 2 for each in rules if each.outcome == BENIGN)
    judged = advice.judge(chosen)
    assert judged.false_alarms.before.value > 0.6 and judged.missed.counts == (0, 0)
    others, truth = laboratory([tiles(patient, seed=1) for patient in range(6)])
    alarms = accepting({}, chosen).replay(others).label[truth.label == 0].mean()
    assert alarms < 0.35 and alarms == pytest.approx(judged.false_alarms.after.value, abs=0.1)


def test_what_fits_one_patient_only_is_proposed_but_not_recommended():
    usual = [(0.1, measured(), 0)] * 5 + [(0.95, measured(nuclear_area=85), 1)] * 5
    odd = [(0.6, measured(nuclear_area=60), 0)] * 30
    opinions, answers = laboratory([usual] * 4 + [odd])
    advice = propose(opinions, answers, {}, DOMAIN)
    assert (accepting({}, advice.applicable).replay(opinions).label == answers.label).all()
    assert advice.judge(advice.applicable).false_alarms.counts == (30, 30)
    assert all(each.key == "a" for each in advice.recommended())


def test_less_review_never_makes_up_for_a_missed_carcinoma():
    usual = [(0.3, measured(), 0)] * 12 + [(0.95, measured(nuclear_area=85), 1)] * 4
    opinions, answers = laboratory([usual] * 4 + [[*usual, (0.3, measured(), 1)]])
    advice = propose(opinions, answers, {}, DOMAIN)
    trusting = [each for each in advice.applicable if each.key == "acc"]
    whole = advice.judge(trusting)
    assert whole.review.after.value < whole.review.before.value and whole.missed.counts == (0, 1)
    assert advice.risk(trusting, whole)
    assert accepting({}, advice.recommended()).replay(opinions).review[-1]


def test_a_lower_threshold_is_proposed_only_where_it_spares_review(given):
    def thresholds(opinions, answers):
        return [each.value for each in propose(opinions, answers, {}, DOMAIN).applicable if each.key == "a"]

    usual = [(0.05, measured(), 0)] * 5 + [(0.99, measured(nuclear_area=85), 1)] * 5
    opinions, answers = laboratory([[*usual, (0.05, measured(nuclear_area=85), 0), (0.6, measured(), 1)]] * 4)
    assert not thresholds(replace(opinions, held=np.ones(len(opinions), bool)), answers)
    assert thresholds(*given)[0] < 0.8


def test_verdicts_that_the_network_has_learned_neither_shape_nor_judge(given):
    opinions, answers = given
    advice = propose(opinions, replace(answers, taught=np.ones(len(answers), bool)), {}, DOMAIN)
    assert advice.held_out is None and "has learned 96 verdicts" in advice.notes[0]
    assert all(each.key == "a" and each.value > 0.8 for each in advice.applicable)


def test_after_retraining_the_networks_held_out_opinions_stand_in(given):
    opinions, answers = given
    memorised = replace(opinions, rc=answers.label, sureness=np.ones(96), suspicion=1.0 * answers.label)
    held_out = {at: np.array([1 - each, each]) for at, each in enumerate(opinions.suspicion)}
    taught = replace(answers, taught=np.ones(96, bool), learned=np.ones(96, bool), held_out=held_out)
    fitted, expected = (propose(*each, {}, DOMAIN) for each in ((memorised, taught), given))
    assert fitted.proposals[:2] == expected.proposals[:2] and fitted.proposals[1].key == "acc"
    assert fitted.judge(fitted.proposals[:2]) == expected.judge(expected.proposals[:2])


def test_nothing_builds_on_a_rejected_proposal(given):
    limit = propose(*given, {}, DOMAIN).proposals[0]
    again = propose(*given, {}, DOMAIN, Rejections({limit.key: (limit.support, limit.value)}))
    assert again.rejected == (limit,) and not any(limit.step in fit for _, fit in again.held_out.folds)


def test_items_that_the_queue_favours_weigh_less():
    opinions, answers = laboratory([[(0.05, measured(), 0)] * 900 + [(0.45, measured(), 1)] * 100])
    at = np.r_[0:20, 900:980]
    weight = Reviewed.of(
        opinions, answers_of(1000, at, answers.label[at], np.zeros((100, 7)), at < 20, at >= 20)
    ).weight
    assert weight[:20].sum() / weight.sum() == pytest.approx(0.9, abs=0.02)


def test_rules_are_tried_exactly_as_they_decide_once_they_are_written(given):
    opinions, enlarged = given[0], BREAST.base.schema.features[0].positive
    added = [
        NewRule(Form((), (Limit("crowding", ">", Decimal("2.9")),), MALIGNANT), 0.6),
        NewRule(Form((enlarged,), (Limit("nuclear_area", "≤", Decimal(84)),), BENIGN, ("rule2",)), 0.9),
    ]
    tuning = {"kr:rule2": 0.4, "acc": 0.7, "limit:Nuclear_size:nuclear_area": 56}
    knowledge, whole = edits.settled(BREAST, Settings(tuning, tuple(added)))
    chances, numbers, _ = zip(*(tile for patient in range(6) for tile in tiles(patient)), strict=True)
    fused = TileJudge.of(knowledge.base, 0.85, whole).fused(chances, numbers).fused
    tried = replay(opinions, tuning, added)
    assert (tried.row == fused.decision.row).all() and (tried.label == fused.label).all()
    assert Row.DIFFER_SURER in tried.row and (tried.label != replay(opinions, tuning).label).any()


def test_a_rules_own_kr_is_no_switch_and_the_common_one_decides_as_it_did():
    arc = np.linspace(0.5, 0.79, 30)
    cleared = [(decide(1, arc, 0, arr, 0.8, True).label == 0).sum() for arr in (0.555, 0.655, 0.755)]
    assert cleared == [6, 16, 26] and decide(1, arc, 0, 0.75, 0.8, True).review.all()
    assert (decide(1, arc, 0, 0.755, 0.8).label == 1).all()


def test_a_record_and_a_histogram_count_the_laboratorys_items(given):
    record = records_of(*given)["rule2"]
    assert (record.fired, record.decided, record.reviewed, record.right) == (96, 96, 96, 36)
    bars = histogram(*given, limit_parameters(BREAST.base.schema)[0])
    assert bars.edges[0] < 45 and bars.items.sum() == 96
    assert bars.verdicts[:, bars.edges[1:] < 70].sum(axis=1).tolist() == [42, 0]


def test_no_rule_rests_on_a_finding_that_was_not_assessed():
    schema = BREAST.base.schema
    outputs = JUDGE.outputs([0.5] * 2, [measured(nuclear_area=85, in_glands=0.0)] * 2)
    outputs.measurements["in_glands"][1] = np.nan  # With no value, it must not count as `no_glands`.
    parameters = tuned(JUDGE.parameters, schema, {"kr:rule2": 0.5})
    fused = fuse(BREAST.base, parameters, outputs)
    assert fused.rr.tolist() == [1, NO_RULE] and fused.score[1] == pytest.approx(0.5, abs=0.01)
    whole, partial = (
        Chain.behind(parameters, schema, fused.reasonings[at], confidences)
        for at, confidences in zip(fused.reasoned, fused.confidences, strict=True)
    )
    assert whole.weakest == ("K", "trust", 0.5) and "no_glands" not in partial.shares
    assert [whole.ae, partial.ae] == pytest.approx(fused.evidence.ae)


@pytest.mark.parametrize("missed", [0, 1])
def test_a_higher_threshold_is_recommended_only_once_a_verdict_shows_a_miss(missed):
    usual = [(0.12, measured(), 0)] * 6 + [(0.95, measured(nuclear_area=85), 1)]
    patients = [[*usual, *[(0.12, measured(), 1)] * missed]] * 2 + [usual] * 2
    advice = propose(*laboratory(patients), {"acc": 0.99}, DOMAIN)
    (raised,) = [each for each in advice.applicable if each.key == "a"]
    assert raised.value > 0.8 and (raised in advice.recommended()) == bool(missed)
