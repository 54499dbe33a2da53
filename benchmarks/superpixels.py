"""Superpixels beside scikit-image's, OpenCV's and fast-slic's, on one thread.

OpenCV's ximgproc clashes with the OpenCV that Evidia installs, so it and fast-slic get a folder of their own:

    pip install --no-deps --target PEERS opencv-contrib-python-headless Cython
    PYTHONPATH=PEERS pip install --no-deps --no-build-isolation --target PEERS fast-slic
    PYTHONPATH=PEERS python -m benchmarks DATA superpixels
"""

import importlib.util
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from skimage.color import rgb2lab
from skimage.segmentation import slic

from benchmarks.row import Row, faster, median_seconds
from benchmarks.tiles import one_thread, some_tiles
from engine.imaging.source import Pixels
from engine.tissue.pooling import mean_by_label
from engine.tissue.superpixels import Labels, superpixels

SIZE, _COMPACTNESS, _SIGMA = 1200, 18, 1.2
_WORK = "Superpixels of a 700 × 460 tile, connected, one thread"


def rows(data: Path) -> Iterator[Row]:
    one_thread()
    tiles = some_tiles(data, 6)
    peers = {
        "scikit-image": (scikit_image, 20),
        "OpenCV's ximgproc": (_opencv(), None),
        "fast-slic": (_fast_slic(), 1),
    }
    methods = {"Evidia": lambda pixels: superpixels(pixels, SIZE)}
    methods |= {name: method for name, (method, _) in peers.items() if method}
    works = [lambda method=method: [method(tile) for tile in tiles] for method in methods.values()]
    seconds = dict(zip(methods, np.divide(median_seconds(*works, repeats=3), len(tiles)), strict=True))
    for name, (method, target) in peers.items():
        yield (
            faster(_WORK, seconds["Evidia"], name, seconds[name], target)
            if method
            else Row(_WORK, "", f"{name}: not installed")
        )

    errors = {
        name: np.mean([_error(tile, method(tile)) for tile in tiles], axis=0)
        for name, method in methods.items()
    }
    ours, *theirs = (f"{error:.2f} in {count:.0f}" for error, count in errors.values())
    ratio = errors["Evidia"][0] / errors["scikit-image"][0]
    yield Row(
        "Their colour error (ΔE), and in how many superpixels",
        ours,
        "; ".join(f"{name}, {each}" for name, each in zip(list(methods)[1:], theirs, strict=True)),
        f"{ratio - 1:+.1%} against scikit-image",
        "within 5%",
        bool(ratio <= 1.05),
    )


def scikit_image(pixels: Pixels) -> Labels:
    return slic(pixels, _count(pixels), _COMPACTNESS, sigma=_SIGMA, start_label=0)


def _opencv() -> Callable[[Pixels], Labels] | None:
    def segment(pixels: Pixels) -> Labels:
        lab = cv2.cvtColor(cv2.GaussianBlur(pixels, (5, 5), _SIGMA), cv2.COLOR_RGB2LAB)
        found = cv2.ximgproc.createSuperpixelSLIC(
            lab, cv2.ximgproc.SLIC, round(math.sqrt(SIZE)), _COMPACTNESS
        )
        found.iterate()
        found.enforceLabelConnectivity()
        return found.getLabels()

    return segment if hasattr(cv2, "ximgproc") else None


def _fast_slic() -> Callable[[Pixels], Labels] | None:
    if not importlib.util.find_spec("fast_slic"):
        return None
    import fast_slic
    from fast_slic.avx2 import SlicAvx2

    kind = SlicAvx2 if "x64/avx2" in fast_slic.supported_archs else fast_slic.Slic
    return lambda pixels: kind(_count(pixels), compactness=_COMPACTNESS, num_threads=1).iterate(pixels)


def _count(pixels: Pixels) -> int:
    return round(pixels.shape[0] * pixels.shape[1] / SIZE)


def _error(pixels: Pixels, labels: Labels) -> tuple[float, int]:
    """The root mean square distance in CIELAB from a pixel to its superpixel's mean, and their number."""
    lab, (names, labels) = rgb2lab(pixels), np.unique(labels, return_inverse=True)
    means = mean_by_label(lab.transpose(2, 0, 1), labels, len(names))
    return float(np.sqrt(np.square(means[labels] - lab).sum(axis=2).mean())), len(names)
