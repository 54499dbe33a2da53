"""Estimating an unknown pixel size from lymphocytes, whose nuclei are about 5 µm across in any laboratory.

The network's own types cannot tell which they are, since it goes by size. So the darkest, roundest nuclei
stand for them.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.imaging.source import Pixels
from engine.learning.overlap import overlapped
from engine.nuclei.detection import Detector
from engine.nuclei.measuring import shapes, staining
from engine.nuclei.stains import Stain, standard_stains
from engine.nuclei.survey import Unreadable
from engine.nuclei.table import EPITHELIAL, WORKING_MPP

Samples = Callable[[float], Sequence[Pixels]]
"""Pieces of the image at the working scale, if its pixel size were the one given."""

_LYMPHOCYTE_UM = 4.6
_AMONG_EPITHELIUM_UM = 1.4  # Where all nuclei are epithelial, the likeliest are this much larger.
_FIRST_GUESSES, _LOWEST, _HIGHEST = (0.25, 0.7), 0.08, 2.0
_ROUNDS, _SETTLED = 5, 0.04
_LEAST_NUCLEI, _SURE = 10, 0.9
_LIKENESS = np.array([1, 0.6, 0.6])  # The weights of being dark, round and surely a nucleus.


def estimated_mpp(detector: Detector, samples: Samples) -> float:
    """At a wrong scale, glands or nucleoli can pass for nuclei. Of two tries, the surer one wins."""
    tries = [settled for guess in _FIRST_GUESSES if (settled := _settle(detector, samples, guess))]
    if not tries:
        raise Unreadable(
            "The pixel size is not known, and too few nuclei show to estimate it. Set it, or give --mpp."
        )
    return float(f"{max(tries)[1]:.2g}")


def _settle(detector: Detector, samples: Samples, mpp: float) -> tuple[float, float] | None:
    """How convincing the nuclei are at the pixel size that fits them, and that size."""
    for _ in range(_ROUNDS):
        try:
            seen = list(overlapped(partial(_features, detector), samples(mpp)))
        except Unreadable:
            return None
        diameters, epithelial, *marks = np.concatenate(seen, axis=1)
        if len(diameters) < _LEAST_NUCLEI:
            return None
        likeness = _LIKENESS @ np.argsort(np.argsort(marks))
        likeliest = diameters[np.argsort(-likeness)[: max(3, len(diameters) // 8)]]
        change = (_LYMPHOCYTE_UM + _AMONG_EPITHELIUM_UM * epithelial.mean()) / np.quantile(likeliest, 0.25)
        mpp = float(np.clip(mpp * change, _LOWEST, _HIGHEST))
        if abs(change - 1) < _SETTLED:
            break
    # The added nuclei keep a handful of sure ones from outvoting hundreds.
    return float(np.count_nonzero(marks[-1] > _SURE) / (len(diameters) + 5 * _LEAST_NUCLEI)), mpp


def _features(detector: Detector, pixels: Pixels) -> NDArray:
    """Five rows: each nucleus's diameter, and how epithelial, dark, round and sure it is."""
    found = detector.find(detector.look(pixels))
    if not len(found.points):
        return np.zeros((5, 0))
    shape = shapes(found.radii * WORKING_MPP)
    stain = staining(standard_stains(Stain.HDAB).separate(pixels), Stain.HDAB, found.points, found.radii)
    diameters, roundness = (
        2 * np.sqrt(shape["area_um2"] / np.pi),
        shape["minor_axis_um"] / shape["major_axis_um"],
    )
    return np.stack(
        [diameters, found.probabilities[:, EPITHELIAL], stain["haematoxylin"], roundness, found.scores]
    )
