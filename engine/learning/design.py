"""The design of an experiment: each item's class, group and test fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.errors import EvidiaError
from engine.learning.card import Split
from engine.learning.metrics import Predictions
from engine.learning.splits import Floats, Ints, deal_folds, fewest_groups

# One group of a class to test on, one to validate on, and one to learn from.
LEAST_GROUPS = 3

_FOLDS = 5


@dataclass(frozen=True)
class Design:
    classes: list[str]
    labels: Ints
    groups: Ints  # Patients, as far as they are known. Weights and intervals go by these.
    units: Ints  # What no split may cut: `groups`, unless the split is by image.
    folds: Ints
    split: Split

    def tests(self) -> Iterator[tuple[Ints, Ints]]:
        """For each fold: the items to learn from, and the items to test on."""
        for fold in np.unique(self.folds):
            yield np.flatnonzero(self.folds != fold), np.flatnonzero(self.folds == fold)

    def validations(self, items: Ints, count: int, seed: int) -> list[tuple[Ints, Ints]]:
        """Up to `count` splits of `items` into training and validation. No item validates twice."""
        folds = deal_folds(self.labels[items], self.units[items], count if count > 1 else _FOLDS, seed)
        return [(items[folds != fold], items[folds == fold]) for fold in np.unique(folds)[:count]]

    def predictions(self, probabilities: Floats) -> Predictions:
        return Predictions(probabilities, self.labels, self.groups, self.split)

    def by_image(self, images: Ints) -> "Design":
        """The same items with patients on both sides of every split."""
        return replace(self, units=images, folds=deal_folds(self.labels, images, _FOLDS, 0), split="image")


def make_design(
    name: str, classes: list[str], labels: Ints, groups: Ints, split: Split, folds: Sequence[int | None]
) -> Design:
    """Use the stated `folds` if every item has one, and otherwise deal them with a fixed seed."""
    if len(set(folds) - {None}) < 2 or None in folds:
        return Design(classes, labels, groups, groups, deal_folds(labels, groups, _FOLDS, 0), split)
    design = Design(classes, labels, groups, groups, np.array(folds, np.int64), split)
    for learn, test in design.tests():
        fold = design.folds[test[0]]
        if np.isin(groups[test], groups[learn]).any():
            raise EvidiaError(
                f"{name}: fold {fold} shares a patient, a group or an identical image with another fold. "
                "Mend the fold column, or remove it to have folds dealt."
            )
        if len(np.unique(labels[learn])) < len(classes) or fewest_groups(labels[learn], groups[learn]) < 2:
            raise EvidiaError(
                f"{name}: without fold {fold}, too little of one class is left to learn from. "
                "Remove the fold column to have folds dealt."
            )
    return design
