"""Proposals from the decision table and the experts' verdicts, each with its evidence in a sentence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from engine.reasoning.decision import Row
from engine.reasoning.tuning import (
    KR,
    SENSITIVITY,
    THRESHOLD,
    TunableParameter,
    Tuning,
    figure,
    tunable_parameters,
    tuned,
)
from engine.review import blame
from engine.review.answers import FEWEST, UNSEEN, Answers
from engine.review.estimates import FEWEST_OF_EACH, Rate, best_threshold, finding_rate, harms, rules_rate
from engine.review.limits import on_limits
from engine.review.proposal import Proposal, Rejections, SetValue
from engine.review.replay import Opinions, Replayed, replay

_LEAST_MOVE = 0.02


@dataclass(frozen=True)
class Advice:
    proposals: tuple[Proposal, ...]
    notes: tuple[str, ...] = ()  # What could not be estimated, and why.
    rejected: tuple[Proposal, ...] = ()


def propose(
    opinions: Opinions, answers: Answers, tuning: Tuning, rejections: Rejections | None = None
) -> Advice:
    """Propose values, then work on the networks and rules at fault. A threshold assumes the other values."""
    rejections, now = rejections or Rejections(), replay(opinions, tuning)
    if len(answers) < FEWEST:
        return Advice((), (_too_few(len(answers), opinions.noun),))
    found, notes, noun = list[Proposal](), list[str](), opinions.noun
    if not answers.weight.any():
        notes.append(
            f"No value can be estimated yet: the queue chose most of these {noun}s because they are hard, "
            f"and it takes {FEWEST} that were drawn at random. Review some more."
        )
    else:
        found += [
            *on_limits(opinions, answers, tuning, notes),
            *_on_rates(opinions, answers, tuning, now, notes),
        ]
        pending = [each for each in found if each not in rejections]
        for proposed in _on_threshold(opinions, answers, tuning, pending, now, notes):
            # One who has just rejected a value of Kr is not offered another on the same evidence.
            if not any(each.key == proposed.key and each in rejections for each in found):
                found = [each for each in found if each.key != proposed.key] + [proposed]
        if not answers.representative:
            notes.append(
                f"Fewer than {FEWEST} of the verdicts are on {noun}s drawn at random. The values rest on "
                f"those that were labelled or imported, and hold for other {noun}s only if those are typical."
            )
    found += [*blame.on_classifier(opinions, answers, now), *blame.traced(opinions, answers)]
    kept = tuple(each for each in found if each not in rejections)
    return Advice(kept, tuple(notes), tuple(each for each in found if each in rejections))


def accepting(tuning: Tuning, proposals: Iterable[Proposal]) -> dict[str, float]:
    """`tuning` with the values that these propose."""
    actions = [each.action for each in proposals if isinstance(each.action, SetValue)]
    assumed = {key: value for each in actions for key, value in each.assumes.items()}
    return {**tuning, **assumed, **{each.parameter.key: each.value for each in actions}}


def _too_few(count: int, noun: str) -> str:
    have = {0: f"No {noun} has", 1: f"Only 1 {noun} has"}.get(count, f"Only {count} {noun}s have")
    return f"{have} an expert's verdict. Proposals need at least {FEWEST}."


def _on_rates(
    opinions: Opinions, answers: Answers, tuning: Tuning, now: Replayed, notes: list[str]
) -> Iterator[Proposal]:
    schema, noun = opinions.knowledge.schema, opinions.noun
    confirmed = rules_rate(opinions, answers, confirmed_only=True)
    if trust := confirmed or rules_rate(opinions, answers, confirmed_only=False):
        given = "with confirmed findings" if confirmed else "(with findings that were not all checked)"
        evidence = f"The rules were right in {trust.right} of {trust.of} reviewed {noun}s {given}"
        evidence += _weighted(trust, noun)
        raised = trust.mean > tuning.get(KR, opinions.measured[0].kr)
        if raised and (held := _in_row(now, Row.SAME_CLASSIFIER)):
            evidence += (
                f", yet they count as unreliable in {held:,} {noun}s where they agree with a reliable network"
            )
        if raised and harms(opinions, answers, tuning, {KR: trust.mean}):
            notes.append(
                f"{evidence}. Kr is not raised, as they would then overrule a network that is right."
            )
        else:
            yield from _on_rate(opinions, tuning, TunableParameter(KR), trust, evidence)
    else:
        notes.append(
            f"Kr cannot be estimated: the rules gave a class in fewer than {FEWEST} usable verdicts."
        )
    rates = {
        parameter: finding_rate(opinions, answers, parameter)
        for parameter in tunable_parameters(schema)
        if parameter.is_rate
    }
    for parameter, each in rates.items():
        if each:
            yield from _on_rate(opinions, tuning, parameter, each, _finding_evidence(parameter, each, noun))
    notes += _unestimated(answers, [parameter for parameter, each in rates.items() if each is None], noun)


def _on_rate(
    opinions: Opinions, tuning: Tuning, parameter: TunableParameter, rate: Rate, evidence: str
) -> Iterator[Proposal]:
    was, value = (
        parameter.read(tuned(opinions.measured[0], opinions.knowledge.schema, tuning)),
        round(rate.mean, 2),
    )
    if abs(value - was) >= _LEAST_MOVE and rate.doubts(was):
        action, items = SetValue(parameter, value), tuple(rate.wrong.tolist())
        yield Proposal(parameter.name, _title(parameter, was, value), evidence, action, rate.of, items)


def _on_threshold(
    opinions: Opinions,
    answers: Answers,
    tuning: Tuning,
    pending: list[Proposal],
    now: Replayed,
    notes: list[str],
) -> Iterator[Proposal]:
    abnormal, noun = answers.label[answers.weight > 0] > 0, opinions.noun
    if min(abnormal.sum(), (~abnormal).sum()) < FEWEST_OF_EACH:
        notes.append(
            f"The threshold a needs verdicts on {FEWEST_OF_EACH} abnormal and {FEWEST_OF_EACH} normal "
            f"{noun}s; there are {abnormal.sum()} and {(~abnormal).sum()}."
        )
        return
    parameter = TunableParameter(THRESHOLD)
    best = best_threshold(opinions, answers, accepting(tuning, pending))
    if best is None:
        return
    was, before, after = tuning.get(THRESHOLD, opinions.measured[0].threshold), best.before, best.after
    evidence = (
        f"{after.right} of {after.reviewed} reviewed {noun}s are right "
        f"({before.right} {f'at {figure(was)}' if best.kr is None else 'otherwise'}), "
        f"{after.called_normal} of {after.abnormal} abnormal ones are called normal "
        f"({before.called_normal}), {after.missed} of those with no flag ({before.missed}), "
        f"and {best.review[1]:.0%} of all {noun}s are flagged ({best.review[0]:.0%})"
    )
    evidence += ", counting what the network said before it learned from them" if answers.earlier else ""
    if best.kr is not None:
        muted = SetValue(TunableParameter(KR), best.kr, accepting({}, pending) | {THRESHOLD: best.threshold})
        title = _title(muted.parameter, tuning.get(KR, opinions.measured[0].kr), best.kr)
        title += f", with a = {figure(best.threshold)}" if best.threshold != was else ""
        title += ", and the other values as proposed" if any(each.key != KR for each in pending) else ""
        evidence = f"If the rules can flag a {noun} but never overrule a reliable network, {evidence}"
        yield Proposal(KR, title, evidence, muted, len(answers), tuple(best.changed.tolist()))
        return
    at = "With the other proposed values, at" if pending else "At"
    evidence = f"{at} a = {figure(best.threshold)}, {evidence}"
    if best.threshold < was and (held := _in_row(now, Row.SAME_RULES)):
        evidence += (
            f"; the network counts as unreliable in {held:,} {noun}s where it agrees with reliable rules"
        )
    action = SetValue(parameter, best.threshold, accepting({}, pending))
    others = [each.action.parameter.symbol for each in pending if isinstance(each.action, SetValue)]
    title = _title(parameter, was, best.threshold) + (
        f", with {', '.join(others)} as proposed" if others else ""
    )
    yield Proposal(parameter.name, title, evidence, action, len(answers), tuple(best.changed.tolist()))


def _title(parameter: TunableParameter, was: float, value: float) -> str:
    name = f"{parameter.symbol}, the {parameter.wording},"
    return f"{'Raise' if value > was else 'Lower'} {name} from {was:.2f} to {value:.2f}"


def _finding_evidence(parameter: TunableParameter, rate: Rate, noun: str) -> str:
    assert parameter.feature is not None
    positive = parameter.feature.positive
    wanted = [
        each for each in parameter.feature.values if (each == positive) == (parameter.letter == SENSITIVITY)
    ]
    finding = " or ".join(f"“{each.wording}”" for each in wanted)
    who = "The measurement showed" if parameter.feature.measure else "The network saw"
    seen = f"{who} {finding} in {rate.right} of the {rate.of} {noun}s where experts did"
    return seen + _weighted(rate, noun)


def _weighted(rate: Rate, noun: str) -> str:
    if abs(rate.weighted - rate.right / rate.of) < 0.02:
        return ""
    return f", or {rate.weighted:.0%} allowing for the queue's choice of hard {noun}s"


def _in_row(replayed: Replayed, row: Row) -> int:
    return int(np.count_nonzero(replayed.row == row))


def _unestimated(answers: Answers, tunable: list[TunableParameter], noun: str) -> list[str]:
    if (answers.findings == UNSEEN).all():
        return ["No sensitivity or specificity can be estimated until experts confirm or correct findings."]
    if not tunable:
        return []
    names = ", ".join(parameter.symbol for parameter in tunable)
    where = ", in images that the model has not learned from" if answers.learned.any() else ""
    return [
        f"Too few confirmed findings for {names}: each needs {FEWEST} {noun}s that have its finding{where}."
    ]
