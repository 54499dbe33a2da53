"""A knowledge base for road bridges, on the same code. It is also a file of format version 1."""

import pytest

from ontology.check import check
from ontology.errors import KnowledgeError
from ontology.knowledge import load
from tests.ontology.owl import annotation, note, rule, write

BRIDGES = [
    annotation("http://evidia.invalid/vocabulary#formatVersion", "1"),
    "Declaration(Pier)",
    note("Bridge", role="subject", wording="bridge"),
    note("has", role="present"),
    note("carries", role="partOf"),
    note("Cracks", weight=0.75, position=2, observedOn="Pier"),
    note("Traffic", weight=0.25, position=1),
    *(f"ClassAssertion(Cracks {each})" for each in ("sound", "hairline", "wide")),
    *(f"ClassAssertion(Traffic {each})" for each in ("light", "heavy")),
    note("wide", positive="true", wording="wide cracks"),
    note("heavy", positive="true"),
    note("Open", severity=1),
    note("Watch", severity=5),
    note("Close", severity=10, covers="grade 5"),
    note("sag", wording="sags, in mm, by"),
    "SubClassOf(ObjectUnionOf(ObjectHasValue(:has wide) ObjectHasValue(:has hairline)) Cracked)",
    "SubClassOf(Unsafe Close)",
    rule("fine", "Bridge(?b) ^ :has(?b, light) -> Open(?b)"),
    rule("cracked", ":carries(?p, ?b) ^ Cracked(?p) -> Watch(?b)"),
    rule("failing", ":carries(?p, ?b) ^ :has(?p, wide) ^ :has(?b, heavy) -> Unsafe(?b)"),
    rule("sagging", "#sag(?b, ?mm) ^ swrlb:greaterThan(?mm, 40) -> Close(?b)"),
]


@pytest.fixture
def bridges(tmp_path):
    return write(tmp_path / "bridges.owl", *BRIDGES)


def test_its_table(bridges):
    table = {" ".join(each.case.names): [o.name for o in each.concluded] for each in load(bridges).table}
    assert table == {
        "heavy hairline": ["Watch"],
        "heavy sound": [],
        "heavy wide": ["Close", "Watch"],
        "light hairline": ["Watch", "Open"],
        "light sound": ["Open"],
        "light wide": ["Watch", "Open"],
    }


def test_its_report(bridges):
    report = check(bridges)
    assert [gap.case.names for gap in report.gaps] == [("heavy", "sound")]
    assert (len(report.conflicts), report.faults) == (3, ())
    assert report.remarks == ()


def test_a_measurement_reaches_the_rules_of_one_case_only(bridges):
    base = load(bridges)
    assert [step.sentence for step in base.reason(["sound", "heavy"], {"sag": 40.5}).steps] == [
        "sagging: the bridge sags, in mm, by 40.5; 40.5 > 40; so the bridge is “Close”."
    ]
    assert base.reason(["sound", "heavy"], {"sag": 40}).outcome is None
    assert base.reason(["sound", "heavy"]).outcome is None


@pytest.mark.parametrize(
    ("measurements", "cause"), [({"span": 1}, "not a data property"), ({"sag": float("nan")}, "not a number")]
)
def test_bad_measurements(bridges, measurements, cause):
    with pytest.raises(KnowledgeError, match=cause):
        load(bridges).reason(["sound", "heavy"], measurements)


def test_too_many_combinations(tmp_path):
    more = [f"ClassAssertion(Traffic t{number})" for number in range(400)]
    with pytest.raises(KnowledgeError, match="more than 1,024 combinations"):
        load(write(tmp_path / "bridges.owl", *BRIDGES, *more))
