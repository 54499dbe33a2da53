import cv2
import numpy as np
import pytest
import tifffile

from engine.imaging.reader import find_images, open_image
from engine.imaging.tissue_mask import MASK_SIDE, find_tissue, tissue_share
from engine.tissue.synthetic import draw_tile


@pytest.fixture(scope="module")
def tissue():
    return draw_tile(2, malignant=False).pixels


def glass(colour, shape=(460, 700), noise=4.0, quality=70):
    """An empty field as a camera sees it: vignetted, noisy and compressed."""
    y, x = (np.linspace(-1, 1, side) ** 2 for side in shape)
    light = np.array(colour) * (1 - 0.17 * (y[:, None] + x))[..., None]
    pixels = (light + np.random.default_rng(0).normal(0, noise, (*shape, 1))).clip(0, 255).astype(np.uint8)
    return cv2.imdecode(
        cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR
    )


@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 0, 0), (230, 130, 190), (70, 40, 120)])
@pytest.mark.parametrize("shape", [(460, 700), (1, 1), (1, 300_000)])
def test_a_flat_colour_is_no_tissue(colour, shape):
    assert tissue_share(np.full((*shape, 3), colour, np.uint8)) == 0


@pytest.mark.parametrize("colour", [(200, 200, 200), (205, 230, 205), (245, 235, 190), (12, 12, 12)])
@pytest.mark.parametrize(("shape", "noise"), [((460, 700), 10), ((460, 700), 0), ((64, 64), 4)])
def test_glass_is_no_tissue(colour, shape, noise):
    assert tissue_share(glass(colour, shape, noise)) < 0.01


def test_dust_is_no_tissue():
    pixels = glass((225, 230, 220))
    for centre, radius in [((90, 80), 3), ((400, 200), 7), ((620, 390), 5), ((250, 400), 2), ((500, 60), 4)]:
        cv2.circle(pixels, centre, radius, (50, 45, 40), -1)
    assert tissue_share(pixels) < 0.01


def test_the_black_surround_of_an_eyepiece_is_no_tissue():
    aperture = cv2.circle(np.zeros((460, 700), np.uint8), (350, 230), 215, 1, -1)
    assert tissue_share(glass((230, 230, 220)) * aperture[..., None]) < 0.01


@pytest.mark.parametrize("share", [0.1, 0.5, 1.0])
def test_the_share_follows_the_area(share, tissue):
    pixels = glass((235, 240, 230))
    pixels[:, : round(700 * share)] = tissue[:, : round(700 * share)]
    assert tissue_share(pixels) == pytest.approx(share, abs=0.05)


def test_faded_grey_and_small_tissue_counts(tissue):
    assert tissue_share(255 - (255 - tissue) // 4) > 0.5
    assert tissue_share(np.ascontiguousarray(tissue[..., [1, 1, 1]])) > 0.5
    assert tissue_share(tissue[100:132, 100:132]) > 0.5


def test_the_mask_lies_on_the_tissue_and_has_a_bounded_size(tissue, tmp_path):
    pixels = np.full((600, 9000, 3), 240, np.uint8)
    pixels[70:530, 6000:6700] = tissue
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    with open_image(tmp_path / "a.tif") as source:
        mask = find_tissue(source)
    assert (mask.dtype, mask.shape) == (bool, (273, MASK_SIDE))
    box = np.array(cv2.boundingRect(mask.view(np.uint8))) * 9000 / MASK_SIDE
    assert box == pytest.approx([6000, 70, 700, 460], abs=30)


def test_real_photographs_are_tissue(shared_data):
    palest = ["SOB_M_DC-14-9461-400-024.jpg", "SOB_B_A-14-22549AB-100-022.jpg", "ytma10_010704_benign2.jpg"]
    paths = find_images([shared_data / "breakhis", shared_data / "ucsb"])
    for path in paths[::20] + [path for path in paths if path.name in palest]:
        with open_image(path) as source:
            assert tissue_share(source.read(source.info.bounds)) > 0.2, path.name


@pytest.mark.parametrize(("name", "share"), [("cmu-1-small-region", 0.4), ("tcga-cr-7395-01a-01-ts1", 0.63)])
def test_real_slides(name, share, shared_data):
    with open_image(shared_data / "slides" / f"{name}.svs") as source:
        assert find_tissue(source).mean() == pytest.approx(share, abs=0.04)
