"""One finding for an image, derived from its tiles' raw outputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from engine.imaging.tiling import Fit
from engine.learning.verdict import best_guess, percent
from engine.project.entries import TileRow
from engine.status import Status
from engine.workflows.service import Line


class Plan(BaseModel):
    """How an image was analysed. Projects store it with each run, so fields are only ever added."""

    model_config = ConfigDict(frozen=True)

    fit: Fit
    downsample: float
    tiles: int
    mpp: float | None  # The image's pixel size, as it was then known.
    field: float | None  # A field of view in µm that overrode the card's.
    region: str | None  # Hexadecimal WKB, if only part of the image was chosen.
    tissue_area: float  # Square pixels of tissue in the tiles.
    tissue_outside: float  # And outside the region.
    model: str
    classes: list[str]
    positive: str | None
    synthetic_image: bool
    synthetic_model: bool
    note: str = ""


@dataclass(frozen=True)
class Finding:
    """The result for one image.

    `label` is the best guess; it is None when there was nothing to judge, and when an unfinished run has
    found nothing yet.
    """

    status: Status
    label: str | None = None
    probabilities: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    fit: Fit | None = None
    tiles: int = 0
    complete: bool = True
    areas: Mapping[str, float] = field(default_factory=dict)  # Tissue of each class, in square pixels.
    unsure_area: float = 0.0  # The part of `areas` in tiles for review.
    unanalysed_area: float = 0.0
    mpp: float | None = None
    model: str | None = None
    synthetic: bool = False

    @property
    def verdict(self) -> str | None:
        return self.label and f"{self.label} {percent(self.probabilities[self.label])}"

    def line(self, path: Path, row: Mapping[str, Any]) -> Line:
        head = (
            f"{path}: {self.verdict or 'no verdict'} [{self.status}]{' (synthetic image)' * self.synthetic}"
        )
        return Line(
            row, "\n    ".join([head, *self.notes]), self.notes[0] if self.status is Status.ERROR else ""
        )

    def as_row(self) -> dict[str, Any]:
        """As the command line prints it."""
        row: dict[str, Any] = {
            "status": self.status,
            "label": self.label,
            "probabilities": dict(self.probabilities),
            "notes": list(self.notes),
            "model": self.model,
            "synthetic": self.synthetic,
            "fit": self.fit,
            "tiles": self.tiles,
            "complete": self.complete,
        }
        if self.fit is Fit.TILED:
            unit, size = ("mm2", (self.mpp / 1000) ** 2) if self.mpp else ("px", 1.0)
            row[f"area_{unit}"] = {name: area * size for name, area in self.areas.items()}
            row[f"not_analysed_{unit}"] = self.unanalysed_area * size
        return row


def suspicion(plan: Plan, row: TileRow) -> float:
    """How high a judged tile ranks: by the positive class or, where there is none, by doubt."""
    return row.probabilities[plan.positive] if plan.positive else 1 - max(row.probabilities.values())


def summarise(plan: Plan, rows: Sequence[TileRow]) -> Finding:
    judged = [row for row in rows if row.probabilities]
    complete = len(rows) >= plan.tiles
    areas = dict.fromkeys(plan.classes, 0.0)
    for row in judged:
        areas[str(best_guess(row.probabilities))] += _tissue(row)

    probabilities: Mapping[str, float] = {}
    if not judged:
        status = Status.UNUSABLE if complete else Status.REVIEW
        notes = [rows[0].note if rows else "No tissue was found in it."] if complete else []
    elif plan.tiles == 1:
        status, probabilities, notes = judged[0].status, judged[0].probabilities, [judged[0].note]
    else:
        status, probabilities, notes = _of_many(plan, judged)

    if best_guess(probabilities) != plan.positive or plan.positive is None:
        if not complete:
            status, probabilities, notes = Status.REVIEW, {}, []
        elif plan.region and judged:
            status = Status.REVIEW
            notes.append("Only the chosen regions were analysed, so nothing is known of the rest.")
    if not complete:
        notes.insert(0, f"Unfinished: {len(rows)} of {plan.tiles} tiles. Nothing is ruled out.")
    if plan.synthetic_model and not plan.synthetic_image and judged:
        status = Status.REVIEW
        notes.append("The model learned from synthetic images only, and this is not one.")
    if plan.fit is Fit.SHRUNK:
        cause = (
            "to the model's scale" if plan.mpp else "and taken as one field; give its pixel size to tile it"
        )
        notes.append(f"The image was shrunk {plan.downsample:.1f} times {cause}.")

    return Finding(
        status,
        best_guess(probabilities),
        probabilities,
        tuple(note for note in [*notes, plan.note] if note),
        plan.fit,
        plan.tiles,
        complete,
        areas,
        sum(_tissue(row) for row in judged if row.status is Status.REVIEW),
        max(0.0, round(plan.tissue_area + plan.tissue_outside - sum(areas.values()), 1)),
        plan.mpp,
        plan.model,
        plan.synthetic_image,
    )


def _of_many(plan: Plan, judged: Sequence[TileRow]) -> tuple[Status, Mapping[str, float], list[str]]:
    """The worst tile speaks for the image, so that a small focus is not averaged away."""
    calls = Counter((best_guess(row.probabilities), row.status) for row in judged)
    unsure = sum(row.status is Status.REVIEW for row in judged)
    if plan.positive is None:
        total = sum(map(_tissue, judged))
        mean = {c: sum(row.probabilities[c] * _tissue(row) for row in judged) / total for c in plan.classes}
        note = (
            f"Tiled: the probabilities are the mean of {len(judged)} tiles, as no class is marked positive."
        )
        return Status.OK if len(calls) == 1 and not unsure else Status.REVIEW, mean, [note]

    def rank(row: TileRow) -> tuple[bool, bool, float]:
        positive = best_guess(row.probabilities) == plan.positive
        return positive, positive and row.status is Status.OK, suspicion(plan, row)

    worst = max(judged, key=rank)
    notes = [
        f"Tiled: the probabilities are those of the most suspicious of {len(judged)} tiles. "
        "Accuracy was measured on single tiles, not on whole slides."
    ]
    if best_guess(worst.probabilities) == plan.positive:
        sure = calls[plan.positive, Status.OK]
        if sure < 2:
            notes.insert(0, f"{'Only one' if sure else 'No'} tile is confidently {plan.positive}.")
        return Status.OK if sure >= 2 else Status.REVIEW, worst.probabilities, notes
    if unsure:
        notes.insert(0, f"{unsure} of {len(judged)} tiles are for review.")
    return Status.REVIEW if unsure else Status.OK, worst.probabilities, notes


def _tissue(row: TileRow) -> float:
    return row.box.area * row.tissue_share
