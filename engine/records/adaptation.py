"""Retraining SupCon-MLP from verdicts.

The networks train in a second, and a model's folder holds the rows that it learned from. So they are
trained afresh on those and the reviewed rows together: nothing is forgotten, and a verdict that was
withdrawn has no say any more.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.adaptation import Answers, Lessons, source_numbers
from engine.learning.splits import Floats, Ints, fewest_groups
from engine.records.classifier import Classifier
from engine.records.dataset import Dataset
from engine.records.fitting import fit
from engine.records.judging import has_doubtful_values
from engine.records.model import (
    RecordsModel,
    TrainingRows,
    all_id_digests,
    id_digests,
    pack,
    row_hashes,
    why_not_adaptable,
)

# Reviewed rows are drawn as often as all the others together, but no one of them more than this many
# times as often as another row.
_MOST_EMPHASIS = 5.0


@dataclass(frozen=True)
class RowLesson:
    """A reviewed row to learn from."""

    name: str  # As explanations cite it.
    id: str | None
    source: str  # A digest that names its table.
    values: Floats
    label: str
    group: int
    keys: frozenset[str] = frozenset()  # Of all its ids.


@dataclass(frozen=True)
class Retrained:
    classifier: Classifier
    known: TrainingRows
    reviewed: Floats  # The values of every lesson.

    def answers(self, items: Ints) -> Answers:
        return _answers(self.classifier, self.reviewed[items])

    def weights(self) -> dict[str, NDArray]:
        return pack(self.classifier, self.known)[1]

    def card_changes(self) -> dict[str, Any]:
        return {"settings": pack(self.classifier, self.known)[0]}


class RecordsAdapter:
    """Retrains a model on its own rows and the reviewed ones."""

    def __init__(self, model: RecordsModel, rows: Sequence[RowLesson], at_hand: Collection[str]) -> None:
        """`rows` replace all that the model remembers of the tables `at_hand`, which are digests."""
        card = model.folder.card
        if cause := why_not_adaptable(model.folder):
            raise EvidiaError(cause)
        self._model, self._rows = model, rows
        self._values = np.array([row.values for row in rows]).reshape(len(rows), len(model.features))
        self._old = model.rows.part(np.flatnonzero(~np.isin(model.rows.sources, source_numbers(at_hand))))
        self._old_hashes, self._ids = row_hashes(self._old.values), id_digests(row.id for row in rows)
        hashes, learned = row_hashes(self._values), set(card.training_hashes)
        self.lessons = Lessons(
            card.classes,
            [name for name in card.classes if card.positive and name != card.positive],
            np.array([card.classes.index(row.label) for row in rows], np.int64),
            np.array([row.group for row in rows], np.int64),
            hashes,
            [digest in learned for digest in hashes],
        )

    def active(self, items: Ints) -> Answers:
        return _answers(self._model.classifier, self._values[items])

    def fit(self, job: Job, items: Ints) -> Retrained:
        model, lessons, old = self._model, self.lessons, self._without_judged(items)
        nameless = np.where(old.ids, 0, np.arange(len(old.ids), dtype=np.uint64))
        patients = np.unique(np.c_[old.sources, old.ids, nameless], axis=0, return_inverse=True)[1]
        dataset = Dataset(
            model.folder.name,
            model.features,
            np.vstack([old.values, self._values[items]]),
            model.classes,
            model.folder.card.positive,
            np.r_[old.labels, lessons.labels[items]],
            np.r_[patients, len(patients) + lessons.groups[items]],
            "patient",
            old.names + [self._rows[item].name for item in items],
        )
        if len(set(dataset.labels)) < len(model.classes) or fewest_groups(dataset.labels, dataset.groups) < 2:
            raise EvidiaError(
                "With these verdicts, a class of the model is left with fewer than two patients."
            )
        sources = np.r_[old.sources, source_numbers(self._rows[item].source for item in items)]
        original, reviewed = np.flatnonzero(sources == 0), np.flatnonzero(sources)
        emphasis = np.where(sources, np.clip(len(original) / len(reviewed), 1, _MOST_EMPHASIS), 1)
        settings = model.classifier.networks.settings
        classifier, _ = fit(job.silent(), dataset, np.arange(len(sources)), settings, emphasis)
        parts = old.all_ids, all_id_digests([self._rows[item].keys for item in items])
        width = max(part.shape[1] for part in parts)
        all_ids = np.vstack([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])
        ids = np.r_[old.ids, self._ids[items]]
        rows = TrainingRows(dataset.names, dataset.values, dataset.labels, ids, sources, all_ids)
        return Retrained(classifier, rows, self._values)

    def _without_judged(self, items: Ints) -> TrainingRows:
        """The model's own rows, less those that a verdict relabels. Rows that only look alike stay."""
        judged = {(self.lessons.hashes[item], self._ids[item]) for item in items}
        alike = Counter(self._old_hashes)
        lone = {digest for digest, _ in judged if alike[digest] == 1}
        pairs = zip(self._old_hashes, self._old.ids, strict=True)
        stays = [digest not in lone and not (id_ and (digest, id_) in judged) for digest, id_ in pairs]
        return self._old.part(np.flatnonzero(stays))


def _answers(classifier: Classifier, values: Floats) -> Answers:
    probabilities = classifier.probabilities(values)
    doubted = has_doubtful_values(classifier.scaling.far(values), np.isnan(values))
    return Answers(probabilities, classifier.decision(probabilities), doubted)
