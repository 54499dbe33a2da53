"""Adding, changing and deleting the rules of any OWL file. All else that it says stays.

The result is read again and compared with what was meant, so a file that is spelled in a way that the
writers do not know is refused, never damaged.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ontology.errors import KnowledgeError
from ontology.reader import parse_document
from ontology.rules import compile_rule
from ontology.safe_xml import parse_xml
from ontology.syntax import RDF, RDFS, SWRLA, XSD, Document, Literal, Node, Part, Variable, texts_of
from ontology.theory import named_rules
from ontology.writers import OwlWriter, RdfWriter, cannot_rewrite

MAX_NAME, MAX_COMMENT = 100, 2_000

_LABEL, _COMMENT, _ENABLED = RDFS + "label", RDFS + "comment", SWRLA + "isRuleEnabled"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DECLARED_ON_USE = ("DataProperty", "AnnotationProperty")


@dataclass(frozen=True)
class Draft:
    """A rule as it can be edited."""

    name: str
    comment: str
    enabled: bool
    body: tuple[Part, ...]
    head: tuple[Part, ...]


def drafts(document: Document) -> dict[str, Draft]:
    """A document's rules by name, in the file's order."""
    rules = [(compile_rule(name, written), written) for name, written in named_rules(document).items()]
    return {r.name: Draft(r.name, r.comment, r.enabled, written.body, written.head) for r, written in rules}


def find(rules: Mapping[str, Draft], name: str) -> Draft:
    if name not in rules:
        raise KnowledgeError(f"There is no rule named {name}.")
    return rules[name]


def switch(content: bytes, off: Collection[str] = (), on: Collection[str] = ()) -> bytes:
    """The file with the named rules switched off and on."""
    rules = drafts(parse_document(content))
    return edit(content, {name: replace(find(rules, name), enabled=name in on) for name in (*off, *on)})


def edit(content: bytes, changed: Mapping[str, Draft | None], added: Sequence[Draft] = ()) -> bytes:
    """The file with rules changed and added. `changed` is by present name, and None deletes the rule."""
    document = parse_document(content)
    old = drafts(document)
    changed = {
        name: new and _tidied(new, find(old, name)) for name, new in changed.items() if new != find(old, name)
    }
    added = [_tidied(new, None) for new in added]
    if not (changed or added):
        return content
    wanted = [*filter(None, (old | changed).values()), *added]
    for name, times in Counter(rule.name for rule in wanted).items():
        if times > 1:
            raise KnowledgeError(f"There is already a rule named {name}. Give this one another name.")

    writer = RdfWriter(content) if parse_xml(content).tag == f"{{{RDF}}}RDF" else OwlWriter(content)
    stated = [*added]
    for place, (name, was) in enumerate(old.items()):
        new, notes = changed.get(name, was), document.rules[place].annotations
        if new is None:
            writer.delete(place)
            continue
        for key, value in _notes(new).items():
            if value != _notes(was)[key]:
                writer.annotate(place, key, value, None if key == _ENABLED else texts_of(notes, key))
        if (new.body, new.head) != (was.body, was.head):
            writer.restate(place, new.body, new.head)
            stated.append(new)
    needed = {("AnnotationProperty", _ENABLED)} if any(changed.values()) or added else set()
    needed |= {each for rule in stated for each in _entities(rule)}
    for kind, iri in sorted(needed):
        if Node(kind, (iri,)) not in document.axioms:
            writer.declare(kind, iri)
    for new in added:
        writer.add({key: value for key, value in _notes(new).items() if value.text}, new.body, new.head)
    result = writer.content()
    _verify(document, parse_document(result), wanted, old)
    return result


def _tidied(new: Draft, was: Draft | None) -> Draft:
    name, comment = " ".join(new.name.split()), " ".join(new.comment.split())
    if not name:
        raise KnowledgeError("A rule needs a name.")
    for what, text, before, most in (
        ("name", name, was and was.name, MAX_NAME),
        ("wording", comment, was and was.comment, MAX_COMMENT),
    ):
        if text != before and len(text) > most:
            raise KnowledgeError(f"A rule's {what} may have up to {most:,} characters.")
        if odd := _NOT_XML.search(text):
            raise KnowledgeError(f"A rule's {what} cannot hold the character U+{ord(odd[0]):04X}.")
    return replace(new, name=name, comment=comment)


def _notes(rule: Draft) -> dict[str, Literal]:
    enabled = Literal(str(rule.enabled).lower(), XSD + "boolean")
    return {_LABEL: Literal(rule.name), _COMMENT: Literal(rule.comment), _ENABLED: enabled}


def _entities(rule: Draft) -> set[tuple[str, str]]:
    atoms = [atom for atom in (*rule.body, *rule.head) if isinstance(atom, Node)]
    variables = {
        ("Variable", part.iri) for atom in atoms for part in atom.parts if isinstance(part, Variable)
    }
    return variables | {("DataProperty", str(a.parts[0])) for a in atoms if a.kind == "DataPropertyAtom"}


def _verify(before: Document, after: Document, wanted: Sequence[Draft], old: Collection[str]) -> None:
    def said(rules: Collection[Draft]) -> Counter[object]:
        # Not the names: that of a rule without a label follows from its place.
        return Counter((rule.enabled, rule.comment, rule.body, rule.head) for rule in rules)

    rules, fresh = drafts(after), set(after.axioms) - set(before.axioms)
    if not (
        said(rules.values()) == said(wanted)
        and all(rule.name in rules or rule.name in old for rule in wanted)
        and set(before.axioms) <= set(after.axioms)
        and all(axiom.kind in _DECLARED_ON_USE for axiom in fresh)
        and _annotations(before) == _annotations(after)
    ):
        raise cannot_rewrite()


def _annotations(document: Document) -> set[tuple[str, str, Part]]:
    """As a set, since saving may change the order of an annotation's values."""
    owners = {"": document.header, **document.annotations}
    return {(owner, key, value) for owner, notes in owners.items() for key in notes for value in notes[key]}
