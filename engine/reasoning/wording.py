"""An evidence chain in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.reasoning.reliability import PROBABILITY, RULES, SENSITIVITY, SPECIFICITY, TRUST, Chain

if TYPE_CHECKING:  # The rule engine would slow the window's launch.
    from ontology.knowledge import Reasoning

_LINKS = {
    PROBABILITY: "the confidence in “{}”",
    SENSITIVITY: "the sensitivity of the finding “{}”",
    SPECIFICITY: "the specificity of the finding “{}”",
    TRUST: "the trust placed in the rules",
}


def weakest_sentence(chain: Chain, reasoning: Reasoning | None) -> str:
    assert reasoning is not None, "What was set aside has no findings."
    wordings = {finding.name: finding.wording for finding in reasoning.case.findings}
    link = chain.weakest
    sentence = (
        f"Weakest link: {_LINKS[link.predicate].format(wordings.get(link.subject))}, {link.object:.2f}."
    )
    if link.subject == RULES:
        sentence += f" The weakest finding is “{wordings[chain.weakest_finding]}”."
    return sentence
