"""A records model in its folder: the classifier, and the known cases that its explanations cite."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from engine.errors import EvidiaError
from engine.identifiers import id_key
from engine.learning.card import HASH_LENGTH, first_problem
from engine.learning.model_folder import STARTERS, ModelFolder, find_model, models_of, open_model
from engine.learning.splits import Floats, Ints
from engine.records.classifier import Classifier, Decision
from engine.records.features import Feature, Scaling
from engine.records.network import Array, Networks
from engine.records.settings import RecordsSettings

MOST_KNOWN = 2000
"""Cases that explanations cite, of the training rows and of the reviewed ones each."""
IDS, SOURCES, ALL_IDS = "rehearsal.ids", "rehearsal.sources", "rehearsal.all_ids"

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_FEWEST_SUMMARISED = 20  # Cases of a class. The percentiles of fewer are nearly their own values.
_NAMELESS = re.compile(r"row \d+")
_SCALING = ("centre", "spread", "low", "high")

STARTER = "records-wdbc"


class CardSettings(BaseModel):
    """The `settings` of a records card."""

    training: RecordsSettings
    features: tuple[Feature, ...] = Field(min_length=1)
    threshold: float | None = Field(ge=0, le=1)
    known: list[str]  # What each row is called; empty where it was purged.
    complete: bool = False  # It has every row. Earlier releases kept `MOST_KNOWN`.
    kept_id: str | None = Field(default=None, pattern="^[0-9a-f]{16}$")  # The model's id from before a purge.


@dataclass(frozen=True)
class TrainingRows:
    """Rows that a model learned from."""

    names: list[str]
    values: Floats
    labels: Ints
    ids: NDArray[np.uint64]  # See `id_digests`.
    sources: NDArray[np.uint64]  # The table in which each was reviewed, or 0.
    all_ids: NDArray[np.uint64]  # See `all_id_digests`.

    def part(self, rows: Ints) -> "TrainingRows":
        names = [self.names[row] for row in rows]
        ids, all_ids = self.ids[rows], self.all_ids[rows]
        return TrainingRows(names, self.values[rows], self.labels[rows], ids, self.sources[rows], all_ids)


@dataclass(frozen=True, eq=False)
class RecordsModel:
    """A loaded model: its folder, its classifier and the rows that it learned from."""

    folder: ModelFolder
    classifier: Classifier
    rows: TrainingRows  # All of them; none once stripped.
    # What `ranges` and `shares` were before the known cases were stripped.
    summary: tuple[Floats, Floats] | None = None

    @property
    def classes(self) -> list[str]:
        return self.folder.card.classes

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.classifier.scaling.features

    @cached_property
    def known(self) -> TrainingRows:
        """The rows that explanations cite. Every class is among them."""
        kinds = (np.flatnonzero(self.rows.sources == 0), np.flatnonzero(self.rows.sources))
        return self.rows.part(np.concatenate([rows[_some(self.rows.labels[rows])] for rows in kinds]))

    @cached_property
    def embeddings(self) -> Array:
        if self.summary:
            return self.classifier.embed(np.full((1, len(self.features)), np.nan))[:0]
        return self.classifier.embed(self.known.values)

    @cached_property
    def ranges(self) -> Floats:
        """(features, classes, 5): the 5th, 25th, 50th, 75th and 95th percentiles of the known cases."""
        if self.summary:
            return self.summary[0]
        ranges = np.full((len(self.features), len(self.classes), len(_QUANTILES)), np.nan)
        for feature, label in np.ndindex(ranges.shape[:2]):
            values = self.known.values[self.known.labels == label, feature]
            if (values := values[~np.isnan(values)]).size:
                ranges[feature, label] = np.quantile(values, _QUANTILES)
        return ranges

    @cached_property
    def shares(self) -> Floats:
        """(features, classes, levels): of each class's known cases, those with each level of a category."""
        if self.summary:
            return self.summary[1]
        shares, known = np.zeros(_summary_shapes(self.features, len(self.classes))[1]), self.known
        for place, feature in enumerate(self.features):
            for level in range(len(feature.levels)):
                shares[place, :, level] = np.bincount(known.labels, known.values[:, place] == level)
        return shares / np.bincount(known.labels)[:, None]

    @cached_property
    def _map_axes(self) -> tuple[Array, Array]:
        if self.summary:
            width = self.embeddings.shape[1]
            return np.zeros(width, np.float32), np.zeros((width, 2), np.float32)
        centre = self.embeddings.mean(axis=0)
        axes = np.linalg.eigh((self.embeddings - centre).T @ (self.embeddings - centre))[1][:, :-3:-1]
        last_class = (self.embeddings[self.known.labels == self.known.labels.max()] - centre).mean(axis=0)
        return centre, axes * np.where(last_class @ axes < 0, -1, 1)  # An eigenvector's sign is arbitrary.

    def on_map(self, embeddings: Array) -> Array:
        """(rows, 2): along the first two principal components of the known cases."""
        centre, axes = self._map_axes
        return (embeddings - centre) @ axes

    def count_seen(self, values: Floats) -> int:
        """How many rows have exactly the values of a training row."""
        seen = set(self.folder.card.training_hashes)
        return sum(digest in seen for digest in row_hashes(values))


