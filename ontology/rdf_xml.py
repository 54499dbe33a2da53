"""Reading RDF/XML: from triples back to axioms, rules and annotations.

A triple of OWL's own vocabulary that is not recognised still becomes an axiom, under its predicate's
name, so that it is reported as not applied.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ontology.errors import KnowledgeError
from ontology.syntax import (
    EVIDIA,
    NOTHING,
    OWL,
    RDF,
    RDFS,
    SWRL,
    SWRLA,
    THING,
    XSD,
    Document,
    Literal,
    Node,
    Part,
    Variable,
    WrittenRule,
    short,
)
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
    """A file's triples by subject, and the expressions, lists and atoms that they spell."""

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
        """Whether a property is an Object, Data or Annotation property, as axioms' names have it."""
        if isinstance(property_, str) and self.is_a(property_, OWL + "DatatypeProperty"):
            return "Data"
        if isinstance(property_, str) and self.is_a(property_, OWL + "AnnotationProperty"):
            return "Annotation"
        return "Object"

    def one(self, subject: Term, predicate: str, depth: int = 0) -> Part:
        """The single value of a property, or `MALFORMED`."""
        values = self.values(subject, predicate)
        return self.part(values[0], depth) if len(values) == 1 else MALFORMED

    def listed(self, subject: Term, predicate: str, depth: int = 0) -> tuple[Part, ...]:
        """The items of the list that is a property's single value."""
        values = self.values(subject, predicate)
        return self.members(values[0], depth) if len(values) == 1 else (MALFORMED,)

    def members(self, cell: Term, depth: int = 0) -> tuple[Part, ...]:
        """The items of a list. A broken one ends in `MALFORMED`, so it is not taken for a short one."""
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
        """The entity, literal, atom or expression that a term stands for."""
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


_RESERVED = (OWL, RDF, RDFS, SWRL, XSD)
_BUILT_IN_ANNOTATIONS = {
    *(RDFS + name for name in ("label", "comment", "seeAlso", "isDefinedBy")),
    *(OWL + name for name in ("versionInfo", "deprecated", "priorVersion")),
    *(OWL + name for name in ("backwardCompatibleWith", "incompatibleWith")),
}
_TYPES = {
    OWL + "Class": "Class",
    RDFS + "Class": "Class",
    RDFS + "Datatype": "Datatype",
    OWL + "NamedIndividual": "NamedIndividual",
    OWL + "ObjectProperty": "ObjectProperty",
    OWL + "DatatypeProperty": "DataProperty",
    OWL + "AnnotationProperty": "AnnotationProperty",
}
_CHARACTERISTICS = {
    f"{OWL}{name}Property": name + "{}Property"
    for name in (
        *("Functional", "InverseFunctional", "Transitive", "Symmetric"),
        *("Asymmetric", "Reflexive", "Irreflexive"),
    )
}
# `{}` takes the property's family: Object, Data or Annotation.
_PAIRS = {
    RDFS + "subClassOf": "SubClassOf",
    OWL + "equivalentClass": "EquivalentClasses",
    OWL + "disjointWith": "DisjointClasses",
    RDFS + "subPropertyOf": "Sub{}PropertyOf",
    OWL + "equivalentProperty": "Equivalent{}Properties",
    OWL + "propertyDisjointWith": "Disjoint{}Properties",
    RDFS + "domain": "{}PropertyDomain",
    RDFS + "range": "{}PropertyRange",
    OWL + "sameAs": "SameIndividual",
    OWL + "differentFrom": "DifferentIndividuals",
}
_LISTS = {OWL + "disjointUnionOf": "DisjointUnion", OWL + "hasKey": "HasKey"}
_DEFINITIONS = {OWL + name for name in ("intersectionOf", "unionOf", "oneOf", "complementOf")}


