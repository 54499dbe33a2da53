"""Horn clauses: the one form in which the engine runs both rules and axioms."""

from dataclasses import dataclass

from ontology.syntax import Variable
from ontology.values import Value

Term = str | Value | Variable


@dataclass(frozen=True, slots=True)
class Atom:
    """A class with one term, or a property or comparison with two. With no variable, it is a fact."""

    predicate: str
    terms: tuple[Term, ...]

    @property
    def variables(self) -> list[Variable]:
        return [term for term in self.terms if isinstance(term, Variable)]


@dataclass(frozen=True, eq=False)
class Clause:
    """Where `body` matches facts and `tests` pass, `head` holds. `source` is a rule's name or an axiom."""

    source: str
    is_rule: bool
    body: tuple[Atom, ...]
    tests: tuple[Atom, ...]
    head: Atom


@dataclass(frozen=True, slots=True)
class Firing:
    """One use of a clause: the facts that it matched, the comparisons that passed, and what followed."""

    clause: Clause
    premises: tuple[Atom, ...]
    tests: tuple[Atom, ...]
    conclusion: Atom
