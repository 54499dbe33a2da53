"""Many tiles, one verdict: how many are positive, whether they lie together, and what chance would give."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import zip_longest
from typing import Any

import numpy as np
import shapely

from engine.box import Box
from engine.learning.false_alarms import FalseAlarms
from engine.learning.verdict import SURE_FROM, best_guess
from engine.project.entries import TileRow
from engine.status import Status
from engine.tissue.causes import Cause
from engine.words import counted

LEVEL = 0.05
"""What chance gives more seldom than this is taken to be real."""

_STRAY_AMONG = 10  # Among fewer tiles than this, one is a good part of the specimen.
_MUCH = 0.25  # Of the tiles: stands in for chance where a model's mistakes were never counted.
_NEIGHBOURS = 8
_LEAST_LEANING_FOCUS = 4  # Tiles that touch.
_LEAST_CLEARED = 0.5  # Of the tiles, for a negative verdict to be `ok`.
_MOST_LEANING = 0.05
_MOST_DOUBTED = 0.1  # Flawed or unfamiliar tiles may hide anything.
_UNSURE = {Cause.UNSURE, Cause.UNRELIABLE}


class Strength(StrEnum):
    """The strength of the evidence for the positive class."""

    NONE = "none"
    STRAY = "stray"  # One tile among many.
    LEANING = "leaning"  # Hardly a tile is sure, but several that lean to it lie together.
    WEAK = "weak"
    FOCUS = "focus"  # They lie together, but so may mistakes.
    STRONG = "strong"


@dataclass(frozen=True)
class Tally:
    """The count of a specimen's tiles, and the verdict that follows from it."""

    positive: str
    tiles: int
    calls: Mapping[str, int]  # Tiles of each class, by their best guess.
    suspects: int  # Tiles with a high probability of the positive class, flawed or not.
    confident: int  # Those of them with no doubt of their own.
    cleared: int  # Tiles of another class with no doubt of their own.
    largest: int  # The most suspects that touch one another, or the tiles of a leaning focus.
    strength: Strength
    expected: float | None  # Suspects that as many healthy tiles would give; None if never measured.
    chance: float | None  # That they would give as many as were found.
    status: Status  # By the tiles alone: whether the model has earned `ok` is not asked here.
    probabilities: Mapping[str, float]  # Of the most suspicious tile that agrees with the verdict.

    @property
    def label(self) -> str:
        return str(best_guess(self.probabilities))

    @property
    def agreeing(self) -> int:
        """The number of tiles behind the verdict."""
        return self.suspects if self.label == self.positive and not self._leans else self.calls[self.label]

    @property
    def _leans(self) -> bool:
        return self.label == self.positive and (not self.suspects or self.strength is Strength.LEANING)

    @property
    def verdict(self) -> str:
        leaning = "leaning to " if self._leans else ""
        tiles = f"{self.agreeing:,} of {self.tiles:,} tiles" if self.tiles > 1 else "the one tile judged"
        return f"{leaning}{self.label} in {tiles}"

    def as_row(self) -> dict[str, Any]:
        return {
            "strength": self.strength,
            "suspect_tiles": self.suspects,
            "largest_focus": self.largest,
            "expected_by_chance": self.expected,
            "chance": self.chance,
        }

    def sentences(self) -> list[str]:
        among, sure = f"of {counted(self.tiles, 'tile')}", f"confidently {self.positive}"
        if self.strength is Strength.NONE:
            left, leaning = self.tiles - self.cleared, self.calls.get(self.positive, 0)
            rest = f", but {left:,} {among} {'is' if left == 1 else 'are'} in doubt" if left else ""
            rest += f", with {leaning:,} leaning to {self.positive}" if left and leaning else ""
            return [f"No tile is {sure}{rest}."]
        if self.strength is Strength.LEANING:
            few = f"sure of only {counted(self.suspects, 'tile')}" if self.suspects else "not sure"
            return [f"A focus of {self.largest:,} tiles leans to {self.positive}, though the model is {few}."]
        if self.strength is Strength.STRAY:
            found = f"One {among} is {sure}, which alone decides nothing."
        else:
            found = f"{self.suspects:,} {among} {'is' if self.suspects == 1 else 'are'} {sure}"
            share = "all" if self.largest == self.suspects else f"{self.largest:,} of them"
            found += f", {share} in one focus" if self._shows_focus() else ""
            may_be_chance = self.strength is not Strength.STRONG and (self.chance or 0) > LEVEL
            found += ", but false alarms could explain that." if may_be_chance else "."
        if doubted := self.suspects - self.confident:
            found += f" Of these, {doubted:,} {'is' if doubted == 1 else 'are'} in doubt."
        return [found, self._against_chance()]

    def _shows_focus(self) -> bool:
        return self.largest > 1 and self.strength in (Strength.FOCUS, Strength.STRONG)

    def _against_chance(self) -> str:
        if self.expected is None or self.chance is None:
            return "How many such tiles this model gives by mistake has not been measured."
        usual = f"{self.expected:,.0f}" if self.expected >= 2 else f"{self.expected:.1g}"
        share = "Under 1%" if self.chance < 0.01 else f"Up to {self.chance:.0%}"
        return f"{share} of specimens with nothing {self.positive} would show as many (they average {usual})."


