import numpy as np
import pytest
from skimage.draw import polygon2mask
from skimage.measure import regionprops

from engine.nuclei import measuring
from engine.nuclei.evaluation import matches, panoptic_quality
from engine.nuclei.stains import Stain, estimate_stains, standard_stains
from engine.nuclei.table import DIRECTIONS, RAYS, star_polygons
from tests.made_nuclei import DAB, drawn_section

ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS


def ellipse(long, short):
    return 1 / np.hypot(DIRECTIONS[:, 0] / long, DIRECTIONS[:, 1] / short)


@pytest.mark.parametrize("radii", [ellipse(60, 35), 50 + 9 * np.sin(3 * ANGLES + 1) + 12 * np.cos(ANGLES)])
def test_measurements_are_those_of_regionprops(radii):
    centre, radii = np.array([[100.5, 100.5]], np.float32), radii[None].astype(np.float32)
    mask = polygon2mask((200, 200), star_polygons(centre - 0.5, radii)[0, :, ::-1])
    amounts = np.stack(np.meshgrid(*[np.linspace(0, 1, 200, dtype=np.float32) ** 2] * 2), axis=-1)
    (expected,) = regionprops(mask.astype(int), amounts)
    found = measuring.shapes(radii) | measuring.staining(amounts, Stain.HDAB, centre, radii)
    for ours, theirs in (
        ("area_um2", expected.area),
        ("major_axis_um", expected.axis_major_length),
        ("minor_axis_um", expected.axis_minor_length),
        ("perimeter_um", expected.perimeter_crofton),
        ("haematoxylin", expected.intensity_mean[0]),
        ("dab", expected.intensity_mean[1]),
    ):
        assert found[ours][0] == pytest.approx(theirs, rel=0.02), ours


def test_a_long_smooth_nucleus_is_less_round_but_only_a_lobed_one_is_irregular():
    found = measuring.shapes(np.stack([ellipse(4, 4), ellipse(7, 3), 4 + 0.8 * np.sin(4 * ANGLES)]))
    assert found["roundness"][0] > 0.99 > 0.8 > found["roundness"][1]
    assert found["irregularity"][:2].max() < 0.01
    assert found["irregularity"][2] == pytest.approx(0.8 / 4 / 2**0.5, rel=0.05)


def test_texture_follows_the_grain_and_not_the_depth_of_stain():
    grain = np.random.default_rng(0).uniform(0.5, 1.5, (40, 40, 2)).astype(np.float32)
    centre, radii = np.array([[20, 20]], np.float32), np.full((1, RAYS), 10, np.float32)
    even, pale, dark = (
        measuring.staining(amounts, Stain.HE, centre, radii)["texture"][0]
        for amounts in (np.ones_like(grain), grain / 3, grain)
    )
    assert even == pytest.approx(0, abs=1e-5)
    assert pale == pytest.approx(dark)
    assert dark > 0.1


def test_neighbours_are_the_others_within_twenty_microns():
    points = np.array([[0, 0], [15, 0], [30, 0], [100, 0]])
    assert measuring.neighbours(points, points).tolist() == [1, 2, 1, 0]


def test_stains_are_estimated_from_the_image_and_an_absent_one_is_not_invented():
    pixels = drawn_section(positive_share=0).pixels
    pixels[:30] = 250
    bluer = (250 * (pixels / 250) ** np.array([1.15, 0.9, 1.2])).clip(0, 255).astype(np.uint8)
    standard, found = standard_stains(Stain.HDAB), estimate_stains(bluer, Stain.HDAB)
    assert found.second == standard.second
    expected = np.array(standard.haematoxylin) * [1.15, 0.9, 1.2]
    assert found.haematoxylin == pytest.approx(expected / np.linalg.norm(expected), abs=0.02)


def test_no_point_is_matched_twice_and_the_pairing_is_the_best():
    marked = np.array([[0, 0], [4, 0]])
    assert matches(marked, np.array([[2, 0]]), 3) == 1
    assert matches(marked, np.array([[1.5, 0], [-2.5, 0]]), 3) == 2
    assert matches(marked, np.zeros((0, 2)), 3) == 0


def test_panoptic_quality_of_one_good_one_poor_and_one_false_outline():
    marked = np.array([[1, 1, 1, 1, 0, 2, 2, 2, 2, 0, 0]])
    found = np.array([[3, 3, 3, 0, 0, 1, 1, 0, 0, 0, 2]])
    assert panoptic_quality(marked, found) == pytest.approx(0.75 / (1 + 1 / 2 + 2 / 2))


def test_a_pale_counterstain_under_a_brown_haze_is_not_dab():
    drawn = drawn_section(positive_share=0.2)
    hazy = 250 * (drawn.pixels / 250) ** 0.6 * np.exp(-0.4 * DAB)
    hazy[:40] = 250
    pixels = hazy.astype(np.uint8)
    is_negative = np.r_[False, ~drawn.positive][drawn.mask] & (pixels[..., 0] < 250)
    standard, found = (
        np.median(stains.separate(pixels)[is_negative, 1])
        for stains in (standard_stains(Stain.HDAB), estimate_stains(pixels, Stain.HDAB))
    )
    assert found < 0.1 < standard
