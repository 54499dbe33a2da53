"""A real cell redrawn with another nucleus, by the Bethesda criteria.

In the public sets each lesion comes with its laboratory's look, which a network learns first. A cell and its
redrawn twin share that look, so only morphology tells them apart. Normal twins are redrawn too, so that the
redrawing itself tells nothing.
"""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from engine.cells.perceived import ANGLES
from engine.cells.scene import MPP, Scene, rays, spokes
from engine.cells.training.variation import DENSITIES
from engine.learning.layers import GLASS
from engine.learning.splits import Floats

Span = tuple[float, float]

_SIDE = 320
_AXIS = (np.arange(_SIDE, dtype=np.float32) - (_SIDE - 1) / 2) * MPP
_PLACES = _AXIS + 1j * _AXIS[:, None]  # µm from the nucleus's centre.
_OUT, _DEGREES = np.abs(_PLACES), np.angle(_PLACES, deg=True).round().astype(int)
_CLUMP = (0.35, 0.8)  # µm, the width of a clump of chromatin.
_SOFT = 0.6  # µm, over which an edge is blended.


class Form(IntEnum):
    """What a cell is redrawn as."""

    MATURE = 1
    IMMATURE = 2
    LOW_GRADE = 3
    HIGH_GRADE = 4


@dataclass(frozen=True)
class _Criteria:
    area: Span  # µm², of the nucleus.
    nc_ratio: Span
    stain: Span  # Of the nucleus, times what it was,
    cytoplasm: Span  # and of the cytoplasm.
    irregularity: Span
    coarseness: Span


_CRITERIA = {
    Form.MATURE: _Criteria((18, 50), (0.015, 0.08), (0.9, 1.3), (0.9, 1.3), (0, 0.03), (0, 0.03)),
    Form.IMMATURE: _Criteria((35, 85), (0.08, 0.3), (0.65, 1.0), (1.0, 2.0), (0, 0.015), (0, 0.02)),
    Form.LOW_GRADE: _Criteria((85, 230), (0.06, 0.3), (0.9, 1.6), (0.9, 1.3), (0.01, 0.09), (0.01, 0.1)),
    Form.HIGH_GRADE: _Criteria((50, 190), (0.35, 0.7), (1.1, 1.9), (1.0, 2.0), (0.03, 0.12), (0.04, 0.14)),
}


def remodelled(
    scene: Scene, centre: Floats, radii: Floats, single: bool, form: Form, seed: int
) -> tuple[Scene, Floats, Floats]:
    """A scene with the cell of these `radii` redrawn, the place of its nucleus there, and its new edge.

    A `single` cell is laid on glass, and any other on another part of its field.
    """
    rng, angles, criteria = np.random.default_rng(seed), spokes(ANGLES), _CRITERIA[form]
    area, ratio, dark, thick = (
        float(np.exp(rng.uniform(*np.log(span))))
        for span in (criteria.area, criteria.nc_ratio, criteria.stain, criteria.cytoplasm)
    )
    nucleus = _enclosing(
        radii[0] * np.exp(rng.uniform(*criteria.irregularity) * _waves(rng, angles, 6)), area
    )
    # A small cell is round, and need not have its nucleus in the middle.
    shape = radii[1] if ratio < 0.1 else np.sqrt(nucleus) * np.exp(0.12 * _waves(rng, angles, 3))
    cell = np.maximum(_enclosing(shape, area / ratio), nucleus + _SOFT)
    was_inner, was_outer, inner, outer = (
        np.interp(spokes(360), angles, each, period=2 * np.pi).astype(np.float32)[_DEGREES]
        for each in (*radii, nucleus, cell)
    )
    squeeze = np.minimum((was_outer - was_inner) / (outer - inner), 1.5)
    origin = np.where(inner > _OUT, _OUT * was_inner / inner, was_inner + (_OUT - inner) * squeeze)
    taken = np.dstack([_PLACES.real, _PLACES.imag]) * (origin / _OUT / MPP)[..., None] + (_SIDE - 1) / 2
    body = cv2.remap(_stain(scene, centre), taken, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)

    in_nucleus, in_cell = (np.clip((edge - _OUT) / _SOFT + 0.5, 0, 1) for edge in (inner, outer))
    clumps = cv2.GaussianBlur(rng.standard_normal(_OUT.shape, np.float32), (0, 0), rng.uniform(*_CLUMP) / MPP)
    chromatin = dark * (1 + rng.uniform(*criteria.coarseness) * clumps / clumps.std())
    # A thicker cytoplasm lies over the nucleus too.
    thicker = (thick - 1) * np.median(body[in_cell > in_nucleus][::7], axis=0)
    body = body * (1 + (chromatin - 1) * in_nucleus)[..., None] + thicker
    around = 0 if single else _stain(scene, rng.uniform(0, scene.size))
    drawn = body * in_cell[..., None] + around * (1 - in_cell[..., None])
    middle = np.full(2, _SIDE * MPP / 2)
    pixels = ((GLASS + 4) * np.exp(-drawn) - 4).clip(0, 255).astype(np.uint8)
    return Scene(pixels), middle, rays(middle, angles, cell)


def _stain(scene: Scene, centre: Floats) -> np.ndarray:
    return cv2.LUT(scene.window(centre, _SIDE, MPP), DENSITIES)


def _waves(rng: np.random.Generator, angles: Floats, most: int) -> Floats:
    """Random lobes round a ring, with a deviation of 1."""
    lobes = np.arange(1, most + 1)[:, None]
    waves = (rng.normal(size=(most, 1)) * np.cos(lobes * angles + rng.uniform(0, 7, (most, 1)))).sum(axis=0)
    return waves / waves.std()


def _enclosing(radii: Floats, area: float) -> Floats:
    return radii * np.sqrt(area / (np.pi * np.mean(radii**2)))
