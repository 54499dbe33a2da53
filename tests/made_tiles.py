"""A slide's analysis, from each tile's probability of malignancy."""

from engine.box import Box
from engine.learning.false_alarms import FalseAlarms
from engine.learning.verdict import SURE_FROM, status_of
from engine.project.entries import TileRow
from engine.workflows.findings import Plan

STARTER = FalseAlarms(share=0.1, correlation=0.2, patients=15)  # Of the order of the real starter model's.
CAREFUL = FalseAlarms(share=0.0002, correlation=0.001, patients=500)


def slide(scores, total=None, doubts=None, **changes):
    """Its tiles lie in rows of 25. `doubts` are sentences, by a tile's number."""
    rows = []
    for index, score in enumerate(scores):
        probabilities = {"benign": 1 - score, "malignant": score}
        status, note = status_of(probabilities, SURE_FROM, (doubts or {}).get(index, ()))
        box = Box(10 * (index % 25), 10 * (index // 25), 10, 10)
        rows.append(TileRow(index, box, status, probabilities, 0.5, note))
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
    }
    return Plan(**plan | changes), rows
