"""A slide's analysis, from each tile's probability of malignancy."""

from engine.box import Box
from engine.learning.false_alarms import FalseAlarms
from engine.learning.verdict import SURE_FROM
from engine.project.entries import TileRow
from engine.status import Status
from engine.tissue.causes import Cause
from engine.tissue.findings import ERROR
from engine.workflows.tissue.findings import Plan

STARTER = FalseAlarms(share=0.1, correlation=0.2, patients=15)  # Of the order of the real starter model's.
CAREFUL = FalseAlarms(share=0.0002, correlation=0.001, patients=500)


def measured(**changes):
    """The measurements of a tile of small, even nuclei that form nothing, each with an error of 1."""
    values = {
        "epithelial_nuclei": 200,
        "nuclear_area": 28,
        "size_variation": 25,
        "irregularity": 3,
        "crowding": 1,
    }
    values |= {"in_glands": 0, "in_sheets": 5, "in_files": 3} | changes
    return values | {name + ERROR: 1 for name in values}


GLANDS, CARCINOMA = measured(in_glands=70), measured(nuclear_area=58, size_variation=60, lymphocyte_ratio=2.4)
STROMA = {"epithelial_nuclei": 3, "epithelial_nuclei" + ERROR: 2}


def slide(scores, total=None, doubts=None, **changes):
    """Its tiles lie in rows of 25. `doubts` are causes, by a tile's number."""
    rows = []
    for index, score in enumerate(scores):
        probabilities = {"benign": 1 - score, "malignant": score}
        unsure = [Cause.UNSURE] if max(probabilities.values()) < SURE_FROM else []
        causes = (*(doubts or {}).get(index, ()), *unsure)
        box = Box(10 * (index % 25), 10 * (index // 25), 10, 10)
        rows.append(TileRow(index, box, Status.REVIEW if causes else Status.OK, probabilities, 0.5, causes))
    total = len(rows) if total is None else total
    plan = {
        "fit": "tiled",
        "downsample": 1,
        "tiles": total,
        "mpp": 100,
        "field": None,
        "region": None,
        "tissue_area": 50 * total,
        "tissue_outside": 0,
        "model": "m",
        "classes": ["benign", "malignant"],
        "positive": "malignant",
        "synthetic_image": False,
        "synthetic_model": False,
        "earns_ok": True,
    }
    return Plan(**plan | changes), rows
