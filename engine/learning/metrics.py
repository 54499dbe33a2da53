"""Figures from pooled predictions, with intervals from resampling patients."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from sklearn.metrics import confusion_matrix, f1_score, roc_curve

from engine.learning.card import Estimate, Figures, ModelCard, Split
from engine.learning.false_alarms import FalseAlarms, measure_false_alarms
from engine.learning.splits import Floats, Ints, balanced_weights
from engine.learning.verdict import SURE_FROM

_RESAMPLES = 1000
_ROC_POINTS = 60
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Predictions:
    """A classifier's pooled probabilities, with the items' true labels and patients."""

    probabilities: Floats  # (items, classes)
    labels: Ints
    groups: Ints
    split: Split
    calls: Ints | None = None  # Where an operating threshold decides, and not the likeliest class.

    @cached_property
    def guesses(self) -> Ints:
        return self.probabilities.argmax(axis=1) if self.calls is None else self.calls

    @cached_property
    def right(self) -> Floats:
        return (self.guesses == self.labels).astype(np.float64)

    @cached_property
    def samples(self) -> dict[str, Floats]:
        """Each figure on the data as they are (first), then on each resample.

        The resamples depend only on labels and groups, so those of two models are paired.
        """
        by_patient = balanced_weights(self.labels, self.groups)
        _, groups = np.unique(self.groups, return_inverse=True)
        count, present = groups.max() + 1, np.unique(self.labels)
        ranks = [np.unique(self.probabilities[:, label], return_inverse=True)[1] for label in present]
        rng, rows = np.random.default_rng(0), []
        for turn in range(_RESAMPLES + 1):
            drawn = np.bincount(rng.integers(count, size=count), minlength=count) if turn else np.ones(count)
            times = drawn[groups].astype(np.float64)
            if not np.bincount(self.labels, times)[present].all():
                continue  # This resample lost a class.
            row = {
                "accuracy": np.average(self.right, weights=times),
                "balanced_accuracy": self._mean_recall(times, present),
                "patient_balanced_accuracy": self._mean_recall(times * by_patient, present),
            }
            if len(present) > 1:
                pairs = zip(present, ranks, strict=True)
                row["auc"] = fmean(_auc(rank, self.labels == label, times) for label, rank in pairs)
            rows.append(row)
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _mean_recall(self, weights: Floats, present: Ints) -> float:
        hits = np.bincount(self.labels, weights * self.right)[present]
        return float(np.mean(hits / np.bincount(self.labels, weights)[present]))


def measure(predictions: Predictions, classes: list[str], sure_from: float) -> Figures:
    """Compute the figures. With over two classes, AUC is the mean of each class against the rest."""
    labels, probabilities = predictions.labels, predictions.probabilities
    guesses = predictions.guesses
    confidence = probabilities[np.arange(len(guesses)), guesses]
    sure = confidence >= sure_from
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    groups = len(np.unique(predictions.groups))
    estimates = {name: estimate(predictions, name) for name in predictions.samples}
    return Figures(
        split=predictions.split,
        n=len(labels),
        groups=groups,
        accuracy=estimates["accuracy"],
        balanced_accuracy=estimates["balanced_accuracy"],
        patient_balanced_accuracy=estimates["patient_balanced_accuracy"],
        auc=estimates.get("auc"),
        macro_f1=macro_f1(labels, guesses),
        calibration_error=float(
            np.abs(np.bincount(bins, predictions.right - confidence)).sum() / len(labels)
        ),
        sure_share=float(sure.mean()),
        sure_accuracy=float(predictions.right[sure].mean()) if sure.any() else None,
        confusion=confusion_matrix(labels, guesses, labels=range(len(classes))).tolist(),
        roc={
            name: _roc(labels == label, probabilities[:, label])
            for label, name in enumerate(classes)
            if 0 < np.sum(labels == label) < len(labels)
        },
    )


def estimate(predictions: Predictions, figure: str) -> Estimate:
    return _proportion(predictions.samples[figure], len(np.unique(predictions.groups)))


def difference(one: Predictions, other: Predictions, figure: str) -> Estimate:
    """`one` minus `other`, on the same resamples of the same items."""
    return _estimate(one.samples[figure] - other.samples[figure])


def false_alarms_of(card: ModelCard, held_out: Predictions | None) -> FalseAlarms | None:
    if held_out is None or card.positive is None:
        return None
    positive = card.classes.index(card.positive)
    return measure_false_alarms(held_out.probabilities, held_out.labels, held_out.groups, positive, SURE_FROM)


def macro_f1(labels: Ints, guesses: Ints) -> float:
    return float(f1_score(labels, guesses, average="macro", zero_division=0))


def _estimate(samples: Floats) -> Estimate:
    low, high = np.quantile(samples, [0.025, 0.975])
    return Estimate(value=float(samples[0]), low=float(low), high=float(high))


def _proportion(samples: Floats, groups: int) -> Estimate:
    """Estimate a share. Where resampling finds no spread, the exact binomial bound is used."""
    found, bound = _estimate(samples), 0.025 ** (1 / groups)
    if found.low == 1:
        return found.model_copy(update={"low": bound})
    return found.model_copy(update={"high": 1 - bound}) if found.high == 0 else found


def _auc(ranks: Ints, positive: Ints, weights: Floats) -> float:
    # Ranked once, this is a hundred times quicker a resample than scikit-learn's, which the tests compare.
    ups, downs = np.bincount(ranks, weights * positive), np.bincount(ranks, weights * ~positive)
    return float(ups @ (np.cumsum(downs) - downs / 2) / (ups.sum() * downs.sum()))


def _roc(positive: Ints, scores: Floats) -> list[tuple[float, float]]:
    false, true, _ = roc_curve(positive, scores)
    kept = np.unique(np.linspace(0, len(false) - 1, _ROC_POINTS).round().astype(int))
    return [(round(float(false[i]), 4), round(float(true[i]), 4)) for i in kept]
