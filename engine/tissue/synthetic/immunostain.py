"""A carcinoma stained for Ki-67, whose brown nuclei are known and gather in one spot."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from engine.tissue.synthetic import fields
from engine.tissue.synthetic.fields import Points, blur
from engine.tissue.synthetic.images import SyntheticImage
from engine.tissue.synthetic.lesion import VESICULAR, nests_in
from engine.tissue.synthetic.section import Section
from engine.tissue.synthetic.stroma import draw_stroma

_SHAPE = (720, 900)
_CELL = 16
_SPOT, _SPOT_RADIUS = (600, 280), 150
_USUAL_SHARE, _SPOT_SHARE = 0.12, 0.65
_NEGATIVE = replace(VESICULAR, spread=0.12, membrane=1.35)
_POSITIVE = replace(_NEGATIVE, dye=1.3, nucleolus=0.0, membrane=1.1)
# Natural optical densities of red, green and blue: haematoxylin, the pale matrix, and DAB.
_HUES = np.array([[0.95, 0.82, 0.38], [0.2, 0.2, 0.14], [0.55, 0.95, 1.35]])
_LAMP = 246


@dataclass(frozen=True)
class Immunostain:
    image: SyntheticImage
    positive: Points
    negative: Points  # Of the tumour; the stroma's nuclei are negative too.


def draw_ki67(seed: int) -> Immunostain:
    rng = np.random.default_rng(seed)
    counterstain, brown = Section(rng, _SHAPE), Section(rng, _SHAPE)
    nests = nests_in(counterstain, np.full(_SHAPE, np.inf, np.float32))
    draw_stroma(counterstain, nests, np.full(_SHAPE, 0.4, np.float32))
    counterstain.paint(blur(nests, 0.8), 0.13 * (1 + 0.15 * counterstain.grain), 0.5)

    cells = fields.packed(rng, _SHAPE, _CELL, 0.22)
    cells = cells[fields.at(fields.depth_in(nests), cells) > 3]
    nearness = np.exp(-0.5 * (np.linalg.norm(cells - _SPOT, axis=1) / _SPOT_RADIUS) ** 2)
    positive = rng.random(len(cells)) < _USUAL_SHARE + (_SPOT_SHARE - _USUAL_SHARE) * nearness
    counterstain.add_nuclei(_NEGATIVE, cells[~positive])
    brown.add_nuclei(_POSITIVE, cells[positive])

    dyes = np.dstack([counterstain.dyes(), brown.dyes()[..., 0]])
    pixels = (_LAMP * np.exp(-cv2.transform(dyes, _HUES.T))).astype(np.uint8)
    return Immunostain(SyntheticImage(pixels, nests), cells[positive], cells[~positive])
