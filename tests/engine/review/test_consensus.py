from dataclasses import replace

import pytest
from sklearn.metrics import cohen_kappa_score

from engine.project.anchor import Anchor
from engine.project.verdict import ExpertVerdict
from engine.review.agreement import Agreement, agreements
from engine.review.consensus import conclude


def said(*verdicts):
    return [replace(verdict, id=number) for number, verdict in enumerate(verdicts)]


def by(reviewer, label, cell=0, **more):
    return ExpertVerdict(Anchor.of_cell(1, (cell, 0)), reviewer, label, **more)


@pytest.mark.parametrize(
    ("verdicts", "label"),
    [
        ([by("A", "ASC-US/LSIL"), by("B", "LSIL")], "LSIL"),
        ([by("A", "ASC-US"), by("B", "LSIL")], None),
        ([by("A", "HSIL"), by("B", "HSIL"), by("C", "NILM")], None),
        ([by("A", "NILM", ended=True), by("B", "HSIL")], "HSIL"),
        ([by("A", "NILM"), by("B", "HSIL"), by("C", "LSIL", settles=True)], "LSIL"),
        ([by("A", "NILM"), by("C", "LSIL", settles=True), by("B", "HSIL")], None),
    ],
)
def test_what_counts(verdicts, label):
    held = conclude(said(*verdicts))
    assert [each.label for each in held.counted] == ([label] if label else [])
    assert len(held.differences) == (label is None)


def test_a_settlement_keeps_the_findings_of_those_it_upholds_and_the_chance():
    (held,) = conclude(
        said(
            by("A", "NILM", findings={"size": "large"}, chance=0.1),
            by("B", "HSIL", findings={"size": "small", "ratio": "high", "stain": "dark"}),
            by("C", "HSIL", findings={"ratio": "low"}),
            by("D", "HSIL", findings={"stain": "pale"}, settles=True),
        )
    ).counted
    assert (held.findings, held.chance) == ({"size": "small", "stain": "pale"}, 0.1)
    assert held.reviewers == ["B", "C", "D"]


def test_kappa_is_cohens_and_settling_does_not_raise_it():
    first, second = ["NILM"] * 5 + ["LSIL"] * 3 + ["HSIL"] * 2, ["NILM"] * 3 + ["LSIL"] * 6 + ["SCC"]
    verdicts = [
        by(n, label, at) for n, labels in (("B", second), ("A", first)) for at, label in enumerate(labels)
    ]
    (pair,) = agreements(said(*verdicts, by("B", "NILM", 3, settles=True), by("C", "NILM", 99)))
    assert (pair.first, pair.n, pair.agreed, pair.interval) == ("A", 10, 6, None)
    assert pair.kappa == pytest.approx(cohen_kappa_score(first, second))


def test_kappas_interval_and_where_there_is_no_kappa():
    # With even margins the variance is p(1 − p) / (n · 0.25): here 0.08².
    pair = Agreement("A", "B", {("a", "a"): 40, ("a", "b"): 10, ("b", "a"): 10, ("b", "b"): 40})
    assert pair.interval == pytest.approx((0.6 - 1.96 * 0.08, 0.6 + 1.96 * 0.08))
    assert "no kappa" in Agreement("A", "B", {("a", "a"): 30}).sentence
