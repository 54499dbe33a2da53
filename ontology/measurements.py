"""Rules that compare measurements: their thresholds (cuts), and finding on loading those that would fail.

A comparison fails between values of different kinds. The kinds that a data property may hold follow from the
values that the file asserts or concludes. A property that it gives no value is a measurement, and a number.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise, product

from ontology.errors import FailedComparison, KnowledgeError
from ontology.fixpoint import Budget, Closure
from ontology.logic import COMPARABLE, NUMBER, TEXT, Atom, Clause, Term, Value
from ontology.rules import Rule
from ontology.schema import Case, Entity, Schema
from ontology.syntax import NOTHING, Document, Variable, render, short
from ontology.theory import Theory
from ontology.trace import support
from ontology.vocabulary import read_schema

Kinds = Mapping[str, set[str]]

_INDIVIDUAL = "individual"
_MOST_TRIED = 2_000


def mark_failing_rules(document: Document, theory: Theory) -> Theory:
    """The theory with an obstacle on each rule that would fail."""
    try:
        schema = read_schema(document)
    except KnowledgeError:  # A file that diagnoses nothing is given no measurements.
        schema = None
    kinds = _kinds(theory.clauses, [each.iri for each in schema.measurements] if schema else [])
    rules = (_with_obstacle(rule, next(_clashes(rule, kinds), "")) for rule in theory.rules)
    theory = replace(theory, rules=tuple(rules))
    # Each round puts one rule out of action, and they share a budget.
    budget = Budget()
    while schema and (failure := _failure(schema, theory.clauses, kinds, budget)):
        name, obstacle = failure
        if not any(rule.name == name and rule.clauses for rule in theory.rules):
            return replace(theory, faults=(f"It cannot take measurements: {obstacle}.",))
        rules = (_with_obstacle(rule, obstacle if rule.name == name else "") for rule in theory.rules)
        theory = replace(theory, rules=tuple(rules))
    return theory


def _with_obstacle(rule: Rule, obstacle: str) -> Rule:
    return replace(rule, clauses=(), obstacle=obstacle) if obstacle else rule


def _kinds(clauses: Sequence[Clause], measurements: Collection[str]) -> Kinds:
    """The kinds of value that each property may hold, including measurements that rules pass on."""
    kinds = _spread(clauses, {})
    return _spread(clauses, {iri: {NUMBER} for iri in measurements if not kinds.get(iri)})


def _spread(clauses: Sequence[Clause], given: Kinds) -> Kinds:
    kinds = defaultdict(set, {iri: set(each) for iri, each in given.items()})
    waiting = deque(clause for clause in clauses if len(clause.head.terms) == 2)
    users = defaultdict(list)
    for clause in waiting:
        for atom in clause.body:
            users[atom.predicate].append(clause)
    while waiting:
        head = (clause := waiting.popleft()).head
        if new := _kinds_of(head.terms[1], clause, kinds) - kinds[head.predicate]:
            kinds[head.predicate] |= new
            waiting += users[head.predicate]
    return kinds


def _kinds_of(term: Term, clause: Clause, kinds: Kinds) -> set[str]:
    """The kinds of value that a term may take; none if nothing is known to give it a value."""
    if not isinstance(term, Variable):
        return {term.kind if isinstance(term, Value) else _INDIVIDUAL}
    if any(atom.terms[0] == term for atom in clause.body):
        return {_INDIVIDUAL}
    return set.intersection(*(kinds.get(atom.predicate, set()) for atom in _sources(term, clause)))


def _sources(variable: Term, clause: Clause) -> list[Atom]:
    return [atom for atom in clause.body if atom.terms[1:] == (variable,)]


def _clashes(rule: Rule, kinds: Kinds) -> Iterator[str]:
    for clause in rule.clauses:
        for test in clause.tests:
            left, right = (_kinds_of(term, clause, kinds) for term in test.terms)
            if left and right and not left & right & {*COMPARABLE}:
                first, second = (_described(term, clause, kinds) for term in test.terms)
                advice = _advice(left | right, test.terms)
                yield f"{short(test.predicate)} cannot compare {first} with {second}{advice}"
        for atom in clause.body:
            held, value = kinds.get(atom.predicate), atom.terms[-1]
            if held == {NUMBER} and isinstance(value, Value) and value.kind != NUMBER:
                advice = _advice({NUMBER, value.kind}, atom.terms)
                yield f"{short(atom.predicate)} is a number, and never the {value.kind} {value}{advice}"


def _described(term: Term, clause: Clause, kinds: Kinds) -> str:
    kind = " or ".join(sorted(_kinds_of(term, clause, kinds)))
    if isinstance(term, Variable):
        sources = _sources(term, clause)
        return f"the {kind} {short(sources[0].predicate) if sources else render(term)}"
    return f"the {kind} {term}"


def _advice(kinds: set[str], terms: Sequence[Term]) -> str:
    is_typed = any(isinstance(term, Value) and term.kind == TEXT for term in terms)
    return " (a number needs a datatype, such as xsd:decimal)" if is_typed and NUMBER in kinds else ""


def _failure(
    schema: Schema, clauses: Sequence[Clause], kinds: Kinds, budget: Budget
) -> tuple[str, str] | None:
    """The source of a clause that fails for some measurements, and why. Cases are tried only if one might."""
    numeric = {each.iri: each.name for each in schema.measurements if NUMBER in kinds.get(each.iri, ())}
    reached = _reached(clauses, numeric)
    measuring = [clause for clause in clauses if any(atom.predicate in reached for atom in clause.body)]
    if not any(_may_fail(clause, kinds) for clause in measuring):
        return None
    try:
        background = Closure.of(clauses, budget)
        for case, amounts in islice(_trials(schema, measuring, numeric), _MOST_TRIED):
            closure = background.extended(schema.facts(case) + schema.measured(amounts), budget)
            if impossible := closure.members(NOTHING):
                used = [firing.clause for firing in support(closure, impossible[:1])]
                causes = [clause for clause in used if clause in measuring]
                if not causes:  # It needs no measurement, so working out the combinations reports it.
                    return None
                cause = min(causes, key=lambda clause: not clause.is_rule)
                values = ", ".join(f"{name} {amount:g}" for name, amount in amounts.items())
                others = ", ".join(dict.fromkeys(c.source for c in used if c.source != cause.source))
                where = f"with the findings {' '.join(case.names)} and {values}"
                subject = "it" if cause.is_rule else cause.source
                return cause.source, f"{where}, {subject} contradicts {others or 'itself'}"
    except FailedComparison as failure:
        return failure.source, failure.reason
    except KnowledgeError:  # The budget is spent. Each case has one of its own when it is reasoned about.
        pass
    return None


def _reached(clauses: Sequence[Clause], measurements: Collection[str]) -> set[str]:
    """The predicates whose facts may rest on a measurement."""
    heads = defaultdict(set)
    for clause in clauses:
        for atom in clause.body:
            heads[atom.predicate].add(clause.head.predicate)
    reached, waiting = set(measurements), list(measurements)
    while waiting:
        new = heads[waiting.pop()] - reached
        reached |= new
        waiting += new
    return reached


def _may_fail(clause: Clause, kinds: Kinds) -> bool:
    terms = (term for test in clause.tests for term in test.terms)
    return clause.head.predicate == NOTHING or any(len(_kinds_of(term, clause, kinds)) > 1 for term in terms)


def _trials(
    schema: Schema, clauses: Sequence[Clause], numeric: Mapping[str, str]
) -> Iterator[tuple[Case, dict[str, float]]]:
    """Every case, with each measurement in each band between the numbers that stand beside it."""
    cuts: dict[str, set[float]] = defaultdict(set)
    for clause in clauses:
        terms = [term for atom in (*clause.body, *clause.tests) for term in atom.terms]
        numbers = {float(each.value) for each in terms if isinstance(each, Value) and each.kind == NUMBER}
        for atom in clause.body:
            if atom.predicate in numeric:
                cuts[numeric[atom.predicate]] |= {each for each in numbers if abs(each) < 1e300} or {1.0}
    cases = [case for kind in (schema.subject, *schema.other_subjects) for case in schema.cases(kind)]
    for amounts in product(*(samples(sorted(each)) for each in cuts.values())):
        for case in cases:
            yield case, dict(zip(cuts, amounts, strict=True))


Cuts = Mapping[str, Sequence[float]]


def find_cuts(clauses: Iterable[Clause], measurements: Iterable[Entity]) -> Cuts | None:
    """The sorted numbers that rules compare each measurement with, by the measurement's name.

    Between two cuts no conclusion can change. None if a measurement meets anything but a constant.
    """
    names = {entity.iri: entity.name for entity in measurements}
    found: dict[str, set[float]] = {}
    for clause in clauses:
        for atom in clause.body:
            if atom.predicate in names and len(atom.terms) == 2:
                cuts = found.setdefault(names[atom.predicate], set())
                for rival in _rivals(clause, atom.terms[1]):
                    if not (isinstance(rival, Value) and rival.kind == NUMBER):
                        return None
                    cuts.add(float(rival.value))
    return {name: sorted(cuts) for name, cuts in sorted(found.items())}


def band(cuts: Sequence[float], amount: float) -> int:
    """The number of the band that holds `amount`: even between two cuts, and odd on one."""
    return bisect_left(cuts, amount) + bisect_right(cuts, amount)


def samples(cuts: Sequence[float]) -> list[float]:
    """One amount from each band."""
    ends = [cuts[0] - 1, cuts[-1] + 1] if cuts else [0.0]
    return [*cuts, *((low + high) / 2 for low, high in pairwise(cuts)), *ends]


def _rivals(clause: Clause, value: Term) -> list[Term]:
    """The terms that a value is compared or matched with."""
    if not isinstance(value, Variable) or sum(a.terms.count(value) for a in (*clause.body, clause.head)) > 1:
        return [value]
    return [test.terms[test.terms[0] == value] for test in clause.tests if value in test.terms]
