"""How steady and how quick the nuclei engine is: python -m benchmarks.nuclei M2C SLIDE

M2C is a set of marked H&E images, and SLIDE has a pixel size. `evidia nuclei evaluate` measures accuracy.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from skimage.measure import regionprops_table

from engine.imaging.resample import resized
from engine.imaging.source import ImageSource, Pixels
from engine.imaging.specimen import open_specimen
from engine.imaging.stain import restain
from engine.learning.model_folder import STARTERS, open_model
from engine.nuclei.dataset import MarkedImage, read_marked
from engine.nuclei.evaluation import WITHIN_UM, detections_of, matches
from engine.nuclei.model import NucleiModel
from engine.nuclei.simulation import compressed
from engine.nuclei.stains import Stain
from engine.nuclei.survey import TileResult, Unreadable, tiles_of
from engine.nuclei.table import centres
from engine.scratch import scratch_folder

RNG = np.random.default_rng(0)
CHANGES: dict[str, Callable[[Pixels], Pixels]] = {
    "as it is": lambda pixels: pixels,
    "restained": lambda pixels: restain(pixels, RNG),
    "JPEG 70": lambda pixels: compressed(pixels, 70),
    "half the resolution": lambda pixels: resized(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2)),
    **{f"blur of {s / 2} µm": lambda pixels, s=s: cv2.GaussianBlur(pixels, (0, 0), s) for s in (1, 2, 3, 5)},
}


def tiles(model: NucleiModel, source: ImageSource, mpp: float | None) -> list[TileResult]:
    section = model.section(source, mpp, Stain.HE)
    return [model.detect(source, section, box) for box in tiles_of(source, section)]


def steadiness(model: NucleiModel, images: list[MarkedImage], file: Path) -> None:
    before: dict[Path, float] = {}
    for name, change in CHANGES.items():
        shifts, unread, matched, counted = [], [], 0, 0
        for image in images:
            pixels = np.asarray(Image.open(image.path))
            changed = change(pixels)
            Image.fromarray(changed).save(file, compress_level=0)
            zoom = changed.shape[1] / pixels.shape[1]
            try:
                with open_specimen(file) as source:
                    (tile,) = tiles(model, source, image.mpp / zoom)
            except Unreadable:
                unread.append(1.0)
                continue
            unread.append(tile.unread.sum() / (tile.unread.sum() + tile.tissue.sum()))
            if not tile.unread.any():
                area = float(np.median(tile.nuclei["area_um2"][~tile.nuclei["cut"]]))
                shifts.append(abs(area / before.setdefault(image.path, area) - 1))
                matched += 2 * matches(image.points, centres(tile.nuclei) / zoom, WITHIN_UM / image.mpp)
                counted += len(image.points) + len(tile.nuclei)
        line = f"{name}: {np.mean(unread):.0%} of the tissue is left out"
        if shifts:
            line += f"; median area moves {np.mean(shifts):.1%}, at worst {max(shifts):.1%}"
            line += f"; F1 {matched / counted:.3f}"
        print(line)


def pixel_sizes(model: NucleiModel, images: list[MarkedImage]) -> None:
    errors = []
    for image in images:
        with open_specimen(image.path) as source:
            errors.append(abs(model.estimated_mpp(source) / image.mpp - 1))
    print(
        f"An estimated pixel size errs by {np.median(errors):.0%} in the median, {max(errors):.0%} at worst"
    )


def speed(model: NucleiModel, slide: Path) -> None:
    began = time.process_time()
    with open_specimen(slide) as source:
        found, mpp = tiles(model, source, None), source.info.mpp
    seconds, count = time.process_time() - began, sum(len(tile.nuclei) for tile in found)
    searched = sum(tile.box.area for tile in found if tile.tissue.any()) * mpp**2 / 1e6
    tissue = sum(tile.tissue_mm2(mpp) for tile in found)
    print(f"{count:,} nuclei in {tissue:.1f} mm² of tissue, {seconds:.1f} s of one core")
    print(f"{seconds / searched:.2f} s for each of the {searched:.1f} mm² searched")

    fullest = max(found, key=lambda tile: len(tile.nuclei))
    nuclei, box = fullest.nuclei.copy(), fullest.box
    nuclei["x"] -= box.x
    nuclei["y"] -= box.y
    mask = detections_of(nuclei, (box.height, box.width), 0).mask
    wanted = (
        "area",
        "axis_major_length",
        "axis_minor_length",
        "perimeter",
        "intensity_mean",
        "intensity_std",
    )
    began = time.process_time()
    regionprops_table(mask, mask.astype(np.float32), wanted)
    seconds = (time.process_time() - began) / (box.area * mpp**2 / 1e6)
    print(f"In the fullest tile, regionprops would add {seconds:.1f} s a mm²")


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    starter, marked = (
        NucleiModel(open_model(STARTERS / "nuclei-breast")),
        read_marked([Path(sys.argv[1])])[::3],
    )
    with scratch_folder() as folder:
        steadiness(starter, marked, folder / "changed.png")
    pixel_sizes(starter, marked)
    speed(starter, Path(sys.argv[2]))
