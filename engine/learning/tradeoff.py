"""What a change costs and gains in routine work: missed disease, false alarms and review load, side by side.

Proposals and retrained models are both judged here. Each verdict must come with calls that were made without
any verdict on its patient.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

from engine.learning.card import Estimate
from engine.words import counted

FEWEST_RANDOM = 10
"""With fewer verdicts drawn at random, none can stand for routine work."""

FEW_DIFFERENCES = 6
"""Fewer can all fall one way by chance more often than one time in twenty."""

_RESAMPLES = 1000
_FEW_PATIENTS = 5
_TIE = 1e-9

FIGURES = {
    "missed": ("Missed disease", "Of the abnormal: called normal, and not flagged."),
    "false_alarms": ("False alarms", "Of the normal: called abnormal, flagged or not."),
    "review": ("Review load", "Of all: flagged by a doubt of their own."),
    "error": ("Errors, mean of classes", "Flagged or not, with each class counting alike."),
}
"""The name and the meaning of each figure. Lower is better in all."""


@dataclass(frozen=True)
class Calls:
    """What Evidia says of each item: the place of its class, and whether it is flagged."""

    label: NDArray[np.intp]
    review: NDArray[np.bool_]


class Shift(BaseModel):
    """One share before and after a change. Intervals resample patients, the same ones for both."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    before: Estimate
    after: Estimate
    difference: Estimate
    counts: tuple[int, int]  # Among the verdicts, unweighted.
    of: int
    changed: int | None = None  # The verdicts on which the two differ. None if it was stored without.

    @property
    def rises(self) -> bool:
        return self.difference.value > _TIE

    @property
    def clearly_falls(self) -> bool:
        """Whether its whole interval is a fall, and enough verdicts got better for that to mean anything."""
        mended = ((self.changed or 0) + self.counts[0] - self.counts[1]) // 2
        return mended >= FEW_DIFFERENCES and self.difference.high < 0

    @property
    def move(self) -> str:
        was, now = f"{self.before.value:.1%}", f"{self.after.value:.1%}"
        return now if was == now else f"{was} → {now}"

    @property
    def counted(self) -> str:
        return f"{self.counts[0]:,} → {self.counts[1]:,} of {self.of:,} reviewed"

    @property
    def interval(self) -> str:
        change = self.difference
        if change.low == change.high == 0:
            return "no change"
        if self.changed is not None and self.changed < FEW_DIFFERENCES:  # Resampling cannot show their doubt.
            return f"{100 * change.value:+.1f} points, on only {counted(self.changed, 'verdict')}"
        return f"{100 * change.value:+.1f} points ({100 * change.low:+.0f} to {100 * change.high:+.0f})"


