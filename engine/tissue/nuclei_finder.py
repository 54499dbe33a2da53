"""A tissue model's own copy of the nuclei network, which never changes under it."""

import hashlib
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from engine.imaging.source import ImageSource, Pixels
from engine.learning.model_folder import STARTERS, open_model
from engine.nuclei import measuring
from engine.nuclei.detection import Detector
from engine.nuclei.model import NucleiModel, checked_weights
from engine.nuclei.stains import Stain, estimate_stains
from engine.nuclei.survey import Unreadable
from engine.nuclei.table import NUCLEUS, WORKING_MPP, Nuclei, star_polygons

_PREFIX = "finder."


class NucleiFinder:
    def __init__(self, weights: dict[str, NDArray]) -> None:
        self._weights, self._detector = weights, Detector(weights)
        self.digest = hashlib.sha256(save(weights)).hexdigest()

    @classmethod
    def starter(cls) -> Self:
        return cls(checked_weights(open_model(STARTERS / "nuclei-breast")))

    @classmethod
    def from_weights(cls, weights: Mapping[str, NDArray]) -> Self:
        return cls(
            {name.removeprefix(_PREFIX): weights[name] for name in weights if name.startswith(_PREFIX)}
        )

    def weights(self) -> dict[str, NDArray]:
        return {_PREFIX + name: array for name, array in self._weights.items()}

    def find(self, pixels: Pixels, inside: NDArray[np.bool_] | None = None) -> Nuclei:
        """The measured nuclei of a tile at `WORKING_MPP`, in its pixels."""
        found, size = self._detector.find(self._detector.look(pixels)), np.array(pixels.shape[1::-1])
        everywhere, kept = found.points, np.asarray((found.points < size).all(axis=1))
        if inside is not None:
            columns, rows = np.clip(found.points, 0, size - 1).astype(int).T
            kept &= inside[rows, columns]
        found = found.where(kept)
        nuclei = np.zeros(len(found.points), NUCLEUS)
        if not len(nuclei):
            return nuclei
        corners = star_polygons(found.points, found.radii + 0.5)
        amounts = estimate_stains(pixels, Stain.HE).separate(pixels)
        measured = {
            "x": found.points[:, 0],
            "y": found.points[:, 1],
            "radii": found.radii,
            "type": found.probabilities.argmax(axis=1),
            "probabilities": found.probabilities,
            "score": found.scores,
            "cut": ((corners <= 0) | (corners >= size)).any(axis=(1, 2)),
            **measuring.shapes(found.radii * WORKING_MPP),
            **measuring.staining(amounts, Stain.HE, found.points, found.radii),
            "neighbours": measuring.neighbours(found.points * WORKING_MPP, everywhere * WORKING_MPP),
        }
        for name, values in measured.items():
            nuclei[name] = values
        return nuclei

    def estimated_mpp(self, source: ImageSource) -> float | None:
        """The pixel size that the image's nuclei suggest; None if it shows too few."""
        try:
            return NucleiModel(self._detector).estimated_mpp(source)
        except Unreadable:
            return None


def pixel_size(source: ImageSource, mpp: float | None, finder: NucleiFinder | None) -> float | None:
    """The given pixel size, or else the file's, or else an estimate if the model reads nuclei."""
    return mpp or source.info.mpp or (finder.estimated_mpp(source) if finder else None)