def is_suspect(row: TileRow, positive: str) -> bool:
    called = best_guess(row.probabilities) == positive
    return called and (row.status is Status.OK or row.probabilities[positive] >= SURE_FROM)


def tally(
    images: Sequence[Sequence[TileRow]],
    positive: str,
    alarms: FalseAlarms | None,
    pending: Sequence[int] = (),
) -> Tally:
    """Weigh the judged tiles of each image of one specimen.

    The likeliest tiles are analysed first, so suspects are weighed against each image's `pending` tiles too.
    """
    rows = [row for image in images for row in image]
    sizes = [sum(counts) for counts in zip_longest(map(len, images), pending, fillvalue=0)]
    total = sum(sizes)
    guesses = [str(best_guess(row.probabilities)) for row in rows]
    suspects = [[row for row in image if is_suspect(row, positive)] for image in images]
    count = sum(map(len, suspects))
    confident = sum(row.status is Status.OK for own in suspects for row in own)
    cleared = sum(row.status is Status.OK for row in rows) - confident
    largest, together = _gathering(sizes, suspects)

    if count < 2:
        lone = Strength.STRAY if len(rows) >= _STRAY_AMONG else Strength.WEAK
        strength = lone if count else Strength.NONE
    elif confident >= 2 and (
        alarms.chance(confident, total) <= LEVEL if alarms else together or confident > _MUCH * total
    ):
        strength = Strength.STRONG
    else:
        strength = Strength.FOCUS if together else Strength.WEAK
    if strength in (Strength.NONE, Strength.STRAY, Strength.WEAK):
        focus, gathered = _gathering(sizes, _leaning(images, positive))
        if gathered and focus >= _LEAST_LEANING_FOCUS:  # As the small cells of lobular carcinoma may give.
            strength, largest = Strength.LEANING, focus

    label, sure = positive, strength is Strength.STRONG
    if strength in (Strength.NONE, Strength.STRAY):
        label = max(sorted(set(guesses)), key=lambda name: sum(row.probabilities[name] for row in rows))
        sure = not count and label != positive and _is_clear(images, positive, cleared)
    deciding = max(
        (row for row, guess in zip(rows, guesses, strict=True) if guess == label),
        key=lambda row: (label == positive and row.status is Status.OK, row.probabilities[positive]),
    )
    return Tally(
        positive,
        len(rows),
        Counter(guesses),
        count,
        confident,
        cleared,
        largest,
        strength,
        alarms.share * total if alarms else None,
        alarms.chance(count, total) if alarms else None,
        Status.OK if sure else Status.REVIEW,
        deciding.probabilities,
    )


def _is_clear(images: Sequence[Sequence[TileRow]], positive: str, cleared: int) -> bool:
    """Whether a negative verdict is sure. Two touching tiles that lean positive may be a lesion."""
    doubted = sum(not _UNSURE.issuperset(row.causes) for image in images for row in image)
    tiles = sum(map(len, images))
    if cleared <= _LEAST_CLEARED * tiles or doubted > _MOST_DOUBTED * tiles:
        return False
    leaning = _leaning(images, positive)
    return sum(map(len, leaning)) <= _MOST_LEANING * tiles and _gathering([*map(len, images)], leaning)[0] < 2


def _leaning(images: Sequence[Sequence[TileRow]], positive: str) -> list[list[TileRow]]:
    return [[row for row in image if best_guess(row.probabilities) == positive] for image in images]


def _gathering(sizes: Sequence[int], chosen: Sequence[Sequence[TileRow]]) -> tuple[int, bool]:
    """The most `chosen` tiles that touch, and whether more pairs touch than if scattered over `sizes`."""
    largest, pairs, expected = 0, 0, 0.0
    for size, own in zip(sizes, chosen, strict=True):
        touching = _touching([row.box for row in own]) if len(own) > 1 else []
        largest, pairs = max(largest, _largest_group(len(own), touching)), pairs + len(touching)
        expected += math.comb(len(own), 2) * min(1.0, _NEIGHBOURS / max(1, size - 1))
    if pairs <= expected:
        return largest, False
    terms = (math.exp(k * math.log(expected) - expected - math.lgamma(k + 1)) for k in range(pairs))
    return largest, 1 - sum(terms) <= LEVEL


def _touching(boxes: Sequence[Box]) -> list[tuple[int, int]]:
    shapes = shapely.box(*np.array([(box.x, box.y, box.right, box.bottom) for box in boxes]).T)
    one, other = shapely.STRtree(shapes).query(shapes)
    return list(zip(one[one < other].tolist(), other[one < other].tolist(), strict=True))


def _largest_group(count: int, pairs: Sequence[tuple[int, int]]) -> int:
    parents = list(range(count))

    def root(node: int) -> int:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    for one, other in pairs:
        parents[root(one)] = root(other)
    return max(Counter(map(root, range(count))).values(), default=0)
