"""One finding for an image, derived from its tiles' raw outputs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from engine.imaging.tiling import Fit
from engine.labels import is_within, own_name, parent_of
from engine.learning.assurance import NOT_VALIDATED
from engine.learning.false_alarms import FalseAlarms
from engine.learning.verdict import SURE_FROM, best_guess, percent
from engine.project.entries import TileRow
from engine.status import Status
from engine.terminal import in_lines
from engine.tissue.causes import WORDINGS, Cause, causes_of, describe
from engine.tissue.opinion import BENIGN, MALIGNANT, Opinion, opinion_of
from engine.tissue.regions import Regions
from engine.workflows.core.image_runs import ImagePlan
from engine.workflows.core.service import Line
from engine.workflows.tissue.tally import Strength, Tally, tally

if TYPE_CHECKING:  # The window opens without the rules.
    from engine.tissue.verdicts import FusedTiles, TileJudge
else:
    FusedTiles = TileJudge = object

_UNTRIED = (
    "The rules, limits or parameters have changed since this model was validated, so every result "
    "is for review."
)
_NOTHING_SEEN = "Too few epithelial nuclei can be seen for a verdict, so nothing is ruled out."
_ON_TILES = "The model's accuracy was measured on single tiles, not on whole slides."
_ESTIMATED = (
    "Where an image states no pixel size, it was estimated from the nuclei. Give the true one if you can."
)
_HIDE_NUCLEI = {Cause.LITTLE_TISSUE, Cause.FOCUS, Cause.STAIN}
_NO_OPINION: dict[str, Any] = {
    "findings": [],
    "measurements": {},
    "rules": [],
    **dict.fromkeys(("rc", "arc", "rr", "arr")),
}


class Plan(ImagePlan):
    """How a tissue image was analysed."""

    fit: Fit
    downsample: float
    tiles: int
    field: float | None  # A field of view in µm that overrode the card's.
    tissue_area: float  # Square pixels of tissue in the tiles.
    tissue_outside: float  # And outside the region.
    classes: list[str]
    positive: str | None
    false_alarms: FalseAlarms | None = None  # The card's, as is `sure_from`.
    sure_from: float = SURE_FROM
    tried_under: str = ""  # The card's too.
    accuracy: float | None = None  # Acc, of a model whose tiles the rules judge too.
    estimated_mpp: float | None = None  # From its nuclei, where `mpp` is None.
    caveats: tuple[str, ...] = ()  # What holds for every image that the model judges so.
    refusal: str = ""  # Why none of its tissue was cut into tiles.
    # Not stored: they are read from the model and the version each time, and hold for all stored results.
    earns_ok: bool = Field(default=False, exclude=True)
    unearned: str = Field(default=NOT_VALIDATED, exclude=True)  # Why not.
    judge: TileJudge | None = Field(default=None, exclude=True)

    @property
    def pieces(self) -> int:
        return self.tiles

    @property
    def scale_note(self) -> str:
        estimate = self.estimated_mpp
        return f"The pixel size is unknown, so it is estimated at {estimate:g} µm." if estimate else ""

    def under(self, judge: TileJudge, departure: str = "") -> Self:
        """The plan with its rules. `departure` is their digest, unless they are Evidia's own."""
        untried = self.earns_ok and departure != self.tried_under
        lost = {"earns_ok": False, "unearned": _UNTRIED} if untried else {}
        return self.model_copy(update={"judge": judge, **lost})

    def judged(self, rows: Sequence[TileRow]) -> list[TileRow]:
        """The rows with their fused verdicts. One that no rules apply to, or that is fused already, stays."""
        raw = [row for row in rows if row.probabilities and row.measurements and not opinion_of(row)]
        if not (self.judge and raw):
            return list(rows)
        chances = [row.probabilities[MALIGNANT] for row in raw]
        found = self.judge.fused(chances, [row.measurements for row in raw], self.mpp is not None)
        judged = {id(row): _judged(self.judge, row, found, at) for at, row in enumerate(raw)}
        return [judged.get(id(row), row) for row in rows]

    def status_of(self, own: Status) -> Status:
        """What a user is told of a result whose `own` status rests on its tiles alone."""
        return Status.REVIEW if own is Status.OK and not self.earns_ok else own

    def note_on(self, row: TileRow) -> str:
        return describe(row.causes, self.sure_from, self._judged_by)

    def doubt(self, cause: Cause) -> str:
        return WORDINGS[cause].sentence.format(sure_from=self.sure_from, who=self._judged_by)

    @property
    def _judged_by(self) -> str:
        return "On its own, the network" if self.judge else "The model"


