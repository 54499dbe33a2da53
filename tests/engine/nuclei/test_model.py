import cv2
import numpy as np
import pytest
import shapely
from PIL import Image
from scipy.spatial import KDTree

from engine.imaging.flaws import Flaw
from engine.imaging.specimen import open_specimen
from engine.learning.model_folder import STARTERS, open_model
from engine.nuclei import survey
from engine.nuclei.evaluation import matches
from engine.nuclei.model import NucleiModel
from engine.nuclei.scores import DEFAULT_LIMITS
from engine.nuclei.simulation import compressed
from engine.nuclei.stains import Stain
from engine.nuclei.survey import Unreadable, tiles_of
from engine.nuclei.table import centres, outlines
from scripts.preparations.material import negative_field
from tests.made_nuclei import drawn_section


@pytest.fixture(scope="module")
def model():
    return NucleiModel(open_model(STARTERS / "nuclei-breast"))


@pytest.fixture
def opened(tmp_path):
    def open_pixels(pixels):
        Image.fromarray(pixels).save(tmp_path / "section.png", compress_level=0)
        return open_specimen(tmp_path / "section.png")

    return open_pixels


def count(model, source, mpp, stain=None):
    section = model.section(source, mpp, stain)
    tiles = [model.detect(source, section, box) for box in tiles_of(source, section)]
    return np.concatenate([tile.nuclei for tile in tiles]), tiles, section


@pytest.mark.parametrize("mpp", [0.1, 0.23, 0.5, 0.8, 1.0])
def test_nuclei_are_found_and_measured_in_microns_at_any_pixel_size(model, opened, mpp):
    drawn = drawn_section(round(130 / mpp), round(100 / mpp), mpp)
    nuclei, tiles, section = count(model, opened(drawn.pixels), mpp)
    assert section.stains.kind is Stain.HE
    assert matches(drawn.points, centres(nuclei), 1 / mpp) == len(drawn.points) == len(nuclei)
    true_area = np.median(np.bincount(drawn.mask.ravel())[1:]) * mpp**2
    assert np.median(nuclei["area_um2"]) == pytest.approx(true_area, rel=0.12)
    assert np.isnan(nuclei["dab"]).all()
    assert sum(tile.tissue_mm2(mpp) for tile in tiles) == pytest.approx(0.013, rel=0.03)


@pytest.mark.parametrize("mpp", [0.5, 0.37])
def test_seams_change_no_nucleus(model, opened, monkeypatch, mpp):
    source = opened(drawn_section(520, 400, mpp).pixels)
    whole, tiles, _ = count(model, source, mpp)
    assert len(tiles) == 1
    monkeypatch.setattr(survey, "TILE_BLOCKS", 7)
    pieced, tiles, _ = count(model, source, mpp)
    assert len(tiles) > 9
    distances, same = KDTree(centres(whole)).query(centres(pieced))
    assert sorted(same) == list(range(len(whole)))
    assert distances.max() < 0.6
    assert pieced["area_um2"] == pytest.approx(whole["area_um2"][same], rel=0.05)
    assert not pieced["cut"].any()


def test_only_nuclei_at_the_edge_of_the_image_are_cut(model, opened):
    drawn = drawn_section()
    nuclei, *_ = count(model, opened(drawn.pixels[:, 19:]), 0.5)
    assert nuclei["cut"].any()
    assert (nuclei["x"][nuclei["cut"]] < 12).all()
    assert outlines(nuclei).min() > -0.1


@pytest.mark.parametrize("share", [0.01, 0.15, 0.4, 1.0])
def test_an_immunostain_is_recognised_and_its_brown_nuclei_are_those_drawn(model, opened, share):
    drawn = drawn_section(positive_share=share)
    nuclei, _, section = count(model, opened(drawn.pixels), 0.5)
    assert section.stains.kind is Stain.HDAB
    assert len(nuclei) == len(drawn.points)
    nearest = KDTree(drawn.points).query(centres(nuclei))[1]
    assert np.array_equal(nuclei["dab"] >= DEFAULT_LIMITS[0], drawn.positive[nearest])


def test_a_counterstain_alone_has_no_positive_nucleus(model, opened):
    nuclei, _, section = count(model, opened(drawn_section(positive_share=0).pixels), 0.5)
    assert section.stains.kind is Stain.HDAB and len(nuclei) > 90
    assert nuclei["dab"].max() < 0.1


