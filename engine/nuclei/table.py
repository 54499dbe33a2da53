"""Nuclei as the rows of a NumPy record array, which holds a million of them in 130 MB. No torch.

An outline is a star-shaped polygon: the distance from the centre to the edge along `RAYS` directions.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

TYPES = ("epithelial", "lymphocyte", "stromal")
EPITHELIAL, LYMPHOCYTE, STROMAL = range(len(TYPES))

WORKING_MPP = 0.5
"""The network sees every image at about this many µm a pixel."""

RAYS = 32
_ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)

NEIGHBOURHOOD_UM = 20


@dataclass(frozen=True)
class Measurement:
    key: str
    name: str
    unit: str = ""
    low_is_worst: bool = False


MEASUREMENTS = (
    Measurement("area_um2", "Area", "µm²"),
    Measurement("perimeter_um", "Perimeter", "µm"),
    Measurement("major_axis_um", "Long axis", "µm"),
    Measurement("minor_axis_um", "Short axis", "µm"),
    Measurement("roundness", "Roundness", low_is_worst=True),
    Measurement("irregularity", "Contour irregularity"),
    Measurement("haematoxylin", "Haematoxylin", "OD"),
    Measurement("dab", "DAB", "OD"),  # NaN in H&E.
    Measurement("texture", "Chromatin texture"),
    Measurement("neighbours", f"Neighbours within {NEIGHBOURHOOD_UM} µm"),
)

NUCLEUS = np.dtype(
    [
        ("x", np.float32),  # The centre and the radii are in level-0 pixels.
        ("y", np.float32),
        ("radii", np.float16, RAYS),
        ("type", np.uint8),  # An index into TYPES.
        ("probabilities", np.float16, len(TYPES)),
        ("score", np.float16),  # How sure the model is that this is a nucleus.
        ("cut", np.bool_),  # By the image's edge: it is counted, but its measurements are not summarised.
        *((measurement.key, np.float32) for measurement in MEASUREMENTS),
    ]
)

Nuclei = NDArray[np.void]
"""A one-dimensional array of `NUCLEUS`."""


def no_nuclei() -> Nuclei:
    return np.zeros(0, NUCLEUS)


def centres(nuclei: Nuclei) -> NDArray[np.float32]:
    """(nuclei, 2): x and y."""
    return np.stack([nuclei["x"], nuclei["y"]], axis=1)


def outlines(nuclei: Nuclei) -> NDArray[np.float32]:
    """(nuclei, RAYS, 2): the corners of each outline."""
    return star_polygons(centres(nuclei), nuclei["radii"])


def star_polygons(points: NDArray, radii: NDArray) -> NDArray[np.float32]:
    return np.asarray(points[:, None] + radii[..., None].astype(np.float32) * DIRECTIONS, np.float32)
