"""The paper's study: CA-GAT beside its baselines, on the same graphs and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.learning.backbone_files import COMPARISON_CNN, find_backbone
from engine.learning.comparison import Comparison, Outcome, SweepPoint
from engine.learning.metrics import difference, measure
from engine.learning.verdict import SURE_FROM
from engine.reports.comparison import write_comparison
from engine.tissue.dataset import Dataset
from engine.tissue.graph_set import build_graph_set
from engine.tissue.settings import TissueSettings
from engine.tissue.svm import cnn_features, cross_validate_svm
from engine.tissue.training import Trainer, plan_folds

# Key: the name in tables, and how its settings differ. The SVM has none.
METHODS: dict[str, tuple[str, dict[str, Any] | None]] = {
    "cagat": ("CA-GAT", {}),
    "ablation": ("CA-GAT, λ1 = λ2 = 0", {"lambda1": 0.0, "lambda2": 0.0}),
    "gcn": ("GCN", {"architecture": "gcn"}),
    "gat": ("GAT", {"architecture": "gat"}),
    "gin": ("GIN", {"architecture": "gin"}),
    "svm": ("CNN + SVM", None),
}

FIGURES = ("accuracy.png", "confusion.png", "roc.png", "f1.png", "lambda.png")

_SWEEP = [(name, step / 10) for name in ("lambda1", "lambda2") for step in range(1, 11)]
_OTHER_LAMBDA = 0.5
_HEADLINE = "patient_balanced_accuracy"


@dataclass(frozen=True)
class ComparisonRequest:
    dataset: Dataset
    out: Path
    settings: TissueSettings
    methods: Sequence[str] = tuple(METHODS)
    positive: str | None = None
    by_image: bool = False
    sweep: bool = False


def compare(job: Job, request: ComparisonRequest) -> Comparison:
    """Emit each method's `Outcome`, and write tables and figures to `request.out`."""
    if unknown := [key for key in request.methods if key not in METHODS]:
        raise EvidiaError(f"There is no method “{unknown[0]}”. Choose from {', '.join(METHODS)}.")
    dataset, settings = request.dataset, request.settings
    positive = dataset.positive(request.positive)
    request.out.mkdir(parents=True, exist_ok=True)

    graphs = build_graph_set(job, dataset, settings, positive, None)
    design, split_notes = plan_folds(dataset.name, graphs.examples, by_image=request.by_image)
    notes = [*graphs.notes, *split_notes]

    def trainer(stage: str, changes: dict[str, Any]) -> Trainer:
        ready = Trainer(job, graphs.examples, design, settings.changed(**changes), positive)
        job.begin(stage, ready.epochs_to_cross_validate())
        return ready

    outcomes, first = [], None
    for name, changes in (METHODS[key] for key in METHODS if key in request.methods):
        if changes is not None:
            pooled, curves = trainer(f"Cross-validating {name}", changes).cross_validate()
        elif find_backbone(COMPARISON_CNN):
            features = cnn_features(job, graphs.examples, COMPARISON_CNN)
            pooled, curves = cross_validate_svm(features, design, settings.seed), []
        else:
            notes.append(f"{name} was not run: it needs `evidia models fetch {COMPARISON_CNN}`.")
            continue
        outcome = Outcome(
            method=name,
            figures=measure(pooled, design.classes, SURE_FROM),
            patient_balanced_accuracy_difference=difference(pooled, first, _HEADLINE) if first else None,
            auc_difference=difference(pooled, first, "auc") if first else None,
            curves=curves,
        )
        first = first or pooled
        outcomes.append(outcome)
        job.emit(outcome)

    sweep = []
    for swept, value in _SWEEP if request.sweep else ():
        lambdas = {"lambda1": _OTHER_LAMBDA, "lambda2": _OTHER_LAMBDA, swept: value}
        pooled, _ = trainer(f"Cross-validating {swept} = {value}", lambdas).cross_validate()
        sweep.append(SweepPoint(swept=swept, value=value, figures=measure(pooled, design.classes, SURE_FROM)))

    if not outcomes:
        raise EvidiaError(notes[-1])
    comparison = Comparison(
        data=dataset.name,
        classes=design.classes,
        positive=positive if positive in design.classes else None,
        synthetic=graphs.synthetic,
        settings=settings.model_dump(),
        outcomes=outcomes,
        sweep=sweep,
        notes=notes,
        errors=list(graphs.errors),
    )
    write_comparison(request.out, comparison)
    return comparison
