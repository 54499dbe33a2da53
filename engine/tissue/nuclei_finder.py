"""A tissue model's own copy of the nuclei network, which never changes under it."""

import hashlib
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from engine.imaging.source import ImageSource, Pixels
from engine.learning.model_folder import STARTERS, open_model
from engine.nuclei.detection import Detector
from engine.nuclei.model import NucleiModel, checked_weights, measured
from engine.nuclei.stains import Stain, estimate_stains
from engine.nuclei.survey import Unreadable
from engine.nuclei.table import WORKING_MPP, Nuclei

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
        kept = np.asarray((found.points < size).all(axis=1))
        if inside is not None:
            columns, rows = np.clip(found.points, 0, size - 1).astype(int).T
            kept &= inside[rows, columns]
        return measured(
            found.where(kept), pixels, estimate_stains(pixels, Stain.HE), WORKING_MPP, found.points
        )

    def estimated_mpp(self, source: ImageSource) -> float | None:
        """The pixel size that the image's nuclei suggest; None if it shows too few."""
        try:
            return NucleiModel(self._detector).estimated_mpp(source)
        except Unreadable:
            return None


def pixel_size(source: ImageSource, mpp: float | None, finder: NucleiFinder | None) -> float | None:
    """The given pixel size, or else the file's, or else an estimate if the model reads nuclei."""
    return mpp or source.info.mpp or (finder.estimated_mpp(source) if finder else None)
