"""One verdict for a case, from the tiles of all its tissue images."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from engine.imaging.address import address, file_of
from engine.learning.verdict import best_guess
from engine.project.entries import Case, ImageEntry, Kind, TileRow
from engine.project.project import Project
from engine.status import Status
from engine.terminal import in_lines
from engine.words import listed
from engine.workflows.core.service import Line, entries_of
from engine.workflows.tissue import runs
from engine.workflows.tissue.findings import Finding, Plan, pool, subclass_notes, summarise
from engine.workflows.tissue.tally import Strength, Tally, is_suspect


@dataclass(frozen=True)
class Analysed:
    name: str
    plan: Plan
    rows: Sequence[TileRow]


@dataclass(frozen=True)
class CaseVerdict:
    """The verdict on a case. `label` is None while nothing is found and an image awaits analysis."""

    status: Status
    images: int
    notes: tuple[str, ...]
    probabilities: Mapping[str, float] = field(default_factory=dict)
    tiles: int = 0
    tally: Tally | None = None
    suspect_images: tuple[str, ...] = ()  # The most suspect tiles first.
    complete: bool = True
    model: str | None = None
    caveats: tuple[str, ...] = ()  # The `notes` that hold for other cases alike.

    @property
    def label(self) -> str | None:
        return best_guess(self.probabilities)

    @property
    def verdict(self) -> str | None:
        return self.label and (self.tally.verdict if self.tally else self.label)

    def line(self, case: Case) -> Line:
        row: dict[str, Any] = {
            "case": case.accession,
            "status": self.status,
            "label": self.label,
            "notes": list(self.notes),
            "model": self.model,
            "images": self.images,
            "tiles": self.tiles,
            "complete": self.complete,
            "suspect_images": list(self.suspect_images),
            "evidence": self.tally and self.tally.as_row(),
        }
        head = f"{case.accession}: {self.verdict or 'no verdict'} [{self.status}]"
        own = (note for note in self.notes if note not in self.caveats)
        return Line(row, in_lines([head, *own]), caveats=self.caveats)


def case_verdicts(project: Project, cases: Sequence[Case]) -> Iterator[tuple[Case, CaseVerdict]]:
    """Yield the verdict on each of the cases that holds a tissue image."""
    filed: dict[int | None, list[ImageEntry]] = {}
    for entry in entries_of(project, Kind.TISSUE):
        filed.setdefault(entry.case_id, []).append(entry)
    return ((case, verdict_on(project, filed[case.id])) for case in cases if case.id in filed)


def verdict_on(project: Project, entries: Sequence[ImageEntry]) -> CaseVerdict:
    """Pool the tiles of the latest model used. Images that are left out are named, with any finding."""
    standing = {entry.id: run for entry in entries if (run := runs.run_of(project, entry))}
    latest = max(standing.values(), key=lambda run: (run.started, run.id), default=None)
    images, left_out, alarming = [], dict[str, list[str]](), []
    for entry in entries:
        if (run := standing.get(entry.id)) is None or latest is None:
            left_out.setdefault("Not analysed", []).append(entry.name)
            continue
        analysis = runs.read_analysis(project, entry, run)
        image, stale = Analysed(entry.name, analysis.plan, analysis.rows), analysis.stale
        if not stale and run.model_id == latest.model_id:
            images.append(image)
            continue
        left_out.setdefault("Out of date" if stale else "Analysed by another model", []).append(entry.name)
        if _suspects(image):
            alarming.append(entry.name)
    gaps = [f"{cause}: {listed(names)}." for cause, names in left_out.items()]
    gaps += [f"Left out, though it had suspect tiles: {listed(alarming)}."] if alarming else []
    verdict = combine(images, gaps)
    return replace(verdict, images=len(entries), notes=(*verdict.notes, *_partly_read(entries)))


def _partly_read(entries: Sequence[ImageEntry]) -> list[str]:
    """Sentences on what the case's files hold besides its images."""
    paths = {entry.path for entry in entries}
    guessed = [
        f"#{name} of {entry.name}"
        for entry in entries
        for name in entry.info.guessed
        if entry.info.scene == 1 and address(file_of(entry.path), name) not in paths
    ]
    causes = {
        "Left out as probably a label or an overview": guessed,
        "Only one focal plane was read": [entry.name for entry in entries if entry.info.has_unread_planes],
    }
    return [f"{cause}: {listed(names)}." for cause, names in causes.items() if names]


