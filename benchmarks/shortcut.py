"""A planted colour shortcut: `python -m benchmarks.shortcut BREAKHIS [TINT...] [--no-atlas]`.

The tint of 90% of the training tiles agrees with their label. Every test tile is judged in both tints.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.tissue_folds import ABLATION, Study
from engine.jobs import Job
from engine.learning.metrics import Predictions, difference, estimate
from engine.tissue.dataset import Dataset, read_dataset
from engine.tissue.graph_set import build_graph_set
from engine.tissue.settings import TissueSettings

# What red, green and blue are multiplied by: for the first class, and for the second.
TINTS = {
    "cool-warm": ((0.84, 0.92, 1.0), (1.0, 0.92, 0.84)),
    "magenta-green": ((1.0, 0.88, 1.0), (0.88, 1.0, 0.88)),
}
AGREEING = 0.9
FIGURE = "patient_balanced_accuracy"


def tinted(dataset: Dataset, gains: np.ndarray, folder: Path) -> Dataset:
    folder.mkdir()
    items = [replace(item, path=folder / f"{n}.bmp") for n, item in enumerate(dataset.items)]
    for old, new, gain in zip(dataset.items, items, gains, strict=True):
        Image.fromarray((np.array(Image.open(old.path).convert("RGB")) * gain).astype(np.uint8)).save(
            new.path
        )
    return replace(dataset, items=tuple(items))


def print_row(dataset: Dataset, tint: str, settings: TissueSettings, folder: Path) -> None:
    gains = np.array(TINTS[tint])
    labels = np.array([dataset.classes.index(item.label) for item in dataset.items])
    chosen = np.where(np.random.default_rng(0).random(len(labels)) < AGREEING, labels, 1 - labels)
    study = Study.of(tinted(dataset, gains[chosen], folder / "planted"), settings)
    opposite = tinted(dataset, gains[1 - chosen], folder / "opposite")
    others = build_graph_set(Job(), opposite, settings.changed(adjusted=False), None, None).examples

    def tested(settings: TissueSettings) -> Predictions:
        cases = zip(study.judges(settings), study.examples, others, strict=True)
        both = np.vstack([judge.probabilities([one.graph(), other.graph()]) for judge, one, other in cases])
        return Predictions(both, study.design.labels.repeat(2), study.design.groups.repeat(2), "patient")

    full, ablated = tested(settings), tested(settings.changed(**ABLATION))
    gain = difference(full, ablated, FIGURE)
    cells = [f"{estimate(run, FIGURE).percent()}, {run.samples['auc'][0]:.3f}" for run in (full, ablated)]
    points = f"{100 * gain.value:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
    print(f"| {tint} | {' | '.join(cells)} | {points} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tints", nargs="*", default=list(TINTS), help=", ".join(TINTS))
    parser.add_argument("--atlas", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()
    settings = TissueSettings(networks=2, atlas=given.atlas)
    print("| Tint | CA-GAT: patient-balanced accuracy, AUC | λ1 = λ2 = 0 | Gain, points |\n|---|---|---|---|")
    for tint in given.tints:
        with tempfile.TemporaryDirectory() as folder:
            print_row(read_dataset(given.data), tint, settings, Path(folder))


if __name__ == "__main__":
    main()
