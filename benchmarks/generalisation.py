"""The default tissue settings on new patients and in another laboratory, over three seeds.

    python -m benchmarks.generalisation DATA

DATA holds breakhis/ and ucsb/. Nothing here learns from UCSB. Intervals resample patients, or UCSB's batches,
and are those of the mean over the seeds.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.attention import print_blanking
from benchmarks.tissue_folds import Study, pixels_of
from engine.imaging.flaws import find_flaws
from engine.imaging.source import Pixels
from engine.learning.metrics import Predictions, measure
from engine.learning.splits import Floats
from engine.learning.verdict import SURE_FROM
from engine.tissue.classifier import Classifier, mean_features
from engine.tissue.dataset import read_dataset
from engine.tissue.graph import Graph, build_graph
from engine.tissue.settings import TissueSettings

SEEDS = (0, 1, 2)
LARGEST = 3


def glass_colour(pixels: Pixels) -> Floats:
    """The logarithms of the brightest two-hundredth's red, green and blue, less their mean."""
    logs = np.log(pixels[::4, ::4].reshape(-1, 3) + 1.0)
    glass = logs[logs.sum(axis=1) >= np.quantile(logs.sum(axis=1), 0.995)].mean(axis=0)
    return glass - glass.mean()


def judged(study: Study, judges: Sequence[Classifier], graphs: Sequence[Graph]) -> Predictions:
    pairs = zip(judges, graphs, strict=True)
    return study.design.predictions(np.array([judge.probabilities([graph])[0] for judge, graph in pairs]))


def by_atlas(study: Study, graphs: Sequence[Graph]) -> Predictions:
    """With no training at all."""
    malignant = expit([mean_features(graph)[-1] for graph in graphs])
    return study.design.predictions(np.c_[1 - malignant, malignant])


def without_largest(run: Predictions) -> Predictions:
    kept = ~np.isin(run.groups, np.argsort(np.bincount(run.groups))[-LARGEST:])
    return Predictions(run.probabilities[kept], run.labels[kept], run.groups[kept], run.split)


def print_row(name: str, runs: Sequence[Predictions]) -> None:
    cells = [name]
    for figure, form in (("patient_balanced_accuracy", ".1%"), ("auc", ".3f"), ("accuracy", ".1%")):
        samples = np.mean([run.samples[figure] for run in runs], axis=0)
        low, high = np.quantile(samples, [0.025, 0.975])
        cells.append(f"{samples[0]:{form}} ({low:{form}}–{high:{form}})")
    cells.append(f"{np.mean([measure(run, [*'ab'], SURE_FROM).calibration_error for run in runs]):.3f}")
    cells.append(", ".join(f"{run.samples['auc'][0]:.3f}" for run in runs))
    print(f"| {' | '.join(cells)} |", flush=True)


def print_ok(name: str, study: Study, judges: Sequence[Sequence[Classifier]]) -> None:
    graphs = [example.graph() for example in study.examples]
    sound = np.array([not find_flaws(pixels_of(example)) for example in study.examples])
    runs = [judged(study, each, graphs) for each in judges]
    known = np.array([[one.knows(graph) for one, graph in zip(each, graphs, strict=True)] for each in judges])
    ok = sound & known & np.array([run.probabilities.max(axis=1) >= SURE_FROM for run in runs])
    right = np.array([run.right for run in runs])
    for label, word in enumerate(study.design.classes):
        own = study.design.labels == label
        correct = f"{right[ok & own].mean():.0%}" if (ok & own).any() else ""
        print(f"| {name}, {word} | {known[:, own].mean():.0%} | {ok[:, own].mean():.0%} | {correct} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, settings = parser.parse_args().data, TissueSettings()
    home, away = (Study.of(read_dataset(data / name), settings) for name in ("breakhis", "ucsb"))
    judges = [home.judges(settings.changed(seed=seed)) for seed in SEEDS]
    runs = [judged(home, each, [example.graph() for example in home.examples]) for each in judges]
    print("| | Patient-balanced accuracy | AUC | Accuracy | ECE | AUC of each seed |\n" + "|---" * 6 + "|")
    print_row("Unseen patients", runs)
    print_row(f"Without the {LARGEST} largest", [without_largest(run) for run in runs])
    visitors = [[home.of_everything(settings.changed(seed=seed))] * len(away.examples) for seed in SEEDS]
    theirs = [example.graph() for example in away.examples]
    plain = [[replace(judge, fallback=None) for judge in each] for each in visitors]
    print_row("UCSB, without the fallback", [judged(away, each, theirs) for each in plain])
    print_row("UCSB", [judged(away, each, theirs) for each in visitors])

    colours = np.array([glass_colour(pixels_of(example)) for example in home.examples])
    balanced = [
        build_graph((pixels_of(example) * np.exp(gains)).clip(0, 255).round().astype(np.uint8), settings)[0]
        for example, gains in zip(home.examples, colours.mean(axis=0) - colours, strict=True)
    ]
    print_row("All glass given one colour", [judged(home, each, balanced) for each in judges])
    for name, study in (("BreaKHis", home), ("UCSB", away)):
        print_row(f"The atlas alone, {name}", [by_atlas(study, [one.graph() for one in study.examples])])
    by_glass = home.design.predictions(np.c_[colours[:, 1], -colours[:, 1]])
    print(f"\nThe greenness of the glass alone has an AUC of {by_glass.samples['auc'][0]:.3f}.\n")

    print("| Tiles | Familiar | `ok` | Right, of those |\n|---|---|---|---|")
    print_ok("Unseen patients", home, judges)
    print_ok("UCSB", away, visitors)
    print_blanking(home, judges[0], settings)


if __name__ == "__main__":
    main()
