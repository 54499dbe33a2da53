"""Reading OWL/XML, whose elements already have the shapes of `syntax`. owlready2 would drop its rules."""

from xml.etree.ElementTree import Element

from ontology.errors import KnowledgeError
from ontology.syntax import (
    ABSOLUTE_IRI,
    OWL,
    RDF,
    STRING,
    XML,
    Document,
    Literal,
    Node,
    Part,
    Variable,
    WrittenRule,
)

_ENTITIES = {"Class", "Datatype", "NamedIndividual", "ObjectProperty", "DataProperty", "AnnotationProperty"}


def read_owl_xml(root: Element) -> Document:
    reader = _Reader(root)
    imports, axioms, rules = [], [], []
    annotations: dict[str, dict[str, list[Part]]] = {}
    for element in _content(root):
        match _kind(element):
            case "Prefix":
                pass
            case "Import":
                imports.append((element.text or "").strip())
            case "Declaration":
                axioms += [Node(_kind(entity), (reader.iri(entity),)) for entity in _content(element)]
            case "DLSafeRule":
                rules.append(reader.rule(element))
            case _:
                match reader.node(element):
                    case Node("AnnotationAssertion", (str(key), str(subject), value)):
                        annotations.setdefault(subject, {}).setdefault(key, []).append(value)
                    case axiom:
                        axioms.append(axiom)
    return Document(reader.annotations(root), tuple(imports), tuple(axioms), tuple(rules), annotations)


class _Reader:
    def __init__(self, root: Element) -> None:
        self._base = root.get(f"{{{XML}}}base", root.get("ontologyIRI", ""))
        self._prefixes = {
            prefix.get("name", ""): prefix.get("IRI", "") for prefix in root.findall(f"{{{OWL}}}Prefix")
        }

    def rule(self, element: Element) -> WrittenRule:
        body, head = (
            tuple(self.part(atom) for side in element.findall(f"{{{OWL}}}{name}") for atom in side)
            for name in ("Body", "Head")
        )
        return WrittenRule(body, head, self.annotations(element))

    def annotations(self, element: Element) -> dict[str, list[Part]]:
        found: dict[str, list[Part]] = {}
        for annotation in element.findall(f"{{{OWL}}}Annotation"):
            match self.node(annotation).parts:
                case (str(key), value):
                    found.setdefault(key, []).append(value)
                case _:
                    raise KnowledgeError("one of its annotations lacks a property or a value")
        return found

    def part(self, element: Element) -> Part:
        match _kind(element):
            case kind if kind in _ENTITIES:
                return self.iri(element)
            case "Variable":
                return Variable(self.iri(element))
            case "IRI":
                return self._absolute((element.text or "").strip())
            case "AbbreviatedIRI":
                return self._expanded((element.text or "").strip())
            case "Literal":
                datatype = element.get("datatypeIRI", STRING)
                plain = datatype in (RDF + "PlainLiteral", RDF + "langString")
                language = element.get(f"{{{XML}}}lang", "")
                return Literal(element.text or "", STRING if plain else datatype, language.lower())
        return self.node(element)

    def node(self, element: Element) -> Node:
        parts = [self.part(child) for child in _content(element)]
        if _kind(element) == "BuiltInAtom":
            parts.insert(0, self.iri(element))
        elif "facet" in element.attrib:
            parts.insert(0, element.attrib["facet"])
        elif "cardinality" in element.attrib:
            parts.insert(0, element.attrib["cardinality"])
        return Node(_kind(element), tuple(parts))

    def iri(self, element: Element) -> str:
        if "IRI" in element.attrib:
            return self._absolute(element.attrib["IRI"])
        if "abbreviatedIRI" in element.attrib:
            return self._expanded(element.attrib["abbreviatedIRI"])
        raise KnowledgeError(f"one of its {_kind(element)} elements has no IRI")

    def _absolute(self, iri: str) -> str:
        # The OWL API, which Protégé saves with, cuts the base off as text and puts it back the same way.
        return iri if ABSOLUTE_IRI.match(iri) else self._base + iri

    def _expanded(self, name: str) -> str:
        prefix, _, rest = name.partition(":") if ":" in name else ("", "", name)
        if prefix not in self._prefixes:
            raise KnowledgeError(f"the prefix of {name} is not declared")
        return self._prefixes[prefix] + rest


def _kind(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _content(element: Element) -> list[Element]:
    return [child for child in element if _kind(child) != "Annotation"]
