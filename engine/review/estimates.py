"""What the verdicts say of Kr, each Mᵢ and Yᵢ, and the threshold a."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc

from engine.reasoning.decision import NO_RULE
from engine.reasoning.fusion import Indices
from engine.reasoning.tuning import KR, SENSITIVITY, THRESHOLD, TunableParameter, Tuning, tunable_parameters
from engine.review.answers import FEWEST, UNSEEN, Answers, Score, effective_size, score
from engine.review.blame import corrected, rank_given
from engine.review.replay import Flags, Opinions, Replayed, replay

PRIOR_ITEMS = 8
"""The measured or default value counts for as much as this many verdicts."""

FEWEST_OF_EACH = 5
"""Normal and abnormal items, before a threshold is proposed."""

_DOUBT = 0.1  # A value in force is doubted when it lies in a tail of the posterior that is this small.
_THRESHOLDS = np.arange(51, 100) / 100
_REVIEW_COST = 0.2  # Of looking at one item, where a wrong class costs 1.
_CLEARLY = 0.02  # The least difference in cost, an item, that counts.
_SAMPLED_ITEMS = 5000  # Enough to know the share that goes to review.


@dataclass(frozen=True)
class Rate:
    """How often something was right, and the Beta posterior of that."""

    right: int
    of: int
    weighted: float  # The share that was right, with each verdict at its weight.
    alpha: float
    beta: float
    wrong: Indices  # The items.

    @property
    def mean(self) -> float:
        return self.alpha / (self.alpha + self.beta)

    def doubts(self, value: float) -> bool:
        return not _DOUBT < betainc(self.alpha, self.beta, value) < 1 - _DOUBT


def rate(answers: Answers, counted: Flags, right: Flags, prior: float) -> Rate | None:
    """Estimate how often something is right. None if too few `counted` verdicts have any weight.

    The prior is never the value in force, or accepting a proposal would count its verdicts twice.
    """
    counted = counted & (answers.weight > 0)
    if counted.sum() < FEWEST:
        return None
    weight, right = answers.weight[counted], right[counted]
    share, size, prior = (
        float(np.average(right, weights=weight)),
        effective_size(weight),
        min(max(prior, 0.01), 0.99),
    )
    alpha, beta = size * share + PRIOR_ITEMS * prior, size * (1 - share) + PRIOR_ITEMS * (1 - prior)
    return Rate(int(right.sum()), len(right), share, alpha, beta, answers.at[counted][~right])


def rules_rate(opinions: Opinions, answers: Answers, confirmed_only: bool) -> Rate | None:
    """How often the rules were right, given the experts' findings. Where they are silent does not count."""
    pairs = zip(answers.at, corrected(opinions, answers), strict=True)
    rr = np.array([rank_given(opinions, opinions.reasoning(at, findings)) for at, findings in pairs], np.intp)
    counted = (rr != NO_RULE) & ((answers.findings != UNSEEN).all(axis=1) | (not confirmed_only))
    return rate(answers, counted, rr == answers.independent, opinions.measured[0].kr)


def finding_rate(opinions: Opinions, answers: Answers, parameter: TunableParameter) -> Rate | None:
    """A network's sensitivity or specificity, against the findings that experts confirmed or corrected."""
    assert parameter.feature is not None
    positive, said = (
        parameter.feature.values.index(parameter.feature.positive),
        answers.findings[:, parameter.at],
    )
    counted = (said != UNSEEN) & ~answers.learned & ((said == positive) == (parameter.letter == SENSITIVITY))
    right = (opinions.findings[answers.at, parameter.at] == positive) == (said == positive)
    return rate(answers, counted, right, parameter.read(opinions.measured[0]))


def rates_of(opinions: Opinions, answers: Answers) -> dict[TunableParameter, Rate | None]:
    """The rate behind each parameter that verdicts can measure."""
    trust = rules_rate(opinions, answers, True) or rules_rate(opinions, answers, False)
    tunable = (parameter for parameter in tunable_parameters(opinions.knowledge.schema) if parameter.is_rate)
    return {TunableParameter(KR): trust} | {
        parameter: finding_rate(opinions, answers, parameter) for parameter in tunable
    }


