"""Writes `resources/preparations.safetensors`: `python -m scripts.preparations DATA`.

DATA holds the folders that `material.py` names. It takes about ten minutes on one core.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import cross_entropy

from engine.cells import synthetic
from engine.cells.networks.layers import optimise, restained
from engine.imaging.reader import open_image
from engine.imaging.source import Pixels
from engine.jobs import Job
from engine.learning.layers import densities
from engine.learning.preparation import Preparation
from engine.learning.preparation_check import LEARNED, WEIGHTS, PreparationNetwork
from engine.tissue.synthetic import draw_tile
from scripts.preparations import views
from scripts.preparations.material import examples

_STEPS, _BATCH = 4500, 64
_LONGEST = 4000  # Pixels of a slide.
# How often a window comes from each source.
_SHARES = {
    "cric": 14,
    "lbc": 14,
    "herlev": 5,
    "sipakmed": 8,
    "drawn smears": 4,
    "breakhis": 10,
    "nuclei/m2c": 7,
    "nuclei/tnbc": 5,
    "ucsb": 5,
    "slides": 2,
    "drawn sections": 3,
    "nuclei/ki67": 2,
    "immunostained": 8,
    "photographs": 11,
    "patterns": 7,
}
_SECTIONS = ("breakhis", "nuclei/m2c", "nuclei/tnbc", "ucsb")

Material = dict[str, list[tuple[Pixels, Preparation]]]


def read_material(data: Path) -> Material:
    material: Material = defaultdict(list)
    for each in examples(data):
        if each.use == "learn":
            with open_image(each.path) as source:
                box = source.info.bounds
                scale = min(
                    (each.mpp or views.HELD_MPP) / views.HELD_MPP, _LONGEST / max(box.width, box.height)
                )
                size = (round(box.width * scale), round(box.height * scale))
                material[each.source].append((source.read(box, size), each.shows))
    for seed in range(30):
        smears = [synthetic.draw_field(seed, seed % 5, (800, 800))]
        smears += [
            synthetic.draw_cell(seed, ("superficial", "intermediate", "columnar", "LSIL", "HSIL")[seed % 5])
        ]
        material["drawn smears"] += [(each.pixels[::2, ::2], Preparation.PAP) for each in smears]
        material["drawn sections"].append((draw_tile(seed, bool(seed % 2)).pixels, Preparation.SECTION))
    return material


def window(material: Material, source: str, rng: np.random.Generator) -> tuple[Pixels, Preparation]:
    if source == "patterns":
        return views.pattern(rng), Preparation.OTHER
    if source == "immunostained":
        section, _ = window(material, str(rng.choice(_SECTIONS)), rng)
        return views.immunostained(section, rng), Preparation.IMMUNOSTAIN
    pixels, shows = material[source][rng.integers(len(material[source]))]
    cut = views.cut(pixels, rng)
    return (views.recoloured(cut, rng) if source == "photographs" and rng.random() < 0.6 else cut), shows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    given = parser.parse_args()
    material, rng = read_material(given.data), np.random.default_rng(0)
    shares = np.array([*_SHARES.values()])
    torch.manual_seed(0)
    network = PreparationNetwork().to(memory_format=torch.channels_last)

    def loss() -> Tensor:
        drawn = [
            window(material, each, rng) for each in rng.choice([*_SHARES], _BATCH, p=shares / shares.sum())
        ]
        batch = restained(densities([views.photographed(pixels, rng) for pixels, _ in drawn]), 0.8)
        return cross_entropy(
            network.logits(batch), torch.tensor([LEARNED.index(shows) for _, shows in drawn])
        )

    optimise(Job(), network, loss, _STEPS, 6e-3)
    save_file({name: tensor.contiguous() for name, tensor in network.state_dict().items()}, given.out)


if __name__ == "__main__":
    main()
