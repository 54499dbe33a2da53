"""The classical baselines, on SupCon-MLP's terms.

Each gets the same inputs, class weights, validation folds and calibration. On those folds it is also tuned.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from engine.jobs import Job
from engine.learning.splits import Floats, Ints
from engine.records.dataset import Dataset
from engine.records.features import fit_scaling
from engine.records.fitting import Answers, calibrate_calls, tuning_loss
from engine.records.settings import RecordsSettings

_TUNING_FOLDS = 5
_NEIGHBOURS = (1, 3, 5, 9, 15, 25)
_TREES = (20, 40, 80)


@dataclass(frozen=True)
class Trial:
    x: Floats
    labels: Ints
    weights: Floats
    asked: Floats  # The rows to score.


# Gives (rows, classes) scores for a trial: one array, or several where one fit serves several settings.
Candidate = Callable[[Trial], list[Floats]]


def _as_logits(scores: Floats) -> Floats:
    return scores if scores.ndim == 2 and scores.shape[1] > 1 else scores.reshape(-1, 1) * [-0.5, 0.5]


def _estimator(model: Any) -> Candidate:
    def scores(trial: Trial) -> list[Floats]:
        model.fit(trial.x, trial.labels, sample_weight=trial.weights)
        if hasattr(model, "staged_decision_function"):
            stages = list(model.staged_decision_function(trial.asked))
            return [_as_logits(stages[trees - 1]) for trees in _TREES]
        if hasattr(model, "decision_function"):
            return [_as_logits(model.decision_function(trial.asked))]
        if hasattr(model, "predict_joint_log_proba"):  # Naive Bayes is absurdly sure; this keeps its order.
            logs = model.predict_joint_log_proba(trial.asked)
            return [np.arcsinh(np.nan_to_num(logs - logs.mean(axis=1, keepdims=True)))]
        return [np.log(model.predict_proba(trial.asked) + 0.02)]

    return scores


def _neighbours(trial: Trial) -> list[Floats]:
    # scikit-learn's classifier takes no class weights.
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS[-1], len(trial.x))).fit(trial.x)
    nearest = search.kneighbors(trial.asked, return_distance=False)
    votes = (np.eye(trial.labels.max() + 1)[trial.labels] * trial.weights[:, None])[nearest]
    tallies = [votes[:, :count].sum(axis=1) for count in _NEIGHBOURS]
    return [np.log(tally / tally.sum(axis=1, keepdims=True) + 0.02) for tally in tallies]


def _candidates(method: str, inputs: int) -> Iterator[Candidate]:
    models: Sequence[Any] = ()
    if method == "knn":
        yield _neighbours
    elif method == "logistic":
        models = [LogisticRegression(C=c, max_iter=1000) for c in (0.01, 0.1, 0.3, 1, 10)]
    elif method == "svm":
        models = [SVC(C=c, gamma=g / inputs) for c, g in product((0.3, 3, 30), (0.1, 0.3, 1))]
    elif method == "bayes":
        models = [GaussianNB(var_smoothing=share) for share in (1e-9, 0.01, 0.3)]
    elif method == "tree":
        models = [
            DecisionTreeClassifier(
                criterion="entropy", max_depth=depth, min_samples_leaf=leaf, random_state=0
            )
            for depth, leaf in ((2, 1), (4, 3), (None, 1), (None, 8))
        ]
    else:
        models = [
            GradientBoostingClassifier(
                n_estimators=_TREES[-1],
                learning_rate=0.15,
                max_depth=depth,
                max_features="sqrt",
                random_state=0,
            )
            for depth in (1, 3)
        ]
    yield from map(_estimator, models)


def predict_fold_by(
    method: str, job: Job, dataset: Dataset, settings: RecordsSettings, learn: Ints, test: Ints
) -> Answers:
    """Tune, fit and apply a baseline: logistic, svm, knn, bayes, tree or boosting."""
    x = fit_scaling(dataset.features, dataset.values[learn])(dataset.values).astype(np.float64)
    labels, weights = dataset.labels, dataset.class_weights(learn, settings)
    folds = dataset.folds(_TUNING_FOLDS, settings.seed, learn)
    held = np.concatenate([check for _, check in folds])

    def trial(rows: Ints, asked: Ints) -> Trial:
        job.check()
        return Trial(x[rows], labels[rows], weights[labels[rows]], x[asked])

    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        tried = [
            (candidate, place, np.concatenate(parts))
            for candidate in _candidates(method, x.shape[1])
            for place, parts in enumerate(zip(*(candidate(trial(*fold)) for fold in folds), strict=True))
        ]
        candidate, place, logits = min(tried, key=lambda one: tuning_loss(one[2], labels[held], weights))
        scores = candidate(trial(learn, test))[place]
    calibration, decision = calibrate_calls(dataset, held, logits, weights, settings)
    probabilities = calibration(scores)
    return probabilities, decision(probabilities)
