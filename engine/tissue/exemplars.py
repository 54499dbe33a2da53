"""The tiles that a model learned from, as its folder keeps them: no pixels, no names and no paths."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from engine.errors import EvidiaError
from engine.learning.model_folder import ModelFolder

PREFIX = "exemplars."
MOST = 2000


@dataclass(frozen=True)
class Exemplars:
    embeddings: NDArray[np.float16]  # (tiles, channels), from `Classifier.embed`.
    images: NDArray[np.uint64]  # The start of each image's fingerprint: see `image_number`.
    boxes: NDArray[np.int64]  # (tiles, 4): x, y, width, height.
    labels: NDArray[np.int32]  # Places in the card's classes.
    groups: NDArray[np.int32]  # Patients, numbered.
    held_out: NDArray[np.float32]  # (tiles, classes): out-of-fold probabilities; no column if unmeasured.

    def weights(self) -> dict[str, NDArray]:
        return {PREFIX + name: np.ascontiguousarray(array) for name, array in vars(self).items()}


def image_number(fingerprint: str) -> int:
    return int(fingerprint[:16], 16)


def exemplar_weights(weights: Mapping[str, NDArray]) -> dict[str, NDArray]:
    return {name: array for name, array in weights.items() if name.startswith(PREFIX)}


def exemplars_of(model: ModelFolder) -> Exemplars | None:
    """None if it keeps none."""
    stored = exemplar_weights(model.weights())
    if not stored:
        return None
    try:
        found = Exemplars(*(stored[PREFIX + each.name] for each in fields(Exemplars)))
        count, _ = found.embeddings.shape
        whole = (found.images, found.labels, found.groups, found.boxes)
        if (
            [array.shape for array in whole] == [(count,)] * 3 + [(count, 4)]
            and all(array.dtype.kind in "iu" for array in whole)
            and np.isin(found.labels, range(len(model.card.classes))).all()
        ):
            return found
    except (KeyError, ValueError):
        pass
    raise EvidiaError(f"{model.path}: its record of training tiles is damaged.")


def likeness(embeddings: NDArray[np.float16], one: NDArray[np.float16]) -> NDArray[np.float32]:
    """Of each to `one`, from −1 to 1: the cosine, as embeddings have unit length."""
    return embeddings.astype(np.float32) @ one.astype(np.float32)
