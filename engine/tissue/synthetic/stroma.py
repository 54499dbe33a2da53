"""Connective tissue: collagen, its cells, and fat."""

import cv2
import numpy as np

from engine.tissue.synthetic import fields
from engine.tissue.synthetic.fields import Field, Mask, blur, noise, ramp
from engine.tissue.synthetic.section import Nucleus, Section

FIBROBLAST = Nucleus(radius=2.3, elongation=5.5, dye=0.7, spread=0.25, roughness=0.1, membrane=1.0)
LYMPHOCYTE = Nucleus(radius=2.5, elongation=1.15, dye=1.3, membrane=1.0)

_FAT_CELL = 62


def draw_stroma(section: Section, occupied: Mask, loose: Field) -> None:
    """Collagen that flows round what is `occupied`. Where `loose` is 1, it is paler and has more cells."""
    rng, shape = section.rng, section.shape
    direction = _direction(section, occupied)
    fibres, bundles = _combed(section, direction)
    density = ramp(noise(rng, shape, 110), -2, 2)
    eosin = (
        (0.3 + 0.36 * density)
        * (1 - 0.3 * loose)
        * (1 + 0.2 * fibres + 0.15 * bundles + 0.05 * section.grain)
    )
    haematoxylin = (0.05 + 0.08 * loose) * (1 + 0.35 * fibres + 0.15 * section.grain)
    # Bundles shrink apart in processing, most of all where there are few.
    intact = ramp(bundles + 0.35 * fibres + 1.3 * density, -0.95, -0.25)
    section.paint(0.12 + 0.88 * intact, haematoxylin, eosin)

    free = ~occupied
    fibroblasts = fields.scattered(rng, free * (0.3 + 0.7 * loose), 480)
    section.add_nuclei(FIBROBLAST, fibroblasts, fields.at(direction, fibroblasts))
    inflamed = ramp(noise(rng, shape, 70), 1.2, 2.6)
    section.add_nuclei(LYMPHOCYTE, fields.scattered(rng, free * (0.008 + 0.06 * loose + inflamed), 110))


def lay_out_fat(section: Section, fatty: Mask) -> Mask:
    """The vacuoles of the fat cells whose centres are in `fatty`."""
    centres = fields.packed(section.rng, section.shape, _FAT_CELL, 0.33)
    centres = centres[section.rng.random(len(centres)) < 0.85]
    is_fat, walls = fields.territories(centres, section.shape, fields.at(fatty, centres))
    # Blurring the depth rounds the corners, and leaves the walls thin.
    return (blur(fields.depth_in(is_fat & ~walls), 5) > 3.9) & is_fat & ~walls


def draw_fat(section: Section, vacuoles: Mask) -> None:
    section.paint(ramp(blur(vacuoles, 2), 0, 0.5), 0.14, 0.6 + 0.15 * section.mottle)
    section.paint(ramp(blur(vacuoles, 0.8), 0.55, 0.9), 0.0, 0.01)
    section.add_nuclei(FIBROBLAST, *fields.along_edge(section.rng, vacuoles, 330))


def _direction(section: Section, occupied: Mask) -> Field:
    """Of the fibres, in radians. Angles are doubled for mixing, since a fibre has no head or tail."""
    rng = section.rng
    small = cv2.resize(occupied.astype(np.float32), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    shape = (small.shape[0], small.shape[1])
    dy, dx = np.gradient(blur(small, 2))
    drift = rng.uniform(0, 2 * np.pi) + 1.2 * noise(rng, shape, 60)
    doubled = [np.cos(drift) + 2500 * blur(dy * dy - dx * dx, 3), np.sin(drift) - 2500 * blur(2 * dx * dy, 3)]
    cos, sin = (cv2.resize(part, section.shape[::-1]) for part in doubled)
    return cv2.phase(cos, sin) / 2


def _combed(section: Section, direction: Field) -> tuple[Field, Field]:
    """Fine and coarse noise, smeared along `direction` and crimped: fibres, and bundles of them."""
    rng, shape = section.rng, section.shape
    dx, dy = np.cos(direction), np.sin(direction)
    crimp_x, crimp_y = 1.5 * noise(rng, shape, 10), 1.5 * noise(rng, shape, 10)
    textures = []
    for grain, steps in ((1.7, (1, 2, 4, 7)), (3.6, (2, 5, 9, 13))):
        texture = noise(rng, shape, grain)
        for step in steps:
            x, y = step * dx, step * dy
            texture = fields.shifted(texture, x, y) + fields.shifted(texture, -x, -y)
        textures.append(fields.shifted(texture / texture.std(), crimp_x, crimp_y))
    return textures[0], textures[1]