def row_hashes(values: Floats) -> list[str]:
    """Cards store these, so the recipe must not change."""
    rows = np.ascontiguousarray(np.nan_to_num(values + 0.0, nan=np.inf).astype("<f4"))
    return [blake2b(row.tobytes(), digest_size=HASH_LENGTH // 2).hexdigest() for row in rows]


def id_digests(ids: Iterable[str | None]) -> NDArray[np.uint64]:
    """What a model keeps in place of patients' ids, and 0 for none. The recipe must not change."""
    keys = (id_key(name).encode(errors="replace") for name in ids)
    return np.array([int(blake2b(k, digest_size=8).hexdigest(), 16) if k else 0 for k in keys], np.uint64)


def all_id_digests(rows: Sequence[Collection[str]]) -> NDArray[np.uint64]:
    """(rows, ids): the `id_digests` of all that names each row, filled up with 0."""
    width = max(map(len, rows), default=0)
    padded = (key for keys in rows for key in (*sorted(keys), *[""] * (width - len(keys))))
    return id_digests(padded).reshape(len(rows), width)


def name_digests(names: Iterable[str]) -> NDArray[np.uint64]:
    """The `id_digests` of rows' names. A row that is called by its number gets 0."""
    return id_digests(None if _NAMELESS.fullmatch(name) else name for name in names)


def _some(labels: Ints) -> Ints:
    """At most `MOST_KNOWN` rows, drawn evenly from the classes."""
    if len(labels) <= MOST_KNOWN:
        return np.arange(len(labels))
    rng, each = np.random.default_rng(0), MOST_KNOWN // (labels.max() + 1)
    drawn = [rng.permutation(np.flatnonzero(labels == label))[:each] for label in np.unique(labels)]
    return np.sort(np.concatenate(drawn))


def pack(classifier: Classifier, known: TrainingRows) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """The card's `settings`, and the weights."""
    stored = CardSettings(
        training=classifier.networks.settings,
        features=classifier.scaling.features,
        threshold=classifier.decision.threshold,
        known=known.names,
        complete=True,
    )
    weights = {name: getattr(classifier.scaling, name) for name in _SCALING} | {
        "networks": classifier.networks.values,
        "class_weights": classifier.decision.weights,
        "known_values": known.values,
        "known_labels": known.labels,
        IDS: known.ids,
        SOURCES: known.sources,
    }
    if known.all_ids.size:
        weights[ALL_IDS] = known.all_ids
    return stored.model_dump(), {name: np.ascontiguousarray(array) for name, array in weights.items()}


def why_not_adaptable(model: ModelFolder) -> str | None:
    names, learned = model.card.settings.get("known"), sum(model.card.counts.values())
    if not names:
        return (
            f"{model.name} came without the rows that it learned from, so retraining would make it forget "
            "them. Export it again with patient data."
        )
    if not any(names):
        return f"The rows that {model.name} learned from were purged. Train a new model."
    if learned > MOST_KNOWN and not model.card.settings.get("complete"):
        return (
            f"{model.name} learned from {learned:,} rows, and an earlier Evidia kept only {MOST_KNOWN:,}, so "
            "retraining would make it forget the rest. Train it again from its table, and use that model."
        )
    return None


def without_known(model: RecordsModel) -> dict[str, NDArray]:
    """The weights that take the place of the rows."""
    return summary_of(model) | {"known_values": model.rows.values[:0], "known_labels": model.rows.labels[:0]}


def summary_of(model: RecordsModel) -> dict[str, NDArray]:
    """The weights that sum up the known cases, without the ranges of classes too small to hide one."""
    ranges, known = model.ranges.copy(), model.known
    if not model.summary:
        counts = np.array(
            [(~np.isnan(known.values[known.labels == n])).sum(axis=0) for n in range(len(model.classes))]
        )
        ranges[counts.T < _FEWEST_SUMMARISED] = np.nan
    return {"known_ranges": ranges, "known_shares": model.shares}


def _summary_shapes(features: tuple[Feature, ...], classes: int) -> tuple[tuple[int, ...], ...]:
    levels = max(len(feature.levels) for feature in features)
    return (len(features), classes, len(_QUANTILES)), (len(features), classes, levels)


def card_settings(folder: ModelFolder) -> CardSettings:
    if folder.card.engine != "records":
        raise EvidiaError(f"{folder.path}: this is not a records model.")
    try:
        return CardSettings.model_validate(folder.card.settings)
    except ValidationError as error:
        raise EvidiaError(
            f"{folder.path}: the card is damaged or needs a newer Evidia ({first_problem(error)})."
        ) from None


def stored_rows(stored: CardSettings, weights: Mapping[str, NDArray]) -> TrainingRows:
    """The model's rows, with those that were purged. An earlier release's are called by their ids."""
    names = stored.known
    ids = weights[IDS] if names and IDS in weights else name_digests(names)
    sources = weights[SOURCES] if names and SOURCES in weights else np.zeros(len(names), np.uint64)
    all_ids = weights[ALL_IDS] if names and ALL_IDS in weights else np.zeros((len(names), 0), np.uint64)
    return TrainingRows(names, weights["known_values"], weights["known_labels"], ids, sources, all_ids)


def load_model(folder: ModelFolder) -> RecordsModel:
    card, stored, weights = folder.card, card_settings(folder), folder.weights()
    positive, summary = card.classes.index(card.positive) if card.positive else None, None
    try:
        scaling = Scaling(stored.features, *(weights[name] for name in _SCALING))
        networks = Networks(weights["networks"], len(scaling.owners), len(card.classes), stored.training)
        decision = Decision(weights["class_weights"], positive, stored.threshold)
        classifier, every = Classifier(scaling, networks, decision), stored_rows(stored, weights)
        fits = {each.shape for each in (every.labels, every.ids, every.sources)} == {(len(every.names),)}
        fits &= len(every.values) == len(every.all_ids) == len(every.names) and every.all_ids.ndim == 2
        rows = every if all(every.names) else every.part(np.flatnonzero([bool(n) for n in every.names]))
        # One row through everything shows whether the arrays fit the card.
        row = rows.values[:1] if rows.names else np.full((1, len(stored.features)), np.nan)
        trial = classifier.probabilities(row)
        decision(trial), scaling.far(row)
        fits &= bool(np.isfinite(trial).all())
        if set(rows.labels.tolist()) != set(range(len(card.classes))):
            fits &= not rows.names or rows is not every  # It was stripped, or a purge has emptied a class.
            shapes = _summary_shapes(stored.features, len(card.classes))
            unknown = np.full(shapes[0], np.nan), np.zeros(shapes[1])
            summary = weights.get("known_ranges", unknown[0]), weights.get("known_shares", unknown[1])
            fits &= tuple(each.shape for each in summary) == shapes
            rows = rows.part(np.arange(0))
    except (KeyError, ValueError, IndexError, TypeError):
        fits = False
    if not fits:
        raise EvidiaError(f"{folder.path}: the weights are damaged, or are not those of this card.")
    return RecordsModel(folder, classifier, rows, summary)


def open_records_model(path: Path) -> ModelFolder:
    """Open a model's folder, under the id that it had before a purge rewrote its files."""
    folder = open_model(path)
    return replace(folder, id=card_settings(folder).kept_id or folder.id)


def list_models() -> list[ModelFolder]:
    return models_of("records", [STARTER], open_records_model)


def choose_folder(asked: str | Path | None) -> ModelFolder:
    """The model with this folder or this name in the list; for None, the starter."""
    return open_records_model(STARTERS / STARTER if asked is None else find_model(asked))


def choose_model(asked: str | Path | None) -> RecordsModel:
    return load_model(choose_folder(asked))
