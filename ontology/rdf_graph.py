"""The triples of an RDF/XML file, and the expressions, lists and atoms that they spell."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ontology.errors import KnowledgeError
from ontology.syntax import OWL, RDF, RDFS, SWRL, XSD, Literal, Node, Part, Variable, short
from ontology.triples import TYPE, Blank, Term, load_triples

# Blank nodes can refer to each other by name, so the limits on the XML do not bound what they spell.
MAX_NESTING = 50
MAX_SIZE = 600_000

MALFORMED = Node("Malformed")

SETS = {OWL + "intersectionOf": "IntersectionOf", OWL + "unionOf": "UnionOf", OWL + "oneOf": "OneOf"}
_RESTRICTIONS = {
    OWL + name: name[0].upper() + name[1:].replace("Qualified", "")
    for name in (
        *("someValuesFrom", "allValuesFrom", "hasValue", "hasSelf"),
        *("cardinality", "minCardinality", "maxCardinality"),
        *("qualifiedCardinality", "minQualifiedCardinality", "maxQualifiedCardinality"),
    )
}
ATOMS = {
    SWRL + "ClassAtom": ("ClassAtom", "classPredicate", "argument1"),
    SWRL + "DataRangeAtom": ("DataRangeAtom", "dataRange", "argument1"),
    SWRL + "IndividualPropertyAtom": ("ObjectPropertyAtom", "propertyPredicate", "argument1", "argument2"),
    SWRL + "DatavaluedPropertyAtom": ("DataPropertyAtom", "propertyPredicate", "argument1", "argument2"),
    SWRL + "SameIndividualAtom": ("SameIndividualAtom", "argument1", "argument2"),
    SWRL + "DifferentIndividualsAtom": ("DifferentIndividualsAtom", "argument1", "argument2"),
}


class Graph:
    def __init__(self, root: Element) -> None:
        self.subjects: dict[Term, dict[str, list[Term]]] = {}
        self._size = 0
        for subject, predicate, value in load_triples(root):
            self.subjects.setdefault(subject, {}).setdefault(predicate, []).append(value)

    def values(self, subject: Term, predicate: str) -> list[Term]:
        return self.subjects.get(subject, {}).get(predicate, [])

    def is_a(self, subject: Term, kind: str) -> bool:
        return kind in self.values(subject, TYPE)

    def is_rule(self, subject: Term) -> bool:
        about = self.subjects.get(subject, {})
        return self.is_a(subject, SWRL + "Imp") or SWRL + "body" in about or SWRL + "head" in about

    def family(self, property_: Part) -> str:
        """How the names of the axioms and restrictions on this property begin."""
        if isinstance(property_, str) and self.is_a(property_, OWL + "DatatypeProperty"):
            return "Data"
        if isinstance(property_, str) and self.is_a(property_, OWL + "AnnotationProperty"):
            return "Annotation"
        return "Object"

    def one(self, subject: Term, predicate: str, depth: int = 0) -> Part:
        values = self.values(subject, predicate)
        return self.part(values[0], depth) if len(values) == 1 else MALFORMED

    def listed(self, subject: Term, predicate: str, depth: int = 0) -> tuple[Part, ...]:
        values = self.values(subject, predicate)
        return self.members(values[0], depth) if len(values) == 1 else (MALFORMED,)

    def members(self, cell: Term, depth: int = 0) -> tuple[Part, ...]:
        """The items of a list. A broken one ends in `MALFORMED`, lest it be taken for a short one."""
        items: list[Part] = []
        seen = set()
        while cell != RDF + "nil":
            rest = self.values(cell, RDF + "rest")
            if cell in seen or len(rest) != 1:
                return (*items, MALFORMED)
            seen.add(cell)
            items.append(self.one(cell, RDF + "first", depth))
            cell = rest[0]
        return tuple(items)

    def part(self, term: Term, depth: int = 0) -> Part:
        self._size += 1 + len(str(term)) // 200 + len(self.values(term, TYPE))
        if depth > MAX_NESTING or self._size > MAX_SIZE:
            raise KnowledgeError("its expressions contain themselves, or are too many or too deeply nested")
        if isinstance(term, Literal):
            return term
        if self.is_a(term, SWRL + "Variable"):
            return Variable(term if isinstance(term, str) else term.name)
        if atom := next(self._atoms(term, depth + 1), None):
            return atom
        if isinstance(term, str):
            return term
        self._size += len(self.subjects.get(term, {}))
        found = list(self.expressions(term, depth + 1))
        return MALFORMED if len(found) > 1 else found[0] if found else Node("AnonymousIndividual")

    def _atoms(self, term: Term, depth: int) -> Iterator[Node]:
        for kind in self.values(term, TYPE):
            if kind == SWRL + "BuiltinAtom":
                arguments = self.listed(term, SWRL + "arguments", depth)
                yield Node("BuiltInAtom", (self.one(term, SWRL + "builtin", depth), *arguments))
            elif isinstance(kind, str) and kind in ATOMS:
                name, *slots = ATOMS[kind]
                yield Node(name, tuple(self.one(term, SWRL + slot, depth) for slot in slots))

    def expressions(self, term: Term, depth: int = 0) -> Iterator[Node]:
        """What the triples about `term` define it as. A well-formed blank node gives one expression."""
        family = "Data" if self.is_a(term, RDFS + "Datatype") else "Object"
        for predicate in self.subjects.get(term, {}):
            if predicate in SETS:
                yield Node(family + SETS[predicate], self.listed(term, predicate, depth))
            elif predicate in (OWL + "complementOf", OWL + "datatypeComplementOf"):
                yield Node(family + "ComplementOf", (self.one(term, predicate, depth),))
            elif predicate in _RESTRICTIONS:
                yield self._restriction(term, predicate, depth)
            elif predicate == OWL + "inverseOf" and isinstance(term, Blank):
                yield Node("ObjectInverseOf", (self.one(term, predicate, depth),))
            elif predicate == OWL + "onDatatype":
                facets = self.listed(term, OWL + "withRestrictions", depth)
                yield Node("DatatypeRestriction", (self.one(term, predicate, depth), *facets))
            elif predicate.startswith(XSD):
                yield Node("FacetRestriction", (predicate, self.one(term, predicate, depth)))

    def _restriction(self, term: Term, predicate: str, depth: int) -> Node:
        on, value = self.one(term, OWL + "onProperty", depth), self.one(term, predicate, depth)
        kind = self.family(on) + _RESTRICTIONS[predicate]
        if not short(predicate).lower().endswith("cardinality"):
            return Node(kind, (on, value))
        within = self.values(term, OWL + "onClass") + self.values(term, OWL + "onDataRange")
        return Node(kind, (value, on, *(self.part(filler, depth) for filler in within)))
