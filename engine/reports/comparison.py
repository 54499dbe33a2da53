"""The tables and figures of a comparison."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from engine.learning.card import SPLIT_WORDS
from engine.learning.comparison import Comparison, signed
from engine.reports.figure import figure, write_results


def write_comparison(folder: Path, comparison: Comparison) -> None:
    figures = comparison.outcomes[0].figures
    tiles = "SYNTHETIC tiles" if comparison.synthetic else "tiles"
    words = f"{figures.n} {tiles}, tested {SPLIT_WORDS[figures.split]}"
    write_results(folder, comparison.model_dump_json(indent=1), _table(comparison, words))
    rows = (len(comparison.outcomes) + 2) // 3
    for name, size, title, draw, wanted in (
        ("accuracy", (11, 4), "Figures with 95% intervals", _intervals, True),
        ("confusion", (11, 3.4 * rows + 0.5), "Confusion, each row summing to 100%", _confusion, True),
        ("roc", (8, 7), "ROC curves", _roc, True),
        (
            "f1",
            (11, 4.5),
            "Validation F1 by epoch, the mean of all networks",
            _f1,
            comparison.outcomes[0].curves,
        ),
        ("lambda", (11, 4.5), "Each λ, with the other at 0.5", _sweep, comparison.sweep),
    ):
        if wanted:
            with figure(folder / f"{name}.png", size, f"{title}\n{words}") as made:
                draw(made, comparison)


def _table(comparison: Comparison, words: str) -> str:
    lines = [
        f"{words}. Brackets hold 95% intervals; differences are from the first row, on paired resamples.",
        "",
        "| Method | Accuracy | Patient-balanced accuracy | Difference, points | AUC | Difference |",
        "|---|---|---|---|---|---|",
    ]
    for outcome in comparison.outcomes:
        figures = outcome.figures
        cells = (
            outcome.method,
            figures.accuracy.percent(),
            figures.patient_balanced_accuracy.percent(),
            signed(outcome.patient_balanced_accuracy_difference, 100, 1),
            figures.auc.decimal() if figures.auc else "",
            signed(outcome.auc_difference, 1, 3),
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _intervals(made: Figure, comparison: Comparison) -> None:
    names = {"accuracy": "Accuracy", "patient_balanced_accuracy": "Patient-balanced accuracy", "auc": "AUC"}
    for axes, (key, title) in zip(made.subplots(1, 3, sharey=True), names.items(), strict=True):
        for row, outcome in enumerate(comparison.outcomes):
            estimate = getattr(outcome.figures, key)
            axes.plot([estimate.low, estimate.high], [row, row], color=f"C{row}")
            axes.plot(estimate.value, row, "o", color=f"C{row}")
            axes.annotate(
                f"{estimate.value:.3f}",
                (estimate.value, row),
                (0, 6),
                textcoords="offset points",
                ha="center",
            )
        axes.set_yticks(range(len(comparison.outcomes)), [outcome.method for outcome in comparison.outcomes])
        axes.set(xlabel=title, ylim=(len(comparison.outcomes) - 0.5, -0.7))


def _confusion(made: Figure, comparison: Comparison) -> None:
    count, ticks = len(comparison.outcomes), range(len(comparison.classes))
    for place, outcome in enumerate(comparison.outcomes, 1):
        axes = made.add_subplot((count + 2) // 3, min(count, 3), place)
        counts = np.array(outcome.figures.confusion)
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares):
            axes.text(
                column, row, f"{share:.0%}", ha="center", va="center", color="w" if share > 0.55 else "k"
            )
        axes.set_xticks(ticks, comparison.classes)
        axes.set_yticks(ticks, comparison.classes)
        axes.set(title=outcome.method, xlabel="Predicted", ylabel="True")


def _roc(made: Figure, comparison: Comparison) -> None:
    axes, classes = made.subplots(), comparison.classes
    shown = [comparison.positive or classes[1]] if comparison.positive or len(classes) == 2 else classes
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for row, outcome in enumerate(comparison.outcomes):
        for name in shown:
            label = outcome.method if name == shown[0] else None
            axes.plot(*zip(*outcome.figures.roc[name], strict=True), color=f"C{row}", label=label)
    against = shown[0] if len(shown) == 1 else "each class"
    axes.set(xlabel="1 − specificity", ylabel=f"Sensitivity for {against}", aspect="equal")
    axes.legend(loc="lower right")


def _f1(made: Figure, comparison: Comparison) -> None:
    for axes, key in zip(made.subplots(1, 2, sharey=True), ("micro", "macro"), strict=True):
        for row, outcome in enumerate(comparison.outcomes):
            epochs = sorted({point.epoch for point in outcome.curves})
            means = [
                np.mean([getattr(p, f"{key}_f1") for p in outcome.curves if p.epoch == e]) for e in epochs
            ]
            if epochs:
                axes.plot(epochs, means, marker=".", color=f"C{row}", label=outcome.method)
        axes.set(xlabel="Epoch", title=f"{key.capitalize()}-F1")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def _sweep(made: Figure, comparison: Comparison) -> None:
    for axes, swept in zip(made.subplots(1, 2, sharey=True), ("lambda1", "lambda2"), strict=True):
        points = [point for point in comparison.sweep if point.swept == swept]
        values, scores = [p.value for p in points], [p.figures.patient_balanced_accuracy for p in points]
        axes.fill_between(values, [s.low for s in scores], [s.high for s in scores], alpha=0.2)
        axes.plot(values, [s.value for s in scores], marker="o", label="Patient-balanced accuracy")
        axes.plot(values, [p.figures.accuracy.value for p in points], marker="s", label="Accuracy")
        axes.set(xlabel=swept.replace("lambda", "λ"))
    axes.legend()
