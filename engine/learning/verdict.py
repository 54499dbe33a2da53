"""From probabilities to a label and a status."""

from collections.abc import Mapping, Sequence

from engine.status import Status

SURE_FROM = 0.75
"""The probability below which a new model's verdicts are for review."""


def best_guess(probabilities: Mapping[str, float]) -> str | None:
    return max(probabilities, key=probabilities.__getitem__, default=None)


def status_of(
    probabilities: Mapping[str, float], sure_from: float, doubts: Sequence[str] = ()
) -> tuple[Status, str]:
    """The status and its reasons. `doubts` are sentences on why the item may be beyond the model."""
    reasons = list(doubts)
    if max(probabilities.values()) < sure_from:
        reasons.append(f"The model is unsure: no class reaches {sure_from:.0%}.")
    return Status.REVIEW if reasons else Status.OK, " ".join(reasons)


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model has earned."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
