"""Fitting and cross-validating SupCon-MLP. A test fold has no say in scaling, calibration or threshold."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.calibration import Calibration, calibrate
from engine.learning.card import Epoch, Figures
from engine.learning.metrics import Predictions, measure
from engine.learning.splits import Floats, Ints
from engine.learning.verdict import SURE_FROM
from engine.records.classifier import Classifier, Decision, threshold_for
from engine.records.dataset import Dataset, Fold
from engine.records.features import fit_scaling
from engine.records.network import Array, Networks, cross_entropy
from engine.records.settings import RecordsSettings

Answers = tuple[Floats, Ints]  # Probabilities and calls.

# Batches in an epoch: a few rows still make enough steps, and many need not all be seen each time.
_LEAST_BATCHES, _MOST_BATCHES = 8, 400
_MOST_POINTS = 100
_MOST_ON_CURVE = 2000  # Validation rows behind a point of the curve.
_MOST_IN_FULL_BATCH = 4000  # The loss compares every pair of views.


def fit(
    job: Job, dataset: Dataset, rows: Ints, settings: RecordsSettings, emphasis: Floats | None = None
) -> tuple[Classifier, list[Epoch]]:
    """Train a classifier. Each network holds out other patients, whose pooled predictions calibrate it.

    With `emphasis`, each row is drawn that many times as often.
    """
    scaling = fit_scaling(dataset.features, dataset.values[rows])
    weights, labels = dataset.class_weights(rows, settings), dataset.labels
    chances = weights[labels] * (1 if emphasis is None else emphasis)
    examples = Examples(scaling(dataset.values), scaling.owners, labels, len(weights), chances)
    splits = _validations(dataset, rows, settings)
    checks = [check for _, check in splits]
    held, tried = np.concatenate(checks), []
    for strength in settings.strengths:
        networks, curve = _train_networks(job, examples, splits, settings.softened(strength))
        logits = np.concatenate(_held_out_logits(networks, examples.inputs, checks)).astype(np.float64)
        tried.append((tuning_loss(logits, labels[held], weights), logits, networks, curve))
    _, logits, networks, curve = min(tried, key=lambda one: one[0])

    calibration, decision = calibrate_calls(dataset, held, logits, weights, settings)
    networks.head.weight[:] *= calibration.scale
    networks.head.bias[:] = calibration.scale * networks.head.bias + calibration.offsets
    return Classifier(scaling, networks, decision), curve


def tuning_loss(logits: Floats, labels: Ints, weights: Floats) -> float:
    """What every method's settings are chosen by: held-out cross-entropy after calibration."""
    shares = weights[labels] / weights[labels].sum()
    probabilities = calibrate(logits, labels, shares)(logits)
    return -float(shares @ np.log(probabilities[np.arange(len(labels)), labels] + 1e-12))


def calibrate_calls(
    dataset: Dataset, rows: Ints, logits: Floats, weights: Floats, settings: RecordsSettings
) -> tuple[Calibration, Decision]:
    """The calibration and the decision rule, from the held-out `logits` of `rows`.

    The probabilities are for classes as common as in training.
    """
    labels = dataset.labels[rows]
    even = calibrate(logits, labels, weights[labels] / weights[labels].sum())
    calibration = Calibration(even.scale, even.offsets - np.log(weights))
    if settings.sensitivity is None or dataset.positive is None:
        return calibration, Decision(weights)
    positive = dataset.classes.index(dataset.positive)
    positives = calibration(logits)[labels == positive, positive]
    return calibration, Decision(weights, positive, threshold_for(positives, settings.sensitivity))


def predict_fold(job: Job, dataset: Dataset, settings: RecordsSettings, learn: Ints, test: Ints) -> Answers:
    """Train on the `learn` rows, and predict the `test` rows."""
    classifier, _ = fit(job, dataset, learn, settings)
    probabilities = classifier.probabilities(dataset.values[test])
    return probabilities, classifier.decision(probabilities)


def cross_validate(
    dataset: Dataset, folds: Iterable[Fold], predict: Callable[[Ints, Ints], Answers]
) -> Predictions:
    """The predictions of all folds together. Repeats of a row share its group, so intervals stay honest."""
    tests, answers = zip(*((test, predict(learn, test)) for learn, test in folds), strict=True)
    rows, (probabilities, calls) = np.concatenate(tests), map(np.concatenate, zip(*answers, strict=True))
    return Predictions(probabilities, dataset.labels[rows], dataset.groups[rows], dataset.split, calls)


def measure_on_folds(job: Job, dataset: Dataset, folds: Iterable[Fold], settings: RecordsSettings) -> Figures:
    pooled = cross_validate(dataset, folds, partial(predict_fold, job, dataset, settings))
    return measure(pooled, dataset.classes, SURE_FROM)


def _validations(dataset: Dataset, rows: Ints, settings: RecordsSettings) -> list[Fold]:
    if settings.networks > 1:
        return dataset.folds(settings.networks, settings.seed, rows)
    ninths = dataset.folds(9, settings.seed, rows)
    check = np.concatenate([test for _, test in ninths[: 2 if len(ninths) > 4 else 1]])
    return [(np.setdiff1d(rows, check), check)]


@dataclass(frozen=True)
class Examples:
    inputs: Array  # (rows, inputs), in which 0 stands for an unknown value.
    owners: Ints  # The feature behind each input; a category has an input for each level.
    labels: Ints
    classes: int
    weights: Floats  # How likely each row is to be drawn.


