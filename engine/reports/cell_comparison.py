"""The table and figure of the cell comparison."""

import json
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from engine.cells.card import Trial
from engine.cells.settings import CellSettings
from engine.reports.figure import figure, write_results


def write_cell_comparison(
    folder: Path, trials: Sequence[Trial], settings: CellSettings, notes: Sequence[str]
) -> None:
    sets = {name: [t for t in trials if t.data == name] for name in dict.fromkeys(t.data for t in trials)}
    results = {"settings": settings.model_dump(), "notes": notes, "trials": [t.model_dump() for t in trials]}
    tables = [" ".join(notes), *(_table(name, own) for name, own in sets.items())]
    write_results(folder, json.dumps(results, indent=1), "\n\n".join(tables))
    title = "Each classifier alone (dashed) and fused with the rules (solid)"
    with figure(folder / "fusion.png", (11, 3.8 * len(sets) + 0.6), title) as made:
        _draw(made, sets)


def _table(name: str, trials: Sequence[Trial]) -> str:
    lines = [
        f"`{name.replace('`', '')}`: {trials[0].n:,} test cells, alone → fused. "
        f"The rules alone are right on {trials[0].rules_accuracy:.1%}.",
        "",
        "| Classifier | Training cells | Accuracy | Macro F1 | Balanced accuracy |",
        "|---|---|---|---|---|",
    ]
    lines += [
        f"| {t.classifier} | {t.size:,} | {t.accuracy:.1%} → {t.fused_accuracy:.1%} "
        f"| {t.macro_f1:.3f} → {t.fused_macro_f1:.3f} "
        f"| {t.balanced_accuracy:.1%} → {t.fused_balanced_accuracy:.1%} |"
        for t in trials
    ]
    return "\n".join(lines)


def _draw(made: Figure, sets: dict[str, list[Trial]]) -> None:
    rows = made.subplots(len(sets), 2, squeeze=False)
    for row, (name, trials) in zip(rows, sets.items(), strict=True):
        for axes, measure, wording in zip(
            row, ("accuracy", "macro_f1"), ("Accuracy", "Macro F1"), strict=True
        ):
            for classifier in dict.fromkeys(t.classifier for t in trials):
                own = [t for t in trials if t.classifier == classifier]
                sizes = [t.size for t in own]
                (line,) = axes.plot(
                    sizes, [getattr(t, f"fused_{measure}") for t in own], "o-", label=classifier
                )
                axes.plot(
                    sizes, [getattr(t, measure) for t in own], "o--", color=line.get_color(), mfc="none"
                )
            axes.set(title=name, xlabel="Training cells", ylabel=wording, xticks=sizes)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    made.legend(*rows[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
