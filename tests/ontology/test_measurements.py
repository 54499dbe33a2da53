"""A rule that could only fail when it runs is refused when it is loaded."""

import pytest

from ontology.check import check
from ontology.errors import KnowledgeError
from ontology.knowledge import load, load_content
from tests.ontology.owl import rule, write
from tests.ontology.test_generic import BRIDGES

MEASURED = "Bridge(?b) ^ #span(?b, ?m)"


@pytest.fixture
def bridges(tmp_path):
    return lambda text, *more: write(tmp_path / "bridges.owl", *BRIDGES, rule("new", text), *more)


@pytest.mark.parametrize(
    ("conditions", "more", "cause"),
    [
        ('swrlb:greaterThan(?m, "80")', [], "greaterThan cannot compare the number span with the text “80”"),
        ('swrlb:lessThan("80", ?m)', [], "lessThan cannot compare the text “80” with the number span"),
        ("swrlb:equal(?m, true)", [], "equal cannot compare the number span with the boolean true"),
        ('swrlb:notEqual(1, "1")', [], "notEqual cannot compare the number 1 with the text “1”"),
        ('swrlb:lessThan(?m, "2020-01-01"date)', [], "2020-01-01 is none"),
        ('swrlb:lessThan(?m, "8 mm"decimal)', [], "“8 mm” is not a number"),
        ("swrlb:lessThan(?m, heavy)", [], "heavy is none"),
        ("swrlb:lessThan(?m, ?b)", [], "?b stands for both"),
        ("swrlb:lessThan(?m)", [], "takes two arguments, not 1"),
        ("swrlb:lessThan(?m, 1, 2)", [], "takes two arguments, not 3"),
        ("swrlb:lessThan(?m, ?other)", [], "no condition gives ?other a value"),
        ('#span(?b, "80")', [], "span is a number, and never the text “80”"),
        ('swrlb:greaterThan(?m, "80")', [], "needs a datatype"),
        (
            "#limit(law, ?l) ^ swrlb:greaterThan(?m, ?l)",
            ['DataPropertyAssertion(#limit law "80")'],
            "cannot compare the number span with the text limit",
        ),
        (
            "#built(law, ?d) ^ swrlb:lessThan(?d, ?d)",
            ['DataPropertyAssertion(#built law "2020-01-01"date)'],
            "cannot compare the date built with the date built",
        ),
        (
            "#grade(?b, ?g) ^ swrlb:greaterThan(?g, 2)",
            [rule("grading", '#span(?b, ?m) -> #grade(?b, "high")')],
            "cannot compare the text grade with the number 2",
        ),
        (
            "#limit(?l, ?most) ^ swrlb:greaterThan(?m, ?most)",
            ["DataPropertyAssertion(#limit law 80)", 'DataPropertyAssertion(#limit custom "90")'],
            "cannot be compared with the text “90”",
        ),
        ("swrlb:greaterThan(?m, 80)", ["DisjointClasses(Long Open)"], "span 81, sag 40, it contradicts fine"),
    ],
)
def test_it_is_named_and_refused_until_it_is_off(bridges, conditions, more, cause):
    file = bridges(f"{MEASURED} ^ {conditions} -> Long(?b)", *more)
    report = check(file)
    (fault,) = report.faults
    assert fault.startswith("The rule new cannot be run") and cause in fault
    assert report.runnable == len(report.rules) - 1
    with pytest.raises(KnowledgeError, match="The rule new cannot be run"):
        load(file)
    for base in (
        load_content(file.read_bytes(), "b", ["new"]),
        load_content(file.read_bytes(), "b", stored=True),
    ):
        assert base.reason(["light", "sound"], {"span": 100, "sag": 50}).outcome.name == "Close"


@pytest.mark.parametrize(
    ("conditions", "more"),
    [
        ("swrlb:greaterThan(?m, 80)", ["DisjointClasses(Close Pier)"]),
        ("#sag(?b, ?s) ^ swrlb:greaterThan(?m, ?s)", []),
        ('#owner(law, ?o) ^ swrlb:equal(?o, "state")', ['DataPropertyAssertion(#owner law "state")']),
        ("#size(?b, ?s) ^ swrlb:greaterThan(?s, 80)", ["SubDataPropertyOf(#span #size)"]),
        ("#old(?b, ?o) ^ swrlb:equal(?o, true)", [rule("ageing", "#span(?b, ?m) -> #old(?b, true)")]),
    ],
)
def test_a_sound_comparison_runs(bridges, conditions, more):
    base = load(bridges(f"{MEASURED} ^ {conditions} -> Close(?b)", *more))
    assert base.reason(["light", "sound"], {"span": 100, "sag": 1}).outcome.name == "Close"


def test_axioms_that_no_measurement_can_meet_stop_it(bridges):
    axioms = ("DataPropertyDomain(#span Pier)", "DisjointClasses(Pier Bridge)")
    file = bridges(f"{MEASURED} -> Watch(?b)", *axioms)
    (fault,) = check(file).faults
    assert fault.startswith("It cannot take measurements") and "DataPropertyDomain(span Pier)" in fault
    with pytest.raises(KnowledgeError, match="cannot take measurements"):
        load(file)
