"""What the default tissue model has doubts about: `python -m benchmarks.refusal DATA`.

DATA holds the folders breakhis, ucsb, cric, herlev and slides. Every tile is checked for flaws. The network
is slow, so those with no doubt are counted on an evenly spaced sample of the larger sets.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data as samples

from engine.imaging.flaws import Flaw, find_flaws
from engine.imaging.reader import open_image
from engine.imaging.resample import resized
from engine.imaging.source import Pixels
from engine.imaging.stain import restain, stain_densities
from engine.learning.card import Scale
from engine.status import Status
from engine.tissue.library import TEXTURE, choose_model
from engine.tissue.model import TissueModel
from engine.tissue.scaling import fit_to_model, why_unusable
from engine.tissue.synthetic import draw_tile
from engine.tissue.synthetic.artefacts import INKS, defocused, folded, inked

CRIC_MPP = 0.245
TCGA_MPP = 0.5  # The file states none; this is usual for a scan at 20×.
PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket", "retina", "hubble_deep_field", "camera", "brick")

Change = Callable[[Pixels, np.random.Generator], Pixels]
Set = tuple[str, list[Pixels], int]  # Its name, its tiles, and how many at most the network reads.


def saved_as(mode: str, quality: int) -> Change:
    def change(pixels: Pixels, _: np.random.Generator) -> Pixels:
        Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "JPEG", quality=quality)
        return np.array(Image.open(file).convert("RGB"))

    return change


def scaled(factor: float) -> Change:
    return lambda pixels, _: resized(
        pixels, (round(pixels.shape[1] * factor), round(pixels.shape[0] * factor))
    )


def stained(strength: float) -> Change:
    return lambda pixels, _: (255 * (pixels / 255) ** strength).astype(np.uint8)


def counterstained(pixels: Pixels, _: np.random.Generator) -> Pixels:
    """As a negative immunostain looks: haematoxylin alone."""
    haematoxylin = np.maximum(stain_densities(pixels)[..., :1], 0)
    return (245 * np.exp(-haematoxylin * (0.65, 0.70, 0.29))).astype(np.uint8)


HARMLESS: dict[str, Change] = {
    "restained": restain,
    "half the stain": stained(0.5),
    "1.5 times the stain": stained(1.5),
    "JPEG quality 40": saved_as("RGB", 40),
    "CMYK": saved_as("CMYK", 90),
    "half size": scaled(0.5),
    "1.4 times the size": scaled(1.4),
}
HARMFUL: dict[str, Change] = {
    "blurred, σ = 2": lambda pixels, rng: defocused(pixels, 2, rng),
    "blurred, σ = 3": lambda pixels, rng: defocused(pixels, 3, rng),
    "blurred, σ = 5": lambda pixels, rng: defocused(pixels, 5, rng),
    "folded": folded,
    "pen-marked": lambda pixels, rng: inked(pixels, rng.choice(list(INKS)), rng),
    "haematoxylin alone": counterstained,
    "grey": saved_as("L", 90),
}


def tiles_of(files: Iterable[Path], scale: Scale, mpp: float | None = None) -> list[Pixels]:
    """As an analysis would cut them."""
    tiles = []
    for file in files:
        with open_image(file) as source:
            size = source.info.mpp or mpp
            tiles += [tile.read(source)[0] for tile in fit_to_model(source, scale, size).tiles]
    return tiles


def changed(name: str, tiles: list[Pixels], changes: dict[str, Change], most: int) -> Iterator[Set]:
    for how, change in changes.items():
        rng = np.random.default_rng(0)
        yield f"{name}, {how}", [change(tile, rng) for tile in tiles], most


def smears(name: str, files: list[Path], scale: Scale) -> Iterator[Set]:
    yield name, tiles_of(files, scale), len(files)
    yield f"{name}, with its pixel size", tiles_of(files, scale, CRIC_MPP), len(files)


def choosing_sets(data: Path, scale: Scale) -> Iterator[Set]:
    """The limits were chosen on these."""
    breakhis = tiles_of(sorted(data.glob("breakhis/*.jpg")), scale)
    yield "BreaKHis", breakhis, 30
    yield from changed("BreaKHis", breakhis[::7], HARMLESS | HARMFUL, 0)
    yield "Aperio, CMU-1", tiles_of(data.glob("slides/cmu*.svs"), scale), 100
    yield "Aperio, TCGA", tiles_of(data.glob("slides/tcga*.svs"), scale, TCGA_MPP), 100
    yield "Drawn tiles", [draw_tile(3_000_000 + n, n % 2 == 1).pixels for n in range(30)], 0
    yield from smears("CRIC, first half", sorted(data.glob("cric/*.jpg"))[::2], scale)
    yield "Immunostain", [samples.immunohistochemistry()], 1
    photographs = [getattr(samples, name)() for name in PHOTOGRAPHS]
    yield (
        "Photographs",
        [resized(np.array(Image.fromarray(p).convert("RGB")), scale.tile) for p in photographs],
        8,
    )
    white = np.random.default_rng(0).integers(0, 256, (4, *scale.tile[::-1], 3), np.uint8)
    yield "Noise", [*white, *(np.asarray(cv2.blur(each, (3, 3)), np.uint8) for each in white)], 8


def held_out_sets(data: Path, scale: Scale) -> Iterator[Set]:
    """These chose nothing, but for CRIC's field 240."""
    ucsb = tiles_of(sorted(data.glob("ucsb/*.jpg")), scale)
    yield "UCSB", ucsb, 58
    yield from changed("UCSB", ucsb, HARMFUL, 20)
    yield from smears("CRIC, second half", sorted(data.glob("cric/*.jpg"))[1::2], scale)
    yield "Herlev", tiles_of(sorted(data.glob("herlev/*/*.jpg")), scale), 1000


def row(model: TissueModel, name: str, tiles: list[Pixels], most: int) -> str:
    usable = [tile for tile in tiles if not why_unusable(tile)]
    start = time.process_time()
    found = [find_flaws(tile) for tile in usable]
    each = 1000 * (time.process_time() - start) / len(usable)
    shares = [*(np.mean([flaw in flaws for flaws in found]) for flaw in Flaw), np.mean([*map(bool, found)])]
    sample = np.linspace(0, len(usable) - 1, min(most, len(usable))).round().astype(int)
    # A flawed tile is always in doubt, so the network need not read it.
    ok = sum(not found[i] and model.judge(usable[i]).status is Status.OK for i in sample)
    counted = f"{ok} of {len(sample)} ({ok / len(sample):.0%})" if most else ""
    cells = [name, len(usable), *(f"{share:.1%}" for share in shares), counted, f"{each:.0f}"]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, model = parser.parse_args().data, TissueModel(choose_model(TEXTURE).model)
    for sets in (choosing_sets, held_out_sets):
        print(
            f"\n{sets.__doc__}\n\n| Set | Usable tiles | {' | '.join(Flaw)} | any | No doubt | ms a check |"
        )
        print("|---" * (len(Flaw) + 5) + "|")
        for each in sets(data, model.scale):
            print(row(model, *each), flush=True)


if __name__ == "__main__":
    main()
