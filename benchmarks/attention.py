"""Where the starter models look: `python -m benchmarks.attention REAL_FOLDER`.

Give it images that the models have not seen, with their labels. Drawn tiles come with a known lesion.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from engine.imaging.reader import open_image
from engine.imaging.source import Pixels
from engine.imaging.stain import stain_densities
from engine.tissue.dataset import read_dataset
from engine.tissue.library import DEFAULT, SELF_CONTAINED, SYNTHETIC, choose_model
from engine.tissue.model import TissueModel
from engine.tissue.synthetic import draw_tile

BLANKED = 0.2
DRAWN_SEEDS = range(2_000_000, 2_000_020)


def on_real(model: TissueModel, pixels: Pixels, random: np.random.Generator) -> tuple[float, ...]:
    """Attention's mean, spread and correlation with haematoxylin; two falls in the verdict's probability."""
    judged = model.judge(pixels)
    why, label = judged.explanation, max(judged.probabilities, key=judged.probabilities.__getitem__)
    assert why is not None
    inside, count = why.labels >= 0, round(BLANKED * len(why.attention))
    stain = np.bincount(why.labels[inside], stain_densities(pixels)[..., 0][inside]) / np.bincount(
        why.labels[inside]
    )

    def fall(nodes: np.ndarray) -> float:
        blanked = np.where(np.isin(why.labels, nodes)[..., None], np.uint8(255), pixels)
        return judged.probabilities[label] - model.judge(blanked).probabilities[label]

    most, any_nodes = (
        np.argsort(why.attention)[-count:],
        random.choice(len(why.attention), count, replace=False),
    )
    return (
        why.attention.mean(),
        why.attention.std(),
        spearmanr(why.attention, stain)[0],
        fall(most),
        fall(any_nodes),
    )


def on_drawn(model: TissueModel) -> Iterator[tuple[float, float]]:
    """How well attention, and evidence for malignancy, rank the lesion's pixels above the rest."""
    for seed in DRAWN_SEEDS:
        tile = draw_tile(seed, malignant=True)
        why = model.judge(tile.pixels).explanation
        assert why is not None
        inside = why.labels >= 0
        lesion, nodes = tile.lesion[inside][::20], why.labels[inside][::20]
        yield roc_auc_score(lesion, why.attention[nodes]), roc_auc_score(lesion, why.evidence(1)[nodes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a manifest, or a folder a class")
    tiles = []
    for item in read_dataset(parser.parse_args().data).items:
        with open_image(item.path) as source:
            tiles.append(source.read(source.info.bounds))
    print("Falls are in the probability of the model's own verdict.\n")
    print("| Model | Attention, mean ± spread in a tile | Rank correlation with haematoxylin |", end="")
    print(f" Fall, top {BLANKED:.0%} blanked | Fall, random {BLANKED:.0%} |\n|---|---|---|---|---|")
    for name in (DEFAULT, SELF_CONTAINED):
        model, random = TissueModel(choose_model(name).model), np.random.default_rng(0)
        mean, spread, rank, top, chance = np.mean([on_real(model, tile, random) for tile in tiles], axis=0)
        print(f"| `{name}` | {mean:.2f} ± {spread:.2f} | {rank:.2f} | {top:.3f} | {chance:.3f} |")
    attention, evidence = np.mean(list(on_drawn(TissueModel(choose_model(SYNTHETIC).model))), axis=0)
    print(f"\nAUC for the lesion of drawn tiles: attention {attention:.2f}, evidence {evidence:.2f}")


if __name__ == "__main__":
    main()
