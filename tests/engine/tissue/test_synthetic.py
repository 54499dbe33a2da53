import numpy as np
import pytest
import shapely

from engine.box import Box
from engine.imaging.reader import open_image
from engine.imaging.tissue_mask import tissue_share
from engine.tissue.synthetic import MPP, SLIDE_SIZE, draw_tile, save_slide, save_tile


def nuclear_share(pixels):
    """Eosin hardly absorbs red, so what is dark in red is a nucleus."""
    return (pixels[..., 0] < 140).mean()


def test_a_seed_decides_the_tile():
    first, again, other = (draw_tile(seed, True, (200, 150)) for seed in (1, 1, 2))
    assert (first.pixels.shape, first.pixels.dtype) == ((150, 200, 3), np.uint8)
    np.testing.assert_array_equal(first.pixels, again.pixels)
    assert (first.pixels != other.pixels).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_only_the_lesion_tells_the_label(seed):
    benign, malignant = draw_tile(seed, False), draw_tile(seed, True)
    lesion = malignant.lesion
    assert not benign.lesion.any()
    assert 0.12 <= lesion.mean() <= 0.35
    np.testing.assert_array_equal(benign.pixels[~lesion], malignant.pixels[~lesion])
    assert nuclear_share(malignant.pixels[lesion]) > 2 * nuclear_share(benign.pixels)

    red, green, blue = benign.pixels.mean(axis=(0, 1))
    assert red > blue > green
    assert tissue_share(benign.pixels) > 0.6


@pytest.mark.parametrize("seed", range(10))
def test_small_tiles_can_be_drawn(seed):
    assert 0.12 <= draw_tile(seed, True, (64, 48)).lesion.mean() <= 0.35


def test_a_saved_tile_says_what_it_is(tmp_path):
    image = draw_tile(0, False, (120, 90))
    save_tile(image, tmp_path / "new" / "tile.png")
    with open_image(tmp_path / "new" / "tile.png") as source:
        assert (source.info.synthetic, source.info.mpp) == (True, MPP)
        np.testing.assert_array_equal(source.read(source.info.bounds), image.pixels)


def test_a_saved_slide_has_its_lesion_where_it_says(tmp_path):
    lesion = save_slide(0, tmp_path / "slide.tif")
    with open_image(tmp_path / "slide.tif") as slide:
        assert (slide.info.is_slide, slide.info.synthetic, slide.info.mpp) == (True, True, MPP)
        assert slide.info.bounds == Box(0, 0, *SLIDE_SIZE)
        assert tissue_share(slide.read(Box(0, 0, 200, 200))) == 0
        pixels = slide.read(slide.info.bounds)[::20, ::20]
    y, x = np.indices(pixels.shape[:2]) * 20
    inside = shapely.contains_xy(lesion, x, y)
    assert lesion.is_valid
    assert 0.9 < lesion.area / (700 * 460) < 4
    assert nuclear_share(pixels[inside]) > 3 * nuclear_share(pixels[~inside])
