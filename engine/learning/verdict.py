"""From probabilities to a label, and how one is shown."""

from collections.abc import Mapping

SURE_FROM = 0.75
"""The probability below which a new model's verdicts are for review."""


def best_guess(probabilities: Mapping[str, float]) -> str | None:
    return max(probabilities, key=probabilities.__getitem__, default=None)


def percent(probability: float) -> str:
    """A probability as text. It is never 0% or 100%, which no model has earned."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"
