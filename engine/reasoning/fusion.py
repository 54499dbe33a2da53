"""The networks' outputs, the rules and the parameters, fused into verdicts for many items at once.

No network runs here, so stored outputs can be judged again under other parameters or rules.

An item's score is the chance that it is abnormal on both opinions together, by Dempster's rule:

    score = p (1 − t N) / (p (1 − t N) + (1 − p) (1 − t A))                ours

p is C's probability of any class but the mildest. N and A are the chances, given each finding's probability,
that the true findings lead the rules to the mildest class or to another. t = Ae · Kr = ARr² is how far the
rules are believed; the rest of their say commits to nothing. Where they are silent, the score is p.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from engine.errors import EvidiaError
from engine.reasoning.decision import NO_RULE, Decision, decide
from engine.reasoning.reliability import Evidence, Floats, Parameters, classifier_reliability, weigh
from ontology.knowledge import KnowledgeBase, Reasoning
from ontology.schema import Feature, Schema

Indices = NDArray[np.intp]

MEASURING_RATE = 0.8
"""The sensitivity and specificity that a measured finding is taken to have, until verdicts tell.

At the published Kr and threshold, their rules then flag an item, but never overrule a reliable network.
"""


@dataclass(frozen=True)
class Outputs:
    """What the networks made of n items. Each value is an array of n, under the knowledge base's name."""

    # P, by class.
    classes: Mapping[str, ArrayLike]
    # Pᵢ, by finding. Of a feature with two findings, one is enough.
    findings: Mapping[str, ArrayLike]
    # What each item is, where it is not the rules' subject. A kind that they do not know counts as that.
    kinds: Sequence[str | None] = ()
    # False where the pixel size is unknown or implausible.
    scale_trusted: ArrayLike = True
    # For rules that compare numbers, by data property. NaN where there is none.
    measurements: Mapping[str, ArrayLike] = field(default_factory=dict)
    # The standard errors of those that a feature may be measured by.
    errors: Mapping[str, ArrayLike] = field(default_factory=dict)


@dataclass(frozen=True)
class Fused:
    """The verdicts on n items, as arrays. A class is its place in `classes`, the mildest first."""

    knowledge: KnowledgeBase
    classes: tuple[str, ...]
    probabilities: Floats  # (n, classes)
    rc: Indices
    arc: Floats
    distributions: Sequence[Floats]  # For each feature, (n, values): the probability of each finding.
    confidences: Floats  # (n, features): Pᵢ
    evidence: Evidence
    reasonings: Sequence[Reasoning]
    # Each item's place in `reasonings`. Items that the rules cannot tell apart share the first one's.
    reasoned: Indices
    rr: Indices  # `NO_RULE` where the rules give no class.
    decision: Decision
    # A negative at a scale that is not trusted.
    rests_on_size: NDArray[np.bool_]

    @property
    def label(self) -> Indices:
        return self.decision.label

    @property
    def review(self) -> NDArray[np.bool_]:
        return self.decision.review | self.rests_on_size

    @property
    def score(self) -> Floats:
        """The chance that each item is abnormal, on both opinions together. It decides no verdict."""
        support = rule_support(self.knowledge, self.distributions, self.reasonings, self.reasoned)
        return combine(1 - self.probabilities[:, 0], support, self.evidence.arr)


def parameters_for(
    schema: Schema, accuracy: float, sensitivities: Mapping[str, float], specificities: Mapping[str, float]
) -> Parameters:
    """The published Kr and threshold, the knowledge base's weights, and a model's measured figures.

    The figures are named after the finding that was counted as positive.
    """
    pairs = []
    for feature in schema.features:
        if feature.measure:
            pairs.append((MEASURING_RATE, MEASURING_RATE))
            continue
        name = _given(feature, sensitivities)[0]
        pair = sensitivities[name], specificities[name]
        pairs.append(pair if name == feature.positive.name else pair[::-1])
    weights = tuple(feature.weight for feature in schema.features)
    limits = tuple(each.limit for each in schema.features) if any(f.measure for f in schema.features) else ()
    return Parameters(
        accuracy, weights, tuple(m for m, _ in pairs), tuple(y for _, y in pairs), limits=limits
    )


def fuse(knowledge: KnowledgeBase, parameters: Parameters, outputs: Outputs) -> Fused:
    """Run the rules on the networks' outputs, weigh both opinions, and decide each item."""
    schema = knowledge.schema
    classes = tuple(outcome.name for outcome in schema.outcomes)
    if set(classes) != set(outputs.classes):
        raise EvidiaError(
            f"The knowledge base concludes {', '.join(classes)}, "
            f"but the model knows {', '.join(outputs.classes)}. Their classes must be the same."
        )
    probabilities = np.column_stack([np.asarray(outputs.classes[name], float) for name in classes])
    # Of two equally likely classes, the more severe.
    rc = len(classes) - 1 - probabilities[:, ::-1].argmax(axis=1)
    arc = classifier_reliability(probabilities.max(axis=1), parameters.accuracy)
    distributions = [
        against_limit(feature, parameters.limits[at], outputs)
        if feature.measure
        else _distribution(feature, outputs.findings)
        for at, feature in enumerate(schema.features)
    ]
    chosen = np.column_stack([distribution.argmax(axis=1) for distribution in distributions])
    confidences = np.column_stack([distribution.max(axis=1) for distribution in distributions])
    evidence = weigh(confidences, parameters)
    reasonings, which, rr = reason_about(knowledge, chosen, outputs)
    decision = decide(rc, arc, rr, evidence.arr, parameters.threshold)
    # A network sees an item at its physical size, so each negative rests on size, whoever gave it.
    on_size = (decision.label == 0) & ~np.asarray(outputs.scale_trusted, bool)
    opinions = (probabilities, rc, arc, distributions, confidences, evidence, reasonings, which, rr)
    return Fused(knowledge, classes, *opinions, decision, on_size)