class Tradeoff(BaseModel):
    """A change, judged on held-out verdicts. A figure is None where no verdict bears on it."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    n: int
    patients: int
    group: str  # What stood for a patient: "patient", "case" or "image".
    representative: bool  # The weights rest on a random draw.
    missed: Shift | None
    false_alarms: Shift | None
    review: Shift
    error: Shift

    @classmethod
    def of(
        cls,
        truth: ArrayLike,
        before: Calls,
        after: Calls,
        *,
        abnormal: ArrayLike,
        weight: ArrayLike,
        patients: ArrayLike,
        representative: bool,
        group: str = "patient",
    ) -> Self:
        """Compare two sets of calls with one or more verdicts. `abnormal` has a flag for each class."""
        truth, diseased = np.asarray(truth, np.intp), np.asarray(abnormal, bool)
        places = np.unique(np.asarray(patients), return_inverse=True)[1]
        count, ill, everyone = int(places.max()) + 1, diseased[truth], np.ones(len(truth), bool)
        drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        times = np.vstack([np.ones(count), drawn])

        def shift(events: list[NDArray[np.bool_]], *parts: NDArray[np.bool_]) -> Shift:
            """The share of `events` before and after, as the mean over the `parts` of the verdicts."""
            weights = [np.asarray(weight, float) * part for part in parts]
            totals = np.array([times @ np.bincount(places, each, count) for each in weights])
            hits = np.array(
                [[times @ np.bincount(places, w * each, count) for w in weights] for each in events]
            )
            whole = (totals > 0).all(axis=0)  # Resamples that lost a class are left out.
            was, now = (hits[..., whole] / totals[:, whole]).mean(axis=1)
            among = np.any(parts, axis=0)
            return Shift(
                before=_estimate(was),
                after=_estimate(now),
                difference=_estimate(now - was),
                counts=(int(events[0][among].sum()), int(events[1][among].sum())),
                of=int(among.sum()),
                changed=int((events[0] != events[1])[among].sum()),
            )

        both, well = (before, after), ~ill & diseased.any()
        return cls(
            n=len(truth),
            patients=count,
            group=group,
            representative=representative,
            missed=shift([~diseased[c.label] & ~c.review for c in both], ill) if ill.any() else None,
            false_alarms=shift([diseased[c.label] for c in both], well) if well.any() else None,
            review=shift([c.review for c in both], everyone),
            error=shift([c.label != truth for c in both], *(truth == each for each in np.unique(truth))),
        )

    @property
    def misses_more(self) -> bool:
        """Whether more disease is missed, by weight or by plain count. No other gain makes up for that."""
        return bool(self.missed and (self.missed.rises or self.missed.counts[1] > self.missed.counts[0]))

    @property
    def helps(self) -> bool:
        """Whether misses, errors or review load clearly fall, while neither misses nor errors rise."""
        gains = any(each and each.clearly_falls for each in (self.missed, self.error, self.review))
        return gains and not (self.misses_more or self.error.rises)

    def lines(self) -> list[str]:
        """A line for each figure, with its change and its counts."""
        shifts = ((name, getattr(self, key)) for key, (name, _) in FIGURES.items())
        return [f"{name}: {each.move}, {each.interval}; {each.counted}." for name, each in shifts if each]

    def summary(self) -> str:
        """The figures in one line, without their intervals."""
        shifts = ((name, getattr(self, key)) for key, (name, _) in FIGURES.items())
        return f"{'; '.join(f'{name.lower()} {each.move}' for name, each in shifts if each)}."

    def method(self) -> str:
        said = [
            f"Judged on {counted(self.n, 'verdict')} from {counted(self.patients, self.group)}, each "
            f"{self.group} held out from shaping the change.",
            self._weighting(),
            "Brackets hold 95% intervals."
            if self.patients >= _FEW_PATIENTS
            else f"With so few {self.group}s, the intervals are too narrow to rely on.",
        ]
        return " ".join(said)

    def _weighting(self) -> str:
        if self.representative:
            return "The verdicts are weighted to stand for routine work."
        said = "Too few were drawn at random to stand for routine work."
        plain = abs(self.review.before.value - self.review.counts[0] / self.review.of) < _TIE
        return said if plain else f"In the shares, common sorts of item weigh more. {said}"


def routine_weights(items: int, random: ArrayLike) -> tuple[NDArray[np.float64], bool]:
    """How many of a laboratory's `items` each verdict stands for, and whether that rests on a random draw.

    An item that was chosen stands for itself, and those drawn at `random` share all the others between them
    (Horvitz and Thompson's estimator, with two strata). With too few of those, every verdict counts alike.
    """
    random = np.asarray(random, bool)
    drawn = int(random.sum())
    if drawn < FEWEST_RANDOM or items <= len(random):
        return np.ones(len(random)), items <= len(random)
    return np.where(random, (items - len(random) + drawn) / drawn, 1.0), True


def _estimate(samples: NDArray[np.float64]) -> Estimate:
    low, high = np.quantile(samples, [0.025, 0.975]).round(12)
    return Estimate(value=float(samples[0]), low=float(low), high=float(high))