def make_views(inputs: Array, owners: Ints, settings: RecordsSettings, rng: np.random.Generator) -> Array:
    """Hide each feature of each row with the chance `masking`. Hidden is the same as missing."""
    if settings.noise:
        # Uniform noise with this deviation does as well as normal noise, and is drawn far faster.
        inputs = inputs + (rng.random(inputs.shape, np.float32) - 0.5) * (settings.noise * math.sqrt(12))
    shown = rng.random((*inputs.shape[:-1], owners[-1] + 1), np.float32) >= settings.masking
    return inputs * shown[..., owners]


def _train_networks(
    job: Job, examples: Examples, splits: Sequence[tuple[Ints, Ints]], settings: RecordsSettings
) -> tuple[Networks, list[Epoch]]:
    """Train a network for each pair of training and validation rows, on two masked views of each record.

    Each epoch is a step of `job`. The curve's points, which are also emitted, are means over the networks.
    Both of its losses are cross-entropy: L_sup has a floor near log(views) that would dwarf them.
    """
    rng = np.random.default_rng(settings.seed)
    networks = Networks.new(len(splits), examples.inputs.shape[1], examples.classes, settings, rng)
    gradient, adam = networks.like(np.zeros_like(networks.values)), _Adam(networks.values)
    targets = np.eye(examples.classes, dtype=np.float32)[examples.labels]
    checks = [rng.permutation(check)[:_MOST_ON_CURVE] for _, check in splits]
    best, lowest, curve = networks.values.copy(), np.full(len(splits), np.inf), []
    for epoch in range(settings.epochs):
        batches, losses = _batches(examples, [learn for learn, _ in splits], settings, rng), []
        for number, rows in enumerate(batches):
            twice = np.hstack([rows, rows])
            views = make_views(examples.inputs[twice], examples.owners, settings, rng)
            kept = _dropout((2, *twice.shape, settings.width), settings.dropout, rng)
            losses.append(networks.backward(views, targets[twice], kept, gradient))
            done = (epoch + number / len(batches)) / settings.epochs
            rate = settings.learning_rate * ((1 + math.cos(math.pi * done)) / 2 if settings.anneal else 1)
            adam.step(gradient.values, rate, settings.weight_decay)
            job.check()
        if not np.isfinite(networks.values).all():
            raise EvidiaError("Training diverged. Lower the learning rate and try again.")
        logits = _held_out_logits(networks, examples.inputs, checks)
        errors = np.array(
            [
                cross_entropy(one[None], targets[None, rows])[0][0]
                for one, rows in zip(logits, checks, strict=True)
            ]
        )
        better = (errors <= lowest) | settings.anneal
        best[better], lowest[better] = networks.values[better], errors[better]
        if epoch % (settings.epochs // _MOST_POINTS + 1) == 0:
            called, truth = np.concatenate(logits).argmax(axis=1), examples.labels[np.concatenate(checks)]
            curve.append(_point(epoch + 1, float(np.mean(losses)), float(errors.mean()), called, truth))
            job.emit(curve[-1])
        job.step()
    return networks.like(best), curve


def _held_out_logits(networks: Networks, inputs: Array, checks: Sequence[Ints]) -> list[Array]:
    """Each network's logits for its own validation rows."""
    longest = max(map(len, checks))
    logits = networks.logits(inputs[np.array([np.resize(rows, longest) for rows in checks])])
    return [one[: len(rows)] for one, rows in zip(logits, checks, strict=True)]


def _batches(
    examples: Examples, learns: Sequence[Ints], settings: RecordsSettings, rng: np.random.Generator
) -> Ints:
    """The rows of one epoch: (batches, networks, rows)."""
    most = max(map(len, learns))
    if settings.batch_size is None:
        if most > _MOST_IN_FULL_BATCH:
            raise EvidiaError(
                f"The paper preset compares every pair of rows, so it learns from at most "
                f"{_MOST_IN_FULL_BATCH:,} at once. Use the default preset."
            )
        return np.array([[np.resize(rows, most) for rows in learns]])
    count = min(max(most // settings.batch_size, _LEAST_BATCHES), _MOST_BATCHES)
    drawn = [
        rng.choice(
            rows, (count, settings.batch_size), p=examples.weights[rows] / examples.weights[rows].sum()
        )
        for rows in learns
    ]
    return np.stack(drawn, axis=1)


def _dropout(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> Array:
    # A byte a unit is fine enough, and a quarter of the random bits.
    dropped, size = round(256 * share), math.prod(shape)
    draws = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(shape)
    return (draws >= dropped) * np.float32(256 / (256 - dropped))


def _point(epoch: int, loss: float, validation_loss: float, called: Ints, truth: Ints) -> Epoch:
    size = max(called.max(), truth.max()) + 1
    hits = np.bincount(truth[called == truth], minlength=size)
    both = np.bincount(truth, minlength=size) + np.bincount(called, minlength=size)
    return Epoch(
        network=0,
        epoch=epoch,
        training_loss=round(loss, 4),
        validation_loss=round(validation_loss, 4),
        micro_f1=round(float(hits.sum() / len(truth)), 4),
        macro_f1=round(float(np.mean(2 * hits[both > 0] / both[both > 0])), 4),
    )


class _Adam:
    """Adam with decoupled weight decay, and its usual constants. It changes `values` in place."""

    def __init__(self, values: Array) -> None:
        self._values, self._steps = values, 0
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: Array, rate: float, decay: float) -> None:
        self._steps += 1
        # The added constant keeps a dead unit's mean from sinking into slow subnormal numbers.
        self._mean += 0.1 * (gradient + 1e-18 - self._mean)
        self._square += 0.001 * (gradient * gradient - self._square)
        spread = np.sqrt(self._square / (1 - 0.999**self._steps)) + 1e-8
        self._values *= 1 - rate * decay
        self._values -= rate / (1 - 0.9**self._steps) * self._mean / spread