def read_rdf_xml(root: Element) -> Document:
    graph = Graph(root)
    header: dict[str, list[Part]] = {}
    axioms: list[Node] = []
    imports, rules, annotations = [], [], {}
    for subject, about in graph.subjects.items():
        notes = {
            key: [graph.part(value) for value in values]
            for key, values in about.items()
            if _is_annotation(graph, key)
        }
        imports += [value for value in about.get(OWL + "imports", ()) if isinstance(value, str)]
        if graph.is_a(subject, OWL + "Ontology"):
            header |= notes
        elif graph.is_rule(subject):
            body, head = graph.listed(subject, SWRL + "body"), graph.listed(subject, SWRL + "head")
            if isinstance(subject, str):
                notes.setdefault(RDFS + "label", [Literal(short(subject))])
            rules.append(WrittenRule(body, head, notes))
        else:
            axioms += _axioms(graph, subject)
            if notes and isinstance(subject, str):
                annotations[subject] = notes
    return Document(header, tuple(imports), tuple(axioms), tuple(rules), annotations)


def _is_annotation(graph: Graph, key: str) -> bool:
    return (
        key in _BUILT_IN_ANNOTATIONS or key.startswith((EVIDIA, SWRLA)) or graph.family(key) == "Annotation"
    )


def _axioms(graph: Graph, subject: Term) -> Iterator[Node]:
    for predicate, values in graph.subjects[subject].items():
        if not _is_annotation(graph, predicate):
            for value in values:
                if predicate == TYPE:
                    yield from _typed(graph, subject, value)
                else:
                    yield from _related(graph, subject, predicate, value)


def _typed(graph: Graph, subject: Term, kind: Term) -> Iterator[Node]:
    if not isinstance(kind, str) or not kind.startswith(_RESERVED) or kind in (THING, NOTHING):
        yield Node("ClassAssertion", (graph.part(kind), graph.part(subject)))
    elif kind in _TYPES and isinstance(subject, str):
        yield Node(_TYPES[kind], (subject,))
    elif kind in _CHARACTERISTICS:
        property_ = graph.part(subject)
        yield Node(_CHARACTERISTICS[kind].format(graph.family(property_)), (property_,))
    elif kind == OWL + "AllDisjointClasses":
        yield Node("DisjointClasses", graph.listed(subject, OWL + "members"))
    elif kind == OWL + "AllDisjointProperties":
        yield Node("DisjointObjectProperties", graph.listed(subject, OWL + "members"))
    elif kind == OWL + "NegativePropertyAssertion":
        is_data = bool(graph.values(subject, OWL + "targetValue"))
        slots = ("assertionProperty", "sourceIndividual", "targetValue" if is_data else "targetIndividual")
        parts = tuple(graph.one(subject, OWL + slot) for slot in slots)
        yield Node(f"Negative{'Data' if is_data else 'Object'}PropertyAssertion", parts)


def _related(graph: Graph, subject: Term, predicate: str, value: Term) -> Iterator[Node]:
    if predicate in _PAIRS:
        left = graph.part(subject)
        yield Node(_PAIRS[predicate].format(graph.family(left)), (left, graph.part(value)))
    elif predicate in _LISTS:
        yield Node(_LISTS[predicate], (graph.part(subject), *graph.members(value)))
    elif predicate == OWL + "propertyChainAxiom":
        chain = Node("ObjectPropertyChain", graph.members(value))
        yield Node("SubObjectPropertyOf", (chain, graph.part(subject)))
    elif not predicate.startswith(_RESERVED):
        family = "Data" if isinstance(value, Literal) else "Object"
        yield Node(f"{family}PropertyAssertion", (predicate, graph.part(subject), graph.part(value)))
    elif isinstance(subject, Blank) or predicate.startswith(SWRL):
        return  # A piece of an expression, a list or an atom: it is read where that is used.
    elif predicate == OWL + "inverseOf":
        yield Node("InverseObjectProperties", (graph.part(subject), graph.part(value)))
    elif predicate in _DEFINITIONS:
        yield from (Node("EquivalentClasses", (subject, each)) for each in graph.expressions(subject))
    else:
        yield Node(short(predicate), (graph.part(subject), graph.part(value)))
