"""The images that teach the check, those that choose its limits, and those that measure it."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import skimage.data
import sklearn.datasets

from engine.imaging.reader import open_image
from engine.imaging.source import Pixels
from engine.imaging.stain import glass_colour
from engine.learning.preparation import Preparation

Use = Literal["learn", "choose", "measure"]

_USES: tuple[Use, ...] = ("learn", "learn", "learn", "choose", "measure")  # By fold.
# Manifests, with what they show. Of those in `_UNSEEN`, nothing is learned and nothing is chosen.
_SETS = {
    "cric/manifest.csv": Preparation.PAP,
    "herlev/manifest.csv": Preparation.PAP,
    "sipakmed/manifest.csv": Preparation.PAP,
    "lbc/fields.csv": Preparation.PAP,
    "breakhis/manifest.csv": Preparation.SECTION,
    "nuclei/m2c/manifest.csv": Preparation.SECTION,
    "nuclei/tnbc/manifest.csv": Preparation.SECTION,
    "nuclei/monuseg/manifest.csv": Preparation.SECTION,
    "ucsb/manifest.csv": Preparation.SECTION,
    "nuclei/ki67/manifest.csv": Preparation.IMMUNOSTAIN,
}
_UNSEEN = ("nuclei/monuseg",)
_SLIDES: dict[str, Use] = {
    "tcga-cr-7395-01a-01-ts1.svs": "learn",
    "cmu-1-small-region.svs": "measure",
    "breast-core-biopsy.tif": "measure",
}
# The samples of scikit-image and scikit-learn. They are so few that all are learned.
_PHOTOGRAPHS = (
    "astronaut.png chelsea.png coffee.png motorcycle_left.png rocket.jpg hubble_deep_field.jpg retina.jpg "
    "color.png logo.png brick.png page.png camera.png grass.png china.jpg flower.jpg"
)


@dataclass(frozen=True)
class Example:
    source: str
    path: Path
    shows: Preparation
    mpp: float | None
    use: Use


def examples(data: Path) -> Iterator[Example]:
    for manifest, shows in _SETS.items():
        source = manifest.rpartition("/")[0]
        with (data / manifest).open(encoding="utf-8") as file:
            rows = {row["path"]: row for row in csv.DictReader(file)}
        groups = list(dict.fromkeys(row.get("group", path) for path, row in rows.items()))
        for path, row in rows.items():
            # Without folds, every other group or image is measured.
            use = _USES[int(row["fold"]) if "fold" in row else -(groups.index(row.get("group", path)) % 2)]
            mpp = float(row["mpp"]) if row.get("mpp") else None
            yield Example(source, data / source / path, shows, mpp, "measure" if source in _UNSEEN else use)
    for name, use in _SLIDES.items():
        yield Example("slides", data / "slides" / name, Preparation.SECTION, 0.5, use)
    folders = Path(skimage.data.__file__).parent, Path(sklearn.datasets.__file__).parent / "images"
    yield Example(
        "scikit-image's immunostain", folders[0] / "ihc.png", Preparation.IMMUNOSTAIN, None, "measure"
    )
    for name in _PHOTOGRAPHS.split():
        path = next(folder / name for folder in folders if (folder / name).is_file())
        yield Example("photographs", path, Preparation.OTHER, None, "learn")


def negative_field(path: Path, mpp: float) -> Pixels:
    """An immunostain at 0.5 µm a pixel, with what is brown or black painted over from its surroundings."""
    with open_image(path) as source:
        box = source.info.bounds
        pixels = source.read(box, (round(box.width * 2 * mpp), round(box.height * 2 * mpp)))
    density = -np.log10(np.maximum(pixels, 1) / glass_colour(pixels.reshape(-1, 3)))
    brown = (density[..., 2] > density[..., 0] + 0.04) | (density[..., 2] > 0.45)
    covered = cv2.dilate(brown.astype(np.uint8), np.ones((5, 5), np.uint8))
    return np.asarray(cv2.inpaint(pixels, covered, 3, cv2.INPAINT_TELEA), np.uint8)
