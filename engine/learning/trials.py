"""Putting a classifier's held-out predictions to the trials that earn it `ok`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.learning.assurance import Assurance, Trial
from engine.learning.card import ModelCard
from engine.learning.metrics import Predictions

# Few, since the one that is chosen flatters the trial that chose it.
_STRICTER = (0.85, 0.95)


@dataclass(frozen=True)
class HeldOut:
    """Predictions for items that the classifier did not learn from."""

    predictions: Predictions
    laboratory: str = ""  # The one that the classifier did not learn from; empty for its own patients.
    doubted: NDArray[np.bool_] | bool = False  # Items that are for review, however sure it is.


def assure(card: ModelCard, held_out: Sequence[HeldOut]) -> Assurance:
    """Count the trials at the card's `sure_from`."""
    across = any(each.laboratory for each in held_out)
    return Assurance(
        basis="laboratories" if across else "own", trials=[_trial(card, each) for each in held_out]
    )


def tightened(card: ModelCard, held_out: Sequence[HeldOut]) -> ModelCard:
    """The card with its trials. Its `sure_from` is raised only if, and as far as, that earns `ok`."""
    cards = [card, *(card.model_copy(update={"sure_from": at}) for at in _STRICTER if at > card.sure_from)]
    tried = [each.model_copy(update={"assurance": assure(each, held_out)}) for each in cards]
    return next((each for each in tried if each.earns_ok), tried[0])


def _trial(card: ModelCard, held_out: HeldOut) -> Trial:
    found = held_out.predictions
    positive = None if card.positive is None else card.classes.index(card.positive)
    return Trial.of(
        ok=(found.probabilities.max(axis=1) >= card.sure_from) & np.logical_not(held_out.doubted),
        right=found.right,
        severe=None if positive is None else found.labels == positive,
        called_normal=found.guesses != positive,
        patients=card.patients_apart(found.split, len(np.unique(found.groups))),
        laboratory=held_out.laboratory,
    )
