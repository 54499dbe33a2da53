"""A model is a folder: `card.json` and `weights.safetensors`. Neither can run code."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from pydantic_core import to_jsonable_python
from safetensors import SafetensorError
from safetensors.numpy import load, save

import resources
from engine.errors import EvidiaError
from engine.files import replacing
from engine.folders import data_folder
from engine.learning.card import FORMAT, ModelCard, first_problem

log = logging.getLogger(__name__)

CARD, WEIGHTS = "card.json", "weights.safetensors"
STARTERS = resources.FOLDER / "models"

_MOST_BYTES = {CARD: 32 * 2**20, WEIGHTS: 2**30}
# Elsewhere, as among a records model's known rows, NaN stands for a missing value.
_NEVER_MISSING = ("networks", "calibration", "corrections", "target", "sub_features", "finder", "outliner")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: ModelCard
    id: str  # A digest of both files.

    @property
    def name(self) -> str:
        return self.card.about.name or self.path.name

    def weights(self) -> dict[str, NDArray]:
        try:
            weights = load(_read(self.path, WEIGHTS))
        except (SafetensorError, KeyError, ValueError) as error:  # The last two: a type that NumPy lacks.
            raise EvidiaError(f"{self.path / WEIGHTS}: the weights are damaged ({error}).") from None
        for name, array in weights.items():
            if name.startswith(_NEVER_MISSING) and np.isnan(array).any():
                raise EvidiaError(f"{self.path / WEIGHTS}: the weights are damaged ({name} is not numbers).")
        return weights


Model = TypeVar("Model", bound=ModelFolder, covariant=True)


@dataclass(frozen=True)
class Choice(Generic[Model]):
    """The model that serves a request."""

    model: Model
    note: str = ""  # Why it is not the default one.


def open_model(path: Path) -> ModelFolder:
    text = _read(path, CARD)
    try:
        stated = json.loads(text)
        if isinstance(stated, dict) and str(stated.get("format", FORMAT)) != str(FORMAT):
            raise EvidiaError(f"{path}: this model is in format {stated['format']}; it needs a newer Evidia.")
        card = ModelCard.model_validate(stated)
    except ValidationError as error:
        raise EvidiaError(f"{path / CARD}: the card is damaged ({first_problem(error)}).") from None
    except (ValueError, RecursionError):
        raise EvidiaError(f"{path / CARD}: the card is not readable JSON.") from None
    return ModelFolder(path, card, hashlib.sha256(text + _read(path, WEIGHTS)).hexdigest()[:16])


def trained_models_folder() -> Path:
    return data_folder() / "models"


def find_model(asked: str | Path) -> Path:
    """The folder of a model that is `asked` for by its path, or by its name in the list."""
    places = (Path(asked), STARTERS / asked, trained_models_folder() / asked)
    return next((place for place in places if (place / CARD).is_file()), places[0])


def models_of(
    engine: str, starters: Sequence[str], opener: Callable[[Path], ModelFolder]
) -> list[ModelFolder]:
    """An engine's starter models, then those trained in the window. A damaged one is logged and left out."""
    trained = sorted(card.parent for card in trained_models_folder().glob(f"*/{CARD}"))
    models = []
    for folder in [*(STARTERS / name for name in starters), *trained]:
        try:
            if folder not in trained or open_model(folder).card.engine == engine:
                models.append(opener(folder))
        except EvidiaError as error:
            log.warning("A damaged model was left out of the list: %s", error)
    return models


def check_target(path: Path) -> None:
    """Refuse, before any training, a folder that cannot be written or holds something else."""
    if path.exists() and not (path / CARD).is_file() and (path.is_file() or any(path.iterdir())):
        raise EvidiaError(f"{path}: it exists and is not a model. Choose a new folder.")
    path.parent.mkdir(parents=True, exist_ok=True)


def keep_other_model(path: Path, replace: bool, **expected: Any) -> None:
    """Refuse to train over a model, unless this very training made it and so can make it again.

    `expected` are fields of the card that is about to be written. Call this before training, as soon as they
    are known, and again as more are.
    """
    if replace or not (path / CARD).is_file():
        return
    try:
        card = json.loads(_read(path, CARD))
        same = not card.get("retrained") and all(
            _agrees(card.get(field), to_jsonable_python(value), field) for field, value in expected.items()
        )
    except (ValueError, RecursionError, AttributeError):
        same = False
    if not same:
        raise EvidiaError(
            f"{path}: it holds a model of other data or settings. Choose a new folder, or add --replace."
        )


def _agrees(stored: Any, expected: Any, field: str) -> bool:
    """Compare a card's field by the keys that both sides have, as releases and training add some."""
    if field != "counts" and isinstance(stored, dict) and isinstance(expected, dict):
        return all(_agrees(stored[key], expected[key], key) for key in stored.keys() & expected.keys())
    return bool(stored == expected)


def save_model(path: Path, card: ModelCard, weights: dict[str, NDArray]) -> ModelFolder:
    with replacing(path / CARD) as card_draft, replacing(path / WEIGHTS) as weights_draft:
        card_draft.write_bytes(card.model_dump_json(indent=1).encode() + b"\n")
        weights_draft.write_bytes(save(weights))
    return open_model(path)


def _read(path: Path, name: str) -> bytes:
    file = path / name
    if not file.is_file():
        raise EvidiaError(f"{path}: this is not a model folder (it has no {name}).")
    if file.stat().st_size > _MOST_BYTES[name]:
        raise EvidiaError(f"{file}: it is over the limit of {_MOST_BYTES[name] // 2**20} MB.")
    return file.read_bytes()