@dataclass(frozen=True)
class JudgedTile(TileRow):
    """A tile whose probabilities, status and causes are those of the fused verdict."""

    opinion: Opinion | None = None


def _judged(judge: TileJudge, row: TileRow, found: FusedTiles, at: int) -> JudgedTile:
    fused, causes, chance = found.fused, [*row.causes], float(found.probability[at])
    opinion = judge.opinion(fused, at, row.probabilities, row.measurements)
    if fused.decision.review[at] and opinion.rr not in (None, opinion.rc):
        causes.append(Cause.DISAGREEMENT)
    elif fused.decision.review[at] and Cause.UNSURE not in causes:
        causes.append(Cause.UNRELIABLE)
    if fused.rests_on_size[at]:
        causes.append(Cause.ESTIMATED_SCALE)
    status, both = Status.REVIEW if causes else row.status, {BENIGN: 1 - chance, MALIGNANT: chance}
    raw = row.measurements, row.subclasses
    return JudgedTile(row.index, row.box, status, both, row.tissue_share, tuple(causes), *raw, opinion)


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
    unsure_area: float = 0.0  # The part of `areas` in tiles that are in doubt.
    unanalysed_area: float = 0.0
    mpp: float | None = None
    model: str | None = None
    synthetic: bool = False
    tally: Tally | None = None  # Of several tiles, where a class is positive.
    causes: Mapping[Cause, int] = field(default_factory=dict)  # Tiles that each put in doubt.
    unvalidated: int = 0  # Tiles judged by a model that has not earned `ok`.
    in_doubt: bool = False  # It would be for review even if the model had earned `ok`.
    opinion: Opinion | None = None  # On the tile that `probabilities` are of.
    regions: Regions | None = None  # Only where they were asked for, as they need the tiles' evidence.
    subclasses: Mapping[str, int] = field(default_factory=dict)  # Tiles in each of a laboratory's own.
    reason: str = ""  # The verdict's ground, in one sentence.
    remedy: str = ""  # For a single tile that is in doubt.
    limits: tuple[str, ...] = ()  # The `notes` that restrict what this image's verdict says.
    caveats: tuple[str, ...] = ()  # Those that hold for other images alike.
    estimated_mpp: float | None = None

    @property
    def subclass(self) -> str | None:
        """Of an image that is one tile. The tiles of a larger one may be of several."""
        return next(iter(self.subclasses), None) if self.tiles == 1 else None

    @property
    def verdict(self) -> str | None:
        if self.label and self.tally:  # One tile's probability would pass for the slide's.
            return self.tally.verdict
        finer = f", likely {own_name(self.subclass)}" if self.subclass and self.subclass != self.label else ""
        return self.label and f"{self.label} {percent(self.probabilities[self.label])}{finer}"

    @property
    def brief(self) -> str | None:
        """The verdict in few letters, for a narrow list."""
        if self.label and self.tally:
            return f"{self.label} {self.tally.agreeing}/{self.tally.tiles}"
        return self.verdict

    @property
    def next_step(self) -> str:
        if self.remedy or not self.complete:
            return self.remedy or "Finish the analysis."
        if self.regions and (largest := self.regions.largest):
            count, length = len(self.regions.found), self.regions.length_text(largest.length)
            if count == 1:
                return f"Look at the suspect region, which is {length} long."
            return f"Look at the {count:,} suspect regions, of which the largest is {length} long."
        if self.tally and self.tally.strength is not Strength.NONE:
            return "Look at the most suspicious tiles."
        return "Check it on the image." if self.status is Status.REVIEW else ""

    def line(self, path: Path, row: Mapping[str, Any], explain: bool = False) -> Line:
        """The verdict with its ground and the next step. `explain` adds the findings and the method."""
        head = f"{path}: {self.verdict or 'no verdict'} [{self.status}]"
        head += " (synthetic image)" if self.synthetic else ""
        head += f" (pixel size estimated: {self.estimated_mpp:g} µm)" if self.estimated_mpp else ""
        lines = [head, f"{self.reason} {self.next_step}".strip(), *self.limits] if self.label else [head]
        if explain or not self.label:
            lines += [note for note in self.notes if note not in (self.reason, *self.caveats)]
        if explain and self.label:
            lines += [self.regions.sentence()] if self.regions else []
            lines += self.opinion.method if self.opinion else []
        error = self.notes[0] if self.status is Status.ERROR else ""
        caveats = (*self.caveats, _ESTIMATED) if self.estimated_mpp else self.caveats
        return Line(row, in_lines(filter(None, dict.fromkeys(lines))), error, caveats)

    def as_row(self) -> dict[str, Any]:
        """The finding as the command line prints it."""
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
            "causes": {**self.causes, "unvalidated": self.unvalidated}
            if self.unvalidated
            else dict(self.causes),
            "evidence": self.tally and self.tally.as_row(),
        }
        row |= self.opinion.as_row() if self.opinion else _NO_OPINION
        if self.subclasses:
            row |= {"subclass": self.subclass, "subclass_tiles": dict(self.subclasses)}
        if self.regions:
            row |= self.regions.as_row()
        if self.fit is Fit.TILED:
            unit, size = ("mm2", (self.mpp / 1000) ** 2) if self.mpp else ("px", 1.0)
            row[f"area_{unit}"] = {name: area * size for name, area in self.areas.items()}
            row[f"not_analysed_{unit}"] = self.unanalysed_area * size
        return row


