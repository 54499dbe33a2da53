from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.box import Box
from engine.cells.fields import clutter
from engine.cells.networks.finder import match
from engine.cells.outlines import depth_of, mask_radii, measure, radii_of
from engine.cells.perceived import DEBRIS, LEUCOCYTE, MEASURES
from engine.cells.scene import MPP, RADII, Grid, Scene, filled, rays, spokes
from engine.cells.training.remodelling import Form, remodelled
from engine.learning.layers import GLASS, densities

CENTRE = np.array([30.0, 25.0])


def discs(*parts, size=(300, 240)):
    """Grey discs on glass: (centre, radius, grey), in µm."""
    y, x = (np.indices(size[::-1]) + 0.5) * MPP
    pixels = np.full((*size[::-1], 3), GLASS, np.uint8)
    for centre, radius, grey in parts:
        pixels[np.hypot(x - centre[0], y - centre[1]) < radius] = grey
    return Scene(pixels)


def test_a_round_cell_measures_as_geometry_says():
    scene = discs((CENTRE, 15, 180), (CENTRE, 5, 60))
    mask = (scene.pixels[..., 0] < GLASS).astype(np.uint8) + (scene.pixels[..., 0] == 60)
    radii = mask_radii(SimpleNamespace(scene=scene, mask=mask), CENTRE, spokes(32))
    view = densities([scene.polar(CENTRE, spokes(32))]).numpy()
    measured = dict(zip(MEASURES, measure(view, radii[None])[0], strict=True))
    wanted = {"nucleus_area": np.pi * 25, "cell_area": np.pi * 225, "nc_ratio": 1 / 9, "nucleus_roundness": 1}
    assert measured == pytest.approx(wanted | {"nucleus_density": np.log10(257 / 72)}, rel=0.05)


@given(st.floats(RADII[0], RADII[-1]))
def test_a_radius_survives_being_counted_in_rings(radius):
    assert radii_of(depth_of(np.array(radius))) == pytest.approx(radius)


@pytest.mark.parametrize("mpp", [0.25, 0.5, 1.1])
def test_a_window_is_centred_and_keeps_physical_size(mpp):
    dark = (
        GLASS - discs((CENTRE, 6, 0)).window(CENTRE, 64, mpp, on_glass=True)[..., 0].astype(float)
    ) / GLASS
    assert dark.sum() * mpp**2 == pytest.approx(np.pi * 36, rel=0.02)
    assert (np.indices(dark.shape) * dark).sum(axis=(1, 2)) / dark.sum() == pytest.approx(31.5, abs=0.1)


def test_an_isolated_cell_shows_nothing_of_its_crop():
    wide = discs((CENTRE, 60, 120), (CENTRE, 8, 60))
    tight = Scene(wide.pixels[48:152, 68:172].copy())
    views = [
        scene.isolated(rays(centre, spokes(32), np.full(32, 8.0))).window(centre, 160, 0.25)
        for scene, centre in ((wide, CENTRE), (tight, CENTRE - (17, 12)))
    ]
    assert np.array_equal(*views) and views[0][0, 0, 0] == GLASS and views[0][80, 80, 0] == 60


def test_an_outline_fills_the_pixels_whose_centres_it_holds():
    mask = filled(np.array([(-5, 1), (3, 1), (3, 2.6), (-5, 2.6)]), (4, 5))
    assert np.argwhere(mask).tolist() == [[row, column] for row in (1, 2) for column in range(3)]


@given(st.integers(1, 9000), st.integers(1, 9000), st.floats(0.1, 0.8), st.floats(0, 1), st.floats(0, 1))
def test_tiles_cover_a_region_once_and_stay_on_the_image(width, height, mpp, across, down):
    source = SimpleNamespace(info=SimpleNamespace(width=width + 50, height=height + 70))
    grid = Grid(source, Box(50, 70, width, height), mpp)
    assert sum(tile.own.area for tile in grid.tiles()) == width * height
    for read in (tile.read for tile in grid.tiles()):
        assert min(read.x, read.y) >= 0 and read.right <= width + 50 and read.width * mpp < 600
    point = (50 + across * (width - 0.5), 70 + down * (height - 0.5))
    ((tile, held),) = grid.holding(np.array([point]))
    assert tile.own.contains(*point) and held.tolist() == [0]


def test_a_candidate_hits_one_nucleus_and_only_within_five_microns():
    labelled = np.array([(0.0, 0), (4, 0), (20, 0), (40, 0)])
    assert match(labelled, np.array([(3.0, 0), (8, 0), (25.1, 0)])).tolist() == [0, 1, -1, -1]
    assert match(labelled, np.array([(1.0, 0)])).tolist() == [0, -1, -1, -1]
    assert match(labelled, np.empty((0, 2))).tolist() == [-1] * 4


def test_specks_are_sorted_by_size_and_a_dark_mass_is_kept():
    scene = discs(
        ((15, 15), 3.5, 40), ((45, 15), 1.4, 20), ((75, 15), 4, 40), ((50, 60), 20, 5), size=(400, 400)
    )
    specks, masses = clutter(scene, np.array([(75.0, 15.0)]))
    assert {round(at[0] / 5) * 5: kind for at, kind in specks if at[1] < 30} == {15: LEUCOCYTE, 45: DEBRIS}
    assert len(masses) == 1 and masses[0].mean(axis=0) == pytest.approx((50, 60), abs=2)
    assert not clutter(scene, np.array([(50.0, 60.0)]))[1]


@pytest.mark.parametrize(
    ("form", "areas", "ratios"),
    [
        (Form.IMMATURE, (35, 85), (0.08, 0.3)),
        (Form.LOW_GRADE, (85, 230), (0.06, 0.3)),
        (Form.HIGH_GRADE, (50, 190), (0.35, 0.7)),
    ],
)
def test_a_redrawn_cell_shows_the_sizes_of_its_form(form, areas, ratios):
    scene, radii = discs((CENTRE, 22, 215), (CENTRE, 3.3, 40)), np.repeat([[3.3], [22.0]], 32, axis=1)
    for seed in range(5):
        redrawn, centre, edge = remodelled(scene, CENTRE, radii, True, form, seed)
        grey = redrawn.pixels[..., 0]
        nucleus, cell = ((grey < limit).sum() * MPP**2 for limit in (130, 230))
        assert 0.85 * areas[0] < nucleus < 1.15 * areas[1]
        assert 0.85 * ratios[0] < nucleus / cell < 1.15 * ratios[1]
        assert filled(edge / MPP, grey.shape).sum() * MPP**2 == pytest.approx(cell, rel=0.15)
        assert np.argwhere(grey < 130).mean(axis=0) * MPP == pytest.approx(centre, abs=1.5)
