"""Rules and axioms on small cases that were worked out by hand."""

import pytest

from ontology import fixpoint
from ontology.errors import KnowledgeError
from ontology.syntax import NOTHING
from ontology.trace import support
from tests.ontology.owl import fact, rule

VALUES = [f"DataPropertyAssertion(#n {who} {value})" for who, value in (("a", 9), ("b", "10.0"), ("c", 11))]
PATH = ["ObjectPropertyAssertion(:p a b)", "ObjectPropertyAssertion(:p b c)", "ClassAssertion(A a)"]


def members(closure, name):
    return "".join(who for who in "abcd" if fact(f"{name} {who}") in closure)


@pytest.mark.parametrize(
    ("comparison", "expected"),
    [
        ("equal(?n, 10)", "b"),
        ("notEqual(?n, 10)", "ac"),
        ("lessThan(?n, 10)", "a"),
        ("lessThanOrEqual(?n, 10)", "ab"),
        ("greaterThan(?n, 10)", "c"),
        ('greaterThanOrEqual(?n, "1e1"double)', "bc"),
        ("greaterThan(10.5, ?n)", "ab"),
        ("greaterThan(?n, 9) ^ swrlb:lessThan(?n, 11)", "b"),
        ("greaterThan(?n, ?m) ^ #n(?y, ?m)", "bc"),
    ],
)
def test_comparisons_of_numbers(derive, comparison, expected):
    _, closure = derive(*VALUES, rule("r", f"swrlb:{comparison} ^ #n(?x, ?n) -> B(?x)"))
    assert members(closure, "B") == expected


def test_comparisons_of_text_and_booleans(derive):
    _, closure = derive(
        'DataPropertyAssertion(#s a "10")',
        'DataPropertyAssertion(#s b "9")',
        'DataPropertyAssertion(#t c "1"boolean)',
        "DataPropertyAssertion(#t d 1)",
        rule("text", '#s(?x, ?s) ^ swrlb:lessThan(?s, "5") -> A(?x)'),
        rule("truth", "#t(?x, true) -> B(?x)"),
    )
    assert (members(closure, "A"), members(closure, "B")) == ("a", "c")


def test_a_concluded_value_meets_other_rules(derive):
    _, closure = derive(*VALUES, rule("set", "#n(?x, 9) -> #n(d, 10)"), rule("r", "#n(?x, 10) -> B(?x)"))
    assert members(closure, "B") == "bd"


def test_a_number_typed_as_text_is_an_error_and_not_a_no(derive):
    with pytest.raises(
        KnowledgeError, match="in the rule r, the number 9 cannot be compared with the text “5”"
    ):
        derive(*VALUES, rule("r", '#n(?x, ?n) ^ swrlb:greaterThan(?n, "5") -> B(?x)'))


def test_the_trace_gives_each_step_after_its_premises(derive):
    _, closure = derive(
        *PATH,
        "SubClassOf(B C)",
        rule("spread", "A(?x) ^ :p(?x, ?y) -> A(?y)"),
        rule("end", "A(c) -> B(c)"),
        rule("idle", "A(?x) -> D(?x)"),
    )
    steps = [(each.clause.source, each.premises, each.conclusion) for each in support(closure, [fact("C c")])]
    assert steps == [
        ("spread", (fact("A a"), fact("p a b")), fact("A b")),
        ("spread", (fact("A b"), fact("p b c")), fact("A c")),
        ("end", (fact("A c"),), fact("B c")),
        ("SubClassOf(B C)", (fact("B c"),), fact("C c")),
    ]


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("TransitiveObjectProperty(:p)", "p a c"),
        ("ReflexiveObjectProperty(:q)", "q c c"),
        ("SubObjectPropertyOf(ObjectPropertyChain(:p :p) :q)", "q a c"),
        ("SubObjectPropertyOf(ObjectInverseOf(:p) :q)", "q b a"),
        ("EquivalentClasses(B ObjectOneOf(b c))", "B c"),
        ("DisjointUnion(B A C)", "B a"),
        (rule("r", "Thing(?x) -> B(?x)"), "B c"),
        (rule("r", "-> B(c)"), "B c"),
        (rule("r", "ObjectUnionOf(C ObjectSomeValuesFrom(:p Thing))(?x) -> B(?x)"), "B b"),
    ],
)
def test_what_follows(derive, item, expected):
    assert fact(expected) not in derive(*PATH)[1]
    assert fact(expected) in derive(*PATH, item)[1]


