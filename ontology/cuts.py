"""The numbers that rules compare each measurement with. Between two of them, nothing can change."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ontology.logic import Clause, Term
from ontology.schema import Entity
from ontology.syntax import Variable
from ontology.values import NUMBER, Value

Cuts = Mapping[str, Sequence[float]]


def find_cuts(clauses: Iterable[Clause], measurements: Iterable[Entity]) -> Cuts | None:
    """By name, in order, for each measurement that is used. None if one meets anything but a constant."""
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
    """Even between the cuts, odd on one."""
    return bisect_left(cuts, amount) + bisect_right(cuts, amount)


def samples(cuts: Sequence[float]) -> list[float]:
    """An amount from each band."""
    ends = [cuts[0] - 1, cuts[-1] + 1] if cuts else [0.0]
    return [*cuts, *((low + high) / 2 for low, high in pairwise(cuts)), *ends]


def _rivals(clause: Clause, value: Term) -> list[Term]:
    """All that the value is compared or matched with."""
    if not isinstance(value, Variable) or sum(a.terms.count(value) for a in (*clause.body, clause.head)) > 1:
        return [value]
    return [test.terms[test.terms[0] == value] for test in clause.tests if value in test.terms]
