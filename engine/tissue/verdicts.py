"""A tile's two opinions, CA-GAT's and that of the rules on its findings, fused into one. No network runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.errors import EvidiaError
from engine.learning.card import ModelCard
from engine.nuclei.table import WORKING_MPP
from engine.reasoning.decision import EXPLANATIONS, NO_RULE, Row
from engine.reasoning.fusion import Fused, Outputs, fuse, parameters_for
from engine.reasoning.knowledge import knowledge_from
from engine.reasoning.reliability import Floats, Parameters
from engine.reasoning.tuning import Tuning, tuned
from engine.tissue.findings import AREA, COUNT, DOMAIN, ERROR, LEAST_EPITHELIAL, LYMPHOCYTE_RATIO
from engine.words import counted
from ontology.knowledge import KnowledgeBase, Reasoning, locate
from ontology.schema import Feature

BUILT_IN = "breast"
BENIGN, MALIGNANT = "benign", "malignant"
NO_EPITHELIUM, NOT_ASSESSABLE = "No_epithelium", "Not_assessable"

_UNMEASURED_ACCURACY = 0.8
_EDGE = (
    0.01  # The band on each side of a half into which probabilities that contradict their verdict are put.
)
_GLANDS = "in_glands"
_PHRASES = {
    "nuclear_area_90": "include large ones",
    "size_variation": "vary in size",
    "irregularity": "have irregular contours",
    "crowding": "are crowded",
    "in_sheets": "lie in sheets",
    "in_files": "run in single file",
}


@dataclass(frozen=True)
class Seen:
    """One finding, with the measurement behind it."""

    feature: Feature
    name: str
    wording: str
    measure: str
    value: float
    limit: float
    probability: float

    @property
    def present(self) -> bool:
        return self.name == self.feature.positive.name

    @property
    def number(self) -> str:
        """The value, in enough digits to tell it from the limit."""
        digits = next(
            (n for n in range(self.limit < 10, 3) if round(self.value, n) != round(self.limit, n)), 0
        )
        unit = DOMAIN.measures[self.measure].unit
        return f"{self.value:.{digits}f}{unit if unit == '%' else f' {unit}'}"

    @property
    def amount(self) -> str:
        return f"{self.number} (limit {self.limit:g})"

    @property
    def text(self) -> str:
        return f"{self.wording[:1].upper()}{self.wording[1:]}: {self.amount}"


@dataclass(frozen=True)
class Opinion:
    """How a tile's verdict came about."""

    network: Mapping[str, float]  # CA-GAT's own probabilities.
    measurements: Mapping[str, float]
    rc: str
    arc: float
    rr: str | None
    arr: float | None
    row: Row
    reasoning: Reasoning
    confidences: tuple[float, ...]  # Pᵢ of the findings in `reasoning.case`.
    judge: "TileJudge"

    @property
    def has_epithelium(self) -> bool:
        return self.reasoning.case.kind.name != NO_EPITHELIUM

    @property
    def findings(self) -> tuple[Seen, ...]:
        """Empty where there is no epithelium, or too little to measure."""
        schema, case = self.judge.knowledge.schema, self.reasoning.case
        parts = zip(
            schema.features, case.findings, self.judge.parameters.limits, self.confidences, strict=True
        )
        return tuple(
            Seen(
                each, one.name, one.wording, each.measure.name, self.measurements[each.measure.name], limit, p
            )
            for each, one, limit, p in parts
            if case.kind == schema.subject and each.measure and limit is not None
        )

    @property
    def sentence(self) -> str:
        """The findings as a colleague would put them."""
        numbers, seen = self.measurements, {each.measure: each.present for each in self.findings}
        if not self.has_epithelium:
            return "There is no epithelium, so no carcinoma is seen."
        if not seen:
            nuclei = counted(round(numbers[COUNT]), "epithelial nucleus")
            return f"The findings are not assessable: too few nuclei show ({nuclei})."
        parts = [phrase for name, phrase in _PHRASES.items() if seen.get(name)]
        said = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
        if AREA in numbers:
            size = f"median {numbers[AREA]:.0f} µm²"
            if LYMPHOCYTE_RATIO in numbers:
                size += f", {numbers[LYMPHOCYTE_RATIO]:.1f} times the lymphocytes"
            if seen.get(AREA) or seen.get(LYMPHOCYTE_RATIO):
                size, link = f"are enlarged ({size})", ", " if len(parts) > 1 else " and "
            else:
                size, link = f"are not enlarged ({size})", ", but "
            said = link.join(filter(None, [size, said]))
        said = said or "are present"
        if _GLANDS in seen:
            none = "few glands form" if numbers[_GLANDS] else "no gland forms"
            said += f"; {'they form glands' if seen[_GLANDS] else none}"
        return f"Epithelial nuclei {said}."

    @property
    def agreement(self) -> str:
        return EXPLANATIONS[self.row]

    @property
    def brief(self) -> str:
        """Each opinion with its reliability."""
        rules = ", ".join(rule.name for rule in self.reasoning.rules)
        theirs = f"{self.rr} {self.arr:.2f} ({rules})" if self.rr else "no opinion"
        return f"network {self.rc} {self.arc:.2f}; rules {theirs}"

    def as_row(self) -> dict[str, Any]:
        return {
            "findings": [each.name for each in self.findings] or [self.reasoning.case.kind.name.lower()],
            "measurements": {
                name: value for name, value in self.measurements.items() if name in DOMAIN.measures
            },
            "rc": self.rc,
            "arc": self.arc,
            "rr": self.rr,
            "arr": self.arr,
            "rules": [rule.name for rule in self.reasoning.rules],
            "network_probabilities": dict(self.network),
        }


