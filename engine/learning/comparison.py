"""The outcome of running several methods on the same folds."""

from pydantic import BaseModel

from engine.learning.card import Epoch, Estimate, Figures


class Outcome(BaseModel):
    method: str
    figures: Figures
    # This method minus the first, on paired resamples.
    patient_balanced_accuracy_difference: Estimate | None
    auc_difference: Estimate | None
    curves: list[Epoch]


class SweepPoint(BaseModel):
    swept: str
    value: float
    figures: Figures


class Comparison(BaseModel):
    data: str
    classes: list[str]
    positive: str | None
    synthetic: bool
    settings: dict[str, object]
    outcomes: list[Outcome]
    sweep: list[SweepPoint]
    notes: list[str]
    errors: list[str]
