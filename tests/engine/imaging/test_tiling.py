import numpy as np
import pytest
import shapely

from engine.box import Box
from engine.errors import EvidiaError
from engine.imaging.reader import open_image
from engine.imaging.tiling import Fit, cut_up

TILE = (700, 460)


def test_a_slide_is_covered_where_there_is_tissue(drawn):
    with open_image(drawn / "slide.tif") as source:
        tiling = cut_up(source, TILE, 1.0)
    places = {(tile.box.x // 700, tile.box.y // 460) for tile in tiling.tiles}
    assert tiling.fit is Fit.TILED
    assert places == {(x, y) for x in range(3) for y in range(3)} - {(2, 0), (2, 2)}


def test_a_region_with_a_hole_is_tiled_without_it(drawn):
    ring = shapely.box(-50, 0, 1400, 920).difference(shapely.box(100, 100, 300, 200))
    with open_image(drawn / "slide.tif") as source:
        tiling = cut_up(source, TILE, 1.0, ring)
        pixels, inside = tiling.tiles[0].read(source)
    assert [tile.box for tile in tiling.tiles] == [Box(x, y, *TILE) for y in (0, 460) for x in (0, 700)]
    assert [tile.region is None for tile in tiling.tiles] == [False, True, True, True]
    assert pixels.shape[:2] == inside.shape and not inside[102:198, 102:298].any()
    assert np.count_nonzero(~inside) == pytest.approx(200 * 100, rel=0.03)
    assert tiling.tissue_outside == pytest.approx(3 * 700 * 460, rel=0.15)


def test_an_absurd_number_of_tiles_is_refused(drawn):
    with open_image(drawn / "slide.tif") as source, pytest.raises(EvidiaError, match="Check the pixel size"):
        cut_up(source, TILE, 0.001)
