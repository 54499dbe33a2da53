"""What a knowledge base diagnoses: its subject, features and outcomes, and how a case becomes facts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from ontology.errors import KnowledgeError, Unsupported
from ontology.logic import NUMBER, Atom, Value, number
from ontology.syntax import EVIDIA, short

# The individual that is being diagnosed. Its parts are named after it.
CASE = EVIDIA + "case"
# A rule that concludes this, with another rule's name as its value, sets that rule aside where it fires.
EXCEPTION_TO = EVIDIA + "exceptionTo"


@dataclass(frozen=True)
class Entity:
    iri: str
    wording: str

    @cached_property
    def name(self) -> str:
        return short(self.iri)


@dataclass(frozen=True)
class Feature(Entity):
    """Something observed, which takes exactly one of its `values` (the findings)."""

    weight: float
    values: tuple[Entity, ...]
    positive: Entity
    # The class of the part on which it is seen; None for the subject itself.
    part: Entity | None
    # If it is measured: the positive finding is a value of this data property above the limit.
    measure: Entity | None = None
    limit: float | None = None


@dataclass(frozen=True)
class Outcome(Entity):
    """A class that the rules can conclude."""

    severity: int
    # The terms of the field's reporting system that it stands for.
    covers: tuple[str, ...]


@dataclass(frozen=True)
class Case:
    """What is reasoned about: a kind of subject, and one finding for each feature, in their order."""

    findings: tuple[Entity, ...]
    kind: Entity
    # The names of features that could not be assessed. Their `findings` only hold a place.
    unassessed: frozenset[str] = frozenset()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(finding.name for finding in self.findings)


@dataclass(frozen=True)
class Schema:
    subject: Entity
    other_subjects: tuple[Entity, ...]
    features: tuple[Feature, ...]
    # The mildest first.
    outcomes: tuple[Outcome, ...]
    measurements: tuple[Entity, ...]
    present: str
    absent: str | None
    part_of: str | None
    rules: tuple[str, ...] = ()  # The names of those that conclude a class, once they have been compiled.

    def cases(self, kind: Entity) -> Iterator[Case]:
        """Every combination of findings. The last feature varies fastest."""
        return (Case(each, kind) for each in product(*(feature.values for feature in self.features)))

    def case(self, words: Iterable[str]) -> Case:
        """The case that these names of findings, and perhaps a kind of subject, state in any order."""
        groups = [*(feature.values for feature in self.features), (self.subject, *self.other_subjects)]
        known = {entity.name.casefold(): (at, entity) for at, group in enumerate(groups) for entity in group}
        chosen: dict[int, Entity] = {}
        for word in words:
            if word.casefold() not in known:
                raise KnowledgeError(f"“{word}” is not a finding. {self._choices()}")
            at, entity = known[word.casefold()]
            if chosen.get(at) == entity:
                raise KnowledgeError(f"{entity.name} is given twice.")
            if at in chosen:
                raise KnowledgeError(
                    f"{chosen[at].name} and {entity.name} exclude each other: give only one."
                )
            chosen[at] = entity
        if missing := [feature for at, feature in enumerate(self.features) if at not in chosen]:
            wanted = ", ".join(f"{feature.wording} ({_either(feature.values)})" for feature in missing)
            raise KnowledgeError(f"A finding is missing for {wanted}.")
        kind = chosen.pop(len(self.features), self.subject)
        return Case(tuple(chosen[at] for at in sorted(chosen)), kind)

    def facts(self, case: Case) -> list[Atom]:
        """A case as facts about the individual `CASE` and its parts."""
        facts = [Atom(case.kind.iri, (CASE,))]
        for feature, finding in zip(self.features, case.findings, strict=True):
            if feature.name in case.unassessed:
                continue
            bearer = CASE
            if feature.part and self.part_of:
                bearer = part_individual(feature.part)
                facts += [Atom(feature.part.iri, (bearer,)), Atom(self.part_of, (bearer, CASE))]
            facts.append(Atom(self.present, (bearer, finding.iri)))
            if self.absent:
                facts += [
                    Atom(self.absent, (CASE, other.iri)) for other in feature.values if other != finding
                ]
        return facts

    def assessed(self, case: Case) -> tuple[Entity, ...]:
        """The findings that were really made."""
        pairs = zip(self.features, case.findings, strict=True)
        return tuple(finding for feature, finding in pairs if feature.name not in case.unassessed)

    def measured(self, measurements: Mapping[str, float]) -> list[Atom]:
        known = {entity.name: entity.iri for entity in self.measurements}
        facts = []
        for name, amount in measurements.items():
            if name not in known:
                raise KnowledgeError(f"“{name}” is not a data property of the knowledge base.")
            try:
                facts.append(Atom(known[name], (CASE, Value(NUMBER, number(str(amount))))))
            except Unsupported as reason:
                raise KnowledgeError(f"{name}: {reason}.") from None
        return facts

    def _choices(self) -> str:
        choices = "; ".join(_either(feature.values) for feature in self.features)
        kinds = f" You may add {_either(self.other_subjects)}." if self.other_subjects else ""
        return f"Give one of each: {choices}.{kinds}"


def part_individual(part: Entity) -> str:
    return f"{CASE}/{part.iri}"


def _either(entities: Iterable[Entity]) -> str:
    return " or ".join(entity.name for entity in entities)
