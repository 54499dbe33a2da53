"""Writing rules into RDF/XML, where one rule may be spread over many elements."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ontology.splicing import Element, New, Source
from ontology.syntax import OWL, RDF, STRING, SWRL, Literal, Node, Part, Variable

_BASE = "http://www.w3.org/XML/1998/namespacebase"
_SIDES = (SWRL + "body", SWRL + "head")
_ATOMS = {
    "ClassAtom": ("ClassAtom", "classPredicate"),
    "ObjectPropertyAtom": ("IndividualPropertyAtom", "propertyPredicate"),
    "DataPropertyAtom": ("DatavaluedPropertyAtom", "propertyPredicate"),
}
_DECLARATIONS = {
    "DataProperty": OWL + "DatatypeProperty",
    "AnnotationProperty": OWL + "AnnotationProperty",
    "Variable": SWRL + "Variable",
}


class RdfWriter:
    """A rule is given by its place among the document's."""

    def __init__(self, source: Source) -> None:
        self._source, self._base = source, source.root.attributes.get(_BASE, "")
        self._subjects: dict[object, list[Element]] = {}
        self._nodes = dict.fromkeys(_nodes(source.root))
        for node in self._nodes:
            self._subjects.setdefault(self._identity(node) or node, []).append(node)
        self._uses = Counter(self._identity(e) for e in source.root.walk() if e not in self._nodes)
        self._rules = [nodes for nodes in self._subjects.values() if any(map(_is_rule, nodes))]

    @property
    def count(self) -> int:
        return len(self._rules)

    def declare(self, kind: str, iri: str) -> None:
        if iri not in self._subjects:
            self._source.append(self._source.root, New(_DECLARATIONS[kind], {RDF + "about": iri}))

    def add(self, notes: dict[str, Literal], body: Sequence[Part], head: Sequence[Part]) -> None:
        content = [*(_slot(key, value) for key, value in notes.items()), *_sides(body, head)]
        self._source.append(self._source.root, New(SWRL + "Imp", content=content))

    def delete(self, place: int) -> None:
        for node in self._rules[place]:
            self._drop(node)

    def annotate(self, place: int, key: str, value: Literal, replaced: Sequence[str] | None) -> None:
        """`replaced` are the texts that give way to it; None for all."""
        for slot in self._slots(place, key):
            if replaced is None or " ".join(slot.text.split()) in replaced:
                self._source.remove(slot)
        if value.text:
            self._source.prepend(self._main(place), _slot(key, value))

    def restate(self, place: int, body: Sequence[Part], head: Sequence[Part]) -> None:
        for slot in self._slots(place, *_SIDES):
            self._drop(slot)
        for side in _sides(body, head):
            self._source.append(self._main(place), side)

    def _main(self, place: int) -> Element:
        return max(self._rules[place], key=lambda node: len(node.children))

    def _slots(self, place: int, *names: str) -> list[Element]:
        return [slot for node in self._rules[place] for slot in node.children if slot.name in names]

    def _drop(self, element: Element) -> None:
        """With the lists and atoms that only it used. An entity that is described inside it stays."""
        waiting = [element]
        while waiting:
            dropped = waiting.pop()
            self._source.remove(dropped)
            inside = [dropped]
            while inside:
                each = inside.pop()
                who = self._identity(each)
                if who and each in self._nodes and each is not dropped and not self._is_piece(who):
                    self._source.append(self._source.root, each)
                    continue
                inside += each.children
                if who and each not in self._nodes:
                    self._uses[who] -= 1
                    if not self._uses[who] and self._is_piece(who):
                        waiting += [n for n in self._subjects.get(who, ()) if n.parent is self._source.root]

    def _is_piece(self, who: str) -> bool:
        kinds = [kind for node in self._subjects.get(who, ()) for kind in _kinds(node)]
        of_rules = any(kind.startswith(SWRL) and kind.endswith(("Atom", "AtomList")) for kind in kinds)
        return of_rules or who.startswith("_:")

    def _identity(self, element: Element) -> str | None:
        """Of a node, or of what a property refers to."""
        given = element.attributes
        if RDF + "nodeID" in given:
            return "_:" + given[RDF + "nodeID"]
        name = given.get(RDF + "about", given.get(RDF + "resource"))
        if name is None and RDF + "ID" in given and element in self._nodes:
            name = "#" + given[RDF + "ID"]
        if name is None or ":" in name:
            return name
        return self._base.partition("#")[0] + name if name.startswith("#") else f"{self._base} {name}"


def _nodes(holder: Element) -> Iterator[Element]:
    """Nodes and properties alternate, but for `parseType="Resource"`, which leaves a node out."""
    implied = holder.attributes.get(RDF + "parseType") == "Resource"
    if holder.attributes.get(RDF + "parseType") == "Literal":
        return
    for node in [holder] if implied else holder.children:
        yield node
        for slot in node.children:
            yield from _nodes(slot)


def _kinds(node: Element) -> list[str]:
    stated = [
        slot.attributes.get(RDF + "resource", "") for slot in node.children if slot.name == RDF + "type"
    ]
    return [node.name, *stated]


def _is_rule(node: Element) -> bool:
    return SWRL + "Imp" in _kinds(node) or any(slot.name in _SIDES for slot in node.children)


def _sides(*sides: Sequence[Part]) -> list[New]:
    return [_list(name, SWRL + "AtomList", atoms) for name, atoms in zip(_SIDES, sides, strict=True)]


def _list(name: str, kind: str, items: Sequence[Part]) -> New:
    """Cell by cell, as Protégé writes it: the short form has no room for a literal."""
    if not items:
        return _slot(name, RDF + "nil")
    cell = New(kind, content=[_slot(RDF + "first", items[0]), _list(RDF + "rest", kind, items[1:])])
    return New(name, content=[cell])


def _slot(name: str, value: Part) -> New:
    match value:
        case Literal(text, datatype):
            return New(name, {} if datatype == STRING else {RDF + "datatype": datatype}, text)
        case Node("BuiltInAtom", (builtin, *arguments)):
            slots = [_slot(SWRL + "builtin", builtin), _list(SWRL + "arguments", RDF + "List", arguments)]
            return New(name, content=[New(SWRL + "BuiltinAtom", content=slots)])
        case Node(kind, parts):
            names = (_ATOMS[kind][1], "argument1", "argument2")
            slots = [_slot(SWRL + each, part) for each, part in zip(names, parts, strict=False)]
            return New(name, content=[New(SWRL + _ATOMS[kind][0], content=slots)])
    return New(name, {RDF + "resource": value.iri if isinstance(value, Variable) else value})
