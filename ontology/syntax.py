"""What an OWL file says, whichever syntax it was saved in.

The shapes and their names are those of OWL/XML. An entity is its IRI, as a plain string.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

OWL = "http://www.w3.org/2002/07/owl#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
XSD = "http://www.w3.org/2001/XMLSchema#"
XML = "http://www.w3.org/XML/1998/namespace"
SWRL = "http://www.w3.org/2003/11/swrl#"
SWRLB = "http://www.w3.org/2003/11/swrlb#"
SWRLA = "http://swrl.stanford.edu/ontologies/3.3/swrla.owl#"
# Users' files hold this name, so it never changes. No host can have the domain `.invalid`.
EVIDIA = "http://evidia.invalid/vocabulary#"

THING = OWL + "Thing"
NOTHING = OWL + "Nothing"
STRING = XSD + "string"
ABSOLUTE_IRI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")


@dataclass(frozen=True)
class Variable:
    iri: str


@dataclass(frozen=True)
class Literal:
    text: str
    datatype: str = STRING
    language: str = ""


@dataclass(frozen=True)
class Node:
    """An axiom, an expression or an atom, such as `SubClassOf(A, B)`. A declaration is `Class(A)`."""

    kind: str
    parts: tuple["Part", ...] = ()


Part = Node | Variable | Literal | str
Annotations = Mapping[str, list[Part]]


@dataclass(frozen=True)
class WrittenRule:
    body: tuple[Part, ...]
    head: tuple[Part, ...]
    annotations: Annotations


@dataclass(frozen=True)
class Document:
    """All that an OWL file says. `header` holds the annotations of the ontology itself."""

    header: Annotations
    imports: tuple[str, ...]
    axioms: tuple[Node, ...]
    rules: tuple[WrittenRule, ...]
    annotations: Mapping[str, Annotations]


def short(iri: str) -> str:
    """The name that people type: what follows `#`, or else the last `/` or `:`."""
    return (iri.rpartition("#")[2] if "#" in iri else re.split("[/:]", iri)[-1]) or iri


def render(part: Part) -> str:
    """A part as text: functional syntax with short names, and atoms as the SWRLTab writes them."""
    match part:
        case Variable(iri):
            return f"?{short(iri)}"
        case Literal(text, datatype):
            return f'"{text}"' if datatype == STRING else text
        case Node(kind, (predicate, *arguments)) if kind.endswith("Atom") and arguments:
            return f"{render(predicate)}({', '.join(map(render, arguments))})"
        case Node(kind, parts):
            return f"{kind}({' '.join(map(render, parts))})"
    return short(part)


def texts_of(annotations: Annotations, key: str) -> list[str]:
    """An annotation's texts, each on one line: those with no language, else the English ones, else any."""
    texts = sorted(
        (value.language != "", not value.language.startswith("en"), " ".join(value.text.split()))
        for value in annotations.get(key, ())
        if isinstance(value, Literal)
    )
    return [each[2] for each in texts if each[:2] == texts[0][:2]]


def text_of(annotations: Annotations, key: str) -> str:
    return next(iter(texts_of(annotations, key)), "")
