import math

import pytest
import tifffile
from PIL import Image

from engine.errors import EvidiaError
from engine.imaging.reader import read_info
from engine.imaging.scale import MPP_RANGE, checked_mpp, plausible_mpp


@pytest.mark.parametrize("value", [None, "", "n/a", 0, -0.5, math.nan, math.inf, 0.001, 25_400 / 2400])
def test_absurd_sizes_are_unknown(value):
    assert plausible_mpp(value) is None


@pytest.mark.parametrize("value", [*MPP_RANGE, 0.2528])
def test_sizes_that_a_microscope_gives_are_kept(value):
    assert plausible_mpp(value) == plausible_mpp(str(value)) == checked_mpp(value) == value


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, 40])
def test_a_user_is_told_the_range(value):
    with pytest.raises(EvidiaError, match=r"between 0\.02 and 10 µm"):
        checked_mpp(value)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp"])
@pytest.mark.parametrize(("dpi", "mpp"), [(72, None), (96, None), (300, None), (1200, None), (50_800, 0.5)])
def test_dots_per_inch(suffix, dpi, mpp, clean, tmp_path):
    Image.fromarray(clean).save(tmp_path / f"a.{suffix}", dpi=(dpi, dpi))
    assert read_info(tmp_path / f"a.{suffix}").mpp == mpp


OME_NANOMETRES = {
    "PhysicalSizeX": 250,
    "PhysicalSizeY": 250,
    "PhysicalSizeXUnit": "nm",
    "PhysicalSizeYUnit": "nm",
}


@pytest.mark.parametrize(
    ("options", "mpp"),
    [
        ({}, None),
        ({"resolution": (2, 2), "resolutionunit": "none"}, None),
        ({"resolution": (0, 0), "resolutionunit": "inch"}, None),
        ({"resolution": (40_000, 40_000), "resolutionunit": "centimeter"}, 0.25),
        ({"resolution": (40_000, 20_000), "resolutionunit": "centimeter"}, None),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, 0.25),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "\\u00B5m"}}, 0.25),
        ({"imagej": True, "resolution": (1, 1), "metadata": {"unit": "pixel"}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}}, 0.25),
        ({"ome": True, "metadata": OME_NANOMETRES}, 0.25),
        ({"ome": True}, None),
    ],
)
def test_what_a_tiff_states(options, mpp, clean, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", clean, **options)
    assert read_info(tmp_path / "a.tif").mpp == mpp
