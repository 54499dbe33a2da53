"""A rule's conditions and conclusion, from the words that people type."""

import re
from collections.abc import Iterable
from decimal import Decimal

from engine.errors import EvidiaError
from engine.reasoning.domain import Quantity
from engine.reasoning.knowledge import Knowledge
from ontology.form import Limit, feature_of, in_order
from ontology.schema import Entity, Outcome, Schema

MOST_AMOUNT = 1_000_000

_SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠", "==": "="}
_WORD = re.compile(r"([^\s,;^<>=!≤≥≠]+)(?:\s*([<>=!]=|[<>=≤≥≠])\s*(\d+,\d+|[^\s,;^]*))?|[^\s,;^]")


def conditions(knowledge: Knowledge, text: str) -> tuple[tuple[Entity, ...], tuple[Limit, ...]]:
    """Read findings and comparisons, in any letter case, from text such as `wide, heavy and sag >= 40,5`."""
    schema, measures = knowledge.base.schema, knowledge.domain.measures
    values = {value.name.casefold(): value for feature in schema.features for value in feature.values}
    findings, limits = set[Entity](), list[Limit]()
    for found in _WORD.finditer(text):
        word, sign, number = (found[1] or found[0]).casefold(), found[2], found[3]
        if sign and word in measures:
            limits.append(Limit(word, _SIGNS.get(sign, sign), amount(measures[word], number)))
        elif not sign and word in values:
            if rivals := findings & set(feature_of(schema, values[word]).values) - {values[word]}:
                raise EvidiaError(f"{rivals.pop().name} and {word} exclude each other: give only one.")
            findings.add(values[word])
        elif word != "and":
            example = f" such as {next(iter(measures))}>80, of {', '.join(measures)}" if measures else ""
            raise EvidiaError(
                f"“{found[0]}” is neither a finding ({_names(values.values())}) nor a comparison{example}."
            )
    return in_order(schema, findings), tuple(limits)


def amount(measure: Quantity, text: str) -> Decimal:
    """Read the number that a measure is compared with."""
    wording = measure.wording
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text := text.strip()):
        raise EvidiaError(f"The {wording} “{text}” could be read in two ways. Write it without the comma.")
    if not re.fullmatch(r"[0-9]{1,9}([.,][0-9]{0,6})?|[.,][0-9]{1,6}", text):
        raise EvidiaError(f"The {wording} must be compared with a number such as 80 or 0.35, not “{text}”.")
    number, most = Decimal(text.replace(",", ".")), MOST_AMOUNT if measure.unit else 1
    if number > most:
        raise EvidiaError(f"The {wording} lies between 0 and {most:,}, so it cannot be compared with {text}.")
    return number


def outcome(schema: Schema, word: str) -> Outcome:
    """Find a class by its name, else by its wording or a term that it covers."""
    known = {each.casefold(): one for one in schema.outcomes for each in (*one.covers, one.wording)}
    known |= {one.name.casefold(): one for one in schema.outcomes}
    if (found := known.get(word.strip().casefold())) is None:
        raise EvidiaError(f"“{word}” is not a class. They are {_names(schema.outcomes)}.")
    return found


def _names(entities: Iterable[Entity]) -> str:
    return ", ".join(entity.name for entity in entities)
