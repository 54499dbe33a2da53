"""Proposals from the experts' verdicts, and what they do on patients whose verdicts did not shape them.

The fit is a row of steps, each of which may change one value or add one rule. It runs once on all verdicts,
which gives the proposals, and again without each fifth of the patients. Any choice of proposals is then
judged by what the same steps did to the patients who were left out.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.learning.splits import spread_groups
from engine.learning.tradeoff import Calls, Tradeoff
from engine.reasoning.domain import Domain
from engine.reasoning.reliability import PUBLISHED_THRESHOLD, Floats
from engine.reasoning.tuning import (
    ACCURACY,
    KR,
    SENSITIVITY,
    THRESHOLD,
    TunableParameter,
    Tuning,
    figure,
    limit_parameters,
    trust_parameter,
    tunable_parameters,
    tuned,
)
from engine.review import blame
from engine.review.answers import FEWEST, Answers, Reviewed
from engine.review.estimates import (
    FEWEST_MISSED,
    FEWEST_OF_EACH,
    Rate,
    chance_abnormal,
    passing,
    rate_of,
    safe_threshold,
)
from engine.review.limits import on_limit
from engine.review.proposal import Proposal, Rejections, Settings, SetValue
from engine.review.replay import Opinions, replay
from engine.review.rules.suggesting import on_new_rule
from engine.words import counted

FEWEST_PATIENTS = 3

_FOLDS = 5
_NEW_RULES = 3
_LEAST_MOVE = 0.02
_LEAST_SPARED = 0.01  # The share of items that must lose their flag for a lower threshold to be worth it.
_SAMPLED_ITEMS = 3000  # Enough to know the share that is flagged.


@dataclass(frozen=True)
class HeldOut:
    """For each fold, its reviewed items and what each step of the fit did without them."""

    folds: Sequence[tuple[Reviewed, Mapping[str, Proposal]]]
    tuning: Tuning
    representative: bool
    group: str
    routine: Opinions
    chance: Floats  # That each of those is abnormal.

    def expected_missed(self, proposals: Iterable[Proposal]) -> float:
        return passing(accepting(self.tuning, proposals).replay(self.routine), self.chance)

    def judge(self, steps: Iterable[str] | None) -> Tradeoff:
        """Judge some steps together or, with None, the whole fit."""
        wanted, start, calls = None if steps is None else set(steps), Settings(self.tuning), []
        for reviewed, fitted in self.folds:
            changes = (each.action for step, each in fitted.items() if wanted is None or step in wanted)
            calls.append([each.replay(reviewed.opinions) for each in (start, start.taking(*changes))])
        before, after = (
            Calls(
                np.concatenate([each.label for each in side]), np.concatenate([each.review for each in side])
            )
            for side in zip(*calls, strict=True)
        )
        label, weight, patients = (
            np.concatenate([getattr(reviewed, name) for reviewed, _ in self.folds])
            for name in ("label", "weight", "patients")
        )
        abnormal = np.arange(len(self.folds[0][0].opinions.knowledge.schema.outcomes)) > 0
        return Tradeoff.of(
            label,
            before,
            after,
            abnormal=abnormal,
            weight=weight,
            patients=patients,
            representative=self.representative,
            group=self.group,
        )


@dataclass(frozen=True)
class Advice:
    proposals: tuple[Proposal, ...]
    notes: tuple[str, ...] = ()  # What could not be estimated, and why.
    rejected: tuple[Proposal, ...] = ()
    held_out: HeldOut | None = None  # None with too few patients.
    threshold: float = PUBLISHED_THRESHOLD  # The one in force.

    @property
    def applicable(self) -> list[Proposal]:
        return [each for each in self.proposals if each.is_applicable]

    def judge(self, proposals: Sequence[Proposal]) -> Tradeoff | None:
        """What these would do together on other patients. None if that is unknown, as of an edited value."""
        if not (self.held_out and proposals and all(each in self.applicable for each in proposals)):
            return None
        whole = len(proposals) == len(self.applicable)
        return self.held_out.judge(None if whole else [each.step for each in proposals])

    def risk(self, proposals: Sequence[Proposal], tradeoff: Tradeoff) -> str | None:
        """Why proposals that were judged so may miss more disease."""
        assert self.held_out is not None
        said = f"It may miss more abnormal {self.held_out.routine.noun}s"
        if tradeoff.missed and tradeoff.misses_more:
            counts = "{} → {}".format(*tradeoff.missed.counts)
            return f"{said}: {tradeoff.missed.move} ({counts} verdicts) on held-out {tradeoff.group}s."
        was, now = map(self.held_out.expected_missed, ((), proposals))
        if now > max(was, FEWEST_MISSED) + 1e-9:
            return f"{said}: {now:.1%} are expected to pass as normal with no flag, against {was:.1%} now."
        return None

    def packages(self) -> Iterator[list[Proposal]]:
        """The choices of proposals that are worth recommending, the fullest first."""
        whole = self.applicable
        raised = [each for each in whole if self._raises(each)]
        careful = [each for each in whole if each.step != THRESHOLD or each in raised]
        values = [each for each in careful if isinstance(each.action, SetValue)]
        tried: list[list[Proposal]] = [[]]
        for each in (whole, careful, values, raised):
            if each not in tried:
                tried.append(each)
                yield each

    def recommended(self) -> list[Proposal]:
        """The fullest choice that helps on held-out patients.

        A higher threshold, with what changes no call, only flags more. For that, one miss is reason enough.
        """
        for chosen in self.packages():
            tradeoff = self.judge(chosen)
            raised = [each for each in chosen if self._raises(each)]
            if tradeoff is None:
                if chosen == raised:
                    return chosen
                continue
            has_miss = tradeoff.missed is not None and tradeoff.missed.counts[0] > 0
            is_caution = raised and has_miss and tradeoff.review.rises and not tradeoff.error.changed
            if (is_caution or tradeoff.helps) and not self.risk(chosen, tradeoff):
                return chosen
        return []

    def _raises(self, proposal: Proposal) -> bool:
        return proposal.step == THRESHOLD and (proposal.value or 0) > self.threshold


def propose(
    opinions: Opinions, answers: Answers, tuning: Tuning, domain: Domain, rejections: Rejections | None = None
) -> Advice:
    """Propose values and rules, each fitted with those before it, and then work on what is at fault."""
    rejections, noun = rejections or Rejections(), opinions.noun
    if len(answers) < FEWEST:
        return Advice((), (_too_few(len(answers), noun),))
    opinions = opinions.with_limits(tuning)
    everyone, start = Reviewed.of(opinions, answers), Settings(tuning)
    routine = opinions.pick(np.arange(0, len(opinions), max(1, len(opinions) // _SAMPLED_ITEMS)))
    reviewed, held_out = everyone.some(answers.usable), None
    found = list(_fit(reviewed, routine, start, domain, rejections, ()))
    skipped = [each.step for each in found if each in rejections]
    if len(reviewed) >= FEWEST and len(set(reviewed.patients.tolist())) >= FEWEST_PATIENTS:
        fold = spread_groups(reviewed.label, reviewed.patients, _FOLDS, 0)
        folds = [
            (
                reviewed.some(fold == each),
                {
                    one.step: one
                    for one in _fit(
                        reviewed.some(fold != each), routine, start, domain, Rejections(), skipped
                    )
                },
            )
            for each in np.unique(fold)
        ]
        held_out = HeldOut(
            folds, tuning, answers.representative, answers.group, routine, chance_abnormal(reviewed, routine)
        )
    found += [
        *blame.on_classifier(opinions, answers, replay(opinions, tuning)),
        *blame.traced(opinions, answers),
    ]
    kept, rejected = ([each for each in found if (each in rejections) == side] for side in (False, True))
    return Advice(
        tuple(kept),
        tuple(_notes(reviewed, answers, held_out)),
        tuple(rejected),
        held_out,
        tuning.get(THRESHOLD, opinions.measured[0].threshold),
    )


def accepting(tuning: Tuning, proposals: Iterable[Proposal]) -> Settings:
    return Settings(tuning).taking(*(each.action for each in proposals))


def _fit(
    reviewed: Reviewed,
    routine: Opinions,
    start: Settings,
    domain: Domain,
    rejections: Rejections,
    skipped: Sequence[str],
) -> Iterator[Proposal]:
    """Run the steps in turn. What is rejected is proposed all the same, but no later step builds on it."""
    schema, settings, sample = routine.knowledge.schema, start, routine
    rates = [each for each in tunable_parameters(schema) if each.is_rate]
    common = TunableParameter(ACCURACY), TunableParameter(KR)
    parameters = [*limit_parameters(schema), *rates, *common, *map(trust_parameter, schema.rules)]
    steps: dict[str, TunableParameter | None] = {each.name: each for each in parameters}
    steps |= {f"new rule {number}": None for number in range(_NEW_RULES)}
    wanted_rules = True
    for step, parameter in steps.items() if len(reviewed) >= FEWEST else ():
        if step in skipped or (parameter is None and not wanted_rules):
            wanted_rules &= parameter is not None
            continue
        if parameter is None:
            found = on_new_rule(reviewed, settings, domain)
            wanted_rules = found is not None and found not in rejections
        elif parameter in limit_parameters(schema):
            found = on_limit(reviewed, parameter)
        else:
            found = _on_rate(reviewed, sample := sample.with_limits(settings.tuning), settings, parameter)
        if found:
            yield replace(found, step=step)
            if found not in rejections:
                settings = settings.taking(found.action)
                reviewed = reviewed.under(settings.tuning)
    if THRESHOLD not in skipped and (found := _on_threshold(reviewed, routine, start, settings)):
        yield replace(found, step=THRESHOLD)


def _on_rate(
    reviewed: Reviewed, routine: Opinions, settings: Settings, parameter: TunableParameter
) -> Proposal | None:
    if (rate := rate_of(reviewed, settings.tuning, parameter)) is None:
        return None
    was = parameter.read(tuned(routine.measured[0], routine.knowledge.schema, settings.tuning))
    action = SetValue(parameter, value := round(rate.mean, 2))
    if parameter.rule and parameter.key not in settings.tuning:
        # A first Kr of its own matters even if it is the common one, as the surer opinion then stands.
        if _is_idle(routine, settings, action):
            return None
    elif abs(value - was) < _LEAST_MOVE or not rate.doubts(was):
        return None
    title = _title(parameter, was, value)
    return Proposal(parameter.name, title, _evidence(parameter, rate, routine.noun), action, rate.of)


def _on_threshold(
    reviewed: Reviewed, routine: Opinions, start: Settings, settings: Settings
) -> Proposal | None:
    parameter, noun, abnormal = TunableParameter(THRESHOLD), routine.noun, int((reviewed.label > 0).sum())
    was = start.tuning.get(THRESHOLD, routine.measured[0].threshold)
    best = safe_threshold(reviewed, routine, chance_abnormal(reviewed, routine), start, settings)
    vouched = min(abnormal, len(reviewed) - abnormal) >= FEWEST_OF_EACH
    action = SetValue(parameter, best.threshold)
    spared = settings.replay(routine).review.mean() - best.review[1]
    if _is_idle(routine, settings, action) or (
        best.threshold < was and (not vouched or spared < _LEAST_SPARED)
    ):
        return None
    evidence = (
        f"With it{'' if settings == start else ' and the other proposals'}, {best.missed[1]:.1%} of abnormal "
        f"{noun}s are expected to pass as normal with no flag ({best.missed[0]:.1%} now), and "
        f"{best.review[1]:.0%} of all {noun}s are flagged ({best.review[0]:.0%} now)"
    )
    return Proposal(parameter.name, _title(parameter, was, best.threshold), evidence, action, len(reviewed))


def _is_idle(routine: Opinions, settings: Settings, action: SetValue) -> bool:
    return not len(settings.taking(action).replay(routine).flips_from(settings.replay(routine)))


def _title(parameter: TunableParameter, was: float, value: float) -> str:
    name = f"the {parameter.wording} ({'Kr' if parameter.rule else parameter.symbol})"
    if round(was, 3) == value:
        return f"Set {name} to {value:.2f}"
    return f"{'Raise' if value > was else 'Lower'} {name} from {figure(round(was, 3))} to {figure(value)}"


def _evidence(parameter: TunableParameter, rate: Rate, noun: str) -> str:
    counts, weighing = f"{rate.right} of the {rate.of}", "in routine work, with classes counting alike"
    if feature := parameter.feature:
        wanted = (
            each for each in feature.values if (each == feature.positive) == (parameter.letter == SENSITIVITY)
        )
        finding = " or ".join(f"“{each.wording}”" for each in wanted)
        who, weighing = "The measurement showed" if feature.measure else "The network saw", "in routine work"
        said = f"{who} {finding} in {counts} {noun}s where experts did"
    elif parameter.letter == ACCURACY:
        said = f"The network was right in {counts} reviewed {noun}s"
    elif parameter.rule:
        said = f"The rule {parameter.rule} was right in {counts} reviewed {noun}s that it decided"
    else:
        said = f"The rules were right in {counts} reviewed {noun}s that they decided"
    return (
        said
        if abs(rate.weighted - rate.right / rate.of) < 0.02
        else f"{said}, or {rate.weighted:.0%} {weighing}"
    )


def _too_few(count: int, noun: str) -> str:
    have = {0: f"No {noun} has", 1: f"Only 1 {noun} has"}.get(count, f"Only {count} {noun}s have")
    return f"{have} an expert's verdict. Proposals need at least {FEWEST}."


def _notes(reviewed: Reviewed, answers: Answers, held_out: HeldOut | None) -> Iterator[str]:
    if taught := int((~answers.usable).sum()):
        yield f"The network has learned {counted(taught, 'verdict')}. Only the others can judge a change."
    if len(reviewed) >= FEWEST and not held_out:
        yield (
            f"Proposals cannot be judged on other {answers.group}s until there are verdicts on "
            f"{FEWEST_PATIENTS} {answers.group}s."
        )
    if len(reviewed) >= FEWEST and not answers.representative:
        yield (
            f"Fewer than {FEWEST} of the verdicts are on {reviewed.opinions.noun}s drawn at random, so the "
            "figures hold for routine work only if these are typical."
        )
