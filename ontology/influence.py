"""Which rules ever decide a case, and which always lose to a more severe one."""

from collections.abc import Iterator
from itertools import islice, product

from ontology.knowledge import KnowledgeBase, Reasoning
from ontology.logic import Atom
from ontology.measurements import find_cuts, samples
from ontology.rules import Rule
from ontology.schema import CASE

_MOST_TRIED = 2_000


def deciding(reasoning: Reasoning) -> list[str]:
    """The names of the rules on which the winning conclusion rests."""
    if reasoning.outcome is None:
        return []
    needed, names, size = {Atom(reasoning.outcome.iri, (CASE,))}, set(), 0
    steps = reasoning.steps[::-1]
    while size < len(needed):
        size = len(needed)
        for firing in (step.firing for step in steps):
            if firing.conclusion in needed:
                needed.update(firing.premises)
                names.add(firing.clause.source)
    return [rule.name for rule in reasoning.rules if rule.name in names]


def idle_rules(knowledge: KnowledgeBase) -> dict[str, str]:
    """A sentence, by rule name, for each rule that is on and can never decide."""
    plain = list(knowledge.without_measurements())
    decisive = {name for reasoning in plain for name in deciding(reasoning)}
    outcomes = {outcome.iri for outcome in knowledge.schema.outcomes}
    concluding = {c.source for rule in knowledge.rules for c in rule.clauses if c.head.predicate in outcomes}
    idle, left = {}, _MOST_TRIED
    for rule in knowledge.rules:
        if rule.obstacle or not rule.enabled or rule.name in decisive:
            continue
        fires, winners = False, set[str]()
        trials = _trials(knowledge, rule)
        for reasoning in plain if trials is None else islice(trials, left):
            left -= trials is not None
            if any(each is rule for each in reasoning.rules):
                fires, winners = True, winners | set(deciding(reasoning))
                if rule.name in winners:
                    break
        else:
            exhaustive = trials is None or left > 0
            if fires and exhaustive:
                others = ", ".join(each.name for each in knowledge.rules if each.name in winners & concluding)
                idle[rule.name] = (
                    f"The rule {rule.name} can never decide: wherever it fires, "
                    f"a more severe conclusion wins ({others or 'an axiom'})."
                )
            elif exhaustive:
                given = "alone" if trials is None else "and measurements"
                idle[rule.name] = (
                    f"The rule {rule.name} leads to no outcome for any combination of findings {given}."
                )
    return idle


def _trials(knowledge: KnowledgeBase, rule: Rule) -> Iterator[Reasoning] | None:
    """Each case with each band of the rule's own measurements; None if it has none that can be listed.

    The others are left out, which is the rule's best chance: no rule fires for want of a measurement.
    """
    own, cuts = find_cuts(rule.clauses, knowledge.schema.measurements), knowledge.cuts
    if not (own and cuts):
        return None
    return (
        knowledge.reason([*each.case.names, each.case.kind.name], dict(zip(own, amounts, strict=True)))
        for amounts in product(*(samples(cuts[name]) for name in own))
        for each in knowledge.without_measurements()
    )
