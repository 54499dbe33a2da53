"""The design and the results of a comparison: methods, and what they are given to learn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from engine.learning.card import Estimate, Figures
from engine.learning.splits import Ints

# Key: the name in tables, and how a network's settings differ. The classical methods have none.
METHODS: dict[str, tuple[str, dict[str, Any] | None]] = {
    "supcon": ("SupCon-MLP", {}),
    "ablation": ("Masked MLP, α = 0", {"alpha": 0.0}),
    "mlp": ("Plain MLP", {"alpha": 0.0, "masking": 0.0, "noise": 0.0, "dropout": 0.5}),
    "logistic": ("Logistic regression", None),
    "svm": ("SVM", None),
    "knn": ("k-NN", None),
    "bayes": ("Naive Bayes", None),
    "tree": ("Decision tree", None),
    "boosting": ("Gradient boosting", None),
}
ALPHAS = (0.0, 0.1, 0.5, 1.0, 2.0, 5.0)
FOLDS = 5
LEAST_KEPT = 5  # Of a thinned class.


@dataclass(frozen=True)
class Scenario:
    """How the training folds are thinned. Test folds never are."""

    name: str
    each: int | None = None  # Rows of every class.
    ratio: int | None = None  # Rows of the other classes to one of the rare class.

    def kept(self, labels: Ints, rare: int) -> dict[int, int]:
        """How many rows stay, for each class that is thinned."""
        if self.ratio:
            return {rare: round(int(np.sum(labels != rare)) / self.ratio)}
        return dict.fromkeys(np.unique(labels).tolist(), self.each) if self.each else {}

    def thin(self, rows: Ints, labels: Ints, groups: Ints, rare: int, rng: np.random.Generator) -> Ints:
        """The `rows` that are left to learn from. A thinned class keeps at most one row of a patient."""
        for label, count in self.kept(labels[rows], rare).items():
            own = rng.permutation(rows[labels[rows] == label])
            firsts = np.sort(np.unique(groups[own], return_index=True)[1])
            rows = np.union1d(rows[labels[rows] != label], own[firsts[:count]])
        return rows


SCENARIOS = (
    Scenario("all labels"),
    Scenario("10 labels a class", each=10),
    Scenario("1:10", ratio=10),
    Scenario("1:20", ratio=20),
)


class Score(BaseModel):
    """One method in one scenario. `figures` pool all repeats, so their n is rows times repeats."""

    scenario: str
    method: str
    training_rows: int
    figures: Figures
    # This method minus the scenario's first, on paired resamples of patients.
    accuracy_difference: Estimate | None
    balanced_accuracy_difference: Estimate | None
    auc_difference: Estimate | None


class AlphaPoint(BaseModel):
    alpha: float
    figures: Figures


class Study(BaseModel):
    format: int = 1
    data: str
    rows: int
    repeats: int
    classes: list[str]
    positive: str | None
    settings: dict[str, Any]
    scores: list[Score]
    sweep: list[AlphaPoint]
    notes: list[str]

    def by_scenario(self) -> dict[str, list[Score]]:
        names = dict.fromkeys(score.scenario for score in self.scores)
        return {name: [score for score in self.scores if score.scenario == name] for name in names}

    def winners(self) -> list[str]:
        """A sentence for each scenario: who leads, and whether that is more than chance."""
        return [_winner(name, scores) for name, scores in self.by_scenario().items() if len(scores) > 1]


def _winner(scenario: str, scores: list[Score]) -> str:
    first, rival = scores[0], max(scores[1:], key=lambda score: score.figures.balanced_accuracy.value)
    gap = rival.balanced_accuracy_difference
    assert gap is not None
    leader, other = (rival, first) if gap.value > 0 else (first, rival)
    chance = "within chance" if gap.low <= 0 <= gap.high else "more than chance"
    return (
        f"With {scenario}, {leader.method} leads in balanced accuracy, {100 * abs(gap.value):.1f} points "
        f"ahead of {other.method}, which is {chance}."
    )