def opinion_of(row: object) -> Opinion | None:
    """The opinion that a stored tile carries once it is fused. None for one that no rules have judged."""
    return getattr(row, "opinion", None)


def accuracy_for_rules(card: ModelCard) -> float | None:
    """Acc of a model that the rules can join: one that measures nuclei to scale, and knows their classes."""
    measures = card.settings.get("features") == "morphology" and card.scale and card.scale.mpp == WORKING_MPP
    if not measures or {*card.classes} != {BENIGN, MALIGNANT}:
        return None
    return card.figures.patient_balanced_accuracy.value if card.figures else _UNMEASURED_ACCURACY


@dataclass(frozen=True)
class FusedTiles:
    fused: Fused
    probability: Floats  # Of malignancy, on both opinions together, and on the verdict's side of a half.

    @property
    def label(self) -> NDArray[np.intp]:
        return self.fused.label

    @property
    def review(self) -> NDArray[np.bool_]:
        return self.fused.review


@dataclass(frozen=True)
class TileJudge:
    """Fuses CA-GAT's outputs with a knowledge base's rules."""

    knowledge: KnowledgeBase
    parameters: Parameters

    @classmethod
    def of(cls, knowledge: KnowledgeBase, accuracy: float | None, tuning: Tuning | None = None) -> Self:
        """Raises `EvidiaError` if the knowledge base is not one for tiles."""
        schema = knowledge.schema
        for each in schema.features:
            if not each.measure or each.measure.name not in DOMAIN.measures:
                raise EvidiaError(
                    f"The knowledge base asks for {each.wording}, which is not measured of a tile. "
                    f"Each feature must be measuredBy one of {', '.join(DOMAIN.measures)}."
                )
        kinds = {each.name for each in schema.other_subjects}
        if (
            tuple(each.name for each in schema.outcomes) != (BENIGN, MALIGNANT)
            or {NO_EPITHELIUM, NOT_ASSESSABLE} - kinds
        ):
            raise EvidiaError(
                f"A knowledge base for tiles must conclude {BENIGN} or, more severe, {MALIGNANT}, "
                f"and know the kinds {NO_EPITHELIUM} and {NOT_ASSESSABLE}."
            )
        measured = parameters_for(schema, _UNMEASURED_ACCURACY if accuracy is None else accuracy, {}, {})
        return cls(knowledge, tuned(measured, schema, tuning or {}))

    @classmethod
    def default(cls, accuracy: float | None) -> Self:
        """With Evidia's own rules and no set value, as in a model's trial."""
        return cls.of(knowledge_from(DOMAIN, BUILT_IN, locate(BUILT_IN).read_bytes()).base, accuracy)

    def outputs(
        self, malignant: ArrayLike, measurements: Sequence[Mapping[str, float]], scale_known: ArrayLike = True
    ) -> Outputs:
        """CA-GAT's probabilities and the tiles' measurements, as the columns that fusion takes."""
        values, errors = (
            {
                name: np.array([each.get(name + end, np.nan) for each in measurements])
                for name in DOMAIN.measures
            }
            for end in ("", ERROR)
        )
        bare = values[COUNT] < LEAST_EPITHELIAL
        needed = [values[each.measure.name] for each in self.knowledge.schema.features if each.measure]
        kinds = np.select([bare, np.isnan(needed).any(axis=0)], [NO_EPITHELIUM, NOT_ASSESSABLE], "")
        chance = np.minimum(malignant, np.where(bare, 0.5 - _EDGE, 1))
        return Outputs(
            {BENIGN: 1 - chance, MALIGNANT: chance}, {}, kinds.tolist(), scale_known, values, errors
        )

    def fused(
        self, malignant: ArrayLike, measurements: Sequence[Mapping[str, float]], scale_known: ArrayLike = True
    ) -> FusedTiles:
        fused = fuse(self.knowledge, self.parameters, self.outputs(malignant, measurements, scale_known))
        score = fused.score
        raised, lowered = (
            np.maximum(score, 0.5 + _EDGE * (score + 0.01)),
            np.minimum(score, 0.5 - _EDGE * (1.01 - score)),
        )
        return FusedTiles(fused, np.where(fused.label, raised, lowered))

    def supposing(self, opinion: Opinion, findings: Sequence[str]) -> str | None:
        """What the rules would conclude of a tile if these were its findings."""
        known = {each.name for each in self.knowledge.schema.measurements}
        numbers = {name: value for name, value in opinion.measurements.items() if name in known}
        outcome = self.knowledge.reason(findings, numbers).outcome
        return outcome.name if outcome else None

    def opinion(
        self, fused: Fused, at: int, network: Mapping[str, float], measurements: Mapping[str, float]
    ) -> Opinion:
        """The opinion on one of the fused tiles, whose raw outputs these are."""
        rr = fused.rr[at]
        return Opinion(
            network,
            measurements,
            fused.classes[fused.rc[at]],
            float(fused.arc[at]),
            None if rr == NO_RULE else fused.classes[rr],
            None if rr == NO_RULE else float(fused.evidence.arr[at]),
            Row(fused.decision.row[at]),
            fused.reasonings[fused.reasoned[at]],
            tuple(fused.confidences[at].tolist()),
            self,
        )
