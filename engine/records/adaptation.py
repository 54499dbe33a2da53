"""Retraining SupCon-MLP from verdicts.

The networks train in a second, and a model's folder holds the rows that it learned from. So they are
trained afresh on those and the reviewed rows together: nothing is forgotten, and a verdict that was
withdrawn has no say any more.
"""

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
from engine.records.fitting import Dataset, fit
from engine.records.judging import beyond
from engine.records.model import MOST_KNOWN, Known, RecordsModel, pack, row_hashes, why_not_adaptable

_SOURCES = "rehearsal.sources"  # For each known case, the table in which it was reviewed, or 0.
# Reviewed rows are drawn as often as all the others together, but no one of them more than this many
# times as often as another row.
_MOST_EMPHASIS = 5.0


@dataclass(frozen=True)
class RowLesson:
    name: str
    fingerprint: str  # Of its table.
    values: Floats
    label: str
    group: int


@dataclass(frozen=True)
class Retrained:
    classifier: Classifier
    known: Known
    sources: NDArray[np.uint64]
    reviewed: Floats  # The values of every lesson.

    def answers(self, items: Ints) -> Answers:
        return _answers(self.classifier, self.reviewed[items])

    def weights(self) -> dict[str, NDArray]:
        return pack(self.classifier, self.known)[1] | {_SOURCES: self.sources}

    def card_changes(self) -> dict[str, Any]:
        return {"settings": pack(self.classifier, self.known)[0]}


class RecordsAdapter:
    def __init__(self, model: RecordsModel, rows: Sequence[RowLesson], at_hand: Collection[str]) -> None:
        """What the model remembers of the tables `at_hand` (fingerprints) gives way to `rows`."""
        card, known = model.folder.card, model.known
        if cause := why_not_adaptable(model.folder):
            raise EvidiaError(cause)
        self._model, self._rows = model, rows
        self._values = np.array([row.values for row in rows]).reshape(len(rows), len(model.features))
        sources = model.folder.weights().get(_SOURCES, np.zeros(len(known.labels), np.uint64))
        if sources.shape != known.labels.shape:
            raise EvidiaError(f"{model.folder.path}: the weights are damaged, or are not those of this card.")
        self._sources, self._stays = sources, ~np.isin(sources, source_numbers(at_hand))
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
        model, known, lessons = self._model, self._model.known, self.lessons
        # Where the expert has judged one of the model's own rows, the expert's word replaces its label.
        judged = {lessons.hashes[item] for item in items}
        old = np.flatnonzero(self._stays & [digest not in judged for digest in row_hashes(known.values)])
        names = [known.names[row] for row in old]
        old_groups = np.unique(
            [f"{self._sources[row]} {known.names[row]}" for row in old], return_inverse=True
        )
        dataset = Dataset(
            model.folder.name,
            model.features,
            np.vstack([known.values[old], self._values[items]]),
            model.classes,
            model.folder.card.positive,
            np.r_[known.labels[old], lessons.labels[items]],
            np.r_[old_groups[1], len(old) + lessons.groups[items]],
            "patient",
            names + [self._rows[item].name for item in items],
        )
        if len(set(dataset.labels)) < len(model.classes) or fewest_groups(dataset.labels, dataset.groups) < 2:
            raise EvidiaError(
                "With these verdicts, a class of the model is left with fewer than two patients."
            )
        sources = np.r_[self._sources[old], source_numbers(self._rows[item].fingerprint for item in items)]
        original, reviewed = np.flatnonzero(sources == 0), np.flatnonzero(sources)
        emphasis = np.where(sources, np.clip(len(original) / len(reviewed), 1, _MOST_EMPHASIS), 1)
        settings = model.classifier.networks.settings
        classifier, _ = fit(job.silent(), dataset, np.arange(len(sources)), settings, emphasis)

        kept = np.r_[original, _some(reviewed, dataset.labels[reviewed])]
        cases = Known([dataset.names[row] for row in kept], dataset.values[kept], dataset.labels[kept])
        return Retrained(classifier, cases, sources[kept], self._values)


def _some(rows: Ints, labels: Ints) -> Ints:
    """At most `MOST_KNOWN`, evenly spread over the rows in the order of their classes."""
    places = np.unique(np.linspace(0, len(rows) - 1, MOST_KNOWN).round().astype(int))
    return np.sort(rows[np.argsort(labels, kind="stable")[places]])


def _answers(classifier: Classifier, values: Floats) -> Answers:
    probabilities = classifier.probabilities(values)
    doubted = beyond(classifier.scaling.far(values), np.isnan(values))
    return Answers(probabilities, classifier.decision(probabilities), doubted)
