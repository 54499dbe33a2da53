"""Writing rules into OWL/XML."""

from collections.abc import Sequence

from ontology.splicing import Element, New, Source
from ontology.syntax import OWL, STRING, Literal, Node, Part, Variable

_PREDICATES = {
    "ClassAtom": "Class",
    "ObjectPropertyAtom": "ObjectProperty",
    "DataPropertyAtom": "DataProperty",
}
_SIDES = (OWL + "Body", OWL + "Head")


class OwlWriter:
    """A rule is given by its place among the document's."""

    def __init__(self, source: Source) -> None:
        self._source, elements = source, source.root.children
        self._rules = [element for element in elements if element.name == OWL + "DLSafeRule"]
        prefixes = [element.attributes for element in elements if element.name == OWL + "Prefix"]
        self._prefixes = {prefix.get("name", ""): prefix.get("IRI", "") for prefix in prefixes}

    @property
    def count(self) -> int:
        return len(self._rules)

    def declare(self, kind: str, iri: str) -> None:
        if kind != "Variable":
            self._source.append(self._source.root, New(OWL + "Declaration", content=[_entity(kind, iri)]))

    def add(self, notes: dict[str, Literal], body: Sequence[Part], head: Sequence[Part]) -> None:
        content = [*(_annotation(key, value) for key, value in notes.items()), *_sides(body, head)]
        self._source.append(self._source.root, New(OWL + "DLSafeRule", content=content))

    def delete(self, place: int) -> None:
        self._source.remove(self._rules[place])

    def annotate(self, place: int, key: str, value: Literal, replaced: Sequence[str] | None) -> None:
        """`replaced` are the texts that give way to it; None for all."""
        for note in self._rules[place].children:
            is_key = note.name == OWL + "Annotation" and self._iri(note.children[-2]) == key
            if is_key and (replaced is None or " ".join(note.children[-1].text.split()) in replaced):
                self._source.remove(note)
        if value.text:
            self._source.prepend(self._rules[place], _annotation(key, value))

    def restate(self, place: int, body: Sequence[Part], head: Sequence[Part]) -> None:
        for old in self._rules[place].children:
            if old.name in _SIDES:
                self._source.remove(old)
        for side in _sides(body, head):
            self._source.append(self._rules[place], side)

    def _iri(self, entity: Element) -> str:
        prefix, _, rest = entity.attributes.get("abbreviatedIRI", "").rpartition(":")
        return entity.attributes.get("IRI", self._prefixes.get(prefix, "") + rest)


def _entity(kind: str, iri: str) -> New:
    return New(OWL + kind, {"IRI": iri})


def _annotation(key: str, value: Literal) -> New:
    return New(OWL + "Annotation", content=[_entity("AnnotationProperty", key), _part(value)])


def _sides(*sides: Sequence[Part]) -> list[New]:
    return [New(name, content=[*map(_part, atoms)]) for name, atoms in zip(_SIDES, sides, strict=True)]


def _part(part: Part) -> New:
    match part:
        case Literal(text, datatype):
            return New(OWL + "Literal", {} if datatype == STRING else {"datatypeIRI": datatype}, text)
        case Variable(iri):
            return _entity("Variable", iri)
        case Node("BuiltInAtom", (builtin, *arguments)):
            return New(OWL + "BuiltInAtom", {"IRI": str(builtin)}, [*map(_part, arguments)])
        case Node(kind, parts):
            return New(
                OWL + kind, content=[_entity(_PREDICATES[kind], str(parts[0])), *map(_part, parts[1:])]
            )
    return _entity("NamedIndividual", part)
