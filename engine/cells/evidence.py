"""The evidence chain behind the rules' opinion: a directed acyclic graph, as triples.

Rr ─ restsOn → each finding Rᵢ ─ probability, sensitivity, specificity → Pᵢ, Mᵢ, Yᵢ
Rr ─ followsFrom → K ─ trust → Kr
"""

from dataclasses import dataclass
from typing import NamedTuple

from engine.cells.reliability import weigh
from engine.cells.verdicts import Judge, Verdict

RESULT, RULES = "Rr", "K"
RESTS_ON, FOLLOWS_FROM = "restsOn", "followsFrom"
PROBABILITY, SENSITIVITY, SPECIFICITY, TRUST = "probability", "sensitivity", "specificity", "trust"


class Triple(NamedTuple):
    subject: str
    predicate: str
    object: str | float


@dataclass(frozen=True)
class Chain:
    triples: tuple[Triple, ...]
    shares: dict[str, float]  # qᵢ / S: each finding's share of the evidence.
    ae: float

    @property
    def weakest(self) -> Triple:
        """The lowest number in the chain."""
        numbers = (each for each in self.triples if not isinstance(each.object, str))
        return min(numbers, key=lambda each: each.object)

    @property
    def weakest_finding(self) -> str:
        return min(self.shares, key=self.shares.__getitem__)

    def under(self, subject: str) -> list[Triple]:
        return [each for each in self.triples if each.subject == subject]


def chain_of(judge: Judge, verdict: Verdict) -> Chain:
    assert verdict.reasoning is not None, "What was set aside has no findings."
    parameters, findings = judge.parameters, verdict.reasoning.case.names
    triples = []
    for at, finding in enumerate(findings):
        triples += [
            Triple(RESULT, RESTS_ON, finding),
            Triple(finding, PROBABILITY, verdict.confidences[at]),
            Triple(finding, SENSITIVITY, parameters.sensitivities[at]),
            Triple(finding, SPECIFICITY, parameters.specificities[at]),
        ]
    triples += [Triple(RESULT, FOLLOWS_FROM, RULES), Triple(RULES, TRUST, parameters.kr)]
    evidence = weigh(verdict.confidences, parameters)
    shares = (evidence.strengths / (evidence.total or 1)).tolist()
    return Chain(tuple(triples), dict(zip(findings, shares, strict=True)), float(evidence.ae))
