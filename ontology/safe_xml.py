"""Parsing untrusted XML within fixed limits.

defusedxml takes all entities or none, and Protégé abbreviates IRIs with them. So expat is driven here:
plain abbreviations pass, and whatever could multiply the file or reach outside it is refused.
"""

from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ontology.errors import KnowledgeError

MAX_BYTES = 8_000_000
MAX_ELEMENTS = 100_000
# Protégé nests two elements for each atom of a rule.
MAX_DEPTH = 200
# A namespace or a base is written once and copied into every name that uses it.
MAX_NAME = 1_000
MAX_ATTRIBUTES = 200_000


def read_content(path: Path) -> bytes:
    """The file, or just enough of one that is too large for `parse_xml` to refuse it."""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def parse_xml(data: bytes) -> Element:
    if len(data) > MAX_BYTES:
        raise KnowledgeError(f"it is larger than {MAX_BYTES // 1_000_000} MB, the limit for a knowledge base")
    # Counted in the bytes, because expat builds all of an element's attributes before it reports one.
    if data.count(b"=") > MAX_ATTRIBUTES:
        raise KnowledgeError(f"it holds more than {MAX_ATTRIBUTES:,} attributes")
    try:
        return _Guard(data).parse()
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two: an encoding unknown to expat
        raise KnowledgeError(
            f"it cannot be read as XML ({error}). In Protégé, save it as RDF/XML or OWL/XML"
        ) from None


class _Guard:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._references = data.count(b"&")
        self._tree = TreeBuilder()
        self._depth = 0
        self._elements = 0

    def parse(self) -> Element:
        parser = expat.ParserCreate(namespace_separator="}")
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._doctype
        parser.EntityDeclHandler = self._entity
        parser.AttlistDeclHandler = self._refuse_doctype
        # Called for a parameter entity, after which expat would drop unknown entities without a word.
        parser.NotStandaloneHandler = self._refuse_doctype
        parser.StartNamespaceDeclHandler = lambda _, uri: _limit_names(uri or "")
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._tree.data
        parser.Parse(self._data, True)
        return self._tree.close()

    def _doctype(self, name: str, system: str | None, *_: object) -> None:
        if system is not None:
            self._refuse_doctype()

    def _refuse_doctype(self, *_: object) -> NoReturn:
        raise KnowledgeError("its DOCTYPE holds more than abbreviations, or refers to another file")

    def _entity(self, name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if value is None:
            raise KnowledgeError(f"its entity {name} refers to another file, which is never read")
        if is_parameter or "&" in value or "<" in value:
            raise KnowledgeError(f"its entity {name} is more than a plain abbreviation")
        if len(value) * self._references > 4 * MAX_BYTES:
            raise KnowledgeError(f"its entity {name} could expand to over {4 * MAX_BYTES // 1_000_000} MB")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._elements += 1
        if self._depth > MAX_DEPTH:
            raise KnowledgeError(f"its elements are nested more than {MAX_DEPTH} deep")
        if self._elements > MAX_ELEMENTS:
            raise KnowledgeError(f"it holds more than {MAX_ELEMENTS:,} elements")
        _limit_names(*attributes.values())
        self._tree.start(_tag(name), {_tag(key): value for key, value in attributes.items()})

    def _end(self, name: str) -> None:
        self._depth -= 1
        self._tree.end(_tag(name))


def _limit_names(*names: str) -> None:
    if any(len(name) > MAX_NAME for name in names):
        raise KnowledgeError(f"one of its attributes is longer than {MAX_NAME:,} characters")


def _tag(name: str) -> str:
    return "{" + name if "}" in name else name
