"""Reading RDF/XML: from triples back to axioms, rules and annotations.

A triple of OWL's own vocabulary that is not recognised still becomes an axiom, under its predicate's
name, so that it is reported as not applied.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ontology.rdf_graph import Graph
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
    WrittenRule,
    short,
)
from ontology.triples import TYPE, Blank, Term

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
