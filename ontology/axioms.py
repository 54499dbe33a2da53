"""OWL axioms as clauses. An axiom is a few implications; each is applied or reported on its own."""

from collections.abc import Iterator
from itertools import combinations, pairwise

from ontology.errors import Unsupported
from ontology.expressions import Alternatives, Translator, clauses, link, term
from ontology.logic import Atom, Clause
from ontology.syntax import NOTHING, OWL, THING, Node, Part, Variable

# These yield no fact. DifferentIndividuals matters only beside an axiom that equates individuals, and
# each of those is reported.
_INERT = {
    *("Class", "Datatype", "ObjectProperty", "DataProperty", "AnnotationProperty", "DifferentIndividuals"),
    *(
        "AnnotationAssertion",
        "SubAnnotationPropertyOf",
        "AnnotationPropertyDomain",
        "AnnotationPropertyRange",
    ),
}
_TOP = (OWL + "topObjectProperty", OWL + "topDataProperty")
_X, _Y = Variable("x"), Variable("y")


def split(axiom: Node) -> Iterator[Node]:
    """The one-way axioms that together say the same."""
    kind, parts = axiom.kind, axiom.parts
    match kind, parts:
        case "EquivalentClasses" | "EquivalentObjectProperties" | "EquivalentDataProperties", _:
            one_way = "SubClassOf" if kind == "EquivalentClasses" else "SubObjectPropertyOf"
            for left, right in combinations(parts, 2):
                yield Node(one_way, (left, right))
                yield Node(one_way, (right, left))
        case "DisjointClasses" | "DisjointObjectProperties" | "DisjointDataProperties", (_, _, *_):
            yield from (Node(kind, pair) for pair in combinations(parts, 2))
        case "DisjointUnion", (whole, *members):
            yield from split(Node("EquivalentClasses", (whole, Node("ObjectUnionOf", tuple(members)))))
            yield from split(Node("DisjointClasses", tuple(members)))
        case "SubClassOf", (narrow, Node("ObjectIntersectionOf", wide)):
            yield from (Node(kind, (narrow, each)) for each in wide)
        case "InverseObjectProperties", (left, right):
            yield Node("SubObjectPropertyOf", (left, Node("ObjectInverseOf", (right,))))
            yield Node("SubObjectPropertyOf", (right, Node("ObjectInverseOf", (left,))))
        case _:
            yield axiom


def axiom_clauses(axiom: Node, source: str) -> Iterator[Clause]:
    """The clauses of one of `split`'s axioms. Raises `Unsupported`."""
    for when, extra, head in _implications(axiom, Translator()):
        yield from clauses(source, False, when, extra, head)


def _implications(axiom: Node, translator: Translator) -> Iterator[tuple[Alternatives, Alternatives, Atom]]:
    def member(
        when: Alternatives, expression: Part, who: Part
    ) -> Iterator[tuple[Alternatives, Alternatives, Atom]]:
        return ((when, extra, head) for extra, head in translator.consequences(expression, term(who)))

    match axiom.kind, axiom.parts:
        case "SubClassOf", (Node("ObjectOneOf", individuals), wide):
            for individual in individuals:
                yield from member([()], wide, individual)
        case "SubClassOf", (narrow, wide):
            yield from member(translator.conditions(narrow, _X), wide, _X)
        case "DisjointClasses", (left, right):
            yield from member(translator.conditions(left, _X), Node("ObjectComplementOf", (right,)), _X)
        case "ClassAssertion", (expression, individual):
            yield [()], [()], Atom(THING, (term(individual),))
            yield from member([()], expression, individual)
        case "ObjectPropertyDomain" | "DataPropertyDomain", (property_, expression):
            yield from member([(link(property_, _X, _Y),)], expression, _X)
        case "ObjectPropertyRange", (property_, expression):
            yield from member([(link(property_, _X, _Y),)], expression, _Y)
        case "DataPropertyRange", (_, str()):
            pass  # It yields no fact, and a value of the wrong kind stops the rule that compares it.
        case "SubObjectPropertyOf" | "SubDataPropertyOf", (_, wide) if wide in _TOP:
            pass
        case kind, _ if kind not in _INERT:
            body, head = _on_properties(axiom, translator)
            yield [body], [()], head


def _on_properties(axiom: Node, translator: Translator) -> tuple[tuple[Atom, ...], Atom]:
    impossible = Atom(NOTHING, (_X,))
    match axiom.kind, axiom.parts:
        case "NamedIndividual", (individual,):
            return (), Atom(THING, (term(individual),))
        case "ObjectPropertyAssertion" | "DataPropertyAssertion", (property_, left, right):
            return (), link(property_, term(left), term(right))
        case "NegativeObjectPropertyAssertion" | "NegativeDataPropertyAssertion", (property_, left, right):
            return (link(property_, term(left), term(right)),), Atom(NOTHING, (term(left),))
        case "SubObjectPropertyOf", (Node("ObjectPropertyChain", chain), wide) if chain:
            stops = [_X, *(translator.variable() for _ in chain[1:]), _Y]
            steps = zip(chain, pairwise(stops), strict=True)
            return tuple(link(property_, *ends) for property_, ends in steps), link(wide, _X, _Y)
        case "SubObjectPropertyOf" | "SubDataPropertyOf", (narrow, wide):
            return (link(narrow, _X, _Y),), link(wide, _X, _Y)
        case "TransitiveObjectProperty", (property_,):
            between = translator.variable()
            return (link(property_, _X, between), link(property_, between, _Y)), link(property_, _X, _Y)
        case "SymmetricObjectProperty", (property_,):
            return (link(property_, _X, _Y),), link(property_, _Y, _X)
        case "ReflexiveObjectProperty", (property_,):
            return (Atom(THING, (_X,)),), link(property_, _X, _X)
        case "AsymmetricObjectProperty", (property_,):
            return (link(property_, _X, _Y), link(property_, _Y, _X)), impossible
        case "IrreflexiveObjectProperty", (property_,):
            return (link(property_, _X, _X),), impossible
        case "DisjointObjectProperties" | "DisjointDataProperties", (left, right):
            return (link(left, _X, _Y), link(right, _X, _Y)), impossible
    raise Unsupported("axioms of this kind are not supported")
