"""A row's reasons as a picture."""

from pathlib import Path

from engine.records.explanation import Explanation
from engine.records.model import RecordsModel
from engine.reports.figure import figure

_FEATURES = 12


def draw_reasons(path: Path, title: str, model: RecordsModel, why: Explanation) -> None:
    with figure(path, (11, 4.6), title) as made:
        bars, cases = made.subplots(1, 2)
        shown = why.strongest[:_FEATURES]
        effects = why.contributions[shown]
        bars.barh(range(len(shown)), effects, color=["C1" if effect > 0 else "C0" for effect in effects])
        bars.set_yticks(range(len(shown)), [model.features[one].name for one in shown])
        bars.invert_yaxis()
        bars.set(xlabel=f"Added to the log-odds of {model.classes[why.towards]}")

        places = model.on_map(model.embeddings)
        for label, name in enumerate(model.classes):
            cases.scatter(*places[model.known.labels == label].T, s=10, alpha=0.6, label=name)
        cases.scatter(*why.place, s=220, marker="*", color="black", edgecolors="white", label="this row")
        cases.set(xticks=[], yticks=[], xlabel="Map of the known cases")
        cases.legend()
