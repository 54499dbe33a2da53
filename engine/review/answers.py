"""Experts' verdicts on cells as arrays, how much each stands for, and how a replay fares against them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from engine.cells.fusion import Indices
from engine.cells.reliability import Floats
from engine.review.replay import Flags, Replayed

UNSEEN = -1
"""In place of a finding that the expert neither confirmed nor corrected."""

FEWEST = 10
"""Nothing is estimated from fewer verdicts."""


@dataclass(frozen=True)
class Answers:
    """k verdicts on some of n cells."""

    at: Indices  # Which cells.
    label: Indices
    findings: Indices  # (k, features): places among each feature's values, or `UNSEEN`.
    weight: Floats  # How many cells each stands for in an estimate. All 0 where none can be made.
    representative: bool = True  # False if the weights rest on no random draw.
    # Rc and ARc as they were at the verdict, of each cell that C has since been retrained on.
    earlier: Mapping[int, tuple[int, float]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.at)

    def pick(self, which: Flags) -> Self:
        parts = self.at[which], self.label[which], self.findings[which], self.weight[which]
        return type(self)(*parts, self.representative, self.earlier)


def answers_of(
    cells: int, at: ArrayLike, label: ArrayLike, findings: ArrayLike, random: ArrayLike, hard: ArrayLike
) -> Answers:
    """`random` marks the verdicts on cells drawn at random, and `hard` those that the queue chose as hard.

    A cell that was chosen stands for itself, and the random ones share all the other `cells` between them
    (Horvitz and Thompson's estimator, with two strata). Without enough of those, verdicts that came in
    some other way than from the queue serve, unweighted.
    """
    at, random, hard = np.asarray(at, np.intp), np.asarray(random, bool), np.asarray(hard, bool)
    drawn, whole = int(random.sum()), len(at) == cells
    if whole or drawn >= FEWEST:
        weight = np.where(random, (cells - len(at) + drawn) / max(drawn, 1), 1.0)
    else:
        weight = ~hard * float((~hard).sum() >= FEWEST)
    return Answers(
        at, np.asarray(label, np.intp), np.asarray(findings, np.intp), weight, whole or drawn >= FEWEST
    )


@dataclass(frozen=True)
class Score:
    cells: int
    for_review: int
    reviewed: int
    right: int
    abnormal: int  # Of the reviewed, by the expert.
    missed: int  # Of those, called normal and not sent to review.
    estimate: float | None  # The accuracy on all the cells, where the verdicts allow one.

    @property
    def accuracy(self) -> float | None:
        return self.right / self.reviewed if self.reviewed else None


def score(replayed: Replayed, answers: Answers) -> Score:
    label, review = replayed.label[answers.at], replayed.review[answers.at]
    right, abnormal = label == answers.label, answers.label > 0
    estimable = answers.representative and len(answers) >= FEWEST
    return Score(
        len(replayed.label),
        int(replayed.review.sum()),
        len(answers),
        int(right.sum()),
        int(abnormal.sum()),
        int((abnormal & (label == 0) & ~review).sum()),
        float(np.average(right, weights=answers.weight)) if estimable else None,
    )


def effective_size(weight: Floats) -> float:
    """How many equally weighted verdicts would say as much (Kish)."""
    return float(weight.sum() ** 2 / (weight**2).sum()) if weight.any() else 0.0
