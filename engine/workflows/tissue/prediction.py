"""Diagnosing files, and measuring a model on labelled ones, without a project."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import EvidiaError, explain
from engine.files import replacing
from engine.imaging.fingerprint import fingerprint
from engine.imaging.reader import find_images, read_info
from engine.imaging.scale import checked_mpp
from engine.jobs import Job
from engine.learning.card import HASH_LENGTH, Figures
from engine.project.entries import TileRow
from engine.status import Status
from engine.tissue.library import choose_model
from engine.workflows.core import own_results
from engine.workflows.core.pictures import picture_name
from engine.workflows.core.service import Line
from engine.workflows.core.worker_pool import IN_PROCESS, Analysis, WorkerPool
from engine.workflows.tissue.analysis import STEPS, Request
from engine.workflows.tissue.findings import Finding, Plan, summarise
from engine.workflows.tissue.training_data import load_dataset

RESULTS = "results.jsonl"


@dataclass(frozen=True)
class Diagnosis:
    path: Path
    finding: Finding
    picture: Path | None = None

    def line(self) -> Line:
        return self.finding.line(self.path, self.as_row())

    def as_row(self) -> dict[str, Any]:
        row = {"path": str(self.path), **self.finding.as_row()}
        return row | {"overlay": str(self.picture)} if self.picture else row


@dataclass(frozen=True)
class Evaluation:
    model: str
    classes: list[str]
    positive: str | None
    figures: Figures
    seen_in_training: int
    notes: tuple[str, ...]
    errors: tuple[str, ...]


def predict(
    job: Job,
    paths: Sequence[Path],
    model: str | Path | None = None,
    mpp: float | None = None,
    field: float | None = None,
    out: Path | None = None,
) -> list[Diagnosis]:
    return list(diagnoses(job, paths, model, mpp, field, out))


def diagnoses(
    job: Job,
    paths: Sequence[Path],
    model: str | Path | None = None,
    mpp: float | None = None,
    field: float | None = None,
    out: Path | None = None,
    pool: WorkerPool = IN_PROCESS,
    replace: bool = False,
) -> Iterator[Diagnosis]:
    """Each as it is made; none is held. A file that fails gets the status `error`, and the rest go on."""
    mpp = None if mpp is None else checked_mpp(mpp)
    choices = {synthetic: choose_model(model, synthetic=synthetic) for synthetic in (False, True)}

    def request_for(path: Path) -> Request:
        return Request(path, choices[read_info(path).synthetic], mpp, field=field)

    files = find_images(paths)
    made = _diagnoses(job, files, request_for, out, pool)
    return _guarded(out, files, replace, _written(out, made)) if out else made


def _guarded(
    out: Path, files: Sequence[Path], replace: bool, made: Iterable[Diagnosis]
) -> Iterator[Diagnosis]:
    taken: set[str] = set()
    overlays = [out / picture_name(path, taken) for path in files]
    with own_results.predictions([out / RESULTS], overlays, replace):
        yield from made


def _diagnoses(
    job: Job,
    files: Sequence[Path],
    request_for: Callable[[Path], Request],
    out: Path | None,
    pool: WorkerPool,
) -> Iterator[Diagnosis]:
    taken: set[str] = set()

    def work(job: Job, path: Path, analysis: Analysis) -> Diagnosis:
        picture = out and out / picture_name(path, taken)
        finding = diagnose(job, request_for(path), picture, analysis)
        return Diagnosis(path, finding, picture if finding.probabilities else None)

    def failed(path: Path, cause: str) -> Diagnosis:
        return Diagnosis(
            path, Finding(Status.ERROR, notes=(cause if path.name in cause else f"{path}: {cause}",))
        )

    stage = None if len(files) == 1 else "Diagnosing"
    for _, made in pool.batch(job, STEPS, files, foresee=request_for, work=work, failed=failed, stage=stage):
        yield made


def write_results(folder: Path, made: Iterable[Diagnosis]) -> None:
    for _ in _written(folder, made):
        pass


def _written(folder: Path, made: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    with replacing(folder / RESULTS) as draft, draft.open("w", encoding="utf-8") as results:
        for diagnosis in made:
            results.write(json.dumps(diagnosis.as_row()) + "\n")
            yield diagnosis


def diagnose(
    job: Job, request: Request, picture: Path | None = None, analysis: Analysis = STEPS.analysis
) -> Finding:
    """Only the last tile's evidence is held, so memory does not grow with a slide."""
    rows: list[TileRow] = []
    explanation = None
    for part in analysis(job, request):
        if isinstance(part, Plan):
            plan = part
        else:
            rows.append(part.row)
            explanation = part.explanation
    finding = summarise(plan, rows)
    if picture and finding.probabilities:
        from engine.workflows.tissue.pictures import save_picture

        save_picture(picture, request.path, plan, rows, explanation)
    return finding


def evaluate(job: Job, data: Path, model: str | Path | None = None) -> Evaluation:
    """Each item goes through exactly what `predict` does, and counts by its best guess."""
    from engine.learning.grouping import group_items
    from engine.learning.metrics import Predictions, measure

    dataset, choice = load_dataset(data), choose_model(model)
    card = choice.model.card
    index = {name.casefold(): i for i, name in enumerate(card.classes)}
    if strangers := [name for name in dataset.classes if name.casefold() not in index]:
        raise EvidiaError(
            f"{data}: the model knows {', '.join(card.classes)}, but not {', '.join(strangers[:5])}. "
            "Rename the labels to match."
        )
    items, contents, probabilities, errors, notes = [], [], [], [], [*dataset.notes, choice.note]
    for item in job.each("Evaluating", dataset.items):
        try:
            finding = diagnose(job.silent(), Request(item.path, choice, item.mpp, region=item.region))
        except EvidiaError as error:
            errors.append(explain(error))
            continue
        if finding.probabilities:
            items.append(item)
            contents.append(fingerprint(item.path))
            probabilities.append([finding.probabilities[name] for name in card.classes])
        else:
            notes.append(f"{item.path.name}: left out. {finding.notes[0]}")
    if not items:
        raise EvidiaError(f"{data}: none of its images could be judged. {(errors or notes)[-1]}")

    groups, split = group_items([item.patient for item in items], [item.group for item in items], contents)
    labels = np.array([index[item.label.casefold()] for item in items])
    figures = measure(
        Predictions(np.array(probabilities), labels, groups, split), card.classes, card.sure_from
    )
    known = set(card.training_hashes)
    if seen := sum(content[:HASH_LENGTH] in known for content in contents):
        notes.append(
            f"{seen} of these {len(items)} images were in the model's training data, which flatters it. "
            "Its card has the figures for unseen ones."
        )
    if split != "patient":
        notes.append(f"Patients are not known for every image, so the intervals resample by {split}.")
    remarks = tuple(filter(None, notes))
    return Evaluation(choice.model.name, card.classes, card.positive, figures, seen, remarks, tuple(errors))