def compared(knowledge: KnowledgeBase, outputs: Outputs) -> dict[str, Floats]:
    """Those of the items' measurements that a rule may look at."""
    used = [each.name for each in knowledge.schema.measurements] if knowledge.cuts is None else knowledge.cuts
    return {
        name: np.asarray(outputs.measurements[name], float) for name in used if name in outputs.measurements
    }


def numbers_of(measurements: Mapping[str, Floats], item: int) -> dict[str, float]:
    """One item's measurements, without those that it lacks."""
    return {name: float(values[item]) for name, values in measurements.items() if np.isfinite(values[item])}


def against_limit(feature: Feature, limit: float | None, outputs: Outputs) -> Floats:
    """(n, 2): the probability of each finding of a measured feature. Without a value, both have a half."""
    assert feature.measure and limit is not None
    if (name := feature.measure.name) not in outputs.errors:
        raise EvidiaError(
            f"The knowledge base measures {feature.wording} by {name}, which the model does not."
        )
    excess = (np.asarray(outputs.measurements[name], float) - limit) / np.asarray(outputs.errors[name], float)
    above = ndtr(np.nan_to_num(excess) - 1e-9)  # A value on the limit is not above it.
    return np.column_stack([above if value == feature.positive else 1 - above for value in feature.values])


def reason_about(
    knowledge: KnowledgeBase, chosen: Indices, outputs: Outputs
) -> tuple[list[Reasoning], Indices, Indices]:
    """The reasonings, each item's place in them, and Rr. The rules run once for each group of like items."""
    schema, numbers = knowledge.schema, compared(knowledge, outputs)
    which = np.ravel_multi_index(tuple(chosen.T), [len(feature.values) for feature in schema.features])
    names = [each.name for each in (schema.subject, *schema.other_subjects)]
    places: dict[str | None, int] = {name: at for at, name in enumerate(names)}
    kinds = np.zeros(len(which), np.intp)
    kinds[: len(outputs.kinds)] = [places.get(kind, 0) for kind in outputs.kinds]
    asked = np.arange(len(which)) if numbers else np.flatnonzero(kinds)
    alike = (kinds * len(knowledge.table) + which)[asked]
    for name, values in numbers.items():
        if knowledge.cuts is None:
            bands = np.unique(values, return_inverse=True)[1]
        else:
            cuts = knowledge.cuts[name]
            bands = np.searchsorted(cuts, values, "left") + np.searchsorted(cuts, values, "right")
        bands = np.where(np.isfinite(values), bands + 1, 0)
        alike = np.unique(alike * (bands.max(initial=0) + 1) + bands, return_inverse=True)[1]
    _, firsts, groups = np.unique(alike, return_index=True, return_inverse=True)
    more = [
        knowledge.reason([*knowledge.table[which[at]].case.names, names[kinds[at]]], numbers_of(numbers, at))
        for at in asked[firsts]
    ]
    which[asked] = len(knowledge.table) + groups
    reasonings = [*knowledge.table, *more]
    ranks = [schema.outcomes.index(each.outcome) if each.outcome else NO_RULE for each in reasonings]
    return reasonings, which, np.array(ranks, np.intp)[which]


def _distribution(feature: Feature, findings: Mapping[str, ArrayLike]) -> Floats:
    """(n, values): the probability of each of a feature's findings."""
    given = {name: np.asarray(findings[name], float) for name in _given(feature, findings)}
    rest = 1 - sum(given.values())
    return np.column_stack([given.get(value.name, rest) for value in feature.values])


def _given(feature: Feature, named: Mapping[str, object]) -> list[str]:
    names = [value.name for value in feature.values]
    given = [name for name in names if name in named]
    if len(given) < len(names) - 1:
        raise EvidiaError(
            f"The knowledge base asks for {feature.wording} ({' or '.join(names)}), "
            "which the model has no network for."
        )
    return given


def rule_support(
    knowledge: KnowledgeBase,
    distributions: Sequence[Floats],
    reasonings: Sequence[Reasoning],
    reasoned: NDArray[np.intp],
) -> Floats:
    """N and A of the score, as (n, 2). `distributions` are as in `Fused`."""
    schema = knowledge.schema

    def side(reasoning: Reasoning) -> tuple[bool, bool]:
        return reasoning.outcome == schema.outcomes[0], reasoning.outcome in schema.outcomes[1:]

    plain = {each.case: side(each) for each in knowledge.without_measurements()}
    support = np.array([side(each) for each in reasonings], float)[reasoned]
    for kind in {each.case.kind for each in reasonings}:
        # A conclusion that a measurement brought about does not hang on the findings' probabilities.
        by_findings = [each.case.kind == kind and side(each) == plain[each.case] for each in reasonings]
        items = np.flatnonzero(np.array(by_findings)[reasoned])
        chances = np.ones((len(items), 1))
        for distribution in distributions:
            combined = chances[:, :, None] * distribution[items, None]
            chances = combined.reshape(len(items), chances.shape[1] * distribution.shape[1])
        support[items] = chances @ np.array([plain[case] for case in schema.cases(kind)], float)
    return support


def combine(abnormal: Floats, support: Floats, arr: Floats) -> Floats:
    # The margin settles a flat contradiction between two certain opinions in C's favour.
    """The score, from p, the rules' support (N and A) and ARr."""
    left = (1 - arr[:, None] ** 2 * support).clip(min=1e-9)
    ill, well = abnormal * left[:, 0], (1 - abnormal) * left[:, 1]
    return ill / (ill + well)
