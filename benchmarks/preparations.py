"""What the cell engine refuses as not a Pap preparation: `python -m benchmarks.preparations DATA`.

DATA holds the folders that `scripts/preparations/material.py` names. By default the images are those that
neither taught the network nor chose its limits. Each is tried with its pixel size, and without.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from engine.box import Box
from engine.imaging.reader import find_images
from engine.imaging.source import ImageSource
from engine.imaging.specimen import open_specimen
from engine.learning.preparation import Preparation
from engine.learning.preparation_check import judge_windows, preparation_of, windows_of
from scripts.preparations.material import Example, examples

_CROPS, _CROP = 2, (24, 64)  # Of each section: how many are cut as if they showed one cell, and their µm.
_REGIONS, _REGION = 40, 300  # Of each slide, and their µm.


def trials(
    each: Example, source: ImageSource, rng: np.random.Generator
) -> Iterator[tuple[str, Preparation | None]]:
    def somewhere(microns: float) -> Box:
        side = round(microns / (each.mpp or 0.5))
        x, y = rng.integers(0, (source.info.width - side, source.info.height - side)).tolist()
        return Box(x, y, side, side)

    yield each.source, preparation_of(source, each.mpp)
    if each.mpp and abs(each.mpp - 0.25) > 0.03 and each.source != "herlev":
        yield f"{each.source}, pixel size unknown", preparation_of(source, None)
    if source.info.is_slide:
        for _ in range(_REGIONS):
            yield "regions of slides", preparation_of(source, each.mpp, somewhere(_REGION))
    elif each.shows is Preparation.SECTION:
        for _ in range(_CROPS):
            windows = windows_of(source, each.mpp or 0.5, somewhere(rng.uniform(*_CROP)))
            yield "sections, cropped to the size of one cell", judge_windows(windows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--photographs", type=Path, help="a folder of photographs that are not of specimens")
    parser.add_argument("--use", default="measure", choices=("learn", "choose", "measure"))
    given, rng = parser.parse_args(), np.random.default_rng(0)
    found: dict[tuple[Preparation, str], Counter[Preparation | None]] = defaultdict(Counter)
    photographs = [
        Example("photographs", path, Preparation.OTHER, None, "measure")
        for path in (find_images([given.photographs]) if given.photographs else ())
    ]
    for each in (*examples(given.data), *photographs):
        if each.use == given.use:
            with open_specimen(each.path) as source:
                for name, seen in trials(each, source, rng):
                    found[each.shows, name][seen] += 1
    print(f"| Images | Are | n | {' | '.join(Preparation)} | blank |\n{'|---' * (len(Preparation) + 4)}|")
    for (shows, name), counts in found.items():
        cells = [name, shows, counts.total(), *(counts[kind] for kind in (*Preparation, None))]
        print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
