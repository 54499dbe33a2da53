import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from engine.box import Box
from engine.imaging.flaws import Flaw, find_flaws
from engine.imaging.reader import open_image
from engine.imaging.resample import resized
from engine.tissue.synthetic.artefacts import INKS, defocused, folded, inked


@pytest.fixture(scope="module")
def tile(drawn):
    return np.array(Image.open(drawn / "malignant.png"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_good_tissue_passes_however_it_was_stained_lit_or_saved(tile):
    variants = {
        "as drawn": tile,
        "pale": 255 * (tile / 255) ** 0.4,
        "dark": 255 * (tile / 255) ** 1.7,
        "green lamp": tile * (0.72, 0.8, 0.72),
        "yellow lamp": tile * (1, 0.95, 0.75),
        "JPEG": cv2.imdecode(cv2.imencode(".jpg", tile, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], cv2.IMREAD_COLOR),
        "smaller": resized(tile, (350, 230)),
        "larger": resized(tile, (980, 644)),
        "beside glass": np.hstack([tile[:, :200], np.full_like(tile[:, 200:], 243)]),
        "in a field stop": tile * cv2.circle(np.zeros_like(tile), (350, 230), 300, (1, 1, 1), -1),
    }
    found = {name: find_flaws(pixels.astype(np.uint8)) for name, pixels in variants.items()}
    assert found == dict.fromkeys(variants, ())


def test_other_stains_photographs_and_noise_are_not_h_and_e(tile, rng):
    noise = rng.integers(0, 256, tile.shape, np.uint8)
    for pixels in (data.immunohistochemistry(), data.astronaut(), data.chelsea(), noise, tile[..., [1] * 3]):
        assert Flaw.STAIN in find_flaws(np.ascontiguousarray(pixels))


def test_fat_is_not_taken_for_a_pink_smear(shared_data):
    with open_image(shared_data / "slides" / "breast-core-biopsy.tif") as slide:
        for x, y in ((792, 0), (792, 792), (2376, 792)):
            assert Flaw.STAIN not in find_flaws(slide.read(Box(x, y, 792, 792), (500, 500)))
    for name in ("field-222.jpg", "field-300.jpg"):
        smear = Image.open(shared_data / "cric" / name).convert("RGB")
        smear.thumbnail((700, 700))
        assert Flaw.STAIN in find_flaws(np.array(smear))


def test_a_dark_ground_is_not_taken_for_a_field_stop():
    assert find_flaws(resized(data.hubble_deep_field(), (700, 460)))


def test_each_artefact_is_named_and_nothing_else(tile, rng):
    assert find_flaws(defocused(tile, 5, rng)) == (Flaw.FOCUS,)
    assert find_flaws(folded(tile, rng)) == (Flaw.FOLD,)
    for ink in INKS:
        assert find_flaws(inked(tile, ink, rng)) == (Flaw.INK,)


def test_only_the_chosen_region_counts(tile):
    marked, left = tile.copy(), np.indices(tile.shape[:2])[1] < 350
    marked[:, 100:200] = marked[:, 100:200] * INKS["green"]
    assert (find_flaws(marked, left), find_flaws(marked, ~left)) == ((Flaw.INK,), ())


@pytest.mark.parametrize("shape", [(24, 24), (24, 700), (461, 25)])
def test_an_empty_tile_or_region_has_no_flaw(shape, tile):
    assert find_flaws(np.full((*shape, 3), 240, np.uint8)) == ()
    assert find_flaws(resized(tile, shape[::-1]), np.zeros(shape, bool)) == ()


def test_real_smears_are_flagged_and_real_sections_are_not(shared_data):
    def flagged(pattern, step):
        files = sorted(shared_data.glob(pattern))[::step]
        return np.mean([bool(find_flaws(resized(np.array(Image.open(f)), (700, 460)))) for f in files])

    assert flagged("cric/*.jpg", 8) > 0.9
    assert flagged("cric/field-240.jpg", 1) == 1  # Pink, orange and crowded.
    assert flagged("breakhis/*.jpg", 16) < 0.06
