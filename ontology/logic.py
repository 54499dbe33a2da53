"""Data values and Horn clauses: the one form in which both rules and axioms are run."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ontology.errors import Unsupported
from ontology.syntax import STRING, SWRLB, XSD, Literal, Variable, short

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    SWRLB + "equal": operator.eq,
    SWRLB + "notEqual": operator.ne,
    SWRLB + "lessThan": operator.lt,
    SWRLB + "lessThanOrEqual": operator.le,
    SWRLB + "greaterThan": operator.gt,
    SWRLB + "greaterThanOrEqual": operator.ge,
}
SIGNS = dict(zip(COMPARISONS, "=≠<≤>≥", strict=True))
NUMBER, TEXT, BOOLEAN = COMPARABLE = ("number", "text", "boolean")

_NUMBERS = {
    XSD + name
    for name in (
        *("decimal", "double", "float", "integer", "long", "int", "short", "byte"),
        *("nonNegativeInteger", "positiveInteger", "nonPositiveInteger", "negativeInteger"),
        *("unsignedLong", "unsignedInt", "unsignedShort", "unsignedByte"),
    )
}
_NUMERAL = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,4})?|INF)")
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True, slots=True)
class Value:
    """A data value. `kind` is one of `COMPARABLE`, or a datatype whose values are only matched as text."""

    kind: str
    value: Decimal | bool | str

    def __str__(self) -> str:
        return f"“{self.value}”" if isinstance(self.value, str) else str(self.value).lower()


def number(text: str) -> Decimal:
    """Parse a number as a decimal, so that 0.1 is the same whichever numeric type it was given."""
    if not _NUMERAL.fullmatch(text.strip()):
        raise Unsupported(f"“{text}” is not a number")
    return Decimal(text)


def value_of(literal: Literal) -> Value:
    if literal.datatype in _NUMBERS:
        return Value(NUMBER, number(literal.text))
    if literal.datatype == XSD + "boolean":
        if literal.text.strip() not in BOOLEANS:
            raise Unsupported(f"“{literal.text}” is neither true nor false")
        return Value(BOOLEAN, BOOLEANS[literal.text.strip()])
    if literal.language:
        return Value(f"text@{literal.language}", literal.text)
    return Value(TEXT if literal.datatype == STRING else short(literal.datatype), literal.text)


def compare(comparison: str, left: object, right: object) -> bool:
    """Apply a `swrlb` comparison.

    Values of different kinds are an error: a plain "no" would hide a number that was typed as text.
    """
    if isinstance(left, Value) and isinstance(right, Value) and left.kind == right.kind in COMPARABLE:
        return COMPARISONS[comparison](left.value, right.value)
    raise Unsupported(f"{_described(left)} cannot be compared with {_described(right)}")


def _described(term: object) -> str:
    return f"the {term.kind} {term}" if isinstance(term, Value) else f"the individual {short(str(term))}"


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
    """If `body` matches facts and `tests` pass, `head` holds. `source` names the rule or axiom."""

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
