"""Folds that never split a patient, and weights that keep a large patient from outvoting the rest."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


def fewest_groups(labels: Ints, groups: Ints) -> int:
    """The number of groups in the class that has fewest."""
    return min(len(np.unique(groups[labels == label])) for label in np.unique(labels))


def deal_folds(labels: Ints, groups: Ints, count: int, seed: int) -> Ints:
    """The fold of each item. A group stays together, and each class is spread as evenly as it can be.

    There are fewer than `count` folds if a class has fewer groups.
    """
    return spread_groups(labels, groups, min(count, fewest_groups(labels, groups)), seed)


def spread_groups(labels: Ints, groups: Ints, count: int, seed: int) -> Ints:
    """As `deal_folds`, but a fold may lack a class."""
    _, groups = np.unique(groups, return_inverse=True)
    held = np.zeros((groups.max() + 1, labels.max() + 1), np.int64)
    np.add.at(held, (groups, labels), 1)
    order = np.random.default_rng(seed).permutation(len(held))
    order = order[np.argsort(-held[order].sum(axis=1), kind="stable")]

    items = np.zeros((count, held.shape[1]), np.int64)
    members = np.zeros_like(items)
    fold_of = np.empty(len(held), np.int64)
    for group in order:
        has = held[group] > 0
        fold = np.lexsort((items.sum(axis=1), items[:, has].sum(axis=1), members[:, has].sum(axis=1)))[0]
        fold_of[group] = fold
        items[fold] += held[group]
        members[fold] += has
    return fold_of[groups]


def balanced_weights(labels: Ints, groups: Ints, evenness: float = 1.0) -> Floats:
    """Weights that sum to 1, equally over the classes.

    Within a class, `evenness` 1 gives every group the same weight, and 0 every item.
    """
    _, cell, sizes = np.unique(groups * (labels.max() + 1) + labels, return_inverse=True, return_counts=True)
    weights = sizes[cell].astype(np.float64) ** -evenness
    weights /= np.bincount(labels, weights)[labels]
    return weights / weights.sum()
