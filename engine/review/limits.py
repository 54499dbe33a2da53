"""Fitting the limits of measured findings to experts' verdicts.

A limit is proposed only if fitting it helps on patients whose verdicts had no say in it.
"""

from collections.abc import Iterator

import numpy as np

from engine.reasoning.decision import NO_RULE
from engine.reasoning.fusion import Indices
from engine.reasoning.reliability import Floats
from engine.reasoning.tuning import TunableParameter, Tuning, limit_parameters
from engine.review.answers import FEWEST, UNSEEN, Answers, score
from engine.review.proposal import Proposal, SetValue
from engine.review.replay import Opinions, replay

_FEWEST_PATIENTS = 3
_CANDIDATES = np.linspace(0, 1, 21)  # Quantiles of the reviewed items' values.
_CLEARLY = 0.05  # The least fall in the share of errors, with each class counting alike.


def on_limits(opinions: Opinions, answers: Answers, tuning: Tuning, notes: list[str]) -> Iterator[Proposal]:
    """Limits that fit the findings that experts gave or, failing that, the one that most helps the rules."""
    if answers.patients is None or not opinions.limits:
        return
    if len(set(answers.patients.tolist())) < _FEWEST_PATIENTS:
        notes.append(f"A limit is fitted only to verdicts on {_FEWEST_PATIENTS} or more patients or images.")
        return
    limits = limit_parameters(opinions.knowledge.schema)
    fitted = {each: found for each in limits if (found := _fitted(opinions, answers, tuning, each))}
    vouched = [proposal for each, (_, proposal) in fitted.items() if _is_vouched_for(answers, each)]
    # Limits that each mend the same verdicts would overshoot together.
    yield from vouched or [proposal for _, proposal in sorted(fitted.values(), key=lambda one: -one[0])[:1]]


def _is_vouched_for(answers: Answers, parameter: TunableParameter) -> bool:
    said = answers.findings[answers.weight > 0, parameter.at]
    return bool((said != UNSEEN).sum() >= FEWEST and len(set(said[said != UNSEEN].tolist())) > 1)


def _fitted(
    opinions: Opinions, answers: Answers, tuning: Tuning, parameter: TunableParameter
) -> tuple[float, Proposal] | None:
    """The proposal for one limit, with the fall in errors that it gave on held-out patients."""
    feature, was, reviewed = parameter.feature, opinions.limits[parameter.at], opinions.pick(answers.at)
    assert feature and feature.measure and was is not None and answers.patients is not None
    values = reviewed.measurements[:, opinions.knowledge.schema.measurements.index(feature.measure)]
    vouched = _is_vouched_for(answers, parameter)
    truth = answers.findings[:, parameter.at] if vouched else answers.label
    counted = np.isfinite(values) & (truth != UNSEEN) & (answers.weight > 0)
    if counted.sum() < FEWEST or len(set(truth[counted].tolist())) < 2:
        return None
    # The nearest first, so that a tie leaves the limit where it is.
    rounded = {round(float(f"{each:.3g}"), 2) for each in np.quantile(values[counted], _CANDIDATES)}
    candidates = sorted({was, *rounded}, key=lambda each: abs(each - was))
    tried = [reviewed.with_limits({**tuning, parameter.key: each}) for each in candidates]
    given = np.array([each.findings[:, parameter.at] if vouched else each.rr for each in tried])[:, counted]
    truth, weight = truth[counted], answers.weight[counted]
    errors = np.where(given == NO_RULE, 0.5, given != truth) * weight / np.bincount(truth, weight)[truth] / 2
    best, gain = int(errors.sum(axis=1).round(9).argmin()), _held_out_gain(errors, answers.patients[counted])
    value = candidates[best]
    if not best or gain < _CLEARLY:
        return None
    before, after = (
        score(replay(opinions, each), answers) for each in (tuning, {**tuning, parameter.key: value})
    )
    if after.missed > before.missed or after.called_normal > before.called_normal:
        return None
    right, what = (
        (given == truth).sum(axis=1),
        "the finding is the experts'" if vouched else "the rules are right",
    )
    evidence = (
        f"With a limit of {value:g}, {what} in {right[best]} of {len(truth)} reviewed {opinions.noun}s "
        f"({right[0]} at {was:g}), and no more abnormal ones are called normal. Fitted without each patient "
        f"in turn, it lowered the errors on that patient by {100 * gain:.0f} points"
    )
    title = f"{'Raise' if value > was else 'Lower'} the {parameter.wording} from {was:g} to {value:g}"
    items = tuple(answers.at[counted][given[best] != given[0]].tolist())
    return gain, Proposal(parameter.name, title, evidence, SetValue(parameter, value), len(truth), items)


def _held_out_gain(errors: Floats, patients: Indices) -> float:
    """The fall in `errors` (candidates, verdicts) from the first, if other patients choose for each one."""
    places = np.unique(patients, return_inverse=True)[1]
    own = np.array([np.bincount(places, each) for each in errors])
    chosen = (own.sum(axis=1, keepdims=True) - own).round(9).argmin(axis=0)
    return float(own[0].sum() - own[chosen, np.arange(own.shape[1])].sum())