def suspicion(plan: Plan, row: TileRow) -> float:
    """How high a judged tile ranks: by the positive class or, where there is none, by doubt."""
    return row.probabilities[plan.positive] if plan.positive else 1 - max(row.probabilities.values())


def summarise(plan: Plan, rows: Sequence[TileRow]) -> Finding:
    """Derive an image's finding from the tiles that are done."""
    judged = [row for row in plan.judged(rows) if row.probabilities]
    complete = len(rows) >= plan.tiles
    hidden = []
    if complete and judged and all(map(_shows_nothing, judged)):
        hidden, judged = [cause for cause in causes_among(judged) if cause in _HIDE_NUCLEI], []
    areas = dict.fromkeys(plan.classes, 0.0)
    for row in judged:
        areas[str(best_guess(row.probabilities))] += _tissue(row)

    probabilities: Mapping[str, float] = {}
    counted, reason, remedy = None, "", ""
    limits, caveats = list[str](), list[str]()
    if hidden:
        status, notes = Status.UNUSABLE, [_NOTHING_SEEN, *(WORDINGS[cause].sentence for cause in hidden)]
    elif not judged:
        status = Status.UNUSABLE if complete else Status.REVIEW
        cause = plan.note_on(rows[0]) if rows else plan.refusal or WORDINGS[Cause.NO_TISSUE].sentence
        notes = [cause] if complete else []
    elif plan.tiles == 1:
        status, probabilities, notes = judged[0].status, judged[0].probabilities, [plan.note_on(judged[0])]
        if causes := causes_of(judged[0].causes):
            reason, remedy = plan.doubt(causes[0]), WORDINGS[causes[0]].remedy
    else:
        status, probabilities, notes, counted = pool(plan, [judged], [max(0, plan.tiles - len(rows))])
        reason, caveats = notes[0], [_ON_TILES]
        if Cause.COARSE in judged[0].causes:
            reason, remedy = plan.doubt(Cause.COARSE), WORDINGS[Cause.COARSE].remedy
            notes.insert(0, reason)

    if best_guess(probabilities) != plan.positive or plan.positive is None:
        if not complete:
            status, probabilities, notes, reason, caveats = Status.REVIEW, {}, [], "", []
        elif plan.region and judged:
            status = Status.REVIEW
            limits.append("Only the chosen regions were analysed, so nothing is known of the rest.")
    opinion = next((opinion_of(row) for row in judged if row.probabilities is probabilities), None)
    if opinion and plan.tiles == 1:
        notes.insert(0, opinion.sentence)
        reason = reason or (opinion.agreement if opinion.has_epithelium else opinion.sentence)
    elif opinion and opinion.has_epithelium:
        notes.append(f"The most suspicious {best_guess(probabilities)} tile: {opinion.sentence}")
    elif opinion and not any(map(_has_epithelium, judged)):
        notes.append(opinion.sentence)
    limits += subclass_notes(judged)
    unfinished = [] if complete else [f"Unfinished: {len(rows)} of {plan.tiles} tiles. Nothing is ruled out."]
    if plan.synthetic_model and not plan.synthetic_image and judged:
        status = Status.REVIEW
        limits.append("The model learned from synthetic images only, and this is not one.")
    if plan.fit is Fit.SHRUNK and not (plan.judge and (plan.mpp or plan.estimated_mpp)):
        how = "to the model's scale" if plan.mpp else "and taken as one field; give its pixel size to tile it"
        limits.append(f"The image was shrunk {plan.downsample:.1f} times {how}.")
    unvalidated = 0 if plan.earns_ok else len(judged)
    caveats += [plan.unearned, *plan.caveats] if unvalidated else plan.caveats
    limits += [plan.note] if plan.note else []

    return Finding(
        plan.status_of(status),
        best_guess(probabilities),
        probabilities,
        tuple(filter(None, [*unfinished, *notes, *limits, plan.scale_note, *caveats])),
        plan.fit,
        plan.tiles,
        complete,
        areas,
        sum(_tissue(row) for row in judged if row.status is Status.REVIEW),
        max(0.0, round(plan.tissue_area + plan.tissue_outside - sum(areas.values()), 1)),
        plan.mpp,
        plan.model,
        plan.synthetic_image,
        counted,
        causes_among(judged),
        unvalidated,
        status is Status.REVIEW,
        opinion,
        subclasses=_subclass_tiles(judged),
        reason=reason,
        remedy=remedy,
        limits=(*unfinished, *limits),
        caveats=tuple(caveats),
        estimated_mpp=plan.estimated_mpp,
    )


