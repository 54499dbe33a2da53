"""Steps of reading, stain separation and measuring cells, beside the library that could do each."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openslide
from skimage.color import rgb2hed
from skimage.measure import regionprops_table

from benchmarks.row import Row, faster, median_seconds, spoken
from benchmarks.tiles import one_thread, some_tiles
from engine.box import Box
from engine.cells.library import SELF_CONTAINED, choose_model
from engine.cells.networks.model import load_anatomy
from engine.cells.outlines import ANGLES, measure
from engine.cells.perceived import MEASURES
from engine.cells.scene import MPP, filled, read_scene, spokes
from engine.imaging.reader import open_image
from engine.imaging.stain import stain_densities
from engine.learning.layers import densities

_CRIC_MPP = 0.245
_IMPORT = (
    "import time, engine.imaging.tissue_mask; start = time.process_time();"
    "from skimage.morphology import remove_small_objects; print(time.process_time() - start)"
)


def rows(data: Path) -> Iterator[Row]:
    one_thread()
    yield from _stain(data)
    yield from _cells(data)
    seconds = float(subprocess.check_output([sys.executable, "-c", _IMPORT]))
    peer = f"scikit-image's `remove_small_objects`, {spoken(seconds)}"
    yield Row("Importing what clears a tissue mask of dust", "nothing more", peer)
    yield _aperio(data / "slides" / "cmu-1-small-region.svs")


def _stain(data: Path) -> Iterator[Row]:
    tiles = some_tiles(data, 6)
    ours, theirs = median_seconds(
        lambda: stain_densities(tiles[0]), lambda: rgb2hed(tiles[0]), clock=time.process_time
    )
    yield faster("Separating a tile's stains", ours, "scikit-image's `rgb2hed`", theirs)
    negative = np.mean([(stain_densities(tile) < 0).any(axis=-1).mean() for tile in tiles])
    yield Row("Its negative amounts", "kept", "`rgb2hed`, set to 0", f"{negative:.0%} of pixels differ")


def _cells(data: Path) -> Iterator[Row]:
    anatomy = load_anatomy(choose_model(SELF_CONTAINED).model)
    with open_image(min((data / "cric").glob("*.jpg"))) as source:
        scene = read_scene(source, source.info.bounds, _CRIC_MPP)
    places = anatomy.finder.peaks(scene)[0][:30]
    outlines = anatomy.outliner.outline([scene] * len(places), places)
    stain = densities([scene.pixels])[0].mean(dim=0).numpy()

    def by_spokes() -> object:
        views = densities([scene.polar(centre, spokes(ANGLES)) for centre in outlines.centres])
        return measure(views.numpy(), outlines.radii)

    def by_pixels() -> list[float]:
        """The roundness of each nucleus, with the other measures computed too."""
        roundness = []
        for at in range(len(places)):
            nucleus, cell = outlines.rings(at) / MPP
            left, top = cell.min(axis=0).clip(min=0).astype(int)
            around = stain[top : int(cell[:, 1].max()) + 1, left : int(cell[:, 0].max()) + 1]
            inner, outer = (filled(ring - (left, top), around.shape) for ring in (nucleus, cell))
            labels = np.where(inner, 1, 2 * outer)
            table = regionprops_table(labels, around, ("area", "perimeter", "intensity_mean"))
            roundness.append(4 * np.pi * table["area"][0] / table["perimeter"][0] ** 2)
        return roundness

    ours, theirs = median_seconds(by_spokes, by_pixels, repeats=3, clock=time.process_time)
    peer = "scikit-image's `polygon2mask` and `regionprops`"
    yield faster(f"Measuring {len(places)} outlined cells", ours, peer, theirs)
    own, other = outlines.measures[:, list(MEASURES).index("nucleus_roundness")], np.array(by_pixels())
    shift = f"{np.median(np.abs(other - own)) / own.std():.1f} standard deviations apart"
    yield Row(
        "Their median nuclear roundness",
        f"{np.median(own):.2f}",
        f"`regionprops`, {np.median(other):.2f}",
        shift,
    )


def _aperio(path: Path) -> Row:
    """Each turn opens the slide anew, so that no tile is cached."""
    boxes = [Box(x, y, 700, 460) for y in range(0, 2300, 460) for x in range(0, 2100, 700)]

    def by_tifffile() -> object:
        with open_image(path) as source:
            return [source.read(box) for box in boxes]

    def by_openslide() -> object:
        with openslide.OpenSlide(path) as slide:
            return [np.asarray(slide.read_region((box.x, box.y), 0, (700, 460))) for box in boxes]

    ours, theirs = np.divide(median_seconds(by_tifffile, by_openslide, clock=time.process_time), len(boxes))
    return faster("Reading 700 × 460 pixels of an Aperio slide in JPEG", ours, "OpenSlide", theirs)
