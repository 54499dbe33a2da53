"""Why a row got its verdict: what each feature added, and the known cases most like it."""

from dataclasses import dataclass

import numpy as np

from engine.learning.splits import Floats
from engine.records.classifier import ROWS_AT_ONCE, Classifier
from engine.records.model import RecordsModel

_ROWS_TRIED = 2000  # Partly revealed copies of the row, for its Shapley values.
_SIMILAR = 8


@dataclass(frozen=True)
class Similar:
    case: int  # Among the model's known cases.
    name: str
    label: str
    distance: float  # In the embedding, as a share of the known cases' usual distance from their centre.
    same: bool  # It has this row's very values, so the model has learned from this row.


@dataclass(frozen=True)
class Explanation:
    towards: int  # The class whose log-odds are shared out: the positive one of two, else the one called.
    values: Floats
    start: float  # The log-odds of a row with nothing measured.
    contributions: Floats  # For each feature. With `start`, they add up to this row's log-odds.
    similar: tuple[Similar, ...]
    place: tuple[float, float]  # On the model's map.

    @property
    def strongest(self) -> list[int]:
        """The features, by the size of their contributions."""
        return np.argsort(-np.abs(self.contributions), kind="stable").tolist()


def explain_row(model: RecordsModel, values: Floats) -> Explanation:
    classifier, card, known = model.classifier, model.folder.card, model.known
    towards = int(classifier.decision(classifier.probabilities(values[None]))[0])
    if card.positive and len(card.classes) == 2:
        towards = card.classes.index(card.positive)
    start, contributions = shapley_values(classifier, values, towards)

    embedding = classifier.embed(values[None])
    usual = np.sqrt(model.embeddings.var(axis=0).sum()) + 1e-9 if known.names else 1.0
    distances = np.linalg.norm(model.embeddings - embedding, axis=1) / usual
    similar = tuple(
        Similar(
            int(case),
            known.names[case],
            card.classes[known.labels[case]],
            float(distances[case]),
            np.array_equal(known.values[case], values, equal_nan=True),
        )
        for case in np.argsort(distances, kind="stable")[:_SIMILAR]
    )
    x, y = model.on_map(embedding)[0].tolist()
    return Explanation(towards, values, start, contributions, similar, (x, y))


def shapley_values(classifier: Classifier, values: Floats, towards: int) -> tuple[float, Floats]:
    """Reveal the features one by one, in many orders, and average what each adds to the log-odds.

    Training hides features in the same way, so partly hidden rows are not new to the network.
    """
    count, inputs = len(values), classifier.scaling(values[None])
    rng = np.random.default_rng(0)
    turns = np.array([rng.permutation(count) for _ in range(max(1, _ROWS_TRIED // (2 * count)))])
    turns = np.vstack([turns, count - 1 - turns])  # Each order with its reverse, which halves the error.
    shown = turns[:, None, classifier.scaling.owners] < np.arange(count + 1)[:, None]
    rows = (inputs * shown).reshape(-1, inputs.shape[1])
    logits = np.vstack(
        [classifier.logits(rows[i : i + ROWS_AT_ONCE]) for i in range(0, len(rows), ROWS_AT_ONCE)]
    )
    odds = logits[:, towards] - np.logaddexp.reduce(np.delete(logits, towards, axis=1), axis=1)
    gains = np.diff(odds.reshape(len(turns), count + 1), axis=1)
    return float(odds[0]), np.take_along_axis(gains, turns, axis=1).mean(axis=0)


def level_shares(model: RecordsModel, feature: int, level: float) -> Floats:
    """For each class, the share of its known cases that have this level of a category."""
    return np.zeros(len(model.classes)) if np.isnan(level) else model.shares[feature, :, int(level)]
