"""Experts' verdicts on items as arrays, how much each stands for, and how a replay fares against them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from engine.reasoning.fusion import Indices
from engine.reasoning.reliability import Floats
from engine.review.replay import Flags, Replayed

UNSEEN = -1
"""In place of a finding that the expert neither confirmed nor corrected."""

FEWEST = 10
"""Nothing is estimated from fewer verdicts."""


@dataclass(frozen=True)
class Answers:
    """Experts' verdicts on k of n items, as arrays."""

    at: Indices  # Which items.
    label: Indices  # The diagnosis, from which rules and networks learn.
    findings: Indices  # (k, features): places among each feature's values, or `UNSEEN`.
    weight: Floats  # How many items each stands for in an estimate. All 0 where none can be made.
    representative: bool  # False if the weights rest on no random draw.
    random: Flags  # Drawn at random, or one of a census.
    independent: Indices  # The label by blind answers, which measures accuracy. -1 if no class covers it.
    learned: Flags  # The model has learned from the item's image, so its networks are not measured on it.
    abnormal: Indices  # Items that experts called abnormal. Some have no class, and so are not in `at`.
    # Rc and ARc as they were at the verdict, of each item that C has since been retrained on.
    earlier: Mapping[int, tuple[int, float]] = field(default_factory=dict)
    patients: Indices | None = None  # A number for each verdict's patient, where limits are to be fitted.

    def __len__(self) -> int:
        return len(self.at)

    @property
    def normal(self) -> Indices:
        """The items that experts called normal."""
        return np.setdiff1d(self.at, self.abnormal)


def answers_of(
    items: int, at: ArrayLike, label: ArrayLike, findings: ArrayLike, random: ArrayLike, hard: ArrayLike
) -> Answers:
    """Weigh verdicts. `random` marks items drawn at random, and `hard` those that the queue chose.

    An item that was chosen stands for itself, and the random ones share all the other `items` between them
    (Horvitz and Thompson's estimator, with two strata). Without enough of those, verdicts that came in
    some other way than from the queue serve, unweighted.
    """
    at, random, hard = np.asarray(at, np.intp), np.asarray(random, bool), np.asarray(hard, bool)
    drawn, whole = int(random.sum()), len(at) == items
    if whole or drawn >= FEWEST:
        weight = np.where(random, (items - len(at) + drawn) / max(drawn, 1), 1.0)
    else:
        weight = ~hard * float((~hard).sum() >= FEWEST)
    label = np.asarray(label, np.intp)
    return Answers(
        at,
        label,
        np.asarray(findings, np.intp),
        weight,
        representative=whole or drawn >= FEWEST,
        random=random | whole,
        independent=label,
        learned=np.zeros(len(at), bool),
        abnormal=at[label > 0],
    )


@dataclass(frozen=True)
class Score:
    """How replayed verdicts compare with the experts'."""

    items: int
    for_review: int  # Flagged by a doubt of their own, whether or not the model has been validated.
    reviewed: int
    right: int
    abnormal: int  # Of the reviewed, by the expert.
    called_normal: int  # Of those, flagged or not.
    missed: int  # Of those, not flagged.
    estimate: float | None  # The accuracy on all the items, where the verdicts allow one.

    @property
    def accuracy(self) -> float | None:
        return self.right / self.reviewed if self.reviewed else None


def score(replayed: Replayed, answers: Answers) -> Score:
    right, unseen = replayed.label[answers.at] == answers.independent, ~answers.learned
    called_normal = replayed.label[answers.abnormal] == 0
    estimable = (answers.random & unseen).sum() >= FEWEST
    return Score(
        len(replayed.label),
        int(replayed.review.sum()),
        len(answers),
        int(right.sum()),
        len(answers.abnormal),
        int(called_normal.sum()),
        int((called_normal & ~replayed.review[answers.abnormal]).sum()),
        float(np.average(right, weights=answers.weight * unseen)) if estimable else None,
    )


def effective_size(weight: Floats) -> float:
    """How many equally weighted verdicts would say as much (Kish)."""
    return float(weight.sum() ** 2 / (weight**2).sum()) if weight.any() else 0.0
