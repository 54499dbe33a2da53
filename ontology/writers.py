"""Changing the rules of a file in its own syntax. A rule is given by its place among the document's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from xml.dom import minidom
from xml.parsers import expat

from ontology.errors import KnowledgeError
from ontology.rdf_xml import ATOMS, Graph
from ontology.safe_xml import parse_xml
from ontology.syntax import OWL, RDF, STRING, SWRL, Literal, Node, Part, Variable
from ontology.triples import TYPE, Blank, Term, Triple, load_triples, save_triples

_FIRST, _REST = RDF + "first", RDF + "rest"
_RDF_ATOMS = {name: (kind, slots) for kind, (name, *slots) in ATOMS.items()}
_RDF_DECLARATIONS = {
    "DataProperty": OWL + "DatatypeProperty",
    "AnnotationProperty": OWL + "AnnotationProperty",
    "Variable": SWRL + "Variable",
}


def cannot_rewrite() -> KnowledgeError:
    return KnowledgeError(
        "The file is spelled in a way that Evidia can read but not rewrite. Export it, save it with "
        "Protégé, and import it again."
    )


class RdfWriter:
    """Edits the triples of an RDF/XML file, which owlready2 then saves."""

    def __init__(self, content: bytes) -> None:
        self._graph = Graph(parse_xml(content))
        self._rules = [subject for subject in self._graph.subjects if self._graph.is_rule(subject)]
        self._blanks = (Blank(f"new {number}") for number in count())
        self._uses = Counter(value for _, _, value in self._triples())
        self._comments: list[str] = []
        parser = expat.ParserCreate()
        parser.CommentHandler = self._comments.append
        parser.Parse(content, True)

    def declare(self, kind: str, iri: str) -> None:
        if not self._graph.is_a(iri, _RDF_DECLARATIONS[kind]):
            self._put(iri, TYPE, _RDF_DECLARATIONS[kind])

    def add(self, notes: dict[str, Literal], body: Sequence[Part], head: Sequence[Part]) -> None:
        self._rules.append(self._node(SWRL + "Imp", notes.items()))
        self.restate(-1, body, head)

    def delete(self, place: int) -> None:
        self._remove(self._rules[place], list(self._graph.subjects[self._rules[place]]))

    def annotate(self, place: int, key: str, value: Literal, replaced: Sequence[str] | None) -> None:
        """`replaced` are the texts that give way to the value; None for all."""
        about = self._graph.subjects[self._rules[place]]
        kept = [old for old in about.get(key, ()) if not _gives_way(getattr(old, "text", ""), replaced)]
        about[key] = [value, *kept] if value.text and value not in kept else kept

    def restate(self, place: int, body: Sequence[Part], head: Sequence[Part]) -> None:
        for side, atoms in ((SWRL + "body", body), (SWRL + "head", head)):
            self._remove(self._rules[place], [side])
            self._put(self._rules[place], side, self._list(SWRL + "AtomList", atoms))

    def content(self) -> bytes:
        triples = list(self._triples())
        if any(predicate == TYPE and isinstance(value, Literal) for _, predicate, value in triples):
            raise cannot_rewrite()
        saved = save_triples(triples, self._pieces_of_rules())
        if _without_blanks(load_triples(parse_xml(saved))) != _without_blanks(triples):
            raise cannot_rewrite()
        # XML comments are no triples. They are kept together, at the top.
        start, root, rest = saved.partition(b"<rdf:RDF")
        return start + "".join(f"<!--{text}-->\n" for text in self._comments).encode() + root + rest

    def _triples(self) -> Iterator[Triple]:
        for subject, about in self._graph.subjects.items():
            for predicate, values in about.items():
                yield from ((subject, predicate, value) for value in values)

    def _pieces_of_rules(self) -> set[Term]:
        """The blank lists and atoms that only one rule uses."""
        pieces: set[Term] = set()
        rules, waiting = set(self._rules), list(self._rules)
        while waiting:
            for predicate, values in self._graph.subjects.get(waiting.pop(), {}).items():
                if predicate.startswith(SWRL) or predicate in (_FIRST, _REST):
                    own = {v for v in values if isinstance(v, Blank) and self._uses[v] == 1} - rules
                    own &= self._graph.subjects.keys()
                    pieces |= own
                    waiting += own
        return pieces

    def _put(self, subject: Term, predicate: str, value: Term) -> None:
        self._graph.subjects.setdefault(subject, {}).setdefault(predicate, []).append(value)
        self._uses[value] += 1

    def _remove(self, subject: Term, predicates: Sequence[str]) -> None:
        """Remove these statements, with the lists, atoms and expressions that nothing else uses."""
        waiting = [value for each in predicates for value in self._graph.subjects[subject].pop(each, ())]
        while waiting:
            term = waiting.pop()
            self._uses[term] -= 1
            kinds = [kind for kind in map(str, self._graph.values(term, TYPE)) if kind.startswith(SWRL)]
            is_piece = isinstance(term, Blank) or any(kind.endswith(("Atom", "AtomList")) for kind in kinds)
            if is_piece and not self._uses[term] and not self._graph.is_rule(term):
                waiting += (value for each in self._graph.subjects.pop(term, {}).values() for value in each)

    def _node(self, kind: str, statements: Iterable[tuple[str, Term]]) -> Blank:
        node = next(self._blanks)
        for predicate, value in ((TYPE, kind), *statements):
            self._put(node, predicate, value)
        return node

    def _list(self, kind: str, items: Sequence[Part]) -> Term:
        rest: Term = RDF + "nil"
        for item in reversed(items):
            rest = self._node(kind, [(_FIRST, self._term(item)), (_REST, rest)])
        return rest

    def _term(self, part: Part) -> Term:
        match part:
            case Node("BuiltInAtom", (builtin, *arguments)):
                values = {"builtin": self._term(builtin), "arguments": self._list(RDF + "List", arguments)}
                return self._node(SWRL + "BuiltinAtom", ((SWRL + key, values[key]) for key in values))
            case Node(name, parts):
                kind, slots = _RDF_ATOMS[name]
                pairs = zip(slots, parts, strict=True)
                return self._node(kind, [(SWRL + slot, self._term(each)) for slot, each in pairs])
        return part.iri if isinstance(part, Variable) else part


class OwlWriter:
    """Edits the elements of an OWL/XML file, a syntax that owlready2 cannot write."""

    def __init__(self, content: bytes) -> None:
        self._document = minidom.parseString(content)
        assert self._document.documentElement is not None
        self._root = self._document.documentElement
        self._rules = _children(self._root, "DLSafeRule")
        prefixes = _children(self._root, "Prefix")
        self._prefixes = {prefix.getAttribute("name"): prefix.getAttribute("IRI") for prefix in prefixes}

    def declare(self, kind: str, iri: str) -> None:
        if kind != "Variable":
            self._append(self._element("Declaration", self._element(kind, IRI=iri)))

    def add(self, notes: dict[str, Literal], body: Sequence[Part], head: Sequence[Part]) -> None:
        self._rules.append(self._element("DLSafeRule", *map(self._annotation, notes, notes.values())))
        self._append(self._rules[-1])
        self.restate(-1, body, head)

    def delete(self, place: int) -> None:
        self._root.removeChild(self._rules[place])

    def annotate(self, place: int, key: str, value: Literal, replaced: Sequence[str] | None) -> None:
        """`replaced` are the texts that give way to the value; None for all."""
        rule = self._rules[place]
        for note in _children(rule, "Annotation"):
            *_, property_, old = _children(note)
            text = "".join(each.data for each in old.childNodes if isinstance(each, minidom.Text))
            if self._iri(property_) == key and _gives_way(text, replaced):
                rule.removeChild(note)
        if value.text:
            rule.insertBefore(self._annotation(key, value), rule.firstChild)

    def restate(self, place: int, body: Sequence[Part], head: Sequence[Part]) -> None:
        for side, atoms in (("Body", body), ("Head", head)):
            for old in _children(self._rules[place], side):
                self._rules[place].removeChild(old)
            self._rules[place].appendChild(self._element(side, *map(self._part, atoms)))

    def content(self) -> bytes:
        return self._document.toxml("utf-8").replace(b"\r", b"&#13;") + b"\n"

    def _append(self, element: minidom.Element) -> None:
        self._root.appendChild(element)
        self._root.appendChild(self._document.createTextNode("\n"))

    def _iri(self, entity: minidom.Element) -> str:
        prefix, _, rest = entity.getAttribute("abbreviatedIRI").rpartition(":")
        return entity.getAttribute("IRI") or self._prefixes.get(prefix, "") + rest

    def _element(self, name: str, *children: minidom.Element, **attributes: str) -> minidom.Element:
        prefix = f"{self._root.prefix}:" if self._root.prefix else ""
        element = self._document.createElementNS(OWL, prefix + name)
        for key, value in attributes.items():
            element.setAttribute(key, value)
        for child in children:
            element.appendChild(child)
        return element

    def _annotation(self, key: str, value: Literal) -> minidom.Element:
        return self._element("Annotation", self._element("AnnotationProperty", IRI=key), self._part(value))

    def _part(self, part: Part) -> minidom.Element:
        match part:
            case Literal(text, datatype):
                element = self._element(
                    "Literal", **({} if datatype == STRING else {"datatypeIRI": datatype})
                )
                element.appendChild(self._document.createTextNode(text))
                return element
            case Variable(iri):
                return self._element("Variable", IRI=iri)
            case Node("BuiltInAtom", (builtin, *arguments)):
                return self._element("BuiltInAtom", *map(self._part, arguments), IRI=str(builtin))
            case Node(kind, parts):
                predicate = self._element(kind.removesuffix("Atom"), IRI=str(parts[0]))
                return self._element(kind, predicate, *map(self._part, parts[1:]))
        return self._element("NamedIndividual", IRI=part)


def _children(parent: minidom.Element, name: str = "") -> list[minidom.Element]:
    elements = [child for child in parent.childNodes if isinstance(child, minidom.Element)]
    return [element for element in elements if name in ("", element.localName)]


def _gives_way(text: str, replaced: Sequence[str] | None) -> bool:
    return replaced is None or " ".join(text.split()) in replaced


def _without_blanks(triples: Iterable[Triple]) -> Counter[object]:
    """The triples without the names of their blank nodes, which change on saving."""
    return Counter(tuple(None if isinstance(term, Blank) else term for term in each) for each in triples)
