"""Printing findings and figures."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cli.output import show, tell
from engine.learning.verdict import percent
from engine.status import Status

if TYPE_CHECKING:
    from engine.learning.card import Figures
    from engine.workflows.findings import Finding
    from engine.workflows.prediction import Diagnosis

ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="MODEL", help="A model's folder, or a name from `models list`."),
]
FieldOption = Annotated[
    float | None, typer.Option("--field", metavar="UM", help="A tile's width in µm, if not the card's.")
]


def show_finding(as_json: bool, path: Path, finding: "Finding", row: dict[str, Any]) -> None:
    if finding.status is Status.ERROR:
        tell(finding.notes[0])
        if not as_json:
            return
    verdict = (
        f"{finding.label} {percent(finding.probabilities[finding.label])}" if finding.label else "no verdict"
    )
    lines = [
        f"{path}: {verdict} [{finding.status}]{' (synthetic image)' * finding.synthetic}",
        *finding.notes,
    ]
    show(as_json, row, "\n    ".join(lines))


def show_diagnosis(as_json: bool, diagnosis: "Diagnosis") -> None:
    show_finding(as_json, diagnosis.path, diagnosis.finding, diagnosis.as_row())


def close_findings(findings: Iterable["Finding"]) -> None:
    """Name the models that spoke, and fail if any file did."""
    findings = list(findings)
    if models := sorted({finding.model for finding in findings if finding.model}):
        tell(f"Model: {'; '.join(models)}. For research use only.")
    if any(finding.status is Status.ERROR for finding in findings):
        raise typer.Exit(1)


def close_batch(notes: Iterable[str], errors: Iterable[str]) -> None:
    errors = list(errors)
    for line in (*notes, *errors):
        tell(line)
    if errors:
        raise typer.Exit(1)


def figures_row(figures: "Figures", classes: list[str], positive: str | None) -> dict[str, Any]:
    """Each figure as a number, with its interval under `intervals`."""
    names = ("accuracy", "balanced_accuracy", "patient_balanced_accuracy", "auc")
    estimates = {name: getattr(figures, name) for name in names}
    sensitivity, specificity = (
        figures.sensitivity_and_specificity(classes.index(positive)) if positive else (None, None)
    )
    return {
        "n": figures.n,
        **{name: estimate and estimate.value for name, estimate in estimates.items()},
        "sensitivity": sensitivity,
        "specificity": specificity,
        "macro_f1": figures.macro_f1,
        "calibration_error": figures.calibration_error,
        "intervals": {name: [e.low, e.high] for name, e in estimates.items() if e},
        "split": figures.split,
        "groups": figures.groups,
        "classes": classes,
        "confusion": figures.confusion,
    }


def figures_text(figures: "Figures") -> str:
    parts = [f"accuracy {figures.accuracy.percent()}", f"balanced {figures.balanced_accuracy.percent()}"]
    if figures.split == "patient":
        parts.append(f"patient-balanced {figures.patient_balanced_accuracy.percent()}")
    if figures.auc:
        parts.append(f"AUC {figures.auc.decimal()}")
    return f"{', '.join(parts)}; n = {figures.n}, by {figures.split}"
