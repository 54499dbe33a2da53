import pytest

from engine.box import Box
from engine.project.entries import TileRow
from engine.status import Status
from engine.workflows.findings import Plan, summarise


def finding(scores, total=None, **changes):
    rows = [
        TileRow(
            i,
            Box(10 * i, 0, 10, 10),
            Status.OK if abs(p - 0.5) >= 0.25 else Status.REVIEW,
            {"benign": 1 - p, "malignant": p},
            0.5,
        )
        for i, p in enumerate(scores)
    ]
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
    return summarise(Plan(**plan | changes), rows)


@pytest.mark.parametrize(
    ("scores", "total", "status", "label"),
    [
        ([0.1] * 500, None, "ok", "benign"),
        ([0.1] * 498 + [0.9, 0.95], None, "ok", "malignant"),
        ([0.1] * 499 + [0.9], None, "review", "malignant"),
        ([0.1, 0.4], None, "review", "benign"),
        ([0.1] * 499, 500, "review", None),
        ([], 500, "review", None),
        ([0.9, 0.9], 500, "ok", "malignant"),
        ([], 0, "unusable", None),
    ],
)
def test_the_worst_tile_speaks_and_a_partial_run_is_never_negative(scores, total, status, label):
    found = finding(scores, total)
    assert (found.status, found.label) == (status, label)
    assert found.complete == (not total)
    assert any("Unfinished" in note for note in found.notes) == bool(total)


def test_areas_count_what_was_not_analysed():
    row = finding([0.1, 0.1, 0.6], 5, tissue_outside=100).as_row()
    assert row["area_mm2"] == pytest.approx({"benign": 1.0, "malignant": 0.5})
    assert row["not_analysed_mm2"] == pytest.approx(2.0)


def test_a_benign_region_does_not_clear_the_slide():
    found = finding([0.1, 0.1], region="00")
    assert found.status == "review" and "nothing is known of the rest" in found.notes[-1]


def test_the_synthetic_model_is_never_sure_of_real_tissue():
    assert finding([0.99], synthetic_model=True).status == "review"
    assert finding([0.99], synthetic_model=True, synthetic_image=True).status == "ok"


def test_without_a_positive_class_tiles_are_averaged():
    found = finding([0.1, 0.1, 1.0], positive=None)
    assert (found.status, found.probabilities["malignant"]) == ("review", pytest.approx(0.4))
