import cv2
import numpy as np
import pytest

from engine.errors import EvidiaError
from engine.nuclei.table import EPITHELIAL, LYMPHOCYTE, NUCLEUS, STROMAL
from engine.tissue.findings import AREA, COUNT, ERROR, epithelium, measure, outlines_behind
from engine.tissue.verdicts import TileJudge
from ontology.check import check
from ontology.knowledge import load, load_content, locate
from tests.made_tiles import GLANDS, STROMA, measured

SIDE = 400  # Pixels of 0.5 µm.
_TURN = np.exp(2j * np.pi * np.arange(20) / 20)
RINGS = np.concatenate([centre + 50 * _TURN for centre in (100 + 100j, 290 + 270j)])
SHEET = np.array([complex(60 + 22 * x + 11 * (y % 2), 60 + 19 * y) for x in range(12) for y in range(12)])
FILES = np.array([complex(60 + 18 * x, 60 + 70 * y) for x in range(15) for y in range(4)])


def tile(points, areas=30.0, kinds=EPITHELIAL, lumens=()):
    nuclei = np.zeros(len(points), NUCLEUS)
    nuclei["x"], nuclei["y"], nuclei["area_um2"], nuclei["type"] = points.real, points.imag, areas, kinds
    nuclei["radii"] = 2 * np.sqrt(nuclei["area_um2"] / np.pi)[:, None]
    pixels = np.full((SIDE, SIDE, 3), (220, 150, 190), np.uint8)
    pixels[:20, :20] = 245
    for centre in lumens:
        cv2.circle(pixels, centre, 36, (245, 245, 245), -1)
    for point in points:
        cv2.circle(pixels, (round(point.real), round(point.imag)), 6, (90, 60, 140), -1)
    return nuclei, 0.5, pixels


@pytest.mark.parametrize(
    ("points", "lumens", "shown"),
    [(RINGS, [(100, 100), (290, 270)], "in_glands"), (SHEET, [], "in_sheets"), (FILES, [], "in_files")],
)
def test_glands_sheets_and_files_are_told_apart_however_the_tile_lies(points, lumens, shown):
    nuclei, mpp, pixels = tile(points, lumens=lumens)
    found = measure(nuclei, mpp, pixels)
    assert found[shown] > 60
    assert all(found[name] < 10 for name in {"in_glands", "in_sheets", "in_files"} - {shown})
    for x, y, seen in (
        (points.imag, SIDE - points.real, np.rot90(pixels)),
        (points.imag, points.real, pixels.swapaxes(0, 1)),
    ):
        nuclei["x"], nuclei["y"] = x, y
        assert measure(nuclei, mpp, seen) == pytest.approx(found, abs=0.01)


def test_clear_cytoplasm_is_no_lumen():
    nuclei, mpp, pixels = tile(1.5 * SHEET[(SHEET.real < 250) & (SHEET.imag < 250)])
    pixels[pixels[..., 1] == 150] = 225
    assert measure(nuclei, mpp, pixels)["in_glands"] == 0


def test_only_whole_epithelial_nuclei_are_measured_and_those_behind_a_finding_are_named():
    areas = np.r_[np.full(80, 50.0), np.full(20, 90.0), np.full(14, 20.0), np.full(30, 200.0)]
    nuclei, mpp, pixels = tile(SHEET, areas, np.repeat([EPITHELIAL, LYMPHOCYTE, STROMAL], [100, 14, 30]))
    nuclei["cut"][99] = True
    found = measure(nuclei, mpp, pixels)
    assert [found[name] for name in (COUNT, AREA, "nuclear_area_90", "lymphocyte_ratio")] == [
        100,
        50,
        90,
        2.5,
    ]
    assert measure(nuclei[70:], mpp, pixels)[AREA + ERROR] > found[AREA + ERROR]
    behind = outlines_behind(epithelium(nuclei, mpp, pixels), AREA, 60) * SIDE
    assert behind.mean(axis=1) @ [1, 1j] == pytest.approx(SHEET[80:99], abs=0.1)


@pytest.mark.parametrize("count", [0, 1, 15])
def test_few_nuclei_are_only_counted(count):
    assert set(measure(*tile(SHEET[:count]))) == {COUNT, COUNT + ERROR}


def test_size_alone_clears_nothing_and_no_epithelium_is_never_carcinoma():
    report = check("breast")
    assert not (report.faults or report.remarks or report.conflicts)
    benign = [each.case.names for each in report.table if each.outcome and each.outcome.name == "benign"]
    assert benign and all({"glands", "no_files", "no_sheets"} <= {*names} for names in benign)
    found = TileJudge.default(0.9).fused([0.99, 0.4, 0.4], [STROMA, measured(in_files=70), measured()])
    assert found.label.tolist() == [0, 1, 0] and found.fused.rr.tolist() == [0, 1, -1]


def test_the_probability_is_on_the_side_of_the_verdict_and_rises_with_the_networks():
    found = TileJudge.default(0.9).fused(np.linspace(0.01, 0.99, 50), [GLANDS] * 50)
    assert set(found.label) == {0, 1} and ((found.probability > 0.5) == found.label).all()
    assert (np.diff(found.probability) > 0).all()


def test_a_knowledge_base_that_is_not_for_tiles_is_refused():
    with pytest.raises(EvidiaError, match="cell size, which is not measured of a tile"):
        TileJudge.of(load("default"), 0.9)
    content = locate("breast").read_bytes()
    with pytest.raises(EvidiaError, match="must be the IRI of a data property"):
        load_content(content.replace(b'By rdf:resource="#crowding"', b'By rdf:resource="#Epithelium"'), "x")
    with pytest.raises(EvidiaError, match="know the kinds No_epithelium"):
        TileJudge.of(load_content(content.replace(b"No_epithelium", b"Stroma"), "x"), 0.9)
