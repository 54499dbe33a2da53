"""The tiles that a model learned from.

A model's folder travels, so it keeps no pixels, names or paths. Where the images lie is kept in this
machine's cache.
"""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.errors import EvidiaError
from engine.files import replacing
from engine.folders import cache_folder
from engine.imaging.address import file_of, resolved
from engine.imaging.fingerprint import fingerprint
from engine.learning.model_folder import ModelFolder

log = logging.getLogger(__name__)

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
    """The start of an image's fingerprint, as a number that weights can hold."""
    return int(fingerprint[:16], 16)


def exemplar_weights(weights: Mapping[str, NDArray]) -> dict[str, NDArray]:
    return {name: array for name, array in weights.items() if name.startswith(PREFIX)}


def exemplars_of(model: ModelFolder) -> Exemplars | None:
    """Read a model's record of its training tiles, if it keeps one."""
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
    """The cosine similarity of each embedding to `one`. All have unit length."""
    return embeddings.astype(np.float32) @ one.astype(np.float32)


def remember_images(paths: Mapping[int, Path]) -> None:
    """Keep each image's path by its `image_number`. A failure must not cost a finished training."""
    try:
        for number, path in paths.items():
            with replacing(_place_file(number)) as draft:
                draft.write_bytes(os.fsencode(resolved(path)))
    except OSError as error:
        log.warning("The training images' places were not kept: %s", error)


def remembered_images() -> set[int]:
    return {int(note.name, 16) for note in _place_file(0).parent.glob("[0-9a-f]" * 16)}


def find_image(number: int) -> Path | None:
    """The remembered path of an image, if the same content is still there."""
    try:
        path = Path(os.fsdecode(_place_file(number).read_bytes()))
        return path if file_of(path).is_file() and image_number(fingerprint(path)) == number else None
    except (OSError, EvidiaError):
        return None


def _place_file(number: int) -> Path:
    return cache_folder() / "training-images" / f"{number:016x}"