@dataclass(frozen=True)
class ThresholdChoice:
    threshold: float
    kr: float | None  # If it should fall so far that the rules are never reliable.
    before: Score  # On the reviewed items alone.
    after: Score
    review: tuple[float, float]  # The share of all items that goes to review, before and after.
    changed: Indices  # Reviewed items.


@dataclass(frozen=True)
class _Trial:
    values: Tuning
    cost: float
    replayed: Replayed  # Of `_reviewed`.
    score: Score
    review: float  # The share of all items.


def best_threshold(opinions: Opinions, answers: Answers, tuning: Tuning) -> ThresholdChoice | None:
    """The threshold of least cost, if it is clearly better and misses no more reviewed abnormal items.

    Rules can be right in most items, yet wrong wherever they differ from the network. So each threshold is
    also tried with a Kr just under its square, at which the rules are never reliable.
    """
    tried, measured = _trial_runner(opinions, answers, tuning), opinions.measured[0]
    now, kr = tuning.get(THRESHOLD, measured.threshold), tuning.get(KR, measured.kr)
    plain = [{THRESHOLD: each} for each in _THRESHOLDS.tolist()]
    muted = [each | {KR: low} for each in plain if (low := round(each[THRESHOLD] ** 2 - 0.006, 2)) < kr]
    best = before = tried({})
    for choices in (plain, muted):
        safe = [each for each in map(tried, choices) if each.score.missed <= before.score.missed]
        if safe and (least := min(each.cost for each in safe)) <= best.cost - _CLEARLY:
            near = (each for each in safe if each.cost <= least + 0.005)
            best = min(near, key=lambda each: abs(each.values[THRESHOLD] - now))
    if best is before:
        return None
    changed = _reviewed(answers)[best.replayed.flips_from(before.replayed)]
    review = before.review, best.review
    return ThresholdChoice(
        best.values[THRESHOLD], best.values.get(KR), before.score, best.score, review, changed
    )


def harms(opinions: Opinions, answers: Answers, tuning: Tuning, values: Tuning) -> bool:
    """Whether the reviewed items would fare clearly worse with these values."""
    tried = _trial_runner(opinions, answers, tuning)
    return tried(values).cost >= tried({}).cost + _CLEARLY


def _reviewed(answers: Answers) -> Indices:
    return np.union1d(answers.at, answers.abnormal)


def _trial_runner(opinions: Opinions, answers: Answers, tuning: Tuning) -> Callable[[Tuning], _Trial]:
    # C is always right where it has learned the answer, so any threshold would seem safe there.
    """Make a function that tries values on the reviewed items, and on a sample of all."""
    rc, arc = opinions.rc.copy(), opinions.arc.copy()
    for item, then in answers.earlier.items():
        rc[item], arc[item] = then
    items = _reviewed(answers)
    reviewed = replace(opinions, rc=rc, arc=arc).pick(items)
    sample = opinions.pick(np.arange(0, len(opinions), max(1, len(opinions) // _SAMPLED_ITEMS)))
    own = replace(answers, at=items.searchsorted(answers.at), abnormal=items.searchsorted(answers.abnormal))

    def tried(values: Tuning) -> _Trial:
        trial = {**tuning, **values}
        replayed, share = replay(reviewed, trial), float(replay(sample, trial).review.mean())
        cost = _cost_of_errors(replayed, own) + _REVIEW_COST * share
        return _Trial(values, cost, replayed, score(replayed, own), share)

    return tried


def _cost_of_errors(replayed: Replayed, answers: Answers) -> float:
    """The mean cost over classes. Review halves that of a wrong class; a missed abnormal item doubles it."""
    label, review = replayed.label[answers.at], replayed.review[answers.at]
    missed = (answers.label > 0) & (label == 0) & ~review
    cost = (label != answers.label) * np.where(review, 0.5, 1.0) + missed
    totals = np.bincount(answers.label, answers.weight)
    return float(np.mean(np.bincount(answers.label, answers.weight * cost)[totals > 0] / totals[totals > 0]))
