"""Class and property expressions as atoms: the part of OWL that needs no cases and no new individuals."""

from collections.abc import Iterable, Iterator
from itertools import count

from ontology.errors import Unsupported
from ontology.logic import COMPARISONS, Atom, Clause, Term, value_of
from ontology.syntax import NOTHING, OWL, RDF, SWRL, SWRLB, THING, Literal, Node, Part, Variable, render

MAX_ALTERNATIVES = 64
MAX_CONDITIONS = 64

Conditions = tuple[Atom, ...]
# The expression holds if every atom of any one of them does.
Alternatives = list[Conditions]


def conjunction(parts: Iterable[Alternatives]) -> Alternatives:
    """The alternatives under which all of `parts` hold."""
    result: Alternatives = [()]
    for part in parts:
        if len(result) * len(part) > MAX_ALTERNATIVES:
            raise Unsupported(f"it has more than {MAX_ALTERNATIVES} alternatives")
        result = [left + right for left in result for right in part]
        if any(len(conditions) > MAX_CONDITIONS for conditions in result):
            raise Unsupported(f"it has more than {MAX_CONDITIONS} conditions")
    return result


def clauses(
    source: str, is_rule: bool, when: Alternatives, extra: Alternatives, head: Atom
) -> Iterator[Clause]:
    for conditions in conjunction([when, extra]):
        body = tuple(dict.fromkeys(atom for atom in conditions if atom.predicate not in COMPARISONS))
        tests = tuple(atom for atom in conditions if atom.predicate in COMPARISONS)
        bound = {variable for atom in body for variable in atom.variables}
        for atom in (*tests, head):
            if free := [variable for variable in atom.variables if variable not in bound]:
                raise Unsupported(f"no condition gives {render(free[0])} a value")
        yield Clause(source, is_rule, body, tests, head)


def term(part: Part) -> Term:
    if isinstance(part, Node):
        raise unsupported(part)
    return value_of(part) if isinstance(part, Literal) else part


def link(property_: Part, left: Term, right: Term) -> Atom:
    """The atom that relates two terms by a property or its inverse."""
    match property_:
        case Node("ObjectInverseOf", (inverse,)):
            return link(inverse, right, left)
        case str() if not property_.startswith((OWL, RDF, SWRL, SWRLB)):
            return Atom(property_, (left, right))
    raise unsupported(property_)


def unsupported(part: Part) -> Unsupported:
    if isinstance(part, Node) and part.kind == "Malformed":
        return Unsupported("a piece of it is missing or doubled in the file")
    return Unsupported(f"{part.kind if isinstance(part, Node) else render(part)} is not supported there")


class Translator:
    """Translates the expressions of one rule or axiom, and gives each inner variable a name of its own."""

    def __init__(self) -> None:
        self._variables = (Variable(f" {number}") for number in count())

    def variable(self) -> Variable:
        return next(self._variables)

    def conditions(self, expression: Part, who: Term) -> Alternatives:
        """The facts that would show `who` to be in the class."""
        match expression:
            case str():
                return [(Atom(expression, (who,)),)]
            case Node("ObjectIntersectionOf", parts) if parts:
                return conjunction(self.conditions(part, who) for part in parts)
            case Node("ObjectUnionOf", parts):
                return conjunction([[each for part in parts for each in self.conditions(part, who)]])
            case Node("ObjectHasValue" | "DataHasValue", (property_, value)):
                return [(link(property_, who, term(value)),)]
            case Node("ObjectSomeValuesFrom", (property_, filler)):
                other = self.variable()
                return conjunction([[(link(property_, who, other),)], self.conditions(filler, other)])
        raise unsupported(expression)

    def consequences(self, expression: Part, who: Term) -> Iterator[tuple[Alternatives, Atom]]:
        """What follows from `who` being in the class, each with the further conditions that it needs."""
        match expression:
            case str():
                if expression != THING:
                    yield [()], Atom(expression, (who,))
            case Node("ObjectIntersectionOf", parts):
                for part in parts:
                    yield from self.consequences(part, who)
            case Node("ObjectHasValue" | "DataHasValue", (property_, value)):
                yield [()], link(property_, who, term(value))
            case Node("ObjectComplementOf", (part,)):
                yield self.conditions(part, who), Atom(NOTHING, (who,))
            case Node("ObjectAllValuesFrom", (property_, filler)):
                other = self.variable()
                for extra, head in self.consequences(filler, other):
                    yield conjunction([[(link(property_, who, other),)], extra]), head
            case _:
                raise unsupported(expression)
