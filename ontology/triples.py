"""Loading and saving the triples of an RDF/XML file, with owlready2.

Only its parser, quadstore and writer are used. `Ontology.load` is never called, because it fetches imports
and runs the Python modules that a file names.
"""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from urllib.parse import urljoin
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import escape, quoteattr

from owlready2 import World
from owlready2.rdfxml_2_ntriples import parse

from ontology.errors import KnowledgeError
from ontology.safe_xml import MAX_NAME
from ontology.syntax import ABSOLUTE_IRI, OWL, RDF, STRING, XML, Literal

TYPE = RDF + "type"

_ABOUT, _ID, _NODE_ID, _RESOURCE, _DATATYPE, _PARSE_TYPE, _DESCRIPTION = (
    f"{{{RDF}}}{name}"
    for name in ("about", "ID", "nodeID", "resource", "datatype", "parseType", "Description")
)
_BASE, _LANGUAGE = f"{{{XML}}}base", f"{{{XML}}}lang"
# owlready2 writes these correctly, even as the name of an element.
_PLAIN_IRI = re.compile(r"[\w:/.#%~+-]*[#/:][A-Za-z][\w.-]*", re.ASCII)
_STAND_IN = "urn:evidia:stand-in:"


@dataclass(frozen=True)
class Blank:
    """A node that has no IRI."""

    name: str


Term = Blank | Literal | str
Triple = tuple[Term, str, Term]


def load_triples(root: Element) -> list[Triple]:
    """The triples of a tree from `parse_xml`, each once, in the file's order."""
    triples: list[Triple] = []

    def term(name: str) -> Blank | str:
        return Blank(name) if name.startswith("_") else name.removeprefix("<:").removesuffix(">")

    def add_object(subject: str, predicate: str, value: str) -> None:
        triples.append((term(subject), predicate, term(value)))

    def add_literal(subject: str, predicate: str, text: str, kind: str) -> None:
        if kind.startswith("@"):
            literal = Literal(text, STRING, kind[1:].lower())
        else:
            datatype = str(term(kind))
            literal = Literal(text, STRING if datatype in ("", RDF + "PlainLiteral") else datatype)
        triples.append((term(subject), predicate, literal))

    xml = tostring(_LongForm(root).root, encoding="utf-8").replace(b"\r", b"&#13;")
    parse(io.BytesIO(xml), add_object, add_literal)
    return list(dict.fromkeys(triples))


def save_triples(triples: Sequence[Triple], nested: Collection[Term]) -> bytes:
    """RDF/XML in UTF-8, with subjects of one type in the order given.

    The blank nodes in `nested` are written where they are used, which must be in one place only. owlready2
    would nest every other too, and so copy a shared one and never finish a circle. These therefore get a
    stand-in IRI while it writes, and so does an IRI that it would misspell.
    """
    names = [subject for subject, *rest in triples if rest == [TYPE, OWL + "Ontology"]]
    base = names[0] if names and _PLAIN_IRI.fullmatch(str(names[0])) else "urn:evidia:knowledge"
    stand_ins: list[Term] = []
    stored: dict[Term, int] = {}
    file = io.BytesIO()
    with closing(World()) as world:
        ontology = world.get_ontology(str(base).partition("#")[0] + "#")
        ontology._del_obj_triple_raw_spo(ontology.storid, None, None)

        def store(term: Term) -> int:
            if term not in stored:
                if term in nested:
                    stored[term] = world.new_blank_node()
                elif isinstance(term, str) and _PLAIN_IRI.fullmatch(term):
                    stored[term] = world._abbreviate(term)
                else:
                    stored[term] = world._abbreviate(f"{_STAND_IN}{len(stand_ins)}")
                    stand_ins.append(term)
            return stored[term]

        for subject, _, _ in triples:  # It writes them in the order in which it met them.
            store(subject)
        for subject, predicate, value in triples:
            start = store(subject), world._abbreviate(predicate)
            if not isinstance(value, Literal):
                ontology._add_obj_triple_raw_spo(*start, store(value))
            elif value.language:
                ontology._add_data_triple_raw_spod(*start, value.text, f"@{value.language}")
            else:
                datatype = 0 if value.datatype == STRING else store(value.datatype)
                ontology._add_data_triple_raw_spod(*start, value.text, datatype)
        ontology.save(file, format="rdfxml")

    used = {value for _, _, value in triples}

    def restored(match: re.Match[str]) -> str:
        term = stand_ins[int(match[2])]
        if isinstance(term, str):
            return f" rdf:{match[1]}={quoteattr(term)}{match[3]}"
        return f' rdf:nodeID="node{match[2]}"{match[3]}' if term in used else match[3]

    # The closing bracket tells an attribute from a literal's text, in which brackets are escaped.
    text = re.sub(rf' rdf:(\w+)="{_STAND_IN}(\d+)"(/?>)', restored, file.getvalue().decode())
    return text.replace("\r", "&#13;").encode()


