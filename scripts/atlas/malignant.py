"""Patterns of carcinoma: one kind of cell, with larger and less even nuclei, that keeps to no layers."""

import numpy as np

from engine.tissue.synthetic import fields
from engine.tissue.synthetic.fields import Mask, blur, noise, ramp
from engine.tissue.synthetic.section import Nucleus, Section
from scripts.atlas.ground import blobs, draw_ground, patches, windings


def sheets(section: Section) -> None:
    rng = section.rng
    _in_stroma(section, patches(section, rng.uniform(90, 220), rng.uniform(0.5, 0.95)))


def nests(section: Section) -> None:
    rng = section.rng
    _in_stroma(section, patches(section, rng.uniform(28, 70), rng.uniform(0.25, 0.6)) & _front(section))


def cords(section: Section) -> None:
    rng = section.rng
    width = rng.uniform(7, 15) + 4 * noise(rng, section.shape, 35)
    _in_stroma(section, (windings(section, rng.uniform(35, 75)) < width) & _front(section))


def files(section: Section) -> None:
    """The single files and loose cells of lobular carcinoma."""
    rng, shape = section.rng, section.shape
    y, x = np.indices(shape, np.float32)
    angle, apart = rng.uniform(0, np.pi), rng.uniform(18, 36)
    across = x * np.cos(angle) + y * np.sin(angle) + 30 * noise(rng, shape, 130) + 4 * noise(rng, shape, 30)
    rows = (across % apart < rng.uniform(9, 14)) & patches(section, 28, rng.uniform(0.5, 0.9))
    _in_stroma(section, rows & _front(section), margin=1)


def mucinous(section: Section) -> None:
    """Islands afloat in pools of mucin."""
    rng = section.rng
    pools = windings(section, rng.uniform(150, 320)) > rng.uniform(2, 22)
    islands = patches(section, rng.uniform(30, 90), rng.uniform(0.12, 0.5)) & (fields.depth_in(pools) > 6)
    draw_ground(section, pools)
    wisps = rng.uniform(0.2, 1) * (1 + 0.35 * section.mottle + 0.3 * noise(rng, section.shape, 25))
    section.paint(blur(pools, 2), 0.09 * wisps, 0.12 * wisps)
    _draw_cells(section, islands)


def papillary(section: Section) -> None:
    """Thick epithelium on thin cores, with slits between the fronds."""
    rng = section.rng
    distance = windings(section, rng.uniform(70, 150)) + 2.5 * noise(rng, section.shape, 22)
    core = rng.uniform(3, 10)
    draw_ground(section, distance > core)
    section.paint(ramp(distance, core, core + 2), 0.0, 0.02)
    _draw_cells(section, (distance > core) & (distance < core + rng.uniform(22, 50)))


def cribriform(section: Section) -> None:
    rng = section.rng
    masses = patches(section, rng.uniform(100, 220), rng.uniform(0.45, 0.85))
    centres = fields.scattered(rng, fields.depth_in(masses) > 26, rng.uniform(1200, 4000))
    draw_ground(section, masses)
    section.paint(blur(masses, 1), 0.01, rng.uniform(0.02, 0.15))
    _draw_cells(section, masses & ~blobs(section, centres, (6, 20), 1.8))


def _front(section: Section) -> Mask:
    return patches(section, 260, section.rng.uniform(0.6, 1))


def _in_stroma(section: Section, tumour: Mask, margin: float = 2.5) -> None:
    rng = section.rng
    draw_ground(section, tumour)
    shrunk = ramp(noise(rng, section.shape, 35) - rng.uniform(-0.5, 2), 0, 0.7)
    section.paint(ramp(blur(tumour, 2.5), 0.08, 0.25) * shrunk, 0.0, 0.03)
    _draw_cells(section, tumour, margin)


def _draw_cells(section: Section, tumour: Mask, margin: float = 2.5) -> None:
    rng, shape, grade = section.rng, section.shape, section.rng.random()
    radius = 3.4 + 2.4 * grade
    cells = fields.packed(rng, shape, radius * rng.uniform(2.3, 3.3), 0.35)
    tone, borders = fields.territories(cells, shape, rng.normal(1, 0.15, len(cells)).astype(np.float32))
    gaps = rng.uniform(0, 0.7) * borders * ramp(section.mottle, -0.5, 1)
    filled = tone * (1 + 0.14 * section.grain) * (1 - gaps)
    section.paint(blur(tumour, 0.8), rng.uniform(0.12, 0.36) * filled, rng.uniform(0.35, 0.65) * filled)

    cells = cells[(fields.at(fields.depth_in(tumour), cells) > margin) & (rng.random(len(cells)) < 0.92)]
    dye, spread, dark = rng.uniform(0.5, 1.1), 0.13 + 0.15 * grade, rng.random(len(cells)) < rng.random()
    vesicular = Nucleus(radius, 1.4, 0.75 * dye, spread, 0.07, rng.uniform(1.1, 1.7), nucleolus=grade)
    section.add_nuclei(vesicular, cells[~dark])
    section.add_nuclei(Nucleus(0.92 * radius, 1.6, 1.1 * dye, spread, 0.1, 1.1), cells[dark])
