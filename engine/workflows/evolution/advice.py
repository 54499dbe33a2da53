"""A project's proposals: listing, accepting and rejecting them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from engine.errors import EvidiaError
from engine.project.project import Project
from engine.review.answers import FEWEST
from engine.review.blame import corrected, rank_given
from engine.review.grid import suggest_rules
from engine.review.proposal import Conclude, Proposal, Rejections, SetValue
from engine.review.proposals import Advice, accepting, propose
from engine.review.tuning import parse
from engine.workflows.cells.knowledge import Knowledge, knowledge_from
from engine.workflows.evolution.changes import change
from engine.workflows.evolution.stock import Preview, Stock
from engine.workflows.evolution.versions import Version, version
from engine.workflows.rules import offers
from ontology.concluding import conclude
from ontology.editing import switch

_REJECTED = "rejected proposal "
_FORMAT = 1


def advise(project: Project, stock: Stock) -> Advice:
    """Values first, then rules, then what needs more work than a click."""
    kept = project.choices.all(None, _REJECTED)
    rejections = Rejections(
        {
            key.removeprefix(_REJECTED): (each["support"], each["value"])
            for key, each in kept.items()
            if each.get("format") == _FORMAT
        }
    )
    advice, rules = propose(stock.opinions, stock.answers, stock.tuning, rejections), list(_on_rules(stock))
    proposals = [*advice.proposals, *(each for each in rules if each not in rejections)]
    return Advice(
        tuple(sorted(proposals, key=lambda each: not each.is_applicable)),
        advice.notes,
        (*advice.rejected, *(each for each in rules if each in rejections)),
    )


def preview_of(stock: Stock, proposal: Proposal) -> Preview:
    return stock.preview(accepting(stock.tuning, [proposal]), _concluding(stock.knowledge, [proposal]))


def accept(
    project: Project, stock: Stock, proposals: Sequence[Proposal], reason: str = "", author: str = ""
) -> Version:
    """As one version. Unless there is another reason, their evidence is kept as that."""
    if version(project).number != stock.version.number:
        raise EvidiaError("The parameters or rules have changed since this was proposed. Look at it again.")
    if other := next((each for each in proposals if not each.is_applicable), None):
        where = "`evidia review retrain`" if other.key.startswith("retrain") else "the Rules tab"
        raise EvidiaError(f"{other.key} cannot be applied at once: it is work for {where}.")
    return change(
        project,
        knowledge=_concluding(stock.knowledge, proposals),
        tuning=accepting(stock.tuning, proposals),
        words="; ".join(each.title for each in proposals if isinstance(each.action, Conclude)),
        reason=reason or " ".join(f"{each.evidence}." for each in proposals),
        author=author,
    )


def reject(project: Project, proposals: Sequence[Proposal]) -> None:
    kept = {_REJECTED + p.key: {"format": _FORMAT, "support": p.support, "value": p.value} for p in proposals}
    project.choices.put(None, kept, f"Reject: {'; '.join(each.title for each in proposals)}")


def reconsider(project: Project) -> None:
    """Forget every rejection."""
    project.choices.put(
        None, dict.fromkeys(project.choices.all(None, _REJECTED)), "Reconsider rejected proposals"
    )


def named(stock: Stock, advice: Advice, words: Sequence[str]) -> list[Proposal]:
    """By their keys, rejected or not. `kr=0.8` is that proposal with another value."""
    known, chosen = {each.key.casefold(): each for each in (*advice.proposals, *advice.rejected)}, {}
    for word in words:
        key, edited, _ = word.partition("=")
        if (proposal := known.get(key.strip().casefold())) is None:
            there = (
                f"They are {', '.join(each.key for each in known.values())}." if known else "There are none."
            )
            raise EvidiaError(f"“{key}” is not a proposal. {there}")
        if edited:
            value = None
            if isinstance(proposal.action, SetValue):
                value = parse(stock.knowledge.base.schema, [word])[proposal.action.dial]
            if value is None:
                raise EvidiaError(f"“{word}”: only a proposed value can be edited, and only to a number.")
            proposal = edit(proposal, value)
        chosen[proposal.key] = proposal
    return list(chosen.values())


def edit(proposal: Proposal, value: float) -> Proposal:
    assert isinstance(proposal.action, SetValue)
    return replace(proposal, action=replace(proposal.action, value=value))


def _concluding(knowledge: Knowledge, proposals: Sequence[Proposal]) -> Knowledge:
    ranks = {p.action.combination: p.action.rank for p in proposals if isinstance(p.action, Conclude)}
    if not ranks:
        return knowledge
    content = switch(knowledge.content, knowledge.off) if knowledge.off else knowledge.content
    return knowledge_from(knowledge.name, conclude(content, ranks))


def _on_rules(stock: Stock) -> Iterator[Proposal]:
    """For gaps, and for combinations of findings on which the experts and the rules part."""
    opinions, schema = stock.opinions, stock.knowledge.base.schema
    kinds = (opinions.reasonings[each].case.kind for each in opinions.reasoned[stock.answers.at])
    answers = stock.answers.pick(np.array([kind == schema.subject for kind in kinds], bool))
    if len(stock.answers) < FEWEST or not answers.weight.any():
        return
    findings, shape = corrected(opinions, answers), [len(feature.values) for feature in schema.features]
    places = np.ravel_multi_index(tuple(findings.T), shape)
    concluded = [
        rank_given(opinions, opinions.reasoning(*pair)) for pair in zip(answers.at, findings, strict=True)
    ]
    table = [rank_given(opinions, each) for each in stock.knowledge.base.table]
    for each in suggest_rules(
        shape, table, places, answers.label, concluded=concluded, weights=answers.weight
    ):
        if each.supported:
            names = stock.knowledge.base.table[each.combination].case.names
            yield Proposal(
                "-".join(["rule", *names]),
                offers.title(schema, each),
                offers.evidence(schema, each).rstrip("."),
                Conclude(each.combination, each.to),
                each.reviewed,
                tuple(answers.at[places == each.combination].tolist()),
            )