@pytest.mark.parametrize(("number", "mpp"), [(2, 0.33), (3, 0.25)])
@pytest.mark.parametrize("depth", [0.6, 1, 1.6])
def test_a_real_field_made_negative_is_an_immunostain(model, opened, shared_data, number, mpp, depth):
    pixels = negative_field(shared_data / f"nuclei/ki67/field-{number}.jpg", mpp)[:400, :400]
    section = model.section(opened((255 * (pixels / 255) ** depth).astype(np.uint8)), 0.5)
    assert section.stains.kind is Stain.HDAB


def test_compression_hardly_changes_the_area(model, opened):
    pixels = drawn_section().pixels
    before, after = (count(model, opened(each), 0.5)[0] for each in (pixels, compressed(pixels, 70)))
    assert np.median(after["area_um2"]) == pytest.approx(np.median(before["area_um2"]), rel=0.05)


def test_a_blurred_part_is_said_and_not_counted(model, opened):
    pixels = drawn_section(1000, 300).pixels
    pixels[:, 500:] = cv2.GaussianBlur(pixels, (0, 0), 5)[:, 500:]
    nuclei, (tile,), _ = count(model, opened(pixels), 0.5)
    assert tile.flaws == (Flaw.FOCUS,)
    assert len(nuclei) > 100
    assert nuclei["x"].max() < 540
    assert tile.unread_mm2(0.5) > 0.45 * (tile.unread_mm2(0.5) + tile.tissue_mm2(0.5))


def test_ink_is_said_and_not_counted(model, opened):
    pixels = drawn_section().pixels
    pixels[:, 150:250] = pixels[:, 150:250] * np.array([0.15, 0.7, 0.5])
    nuclei, (tile,), _ = count(model, opened(pixels), 0.5, Stain.HE)
    assert Flaw.INK in tile.flaws
    assert len(nuclei) > 30
    assert not ((nuclei["x"] > 150) & (nuclei["x"] < 250)).any()


@pytest.mark.parametrize(
    ("change", "mpp", "cause"),
    [
        (lambda pixels: pixels[..., [1, 1, 1]], 0.5, "stain"),
        (lambda pixels: 255 - pixels, 0.5, "stain"),
        (lambda pixels: np.full_like(pixels, 240), 0.5, "No tissue"),
        (lambda pixels: np.full_like(pixels, 240), None, "No tissue"),
        (lambda pixels: pixels[:20, :20], 0.5, "too small"),
        (lambda pixels: pixels, 2.0, "too small to count"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(model, opened, change, mpp, cause):
    with pytest.raises(Unreadable, match=cause):
        model.section(opened(np.ascontiguousarray(change(drawn_section().pixels))), mpp)


@pytest.mark.parametrize("mpp", [0.2, 0.7])
def test_an_unknown_pixel_size_is_estimated_from_lymphocytes(model, opened, mpp):
    drawn = drawn_section(round(160 / mpp), round(160 / mpp), mpp, radius_um=2.6)
    section = model.section(opened(drawn.pixels))
    assert section.mpp_estimated
    assert section.mpp == pytest.approx(mpp, rel=0.2)


def test_a_click_outlines_the_nucleus_as_the_search_does(model, opened):
    source = opened(drawn_section().pixels)
    nuclei, _, section = count(model, source, 0.5)
    clicked = model.outline_at(source, section, centres(nuclei)[[40, 3]])
    assert clicked["area_um2"] == pytest.approx(nuclei["area_um2"][[40, 3]], rel=0.02)
    assert np.array_equal(clicked["neighbours"], nuclei["neighbours"][[40, 3]])


def test_a_region_takes_the_tiles_of_the_one_grid_and_its_own_area(model, opened, monkeypatch):
    monkeypatch.setattr(survey, "TILE_BLOCKS", 8)
    source = opened(drawn_section().pixels)
    section, region = model.section(source, 0.5), shapely.box(100, 10, 256, 90)
    boxes = tiles_of(source, section, region)
    assert boxes == tiles_of(source, section)[:2]
    areas = [model.detect(source, section, box).tissue_mm2(0.5, region) for box in boxes]
    assert sum(areas) == pytest.approx(region.area * 0.25 / 1e6)


def test_the_positive_share_of_real_fields(model, shared_data):
    errors = []
    for number, mpp, share in (
        (1, 0.33, 254 / 508),
        (2, 0.33, 39 / 374),
        (3, 0.25, 10 / 137),
        (4, 0.25, 0.21),
    ):
        nuclei, _, section = count(model, open_specimen(shared_data / f"nuclei/ki67/field-{number}.jpg"), mpp)
        assert section.stains.kind is Stain.HDAB
        errors.append(abs(np.mean(nuclei["dab"] >= DEFAULT_LIMITS[0]) - share))
    assert np.mean(errors) < 0.05
