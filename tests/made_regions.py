"""A strip of four 400 µm tiles at 1 µm a pixel, with its superpixels' results stored directly.

A lesion of 300 × 160 µm crosses the seam of the first two tiles, and one of 100 × 100 µm lies in the fourth.
The second also holds a normal gland and a speck, and the third no epithelium.
"""

import numpy as np
import shapely
from PIL import Image

from engine.box import Box
from engine.nuclei.table import NUCLEUS
from engine.project.entries import TileRow
from engine.status import Status
from engine.tissue.explanation import Explanation
from engine.tissue.findings import epithelium
from tests.made_case import TISSUE_MODEL
from tests.made_tiles import CARCINOMA, STROMA, slide

LARGE, SMALL = shapely.box(200, 100, 500, 260), shapely.box(1300, 200, 1400, 300)
GLAND, SPECK = shapely.box(640, 40, 740, 140), shapely.box(700, 300, 740, 340)


def explanation(left):
    """Superpixels are squares of 20 µm. Each of epithelium has two nuclei; the lesions' are large."""
    centres = (np.indices((20, 20))[::-1].reshape(2, -1).T + 0.5) * 20
    suspect, normal = (
        shapely.contains_xy(part, *(centres + np.array([left, 0])).T)
        for part in (LARGE | SMALL | SPECK, GLAND)
    )
    nuclei = np.zeros(np.count_nonzero(suspect | normal), NUCLEUS)
    nuclei["x"], nuclei["y"] = centres[suspect | normal].T
    nuclei["area_um2"], nuclei["radii"] = np.where(suspect, 70, 25)[suspect | normal], 4
    return Explanation(
        np.arange(400, dtype=np.int32).reshape(20, 20).repeat(20, 0).repeat(20, 1),
        np.float32(centres / 400),
        np.float32(suspect),
        np.zeros((400, 2), np.float32),
        np.int32([[0, 1]]),
        np.float32([1]),
        local=np.float32(np.where(suspect, 0.9, 0.1)),
        epithelial=np.float32(2 * (suspect | normal)),
        nuclei=epithelium(nuclei, 1.0, np.full((400, 400, 3), 200, np.uint8)),
    )


def add_strip(
    project, scores=(0.95, 0.9, 0.02, 0.97), measurements=(CARCINOMA, CARCINOMA, STROMA, CARCINOMA), mpp=1.0
):
    path = project.folder.parent / "strip.png"
    Image.new("RGB", (1600, 400), (230, 150, 190)).save(path)
    entry = project.images.add(path, case_id=project.cases.add("B-1").id, mpp=mpp)
    scale = {"mpp": mpp, "estimated_mpp": None if mpp else 1.0, "tissue_area": 1600 * 400}
    plan, _ = slide(scores, accuracy=0.9, **scale)
    project.models.keep(TISSUE_MODEL.id, TISSUE_MODEL.path)
    run = project.runs.start(entry.id, "strip", TISSUE_MODEL.id, plan.model_dump(), 4)
    for at, (score, numbers) in enumerate(zip(scores, measurements, strict=True)):
        chances = {"benign": 1 - score, "malignant": score}
        row = TileRow(at, Box(400 * at, 0, 400, 400), Status.OK, chances, 1.0, (), numbers)
        project.runs.store(run.id, row, explanation(400 * at).to_bytes())
    return entry
