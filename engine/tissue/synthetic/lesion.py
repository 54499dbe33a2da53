"""Invasive carcinoma: irregular nests of crowded, large, unequal nuclei in a cellular stroma."""

import cv2
import numpy as np
from numpy.random import Generator

from engine.tissue.synthetic import fields
from engine.tissue.synthetic.fields import Field, Mask, Shape, blur, noise, ramp
from engine.tissue.synthetic.section import Nucleus, Section
from engine.tissue.synthetic.stroma import LYMPHOCYTE, draw_stroma

VESICULAR = Nucleus(5.3, elongation=1.4, dye=0.62, spread=0.2, roughness=0.07, membrane=1.65, nucleolus=0.8)
HYPERCHROMATIC = Nucleus(4.9, elongation=1.6, dye=1.05, spread=0.28, roughness=0.11, membrane=1.15)

_CELL = 14.5
_NEST = 78
_FEATHER = 5


def lesion_mask(rng: Generator, shape: Shape, share: float) -> Mask:
    """One ragged patch that covers `share` of `shape`."""
    height, width = shape
    y, x = np.indices(shape, np.float32)
    offset = (x - rng.uniform(0.3, 0.7) * width) + 1j * (y - rng.uniform(0.35, 0.65) * height)
    offset *= np.exp(1j * rng.uniform(0, np.pi))
    radius = (share * height * width / np.pi) ** 0.5
    distance = np.hypot(offset.real / 1.2, offset.imag * 1.2) / radius
    distance += 0.13 * noise(rng, shape, radius * 0.7) + 0.09 * noise(rng, shape, radius * 0.25)
    return distance < np.quantile(distance[::2, ::2], share)


def add_lesion(rng: Generator, dyes: Field, lesion: Mask) -> None:
    """Replace the tissue within `lesion`, and change nothing outside it."""
    x, y, width, height = cv2.boundingRect(lesion.view(np.uint8))
    window = np.s_[y : y + height, x : x + width]
    depth = fields.depth_in(lesion)[window]
    tumour = _draw_tumour(Section(rng, (height, width)), depth)
    dyes[window] += ramp(depth, 0, _FEATHER)[..., None] * (tumour - dyes[window])


def _draw_tumour(section: Section, depth: Field) -> Field:
    rng, shape = section.rng, section.shape
    nests = nests_in(section, depth)
    draw_stroma(section, nests, np.full(shape, 0.8, np.float32))
    section.add_nuclei(LYMPHOCYTE, fields.scattered(rng, ~nests, 520))
    clefts = ramp(blur(nests, 2.5), 0.08, 0.25) * ramp(noise(rng, shape, 35), -0.2, 0.5)
    section.paint(clefts, 0.0, 0.03)

    cells = fields.packed(rng, shape, _CELL, 0.3)
    tone, borders = fields.territories(cells, shape, rng.normal(1, 0.16, len(cells)).astype(np.float32))
    cytoplasm = tone * (1 + 0.12 * section.grain) * (1 - 0.5 * borders * ramp(section.mottle, -0.5, 1))
    section.paint(blur(nests, 0.8), 0.24 * cytoplasm, 0.52 * cytoplasm)

    cells = cells[(fields.at(fields.depth_in(nests), cells) > 3) & (rng.random(len(cells)) < 0.94)]
    dark = rng.random(len(cells)) < rng.uniform(0.2, 0.5)
    section.add_nuclei(VESICULAR, cells[~dark])
    section.add_nuclei(HYPERCHROMATIC, cells[dark])
    return section.dyes()


def nests_in(section: Section, depth: Field) -> Mask:
    """The lesion, split by winding septa of uneven width."""
    rng, shape = section.rng, section.shape
    centres = fields.packed(rng, shape, _NEST, 0.48)
    groups, _ = fields.territories(centres, shape, rng.integers(0, 5, len(centres), np.uint8))
    septa = cv2.morphologyEx(groups, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0
    room = fields.shifted(fields.depth_in(~septa), 9 * noise(rng, shape, 42), 9 * noise(rng, shape, 42))
    nests = (room > np.maximum(3, 6.5 + 3 * noise(rng, shape, 50))) & (depth > _FEATHER)
    return blur(nests, 3) + 0.06 * section.mottle > 0.58
