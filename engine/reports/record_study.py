"""The tables and figures of a comparison on records."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from engine.learning.card import SPLIT_WORDS
from engine.learning.comparison import signed
from engine.records.study import FOLDS, Score, Study
from engine.reports.figure import figure, write_results

_HEADINGS = (
    "Method | Accuracy | Difference | Balanced accuracy | Difference | Macro-F1 | Precision | Recall | AUC"
    " | Difference"
)


def write_study(folder: Path, study: Study) -> None:
    split = SPLIT_WORDS[study.scores[0].figures.split]
    words = f"{study.rows} rows, {study.repeats}×{FOLDS}-fold cross-validation, tested {split}"
    write_results(folder, study.model_dump_json(indent=1), _tables(study, words))
    for name, size, title, draw, wanted in (
        ("accuracy", (13, 4.6), "Balanced accuracy with 95% intervals", _intervals, True),
        ("roc", (8, 7), "ROC curves with all labels", _roc, True),
        ("alpha", (7, 4.5), "The weight of the contrastive loss", _sweep, study.sweep),
    ):
        if wanted:
            with figure(folder / f"{name}.png", size, f"{title}\n{words}") as made:
                draw(made, study)


def precision_and_recall(score: Score) -> tuple[float, float]:
    """Precision and recall, each the mean over the classes."""
    counts = np.array(score.figures.confusion)
    precision, recall = (np.diag(counts) / np.maximum(counts.sum(axis=axis), 1) for axis in (0, 1))
    return float(precision.mean()), float(recall.mean())


def _tables(study: Study, words: str) -> str:
    lines = [
        f"{words}. Brackets hold 95% intervals. Differences are from each table's first row, on paired "
        "resamples, and in points but for AUC. Precision and recall are means over the classes.",
        "",
        *study.winners(),
    ]
    for scenario, scores in study.by_scenario().items():
        title = f"## With {scenario} ({scores[0].training_rows} training rows)"
        lines += ["", title, "", f"| {_HEADINGS} |", "|---" * 10 + "|"]
        for score in scores:
            figures = score.figures
            cells = (
                score.method,
                figures.accuracy.percent(),
                signed(score.accuracy_difference),
                figures.balanced_accuracy.percent(),
                signed(score.balanced_accuracy_difference),
                *(f"{value:.1%}" for value in (figures.macro_f1, *precision_and_recall(score))),
                figures.auc.decimal() if figures.auc else "",
                signed(score.auc_difference, 1, 3),
            )
            lines.append(f"| {' | '.join(cells)} |")
    if study.sweep:
        lines += ["", "## α", "", "| α | Accuracy | Macro-F1 |", "|---|---|---|"]
        lines += [
            f"| {point.alpha:g} | {point.figures.accuracy.percent()} | {point.figures.macro_f1:.1%} |"
            for point in study.sweep
        ]
    return "\n".join(lines)


def _intervals(made: Figure, study: Study) -> None:
    scenarios = study.by_scenario()
    panels = made.subplots(1, len(scenarios), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (scenario, scores) in zip(panels, scenarios.items(), strict=True):
        for row, score in enumerate(scores):
            estimate, colour = score.figures.balanced_accuracy, "C1" if row == 0 else "C0"
            axes.plot([100 * estimate.low, 100 * estimate.high], [row, row], color=colour)
            axes.plot(100 * estimate.value, row, "o", color=colour)
            place = (100 * estimate.value, row)
            axes.annotate(f"{place[0]:.1f}", place, (0, 6), textcoords="offset points", ha="center")
        axes.set_yticks(range(len(scores)), [score.method for score in scores])
        axes.set(title=f"With {scenario}", xlabel="%", ylim=(len(scores) - 0.5, -0.8))


def _roc(made: Figure, study: Study) -> None:
    axes, name = made.subplots(), study.positive or study.classes[-1]
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for row, score in enumerate(next(iter(study.by_scenario().values()))):
        axes.plot(*zip(*score.figures.roc[name], strict=True), "-" if row < 6 else "--", label=score.method)
    axes.set(xlabel="1 − specificity", ylabel=f"Sensitivity for {name}", aspect="equal")
    axes.legend(loc="lower right")


def _sweep(made: Figure, study: Study) -> None:
    axes, places = made.subplots(), range(len(study.sweep))
    scores = [point.figures.accuracy for point in study.sweep]
    axes.fill_between(places, [s.low for s in scores], [s.high for s in scores], alpha=0.2)
    axes.plot(places, [s.value for s in scores], marker="o", label="Accuracy, with its 95% interval")
    axes.plot(places, [point.figures.macro_f1 for point in study.sweep], marker="s", label="Macro-F1")
    axes.set_xticks(places, [f"{point.alpha:g}" for point in study.sweep])
    axes.set(xlabel="α")
    axes.legend()
