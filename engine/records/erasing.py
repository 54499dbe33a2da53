"""Taking patients' rows out of a model's folder. What its networks learned stays, and so does its id."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from engine.files import replacing
from engine.learning.model_folder import CARD, WEIGHTS, ModelFolder
from engine.learning.splits import Floats
from engine.records.features import Feature
from engine.records.matching import match_columns, read_matched
from engine.records.model import (
    ALL_IDS,
    IDS,
    SOURCES,
    card_settings,
    id_digests,
    load_model,
    row_hashes,
    stored_rows,
    summary_of,
)
from engine.records.roles import Setup, assign_roles
from engine.tables.table import Table


@dataclass(frozen=True)
class TableRows:
    """Rows of one table that are to be erased."""

    file: str  # Its name.
    ids: Sequence[str | None]
    table: Table | None  # None if the file cannot be read.
    setup: Setup
    rows: Sequence[int]
    sources: Sequence[int] = ()  # How models name a table that goes as a whole.

    def values(self, features: Sequence[Feature]) -> list[Floats]:
        """The rows' values in each form in which a model may hold them, with edits and without."""
        if self.table is None:
            return []
        match = match_columns(self.table, assign_roles(self.table, self.setup), features, self.setup)
        tables = () if match.lacking else (self.table, self.table.edited(self.table.originals))
        found, rows = [], list(self.rows)
        for each in tables:
            values = read_matched(each, match, features, slice(None))[0][rows]
            plain = values.copy()  # Models of the first releases hold `<0.5` and `35%` as missing.
            for place, feature in enumerate(features):
                if not feature.levels and (name := match.columns.get(feature.name)):
                    plain[:, place] = each.named[name].numbers[rows]
            found += [values, plain]
        return found


@dataclass(frozen=True)
class Erasure:
    """What is to be erased from one model."""

    model: ModelFolder
    rows: NDArray[np.bool_]
    hashes: frozenset[str]  # Among the card's `training_hashes`.

    def __bool__(self) -> bool:
        return bool(self.rows.any() or self.hashes)


def find_erasure(model: ModelFolder, names: Collection[str], tables: Sequence[TableRows]) -> Erasure:
    """Find the model's rows by any of their ids, or by values that no other patient has."""
    stored = card_settings(model)
    held = stored_rows(stored, model.weights())
    hashes, learned = np.array(row_hashes(held.values), str), set(model.card.training_hashes)
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    distinct = (counts[inverse] == 1) | (held.ids == 0)
    every = np.c_[held.ids, held.all_ids]

    def called(ids: Iterable[str | None]) -> NDArray[np.bool_]:
        return np.asarray((np.isin(every, id_digests(ids)) & (every != 0)).any(axis=1))

    rows, theirs = called(names), set[str]()
    for each in tables:
        own = {digest for values in each.values(stored.features) for digest in row_hashes(values)} & learned
        rows |= (np.isin(hashes, list(own)) & distinct) | np.isin(
            held.sources, np.array(each.sources, np.uint64)
        )
        if own or each.file in model.card.about.data:  # In another laboratory, its ids are other patients'.
            rows |= called(each.ids)
        theirs |= own
    # A purge that was stopped may have erased a row's name and not yet its values.
    rows |= (np.array(held.names, object) == "") & ~np.isnan(held.values).all(axis=1)
    return Erasure(model, rows, frozenset((theirs | set(hashes[rows])) & learned - set(hashes[~rows])))


def erase(erasure: Erasure) -> None:
    """Rewrite the model's files.

    Erased rows keep their places, so the model opens even if only its card has been rewritten.
    """
    model, rows = erasure.model, erasure.rows
    card, weights = json.loads((model.path / CARD).read_bytes()), model.weights()
    names = ["" if gone else name for name, gone in zip(card["settings"]["known"], rows, strict=True)]
    card["settings"] |= {"known": names, "kept_id": model.id}
    card["training_hashes"] = [digest for digest in card["training_hashes"] if digest not in erasure.hashes]
    labels, values = weights["known_labels"], weights["known_values"]
    if rows.any() and len(set(labels[np.array(names, object) != ""])) < len(model.card.classes):
        weights |= summary_of(load_model(model))
    for name, outwards in (("low", np.floor), ("high", np.ceil)):
        theirs = (values[rows] == weights[name]).any(axis=0)
        weights[name] = np.where(theirs, _rounded(weights[name], outwards), weights[name])
    weights["known_values"] = np.where(rows[:, None], np.nan, values)
    for name in weights.keys() & {"known_labels", IDS, SOURCES}:
        weights[name] = weights[name] * ~rows
    if ALL_IDS in weights:
        weights[ALL_IDS] = weights[ALL_IDS] * ~rows[:, None]
    for name, content in ((CARD, json.dumps(card, indent=1).encode()), (WEIGHTS, save(weights))):
        with replacing(model.path / name) as draft:
            draft.write_bytes(content)


def _rounded(values: Floats, outwards: np.ufunc) -> Floats:
    """Round outwards to two digits, as the least and greatest training values are single patients'."""
    unit = 10.0 ** (np.floor(np.log10(np.where(values, np.abs(values), 1))) - 1)
    return outwards(values / unit) * unit