def combine(images: Sequence[Analysed], gaps: Sequence[str] = ()) -> CaseVerdict:
    """Pool one model's `images`. `gaps` are sentences on the case's other images."""
    found = [summarise(image.plan, image.rows) for image in images]

    def named(words: str, wanted: Sequence[object]) -> list[str]:
        names = [image.name for image, one in zip(images, wanted, strict=True) if one]
        return [f"{words}: {listed(names)}."] if names else []

    gaps = [*gaps, *named("Unfinished", [not one.complete for one in found])]
    empty = named("No tissue to judge", [one.status is Status.UNUSABLE for one in found])
    judged = [[row for row in image.rows if row.probabilities] for image in images]
    if not any(judged) or all(one.status is Status.UNUSABLE for one in found):
        return CaseVerdict(
            Status.REVIEW if gaps else Status.UNUSABLE, len(images), (*gaps, *empty), complete=not gaps
        )

    plan, tiles = images[0].plan, sum(map(len, judged))
    pending = [max(0, image.plan.tiles - len(image.rows)) for image in images]
    status, probabilities, notes, tally = pool(plan, judged, pending)
    if tiles == 1:
        only = next(one for one, rows in zip(found, judged, strict=True) if rows)
        status = Status.REVIEW if only.in_doubt else Status.OK
        notes = [note for note in only.notes if note not in only.caveats]
    elif tally:
        tally, alone = _not_diluted(tally, found)
        status, probabilities = tally.status, tally.probabilities
        notes = tally.sentences() + named("Clearly positive when taken alone", alone)
    notes += subclass_notes([row for rows in judged for row in rows]) if tiles > 1 else []
    suspect = [image.name for image in sorted(images, key=_suspects, reverse=True) if _suspects(image)]
    if suspect and len(images) > 1:
        notes.append(f"Look at {listed(suspect)}.")

    if plan.positive is None or best_guess(probabilities) != plan.positive:
        regions = named("Only chosen regions were analysed", [image.plan.region for image in images])
        slides = named(
            "For review when taken alone",
            [status is Status.OK and one.tiles > 1 and one.in_doubt for one in found],
        )
        status = Status.REVIEW if gaps or regions or slides else status
        notes += regions or slides
        if gaps:
            probabilities, notes = {}, ["Nothing is ruled out yet.", *(notes if suspect else ())]
    if real := named(
        "The model learned from synthetic images only, and these are real",
        [plan.synthetic_model and not image.plan.synthetic_image for image in images],
    ):
        status = Status.REVIEW
    caveats = plan.caveats if plan.earns_ok else (plan.unearned, *plan.caveats)
    return CaseVerdict(
        plan.status_of(status),
        len(images),
        (*notes, *gaps, *empty, *real, *caveats),
        probabilities,
        tiles,
        tally,
        tuple(suspect),
        not gaps,
        plan.model,
        caveats,
    )


def _not_diluted(tally: Tally, found: Sequence[Finding]) -> tuple[Tally, list[bool]]:
    """Keep benign images from weakening what one image shows. Also marks those that overrule the count."""
    strong = [
        tally.strength is not Strength.STRONG and bool(one.tally and one.tally.strength is Strength.STRONG)
        for one in found
    ]
    if any(strong):
        return replace(tally, strength=Strength.STRONG, status=Status.OK), strong
    leaning = [one.tally for one in found if one.tally and one.tally.strength is Strength.LEANING]
    if leaning and tally.strength in (Strength.NONE, Strength.STRAY):
        own = {name: getattr(leaning[0], name) for name in ("strength", "largest", "probabilities")}
        return replace(tally, status=Status.REVIEW, **own), strong
    # A photograph is a field that somebody chose, and no stray.
    if tally.strength is Strength.STRAY:
        for one in found:
            if one.label == tally.positive and (not one.in_doubt or (one.tally and one.tally.suspects)):
                return replace(tally, strength=Strength.WEAK, probabilities=one.probabilities), strong
    return tally, strong


def _suspects(image: Analysed) -> int:
    positive = image.plan.positive
    return sum(is_suspect(row, positive) for row in image.rows if row.probabilities) if positive else 0
