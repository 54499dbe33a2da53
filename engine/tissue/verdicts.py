"""A tile's two opinions, CA-GAT's and that of the rules on its findings, fused into one. No network runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.errors import EvidiaError
from engine.reasoning.decision import NO_RULE, Row
from engine.reasoning.fusion import Fused, Outputs, fuse, parameters_for
from engine.reasoning.knowledge import knowledge_from
from engine.reasoning.reliability import Floats, Parameters
from engine.reasoning.tuning import Tuning, tuned
from engine.tissue.findings import COUNT, DOMAIN, ERROR, LEAST_EPITHELIAL
from engine.tissue.opinion import (
    BENIGN,
    BUILT_IN,
    MALIGNANT,
    NO_EPITHELIUM,
    NOT_ASSESSABLE,
    UNMEASURED_ACCURACY,
    Opinion,
)
from ontology.knowledge import KnowledgeBase, locate

_EDGE = (
    0.01  # The band on each side of a half into which probabilities that contradict their verdict are put.
)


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
        measured = parameters_for(schema, UNMEASURED_ACCURACY if accuracy is None else accuracy, {}, {})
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
