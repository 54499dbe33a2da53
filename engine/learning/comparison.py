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


def signed(estimate: Estimate | None, factor: int = 100, digits: int = 1) -> str:
    if estimate is None:
        return ""
    value, low, high = (f"{factor * v:+.{digits}f}" for v in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"