class _LongForm:
    """A copy of a file's XML without RDF/XML's abbreviations, since owlready2 misreads many of them.

    Every node is named, and every property is an element. IRIs are absolute, and stand between `<:` and `>`.
    That keeps the parser from dropping a final slash, and from turning decimals into floating point.
    """

    def __init__(self, source: Element) -> None:
        self._numbers = count()
        self.root = Element(source.tag)
        for node in source:
            self._node(self.root, node, *_scope(source, "file:///", ""))

    def _node(self, parent: Element, source: Element, base: str, language: str) -> None:
        base, language = _scope(source, base, language)
        node = SubElement(parent, source.tag, self._name(source, base, _ABOUT, _ID))
        self._properties(node, source, base, language)

    def _name(self, source: Element, base: str, *keys: str) -> dict[str, str]:
        match [key for key in (*keys, _NODE_ID) if key in source.attrib]:
            case []:
                return {_NODE_ID: str(next(self._numbers))}
            case [key] if key == _NODE_ID:
                return {_NODE_ID: f"given {source.attrib[key]}"}
            case [key]:
                return {_ABOUT: _iri(base, f"#{source.attrib[key]}" if key == _ID else source.attrib[key])}
        raise _invalid(source, "has two names")

    def _properties(self, node: Element, source: Element, base: str, language: str) -> None:
        if _has_text(source):
            raise _invalid(source, "holds text outside a property")
        for key, value in _property_attributes(source):
            if key == f"{{{RDF}}}type":
                SubElement(node, key, {_RESOURCE: _iri(base, value)})
            else:
                SubElement(node, key, {_LANGUAGE: language} if language else {}).text = value
        items = count(1)
        for child in source:
            if child.tag == self.root.tag:
                raise _invalid(child, "lies inside another")
            tag = f"{{{RDF}}}_{next(items)}" if child.tag == f"{{{RDF}}}li" else child.tag
            slot, scope = SubElement(node, tag), _scope(child, base, language)
            self._value(slot, child, *scope)
            if _ID in child.attrib:
                self._reify(_iri(scope[0], f"#{child.attrib[_ID]}"), node, slot)

    def _reify(self, name: str, node: Element, slot: Element) -> None:
        """Describe the statement that an `rdf:ID` on a property names."""
        statement = SubElement(self.root, f"{{{RDF}}}Statement", {_ABOUT: name})
        SubElement(SubElement(statement, f"{{{RDF}}}subject"), _DESCRIPTION, node.attrib)
        SubElement(statement, f"{{{RDF}}}predicate", {_RESOURCE: f"<:{slot.tag[1:].replace('}', '')}>"})
        value = SubElement(statement, f"{{{RDF}}}object", slot.attrib)
        value.text = slot.text
        value.extend(Element(_DESCRIPTION, each.attrib) for each in slot)

    def _value(self, slot: Element, source: Element, base: str, language: str) -> None:
        parse_type = source.get(_PARSE_TYPE)
        refers = _RESOURCE in source.attrib or _NODE_ID in source.attrib or any(_property_attributes(source))
        if parse_type == "Collection":
            slot.attrib = {_PARSE_TYPE: parse_type} if len(source) else {_RESOURCE: RDF + "nil"}
            for item in source:
                self._node(slot, item, base, language)
        elif parse_type not in (None, "Resource"):
            slot.set(_DATATYPE, RDF + "XMLLiteral")
            slot.text = escape(source.text or "") + "".join(tostring(each, "unicode") for each in source)
        elif parse_type == "Resource" or (refers and not len(source)):
            node = SubElement(slot, _DESCRIPTION, self._name(source, base, _RESOURCE))
            self._properties(node, source, base, language)
        elif len(source):
            if refers or len(source) > 1 or _has_text(source):
                raise _invalid(source, "has more than one value")
            self._node(slot, source[0], base, language)
        else:
            slot.text = source.text
            if _DATATYPE in source.attrib:
                slot.set(_DATATYPE, _iri(base, source.attrib[_DATATYPE]))
            elif language:
                slot.set(_LANGUAGE, language)


def _scope(element: Element, base: str, language: str) -> tuple[str, str]:
    """The base and the language that hold inside an element."""
    if not element.tag.startswith("{"):
        raise _invalid(element, "has no namespace")
    base = _resolved(base, element.get(_BASE, ""))
    if len(base) > 2 * MAX_NAME:  # Relative bases add up.
        raise _invalid(element, f"has a base of more than {2 * MAX_NAME:,} characters")
    return base, element.get(_LANGUAGE, language)


def _has_text(element: Element) -> bool:
    return any(text and text.strip() for text in (element.text, *(child.tail for child in element)))


def _property_attributes(element: Element) -> Iterator[tuple[str, str]]:
    for key, value in element.items():
        if not key.startswith("{"):
            raise _invalid(element, f"has the attribute {key}, which has no namespace")
        if key not in (_ABOUT, _ID, _NODE_ID, _RESOURCE, _DATATYPE, _PARSE_TYPE) and XML not in key:
            yield key, value


def _iri(base: str, reference: str) -> str:
    return f"<:{_resolved(base, reference)}>"


def _resolved(base: str, reference: str) -> str:
    if ABSOLUTE_IRI.match(reference):
        return reference
    path, mark, fragment = reference.partition("#")
    try:
        return urljoin(base.partition("#")[0], path) + mark + fragment
    except ValueError:
        raise KnowledgeError(f"it is not valid RDF/XML ({reference} cannot be joined to {base})") from None


def _invalid(element: Element, fault: str) -> KnowledgeError:
    return KnowledgeError(f"it is not valid RDF/XML (an element {element.tag.rpartition('}')[2]} {fault})")
