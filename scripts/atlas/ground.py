"""What benign and malignant drawings share, so that none of it can tell them apart. Lengths are in pixels."""

import cv2
import numpy as np

from engine.imaging.source import Pixels
from engine.tissue.synthetic import fields
from engine.tissue.synthetic.fields import Mask, Points, blur, noise, ramp
from engine.tissue.synthetic.section import Nucleus, Section, photographed
from engine.tissue.synthetic.stroma import LYMPHOCYTE, draw_fat, draw_stroma, lay_out_fat


def patches(section: Section, grain: float, share: float) -> Mask:
    """Rounded areas, about `grain` wide, that cover `share` of the section."""
    field = noise(section.rng, section.shape, grain) + 0.15 * noise(section.rng, section.shape, grain / 3)
    return field >= np.quantile(field, 1 - share)


def windings(section: Section, grain: float) -> fields.Field:
    """Each pixel's distance from winding lines that lie about `grain` apart."""
    sides = patches(section, grain, 0.5)
    return fields.depth_in(sides) + fields.depth_in(~sides)


def blobs(section: Section, centres: Points, radii: tuple[float, float], elongation: float) -> Mask:
    """One at each of `centres` where it touches no earlier one. The frame may cut it."""
    rng, count = section.rng, len(centres)
    sizes, stretches = np.sort(rng.uniform(*radii, count))[::-1], rng.uniform(1, elongation, count)
    rings = fields.outlines(rng, centres, sizes, stretches, rng.uniform(0, np.pi, count), 0.07, 32)
    placed, taken = np.zeros(section.shape, np.uint8), np.zeros(section.shape, np.uint8)
    for ring in np.rint(rings).astype(np.int32):
        if not fields.at(taken, ring).any():
            cv2.fillPoly(placed, [ring], 1)
            cv2.fillPoly(taken, [ring], 1)
            cv2.polylines(taken, [ring], True, 1, 6)
    return placed.view(bool)


def draw_ground(section: Section, epithelium: Mask) -> None:
    """Stroma that may be dense, loose, myxoid, cellular, inflamed or fatty."""
    rng, shape, free = section.rng, section.shape, ~epithelium
    fat = np.zeros(shape, bool)
    if rng.random() < 0.15:
        fat = lay_out_fat(section, patches(section, 200, 0.4)) & (blur(epithelium, 6) < 0.05)
    loose = ramp(noise(rng, shape, 150) + rng.normal(0, 1), -1, 1)
    draw_stroma(section, epithelium | fat, loose)
    free &= ~fat
    if rng.random() < 0.35:
        myxoid = rng.uniform(0.3, 0.8) * loose
        section.paint(myxoid, rng.uniform(0.04, 0.18) * (1 + 0.3 * section.mottle), rng.uniform(0.05, 0.2))
    if rng.random() < 0.5:
        spindle = Nucleus(rng.uniform(2.1, 3), rng.uniform(2, 4.5), rng.uniform(0.6, 1), 0.22, 0.1, 1.0)
        section.add_nuclei(spindle, fields.scattered(rng, free, rng.uniform(220, 900)))
    if rng.random() < 0.2:
        section.add_nuclei(LYMPHOCYTE, fields.scattered(rng, free & patches(section, 90, 0.4), 160))
    if fat.any():
        draw_fat(section, fat)


def photograph(section: Section, side: int) -> Pixels:
    """`side` pixels wide, with any strength of dye, colour of lamp and sharpness."""
    rng, dyes = section.rng, section.dyes()
    dyes *= np.exp(rng.uniform((-0.6, -0.8), (0.3, 0.3))).astype(np.float32)
    dyes[..., 1] += rng.uniform(0, 0.5) * dyes[..., 0]
    shrinks = len(dyes) > side
    dyes = cv2.resize(dyes, (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    pixels = photographed(rng, blur(np.maximum(dyes, 0), rng.uniform(0.3, 1.3)))
    lamp = rng.uniform(0.85, 1.03) * np.exp(rng.normal(0, 0.035, 3))
    return np.clip(pixels * lamp, 0, 255).astype(np.uint8)
