"""Cross-validating a retraining over the verdicts' patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix

from engine.jobs import Job
from engine.learning.adaptation import Adapter, Answers, Lessons
from engine.learning.card import Estimate, Split
from engine.learning.metrics import Predictions, difference, estimate
from engine.learning.splits import Ints, spread_groups
from engine.learning.verdict import SURE_FROM
from engine.workflows.retraining.comparison import Comparison, Side

_FOLDS = 5


@dataclass(frozen=True)
class Trial:
    comparison: Comparison
    predictions: Predictions  # The candidate's.


def unseen_folds(lessons: Lessons, learned_groups: Ints) -> list[Ints]:
    """The items of patients that the active model has not learned from, or none if there is but one.

    `learned_groups` are groups that it has learned from, if only through other images than the reviewed ones.
    """
    seen = np.r_[lessons.groups[np.array(lessons.seen, bool)], learned_groups]
    unseen = np.flatnonzero(~np.isin(lessons.groups, seen))
    count = min(_FOLDS, len(np.unique(lessons.groups[unseen])))
    if count < 2:
        return []
    dealt = spread_groups(lessons.labels[unseen], lessons.groups[unseen], count, 0)
    return [unseen[dealt == fold] for fold in np.unique(dealt)]


def compare(
    job: Job, adapter: Adapter, folds: list[Ints], split: Split, sure_from: float = SURE_FROM
) -> Trial:
    """Cross-validate a candidate against the active model. Each fold is one step of `job`."""
    lessons, answers = adapter.lessons, []
    for fold in folds:
        others = np.setdiff1d(np.arange(len(lessons.labels)), fold)
        answers.append(adapter.fit(job.silent(), others).answers(fold))
        job.step()
    items = np.concatenate(folds)
    labels, groups = lessons.labels[items], lessons.groups[items]
    pooled = Answers(np.vstack([a.probabilities for a in answers]), np.hstack([a.calls for a in answers]))
    before = adapter.active(items)
    active, candidate = (
        Predictions(one.probabilities, labels, groups, split, one.calls) for one in (before, pooled)
    )
    is_abnormal = np.array([name not in lessons.normal for name in lessons.classes])
    comparison = Comparison(
        classes=list(lessons.classes),
        split=split,
        n=len(items),
        groups=len(np.unique(groups)),
        abnormal=int(is_abnormal[labels].sum()) if lessons.normal else None,
        active=_side(active, is_abnormal, _for_review([before], sure_from)),
        candidate=_side(candidate, is_abnormal, _for_review(answers, sure_from)),
        gain=difference(candidate, active, "balanced_accuracy"),
        mended=int(np.sum(candidate.right > active.right)),
        broken=int(np.sum(candidate.right < active.right)),
    )
    return Trial(comparison, candidate)


def _for_review(parts: Sequence[Answers], sure_from: float) -> NDArray[np.bool_] | None:
    sent = [
        part.doubted | (part.probabilities[np.arange(len(part.calls)), part.calls] < sure_from)
        for part in parts
        if part.doubted is not None
    ]
    return np.hstack(sent) if sent else None


def _side(predictions: Predictions, is_abnormal: NDArray[np.bool_], sent: NDArray[np.bool_] | None) -> Side:
    ill, called = is_abnormal[predictions.labels], is_abnormal[predictions.guesses]
    groups, told = predictions.groups, not is_abnormal.all()
    return Side(
        accuracy=_share(predictions.right > 0, groups),
        balanced_accuracy=estimate(predictions, "balanced_accuracy"),
        auc=estimate(predictions, "auc") if "auc" in predictions.samples else None,
        sensitivity=_share(called[ill], groups[ill]) if told and ill.any() else None,
        specificity=_share(~called[~ill], groups[~ill]) if not ill.all() else None,
        missed=int(np.sum(ill & ~called)),
        false_alarms=int(np.sum(~ill & called)),
        confusion=confusion_matrix(
            predictions.labels, predictions.guesses, labels=range(len(is_abnormal))
        ).tolist(),
        for_review=None if sent is None else _share(sent, groups),
        wrong_unflagged=None if sent is None else int(np.sum(~sent & (predictions.right == 0))),
        missed_unflagged=None if sent is None else int(np.sum(ill & ~called & ~sent)),
    )


def _share(hits: NDArray[np.bool_], groups: Ints) -> Estimate:
    """A share with its resampled interval, widened to Wilson's, as a few patients can give no width."""
    calls = hits.astype(np.int64)
    resampled = estimate(Predictions(np.eye(2)[calls], np.ones_like(calls), groups, "group"), "accuracy")
    wilson = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return Estimate(
        value=resampled.value, low=min(resampled.low, wilson.low), high=max(resampled.high, wilson.high)
    )
