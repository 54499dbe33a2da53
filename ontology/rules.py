"""SWRL rules as clauses.

A rule carries only the three annotations that Protégé's SWRLTab knows (label, comment, enabled), because
the tab writes an edited rule afresh and would drop any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ontology.errors import Unsupported
from ontology.expressions import Alternatives, Translator, clauses, conjunction, link, term, unsupported
from ontology.logic import BOOLEANS, COMPARABLE, COMPARISONS, Atom, Clause, Value
from ontology.syntax import RDFS, SWRLA, Literal, Node, Part, Variable, WrittenRule, render, short, texts_of

MAX_CLAUSES = 1_000


@dataclass(frozen=True)
class Rule:
    """A SWRL rule with its clauses, or with the reason that it cannot be run."""

    name: str
    comment: str
    swrl: str
    enabled: bool
    clauses: tuple[Clause, ...] = ()
    # Why it cannot be run; empty if it can.
    obstacle: str = ""

    @property
    def complaint(self) -> str:
        remedy = "Mend it, or set its isRuleEnabled to false." if self.enabled else "It is switched off."
        return f"The rule {self.name} cannot be run: {self.obstacle}. {remedy}"


def compile_rule(name: str, written: WrittenRule) -> Rule:
    swrl = " -> ".join(" ^ ".join(map(render, side)) for side in (written.body, written.head)).strip()
    comment = " ".join(texts_of(written.annotations, RDFS + "comment")).strip()
    switches = {
        BOOLEANS.get(value.text.strip().lower()) if isinstance(value, Literal) else None
        for value in written.annotations.get(SWRLA + "isRuleEnabled", ())
    }
    enabled = switches != {False}
    try:
        if None in switches or len(switches) > 1:
            raise Unsupported("its isRuleEnabled annotation must be either true or false")
        return Rule(name, comment, swrl, enabled, _clauses(name, written))
    except Unsupported as reason:
        return Rule(name, comment, swrl, enabled, obstacle=str(reason))


def _clauses(name: str, written: WrittenRule) -> tuple[Clause, ...]:
    if not written.head:
        raise Unsupported("it concludes nothing")
    translator = Translator()
    when = conjunction(_conditions(atom, translator) for atom in written.body)
    found: list[Clause] = []
    for atom in written.head:
        for extra, head in _consequences(atom, translator):
            found += clauses(name, True, when, extra, head)
            if len(found) > MAX_CLAUSES:
                raise Unsupported(f"it stands for more than {MAX_CLAUSES:,} simple rules")
    _check_variables((*written.body, *written.head))
    return tuple(found)


def _conditions(atom: Part, translator: Translator) -> Alternatives:
    match atom:
        case Node("ClassAtom", (expression, str() | Variable() as who)):
            return translator.conditions(expression, who)
        case Node("BuiltInAtom", (str(builtin), *arguments)) if builtin in COMPARISONS:
            return [(_comparison(builtin, arguments),)]
    return [(_property(atom),)]


def _consequences(atom: Part, translator: Translator) -> Iterator[tuple[Alternatives, Atom]]:
    match atom:
        case Node("ClassAtom", (expression, str() | Variable() as who)):
            yield from translator.consequences(expression, who)
        case _:
            yield [()], _property(atom)


def _property(atom: Part) -> Atom:
    match atom:
        case Node("ObjectPropertyAtom", (property_, str() | Variable() as left, str() | Variable() as right)):
            return link(property_, left, right)
        case Node(
            "DataPropertyAtom", (property_, str() | Variable() as left, Literal() | Variable() as data)
        ):
            return link(property_, left, term(data))
        case Node("BuiltInAtom", (str(builtin), *_)):
            raise Unsupported(f"it uses the built-in {short(builtin)}; only comparisons run, as conditions")
        case Node("ClassAtom" | "ObjectPropertyAtom" | "DataPropertyAtom"):
            raise Unsupported(f"{render(atom)} has a missing argument, or one of the wrong kind")
    raise unsupported(atom)


def _comparison(builtin: str, arguments: list[Part]) -> Atom:
    terms = tuple(map(term, arguments))
    if len(terms) != 2:
        raise Unsupported(f"{short(builtin)} takes two arguments, not {len(terms)}")
    for argument, each in zip(arguments, terms, strict=True):
        if not (isinstance(each, Variable) or (isinstance(each, Value) and each.kind in COMPARABLE)):
            raise Unsupported(f"only numbers, text and booleans are compared, and {render(argument)} is none")
    return Atom(builtin, terms)


def _check_variables(atoms: tuple[Part, ...]) -> None:
    """Refuse a variable that stands for both an individual and a value, as it would never match."""
    individuals: list[Part] = []
    values: set[Part] = set()
    for atom in atoms:
        match atom:
            case Node("BuiltInAtom", (_, *arguments)):
                values.update(arguments)
            case Node("DataPropertyAtom", (_, who, value)):
                individuals.append(who)
                values.add(value)
            case Node(_, (_, *arguments)):
                individuals += arguments
    if mixed := [each for each in individuals if each in values]:
        raise Unsupported(f"{render(mixed[0])} stands for both an individual and a value")
