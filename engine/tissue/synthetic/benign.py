"""Benign breast: lobules of two-layered glands, ducts, vessels and fat, in stroma."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from engine.tissue.synthetic import fields
from engine.tissue.synthetic.fields import Field, Mask, Points, blur, noise, ramp
from engine.tissue.synthetic.section import Nucleus, Section
from engine.tissue.synthetic.stroma import draw_fat, draw_stroma, lay_out_fat

LUMINAL = Nucleus(radius=3.3, elongation=1.5, dye=0.48, spread=0.08, membrane=1.6, nucleolus=0.2)
MYOEPITHELIAL = Nucleus(radius=2.1, elongation=2.0, dye=0.85, spread=0.18, roughness=0.1, membrane=1.0)
ENDOTHELIAL = Nucleus(radius=2.0, elongation=3.5, dye=0.85, membrane=1.0)

_EPITHELIUM = 18
_LOBULE_SPACING = 430


def draw_benign(rng: Generator, room: Mask) -> Field:
    """The dyes of a section as large as `room`. Glands, vessels and fat stay within it."""
    section = Section(rng, (room.shape[0], room.shape[1]))
    free = room.astype(np.uint8)
    lobules = _lobules(section) & room
    glands = _place(rng, free, fields.scattered(rng, ~lobules, 300_000), (34, 58), 2.6)
    for radii in ((24, 33), (19, 24), (15, 19)):
        glands |= _place(rng, free, fields.scattered(rng, lobules, 420), radii, 1.7)
    loose = ramp(blur(glands, 22), 0.05, 0.4)
    fat = lay_out_fat(section, (noise(rng, section.shape, 330) - 5 * blur(glands, 45) > 0.7) & room)
    fat &= loose == 0
    free[fat] = 0
    vessels = _place(rng, free, fields.scattered(rng, room, 36_000), (6, 13), 3.0)

    draw_stroma(section, glands | vessels | (blur(fat, 3) > 0.3), loose)
    draw_fat(section, fat)
    _draw_vessels(section, vessels)
    _draw_glands(section, glands)
    return section.dyes()


def _lobules(section: Section) -> Mask:
    rng = section.rng
    centres = fields.packed(rng, section.shape, _LOBULE_SPACING, 0.3) + rng.uniform(-90, 90, 2)
    lobules = np.zeros(section.shape, np.uint8)
    for ring in _blobs(rng, centres, (65, 150), 2.0):
        cv2.fillPoly(lobules, [ring], 1)
    return lobules.view(bool)


def _place(
    rng: Generator, free: NDArray[np.uint8], centres: Points, radii: tuple[float, float], elongation: float
) -> Mask:
    """A blob at each of `centres` where one fits in `free`, from which it then takes its space."""
    placed = np.zeros_like(free)
    for ring in _blobs(rng, centres, radii, elongation):
        if fields.at(free, ring).all():
            cv2.fillPoly(placed, [ring], 1)
            cv2.fillPoly(free, [ring], 0)
            cv2.polylines(free, [ring], True, 0, 7)
    return placed.view(bool)


def _blobs(
    rng: Generator, centres: Points, radii: tuple[float, float], elongation: float
) -> NDArray[np.int32]:
    count = len(centres)
    sizes, stretches = rng.uniform(*radii, count), rng.uniform(1, elongation, count)
    rings = fields.outlines(rng, centres, sizes, stretches, rng.uniform(0, np.pi, count), 0.06, 32)
    return np.rint(rings).astype(np.int32)


def _draw_vessels(section: Section, vessels: Mask) -> None:
    depth = fields.depth_in(vessels)
    section.paint(ramp(blur(vessels, 1.5), 0, 0.5), 0.12, 0.65 + 0.1 * section.grain)
    blood = ramp(section.grain + 1.5 * section.mottle, -0.2, 0.5) * (depth > 3.5)
    section.paint(ramp(depth, 1.5, 3), 0.0, 1.45 * blood)
    section.add_nuclei(ENDOTHELIAL, *fields.along_edge(section.rng, depth > 1.5, 21))


def _draw_glands(section: Section, glands: Mask) -> None:
    rng, grain, mottle = section.rng, section.grain, section.mottle
    depth = fields.depth_in(glands)
    halo = blur(glands, 2)
    section.paint(ramp(halo, 0.02, 0.3) * ramp(noise(rng, section.shape, 30), 0.4, 1.1), 0.0, 0.03)  # Clefts.
    section.paint(ramp(halo, 0.2, 0.45), 0.1, 0.7)  # The basement membrane.
    # Myoepithelial cells have clear cytoplasm.
    filled = 1 - 0.8 * ramp(mottle, -0.3, 0.8) * (depth < 7)
    section.paint(ramp(depth, 0.5, 2), (0.24 + 0.04 * grain) * filled, (0.5 + 0.06 * grain) * filled)

    lumen = depth + 0.9 * mottle - _EPITHELIUM
    secretion = ramp(lumen, 3, 5) * ramp(noise(rng, section.shape, 60) + 0.25 * grain, 0.1, 0.8)
    section.paint(ramp(lumen, -0.7, 0.7), 0.03 * secretion, 0.36 * secretion)

    section.add_nuclei(MYOEPITHELIAL, *fields.along_edge(rng, depth > 2.6, 13))
    centres, angles = fields.along_edge(rng, depth > 10, 8.2)
    section.add_nuclei(LUMINAL, centres, angles + np.pi / 2)
