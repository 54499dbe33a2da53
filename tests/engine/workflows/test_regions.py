import json
import math
from dataclasses import replace

import pytest
import shapely

from engine.box import Box
from engine.project.entries import Kind
from engine.project.project import Project
from engine.tissue.regions import TileMap, find_regions
from engine.workflows.evolution.changes import change
from engine.workflows.tissue import runs
from engine.workflows.tissue.outline import outline_finding
from engine.workflows.tissue.pictures import save_picture
from engine.workflows.tissue.service import service
from tests.engine.workflows.report.test_case_report import report, saved
from tests.made_case import add_tissue, judge_tissue, pdf_pages
from tests.made_regions import GLAND, LARGE, SMALL, add_strip, explanation
from tests.made_tiles import CARCINOMA, GLANDS, STROMA


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "p") as made:
        yield made


def outlines(project):
    return [region.outline for region in runs.results(project)[0].finding.regions.found]


def alike(found, true):
    return (found & true).area / (found | true).area > 0.75


def test_regions_cross_seams_leave_out_glands_and_specks_and_are_measured(project):
    add_strip(project)
    large, small = outlines(project)
    assert alike(large, LARGE) and alike(small, SMALL) and large.geom_type == "Polygon"
    (line,) = service.results(project)
    first, second = line.row["regions"]
    assert (first["nuclei"], second["nuclei"]) == pytest.approx((240, 50), abs=4) and not first["in_doubt"]
    assert first["area_mm2"] == pytest.approx(0.048, rel=0.2)
    assert line.row["region_area_mm2"] == pytest.approx(first["area_mm2"] + second["area_mm2"])
    assert line.row["region_share"] == pytest.approx(line.row["region_area_mm2"] / 0.64)
    assert line.row["largest_region_mm"] == pytest.approx(math.hypot(0.3, 0.16), rel=0.1)
    assert line.row["area_mm2"] == pytest.approx({"benign": 0.16, "malignant": 0.48})
    assert "2 suspect regions" in line.text and "about" not in line.text
    made = outline_finding(project, project.runs.latest(project.images.all()[0].id))
    assert made.label == "malignant" and made.geometry.equals(large | small)


def test_a_lesions_edge_reaches_into_a_negative_tile_but_starts_in_none(project):
    add_strip(project, (0.95, 0.1, 0.02, 0.1), (CARCINOMA, GLANDS, STROMA, GLANDS))
    (only,) = outlines(project)
    assert alike(only, LARGE)


def test_regions_follow_a_change_of_parameters_without_a_new_analysis(project):
    add_strip(project, (0.95, 0.55, 0.02, 0.55), (CARCINOMA, GLANDS, STROMA, GLANDS))
    change(project, kind=Kind.TISSUE, tuning={"a": 0.99})  # Nothing is reliable: the severer stands.
    assert [alike(*pair) for pair in zip(outlines(project), (LARGE, SMALL), strict=True)] == [True, True]
    change(project, kind=Kind.TISSUE, tuning={"a": 0.72, "kr": 1.0})  # The rules clear two tiles.
    (only,) = outlines(project)
    assert alike(only, LARGE & shapely.box(0, 0, 400, 400))


def test_a_tile_that_only_the_rules_call_has_all_its_epithelium_outlined():
    why = explanation(400)
    tile = TileMap.of(Box(400, 0, 400, 400), replace(why, local=why.local / 3), 1.0)
    assert any(alike(region.outline, GLAND) for region in find_regions([tile], [], 1.0))
    assert find_regions([], [tile], 1.0) == []


def test_an_estimated_size_says_so_and_the_outputs_hold_the_regions(project, tmp_path):
    entry = add_strip(project, mpp=None)
    finding, analysis = runs.results(project)[0].finding, runs.standing_analysis(project, entry)
    assert finding.regions.sentence().count("about") == 2
    save_picture(tmp_path / "a-overlay.png", entry.path, analysis.plan, analysis.rows, finding, None)
    features = json.loads((tmp_path / "a-regions.geojson").read_text())["features"]
    assert [each["properties"]["name"] for each in features] == ["Suspect region 1", "Suspect region 2"]
    assert alike(shapely.geometry.shape(features[0]["geometry"]), LARGE)
    assert finding.regions.sentence() in " ".join(pdf_pages(saved(report(project), tmp_path / "r.pdf")))


def test_a_model_that_reads_no_nuclei_has_no_regions(project):
    judge_tissue(project, add_tissue(project, "old.png"), [0.9, 0.9])
    assert "regions" not in next(service.results(project)).row