@pytest.mark.parametrize(
    ("axiom", "contradicts"),
    [
        ("NegativeObjectPropertyAssertion(:p a b)", True),
        ("NegativeObjectPropertyAssertion(:p b a)", False),
        ("ClassAssertion(ObjectComplementOf(A) a)", True),
        ("DisjointClasses(B A ObjectHasValue(:p b))", True),
        ("DisjointClasses(B A ObjectHasValue(:p c))", False),
        ("AsymmetricObjectProperty(:p)", False),
        ("IrreflexiveObjectProperty(:p)", False),
    ],
)
def test_contradictions(derive, axiom, contradicts):
    assert bool(derive(*PATH, axiom)[1].members(NOTHING)) == contradicts


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("#n(?x, ?n) ^ swrlb:subtract(?m, ?n, 1) -> B(?x)", "built-in subtract"),
        ("#n(?x, ?n) -> swrlb:equal(?n, 1)", "built-in equal"),
        ("A(?x) -> B(?y)", "no condition gives ?y a value"),
        ("A(?x) ^ swrlb:lessThan(?n, 1) -> B(?x)", "no condition gives ?n a value"),
        ("#n(?x, ?n) ^ swrlb:lessThan(?n) -> B(?x)", "two arguments"),
        ('#n(?x, ?n) ^ swrlb:lessThan(?n, "2020-01-01"date) -> B(?x)', "only numbers, text and booleans"),
        ('#n(?x, "five"decimal) -> B(?x)', "“five” is not a number"),
        ("#n(?x, ?n) -> B(?n)", "?n stands for both"),
        (":p(?x, 3) -> B(?x)", "wrong kind"),
        (":p(?x, ?y) ^ DifferentIndividuals(?x, ?y) -> B(?x)", "DifferentIndividualsAtom"),
        ("ObjectComplementOf(C)(?x) -> B(?x)", "ObjectComplementOf"),
        ("A(?x) ->", "concludes nothing"),
        (" ^ ".join(7 * ["ObjectUnionOf(A C)(?x)"]) + " -> B(?x)", "more than 64 alternatives"),
    ],
)
def test_a_rule_that_cannot_be_run_says_why_and_none_of_it_runs(derive, text, reason):
    theory, closure = derive(*PATH, *VALUES, rule("r", text))
    assert reason in theory.rules[0].obstacle
    assert members(closure, "B") == ""


@pytest.mark.parametrize(
    ("axiom", "extent"),
    [
        ("SameIndividual(a b)", "not applied"),
        ("FunctionalObjectProperty(:p)", "not applied"),
        ("SubClassOf(A ObjectUnionOf(B C))", "not applied"),
        ("EquivalentClasses(B ObjectSomeValuesFrom(:p C))", "applied only in part"),
        ("AxiomOfTheFuture(A)", "not applied"),
    ],
)
def test_an_axiom_that_is_left_out_is_named(derive, axiom, extent):
    (omission,) = derive(*PATH, axiom)[0].omissions
    assert omission.startswith(f"The axiom {axiom.replace(':', '')} is {extent}: ")


def test_switches_and_names(derive):
    theory, closure = derive(
        *PATH,
        rule("r10", "A(?x) -> B(?x)", enabled="false"),
        rule("r2", "A(?x) -> C(?x)"),
        rule("r2", "A(?x) -> D(?x)", enabled='"no"'),
    )
    assert [each.name for each in theory.rules] == ["r2", "r2 (2)", "r10"]
    assert "true or false" in theory.rules[1].obstacle
    assert [members(closure, name) for name in "BCD"] == ["", "a", ""]


def test_a_runaway_rule_meets_the_bound(derive, monkeypatch):
    monkeypatch.setattr(fixpoint, "MAX_STEPS", 20_000)
    people = [f"ClassAssertion(A i{number})" for number in range(30)]
    derive(*people, rule("pairs", "A(?a) ^ A(?b) -> :p(?a, ?b)"))
    with pytest.raises(KnowledgeError, match="more than 20,000 steps"):
        derive(*people, rule("r", " ^ ".join(f"A(?{name})" for name in "abcdefgh") + " -> B(?a)"))
