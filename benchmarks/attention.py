"""Whether attention means something: `python -m benchmarks.attention` ranks the lesions of drawn tiles.

Blanking needs classifiers that have not seen a tile's patient, so `benchmarks.generalisation` calls it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from benchmarks.tissue_folds import Study, pixels_of
from engine.imaging.source import Pixels
from engine.imaging.stain import stain_densities
from engine.tissue.classifier import Classifier
from engine.tissue.graph import build_graph
from engine.tissue.library import SYNTHETIC, choose_model
from engine.tissue.model import TissueModel
from engine.tissue.settings import TissueSettings
from engine.tissue.synthetic import draw_tile

BLANKED = 0.2
EVERY = 3
DRAWN_SEEDS = range(2_000_000, 2_000_020)


def on_real(
    judge: Classifier, settings: TissueSettings, pixels: Pixels, truth: int, random: np.random.Generator
) -> tuple[float, ...]:
    """Attention's mean, spread and correlation with haematoxylin; two falls in the truth's probability."""
    graph, labels = build_graph(pixels, settings)
    reading, inside = judge.read(graph), labels >= 0
    attention, count = reading.attention, round(BLANKED * len(graph.features))
    stain = np.bincount(labels[inside], stain_densities(pixels)[..., 0][inside]) / np.bincount(labels[inside])

    def fall(nodes: np.ndarray) -> float:
        blanked = np.where(np.isin(labels, nodes)[..., None], np.uint8(255), pixels)
        return (
            reading.probabilities[truth] - judge.read(build_graph(blanked, settings)[0]).probabilities[truth]
        )

    falls = fall(np.argsort(attention)[-count:]), fall(random.choice(len(attention), count, replace=False))
    return attention.mean(), attention.std(), spearmanr(attention, stain)[0], *falls


def print_blanking(study: Study, judges: Sequence[Classifier], settings: TissueSettings) -> None:
    random, labels = np.random.default_rng(0), study.design.labels[::EVERY]
    cases = list(zip(judges[::EVERY], study.examples[::EVERY], labels, strict=True))
    found = np.array([on_real(judge, settings, pixels_of(one), truth, random) for judge, one, truth in cases])
    right = np.array([judge.probabilities([one.graph()]).argmax() == truth for judge, one, truth in cases])
    print("\n| Tiles | Attention | Correlation with haematoxylin | Fall, most attended | Fall, random |")
    print("|---" * 5 + "|")
    for name, own in (
        ("all", labels >= 0),
        ("judged rightly", right),
        ("judged wrongly", ~right),
        *((name, labels == n) for n, name in enumerate(study.design.classes)),
    ):
        mean, spread, rank, top, chance = found[own].mean(axis=0)
        print(f"| {name}, {own.sum()} | {mean:.2f} ± {spread:.2f} | {rank:.2f} | {top:.3f} | {chance:.3f} |")
    groups = np.unique(study.design.groups[::EVERY], return_inverse=True)[1]
    sums, sizes = np.bincount(groups, found[:, 3] - found[:, 4]), np.bincount(groups)
    drawn = random.integers(len(sums), size=(1000, len(sums)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    print(f"\nThe falls differ by {sums.sum() / sizes.sum():.3f} ({low:.3f}–{high:.3f}).")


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
    attention, evidence = np.mean(list(on_drawn(TissueModel(choose_model(SYNTHETIC).model))), axis=0)
    print(f"AUC for the lesion of drawn tiles: attention {attention:.3f}, evidence {evidence:.3f}")


if __name__ == "__main__":
    main()
