"""Judging many items again under other parameters. No network runs, and no rule unless a limit moves.

`opinions_of` does once all that no parameter touches; `replay` does the rest, in a few passes over arrays.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.reasoning.decision import decide
from engine.reasoning.fusion import Indices, Outputs, against_limit, fuse, reason_about
from engine.reasoning.reliability import Floats, Parameters, weigh
from engine.reasoning.tuning import Tuning, limit_parameters, tuned
from ontology.knowledge import KnowledgeBase, Reasoning

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Batch:
    """Items that one model looked at."""

    outputs: Outputs
    measured: Parameters  # With no value set by hand.
    held: ArrayLike = False  # For review whatever the parameters.


@dataclass(frozen=True)
class Opinions:
    """The network's and the rules' opinions of n items. A class is a rank, 0 the mildest."""

    knowledge: KnowledgeBase
    noun: str  # What one item is called in the sentences of proposals.
    measured: tuple[Parameters, ...]  # One for each model.
    model: Indices  # Each item's place in `measured`.
    rc: Indices
    arc: Floats
    rr: Indices  # `NO_RULE` where the rules give no class.
    findings: Indices  # (n, features): the place of each finding among its feature's values.
    confidences: Floats  # (n, features): Pᵢ
    reasonings: Sequence[Reasoning]
    reasoned: Indices  # Each item's place in `reasonings`.
    measurements: Floats  # (n, the knowledge base's measurements); NaN where there is none.
    errors: Floats  # Of `measurements`.
    scale_trusted: Flags
    held: Flags
    limits: tuple[float | None, ...]  # Those that the findings follow from.

    def __len__(self) -> int:
        return len(self.rc)

    def pick(self, at: Indices) -> Self:
        return replace(self, **{name: getattr(self, name)[at] for name in _ARRAYS})

    def with_limits(self, tuning: Tuning) -> Self:
        """The opinions under a tuning's limits. If one has moved, the rules run again."""
        schema = self.knowledge.schema
        if (limits := tuned(self.measured[0], schema, tuning).limits) == self.limits:
            return self
        names, kinds = (
            [each.name for each in schema.measurements],
            [r.case.kind.name for r in self.reasonings],
        )
        values, errors = (dict(zip(names, each.T, strict=True)) for each in (self.measurements, self.errors))
        outputs = Outputs({}, {}, [kinds[at] for at in self.reasoned], True, values, errors)
        findings, confidences = self.findings.copy(), self.confidences.copy()
        for each in limit_parameters(schema):
            chances = against_limit(schema.features[each.at], limits[each.at], outputs)
            findings[:, each.at], confidences[:, each.at] = chances.argmax(axis=1), chances.max(axis=1)
        reasonings, reasoned, rr = reason_about(self.knowledge, findings, outputs)
        moved = replace(self, limits=limits, findings=findings, confidences=confidences)
        return replace(moved, reasonings=reasonings, reasoned=reasoned, rr=rr)

    def reasoning(self, at: int, findings: Indices) -> Reasoning:
        """What the rules would make of an item if these were its findings."""
        own, schema = self.reasonings[self.reasoned[at]], self.knowledge.schema
        if (findings == self.findings[at]).all():
            return own
        names = [feature.values[each].name for feature, each in zip(schema.features, findings, strict=True)]
        pairs = zip(schema.measurements, self.measurements[at].tolist(), strict=True)
        numbers = {each.name: value for each, value in pairs if np.isfinite(value)}
        return self.knowledge.reason([*names, own.case.kind.name], numbers)


_ARRAYS = (
    *("model", "rc", "arc", "rr", "findings", "confidences"),
    *("reasoned", "measurements", "errors", "scale_trusted", "held"),
)


@dataclass(frozen=True)
class Replayed:
    """The verdicts on all items under one set of parameters."""

    label: Indices
    review: Flags  # By the item's own doubts. That a model has not been validated is none of them.
    row: Indices  # Of the decision table.

    def flips_from(self, before: "Replayed") -> Indices:
        """The items whose class or need of review differs. Those that now seem harmless come first."""
        at = np.flatnonzero((self.label != before.label) | (self.review != before.review))
        label, review = self.label[at], self.review[at]
        cleared = (label == 0) & ~review
        milder, reclassed = label < before.label[at], label != before.label[at]
        return at[np.lexsort((~milder, ~reclassed, ~(cleared & milder)))]

    def cleared_from(self, before: "Replayed") -> Indices:
        """The items that are newly called normal, and the normal ones that have lost their flag."""
        return np.flatnonzero((self.label == 0) & ((before.label != 0) | (before.review & ~self.review)))


def opinions_of(knowledge: KnowledgeBase, batch: Batch, *more: Batch, noun: str) -> Opinions:
    """Fuse each model's outputs once, and keep all that no parameter changes."""
    parts, reasonings = list[Mapping[str, NDArray]](), list[Reasoning]()
    schema = knowledge.schema
    for number, each in enumerate((batch, *more)):
        fused = fuse(knowledge, each.measured, each.outputs)
        count = len(fused.rc)
        places = [{value: at for at, value in enumerate(feature.values)} for feature in schema.features]
        findings = [
            [known[value] for known, value in zip(places, reasoning.case.findings, strict=True)]
            for reasoning in fused.reasonings
        ]
        parts.append(
            {
                "model": np.full(count, number),
                "rc": fused.rc,
                "arc": fused.arc,
                "rr": fused.rr,
                "findings": np.array(findings, np.intp)[fused.reasoned],
                "confidences": fused.confidences,
                "reasoned": fused.reasoned + len(reasonings),
                "measurements": _columns(knowledge, each.outputs.measurements, count),
                "errors": _columns(knowledge, each.outputs.errors, count),
                "scale_trusted": np.broadcast_to(np.asarray(each.outputs.scale_trusted, bool), count),
                "held": np.broadcast_to(np.asarray(each.held, bool), count),
            }
        )
        reasonings += fused.reasonings
    # By column: with rows of only four findings, NumPy would spend most of a replay stepping between them.
    arrays = {name: np.asfortranarray(np.concatenate([part[name] for part in parts])) for name in _ARRAYS}
    measured = tuple(each.measured for each in (batch, *more))
    return Opinions(knowledge, noun, measured, reasonings=reasonings, limits=batch.measured.limits, **arrays)


def _columns(knowledge: KnowledgeBase, numbers: Mapping[str, ArrayLike], count: int) -> Floats:
    columns = [
        np.broadcast_to(numbers.get(each.name, np.nan), count) for each in knowledge.schema.measurements
    ]
    return np.array(columns, float).reshape(len(columns), count).T


def replay(opinions: Opinions, tuning: Tuning) -> Replayed:
    """Decide every item under these parameters, as `fuse` would."""
    opinions = opinions.with_limits(tuning)
    parameters = [tuned(each, opinions.knowledge.schema, tuning) for each in opinions.measured]
    arr = np.choose(opinions.model, [weigh(opinions.confidences, each).arr for each in parameters])
    decision = decide(opinions.rc, opinions.arc, opinions.rr, arr, parameters[0].threshold)
    review = decision.review | opinions.held | ((decision.label == 0) & ~opinions.scale_trusted)
    return Replayed(decision.label, review, decision.row)
