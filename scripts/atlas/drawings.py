"""The numbered drawings. Odd numbers are malignant."""

import numpy as np

from engine.imaging.source import Pixels
from engine.tissue.synthetic.section import Section
from scripts.atlas import benign, malignant
from scripts.atlas.ground import photograph

SIDE = 448
PATTERNS = (
    (benign.lobules, benign.adenosis, benign.clefts, benign.cysts, benign.ducts),
    (
        malignant.sheets,
        malignant.nests,
        malignant.cords,
        malignant.files,
        malignant.mucinous,
        malignant.papillary,
        malignant.cribriform,
    ),
)


def drawing(number: int) -> Pixels:
    """Most are near 0.8 µm a pixel, and a quarter are enlarged up to three times."""
    rng, patterns = np.random.default_rng(number), PATTERNS[number % 2]
    zoom = np.exp(rng.uniform(*np.log((0.65, 1.5) if rng.random() < 0.75 else (1.5, 3))))
    section = Section(rng, (round(SIDE / zoom),) * 2)
    patterns[number // 2 % len(patterns)](section)
    return photograph(section, SIDE)
