"""Benign patterns: however the glands are shaped, small, even nuclei line them in two layers."""

import numpy as np

from engine.tissue.synthetic import fields
from engine.tissue.synthetic.fields import Mask, blur, noise, ramp
from engine.tissue.synthetic.section import Nucleus, Section
from scripts.atlas.ground import blobs, draw_ground, patches, windings


def lobules(section: Section) -> None:
    _small_glands(section, patches(section, 170, section.rng.uniform(0.25, 0.6)))


def adenosis(section: Section) -> None:
    _small_glands(section, patches(section, 250, section.rng.uniform(0.7, 1)))


def clefts(section: Section) -> None:
    """The compressed ducts of a fibroadenoma."""
    rng, wall = section.rng, _wall(section)
    width = wall + rng.uniform(-2, 4) + 3 * noise(rng, section.shape, 70)
    glands = (windings(section, rng.uniform(100, 220)) < width) & patches(section, 160, rng.uniform(0.5, 0.9))
    _draw(section, blur(glands, 4) > 0.5, wall)


def cysts(section: Section) -> None:
    """Wide spaces, or those between the leaves of a phyllodes tumour."""
    rng = section.rng
    _draw(section, patches(section, rng.uniform(110, 260), rng.uniform(0.15, 0.45)), _wall(section))


def ducts(section: Section) -> None:
    rng = section.rng
    centres = rng.uniform(0, len(section.grain), (int(rng.integers(4, 30)), 2))
    _draw(section, blobs(section, centres, (20, 55), 3.5), _wall(section))


def _wall(section: Section) -> float:
    return section.rng.uniform(12, 21)


def _small_glands(section: Section, room: Mask) -> None:
    rng = section.rng
    radius, centres = rng.uniform(15, 27), fields.scattered(rng, room, rng.uniform(90, 400))
    _draw(section, blobs(section, centres, (0.65 * radius, 1.3 * radius), 2.2), _wall(section))


def _draw(section: Section, glands: Mask, wall: float) -> None:
    rng, shape, grain, mottle = section.rng, section.shape, section.grain, section.mottle
    draw_ground(section, glands)
    depth, halo = np.minimum(fields.depth_in(glands), 999), blur(glands, 2)
    section.paint(ramp(halo, 0.02, 0.3) * ramp(noise(rng, shape, 30) - rng.uniform(0, 2), 0, 0.7), 0.0, 0.03)
    section.paint(ramp(halo, 0.2, 0.45), 0.1, rng.uniform(0.4, 0.7))
    filled = (1 + 0.14 * grain) * (1 - rng.uniform(0, 0.8) * ramp(mottle, -0.3, 0.8) * (depth < 7))
    section.paint(ramp(depth, 0.5, 2), rng.uniform(0.12, 0.36) * filled, rng.uniform(0.35, 0.65) * filled)
    lumen = depth + 0.9 * mottle - wall
    secretion = ramp(lumen, 3, 5) * ramp(noise(rng, shape, 60) + 0.25 * grain - rng.uniform(0, 2), 0, 0.7)
    section.paint(ramp(lumen, -0.7, 0.7), 0.03 * secretion, 0.36 * secretion)

    dye, radius = rng.uniform(0.5, 1.1), rng.uniform(2.6, 3.5)
    outer = Nucleus(0.72 * radius, elongation=2.0, dye=1.2 * dye, spread=0.18, roughness=0.1, membrane=1.0)
    inner = Nucleus(radius, rng.uniform(1.2, 1.9), dye, membrane=rng.uniform(1, 1.4), nucleolus=0.2)
    section.add_nuclei(outer, *fields.along_edge(rng, depth > 2.6, rng.uniform(9, 15)))
    for level in np.arange(7.5, wall - 3.5, 5.5):
        centres, angles = fields.along_edge(rng, depth > level, 2.5 * radius)
        section.add_nuclei(inner, centres, angles + np.pi / 2)
