"""A candidate beside the active model, on the same verdicts, from patients that neither learned from."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from engine.learning.card import Estimate, Split
from engine.learning.tradeoff import FEW_DIFFERENCES, Tradeoff

_FEW_GROUPS = 5

GROUP_WORDS: dict[Split, str] = {"patient": "patient", "group": "case", "image": "image", "row": "row"}


@dataclass(frozen=True)
class Row:
    """One figure, the active model's and then the candidate's."""

    name: str
    texts: tuple[str, str]
    estimates: tuple[Estimate, Estimate] | None = None  # None for a count.


class Side(BaseModel):
    """One model's figures. Those of abnormal against normal are None where there was no such item."""

    model_config = ConfigDict(frozen=True)

    accuracy: Estimate
    balanced_accuracy: Estimate
    auc: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    missed: int  # Abnormal, and called normal, flagged or not.
    false_alarms: int
    confusion: list[list[int]]  # Rows are the experts' classes.
    # None for a classifier that flags nothing by itself, and in a candidate that was stored without them.
    for_review: Estimate | None = None
    wrong_unflagged: int | None = None  # Errors that were not flagged by a doubt of their own.
    missed_unflagged: int | None = None  # Those of them that are among the `missed`.


class Comparison(BaseModel):
    model_config = ConfigDict(frozen=True)

    classes: list[str]
    split: Split
    n: int
    groups: int
    abnormal: int | None  # None where the model does not say which classes are.
    active: Side
    candidate: Side
    gain: Estimate  # In balanced accuracy, on paired resamples.
    mended: int  # The active model had them wrong, and the candidate has them right.
    broken: int
    routine: Tradeoff | None = None  # Weighted to stand for routine work. None where nothing is flagged.
    only_hard: bool = False  # A queue chose the items, and too few were drawn at random to make up for it.
    subclasses: dict[
        str, tuple[int, int]
    ] = {}  # How many of each the candidate named right, and of how many.

    @property
    def routine_gain(self) -> Estimate:
        """The gain in balanced accuracy, weighted if that could be done."""
        if self.routine is None:
            return self.gain
        change = self.routine.error.difference
        return Estimate(value=-round(change.value, 9), low=-change.high, high=-change.low)

    @property
    def is_telling(self) -> bool:
        """Whether the interval of the gain means anything."""
        return self.groups >= _FEW_GROUPS and self.mended + self.broken >= FEW_DIFFERENCES

    def headline(self) -> str:
        gain = self.routine_gain
        if gain.value == 0:
            return "These verdicts do not tell the two apart"
        word = "more accurate" if gain.value > 0 else "less accurate"
        if self.only_hard and gain.value > 0:
            return "The candidate looks more accurate, but was tried on hard cases only"
        behind_it = self.mended if gain.value > 0 else self.broken
        if self.is_telling and behind_it >= FEW_DIFFERENCES and not gain.low <= 0 <= gain.high:
            return f"The candidate is {word}"
        return f"The candidate looks {word}, but that may be chance"

    def sentence(self) -> str:
        gain, before, after = self.gain, self.active.balanced_accuracy, self.candidate.balanced_accuracy
        if not self.mended + self.broken:
            return f"Of {self.n:,} verdicts, the two get the very same ones right."
        interval = f" ({100 * gain.low:+.0f} to {100 * gain.high:+.0f})" if self.is_telling else ""
        return (
            f"Of {self.n:,} verdicts, {self.mended:,} went from wrong to right, and {self.broken:,} from "
            f"right to wrong. Unweighted, balanced accuracy goes from {before.value:.1%} to "
            f"{after.value:.1%}: {100 * gain.value:+.1f} points{interval}."
        )

    def method(self) -> str:
        word = GROUP_WORDS[self.split]
        unknown = "" if self.split == "patient" else " Patients are not known for all, which may flatter it."
        weighed = " Draw some verdicts at random to see what holds in routine work." if self.only_hard else ""
        return (
            f"Measured on {self.n:,} verdicts from {self.groups:,} {word}s, each judged by both models as "
            f"they would be without that {word}.{unknown} Brackets hold 95% intervals.{weighed}"
        )

    def subclass_sentence(self) -> str:
        named = [f"{right:,} of {n:,} “{label}”" for label, (right, n) in self.subclasses.items()]
        return f"It gave your exact term to {', '.join(named)}." if named else ""

    def rows(self) -> list[Row]:
        one, other, normal = self.active, self.candidate, self.n - (self.abnormal or 0)
        rows = [
            *_shares("Balanced accuracy", one.balanced_accuracy, other.balanced_accuracy),
            *_shares("Accuracy", one.accuracy, other.accuracy),
            *_shares("Sensitivity", one.sensitivity, other.sensitivity),
            *_shares("Specificity", one.specificity, other.specificity),
        ]
        if one.auc and other.auc:
            rows.append(Row("AUC", (one.auc.decimal(), other.auc.decimal()), (one.auc, other.auc)))
        rows += _shares("Flagged", one.for_review, other.for_review)
        for name, total, first, second in (
            ("Abnormal, called normal", self.abnormal, one.missed, other.missed),
            ("Missed, with no flag", self.abnormal, one.missed_unflagged, other.missed_unflagged),
            (
                "Normal, called abnormal",
                self.abnormal is not None and normal,
                one.false_alarms,
                other.false_alarms,
            ),
            ("Wrong, and not flagged", self.n, one.wrong_unflagged, other.wrong_unflagged),
        ):
            if total and first is not None and second is not None:
                rows.append(Row(name, (f"{first:,} of {total:,}", f"{second:,} of {total:,}")))
        return rows

    def warnings(self, called: Callable[[str], str] = str) -> list[str]:
        """Reasons not to promote it. `called` puts a class into words."""
        active, candidate, found = self.active, self.candidate, []
        if candidate.missed > active.missed:
            found.append(
                f"The candidate misses more abnormal cases: {candidate.missed:,} of {self.abnormal:,}, where "
                f"the active model misses {active.missed:,}."
            )
        elif (candidate.missed_unflagged or 0) > (active.missed_unflagged or 0):
            found.append(
                "The candidate calls more abnormal cases normal with no flag: "
                f"{candidate.missed_unflagged:,} of {self.abnormal:,}, against {active.missed_unflagged:,}."
            )
        elif self.routine and self.routine.missed and self.routine.misses_more:
            found.append(f"In routine work it would miss more disease: {self.routine.missed.move}.")
        if self.routine_gain.value < 0:
            found.append("Its balanced accuracy is below the active model's.")
        calls = (map(sum, zip(*side.confusion, strict=True)) for side in (active, candidate))
        for name, row, was, now in zip(map(called, self.classes), active.confusion, *calls, strict=True):
            if not any(row) and was >= FEW_DIFFERENCES > 2 * now:
                found.append(f"No verdict says “{name}”, and it has all but stopped saying so. Review some.")
        if self.abnormal == 0:
            found.append("No abnormal case was among those compared, so what it misses is not known.")
        return found

    def notes(self) -> list[str]:
        few = f"With only {self.groups} {GROUP_WORDS[self.split]}s, the intervals are too narrow to rely on."
        blind = "The model marks no class as abnormal, so missed cases are not counted."
        return ([few] if self.groups < _FEW_GROUPS else []) + ([blind] if self.abnormal is None else [])


def _shares(name: str, one: Estimate | None, other: Estimate | None) -> list[Row]:
    return [Row(name, (one.percent(), other.percent()), (one, other))] if one and other else []