def pool(
    plan: Plan, images: Sequence[Sequence[TileRow]], pending: Sequence[int] = ()
) -> tuple[Status, Mapping[str, float], list[str], Tally | None]:
    """The status, probabilities and notes of a specimen, from the judged tiles of each of its images."""
    if plan.positive:
        found = tally(images, plan.positive, plan.false_alarms, pending)
        return found.status, found.probabilities, found.sentences(), found
    judged = [row for image in images for row in image]
    total = sum(map(_tissue, judged))
    mean = {c: sum(row.probabilities[c] * _tissue(row) for row in judged) / total for c in plan.classes}
    agreed = {(best_guess(row.probabilities), row.status) for row in judged} == {
        (best_guess(mean), Status.OK)
    }
    note = f"The probabilities are the mean of {len(judged)} tiles, as no class is marked positive."
    return Status.OK if agreed else Status.REVIEW, mean, [note], None


def subclass_notes(judged: Sequence[TileRow]) -> list[str]:
    """What a retrained model makes of the tiles in a laboratory's own classes."""
    if not (counts := _subclass_tiles(judged)):
        return []
    said = []
    for parent in dict.fromkeys(map(parent_of, counts)):
        if len(judged) == 1:
            chances = sorted(judged[0].subclasses.items(), key=lambda pair: -pair[1])
            parts = [f"{own_name(each)} {percent(p)}" for each, p in chances if is_within(each, parent)]
            said.append(f"Within {parent}: {', '.join(parts)}.")
        else:
            parts = [f"{n:,} {own_name(each)}" for each, n in counts.items() if is_within(each, parent)]
            said.append(f"Tiles called {parent}: {', '.join(parts)}.")
    return [" ".join([*said, "These are this laboratory's own classes, which “ok” does not cover."])]


def _subclass_tiles(judged: Sequence[TileRow]) -> dict[str, int]:
    return dict(Counter(label for row in judged if row.subclasses and (label := row.subclass)).most_common())


def causes_among(rows: Iterable[TileRow]) -> dict[Cause, int]:
    """How many tiles each cause put in doubt. A tile may have several."""
    counts = Counter[Cause]()
    for codes, tiles in Counter(row.causes for row in rows).items():
        counts.update(dict.fromkeys(causes_of(codes), tiles))
    return dict(counts.most_common())


def _has_epithelium(row: TileRow) -> bool:
    opinion = opinion_of(row)
    return opinion is None or opinion.has_epithelium


def _shows_nothing(row: TileRow) -> bool:
    """Whether a tile's lack of epithelium may be due to the image, and so says nothing of the tissue."""
    return not _has_epithelium(row) and not _HIDE_NUCLEI.isdisjoint(row.causes)


def _tissue(row: TileRow) -> float:
    return row.box.area * row.tissue_share
