"""Diagnosing files, and measuring a model on labelled ones, without a project."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import Cancelled, EvidiaError, explain
from engine.files import replacing
from engine.imaging.fingerprint import fingerprint
from engine.imaging.reader import find_images, read_info
from engine.imaging.scale import checked_mpp
from engine.jobs import Job
from engine.learning.card import HASH_LENGTH, Figures
from engine.project.entries import TileRow
from engine.status import Status
from engine.tissue.library import choose_model
from engine.workflows.analysis import Request, analysis
from engine.workflows.findings import Finding, Plan, summarise
from engine.workflows.service import Line
from engine.workflows.training_data import load_dataset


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
    """Emits each `Diagnosis` as it is made. A file that fails gets the status `error`; the rest go on."""
    mpp = None if mpp is None else checked_mpp(mpp)
    choices = {synthetic: choose_model(model, synthetic=synthetic) for synthetic in (False, True)}
    files, diagnoses = find_images(paths), []
    taken: set[str] = set()
    if out:
        out.mkdir(parents=True, exist_ok=True)
    inner = job if len(files) == 1 else job.silent()
    for path in files if len(files) == 1 else job.each("Diagnosing", files):
        picture = out and out / picture_name(path, taken)
        try:
            request = Request(path, choices[read_info(path).synthetic], mpp, field)
            finding = diagnose(inner, request, picture)
        except Cancelled:
            raise
        except Exception as error:
            cause = explain(error)
            finding = Finding(Status.ERROR, notes=(cause if path.name in cause else f"{path}: {cause}",))
        diagnoses.append(Diagnosis(path, finding, picture if finding.probabilities else None))
        job.emit(diagnoses[-1])
    if out:
        write_results(out, diagnoses)
    return diagnoses


def write_results(folder: Path, diagnoses: Sequence[Diagnosis]) -> None:
    with replacing(folder / "results.jsonl") as draft:
        draft.write_text("".join(json.dumps(one.as_row()) + "\n" for one in diagnoses), encoding="utf-8")


def diagnose(job: Job, request: Request, picture: Path | None = None) -> Finding:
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
        from engine.workflows.pictures import save_picture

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


def picture_name(path: Path, taken: set[str]) -> str:
    name, count = f"{path.stem}-overlay.png", 1
    while name.casefold() in taken:
        count += 1
        name = f"{path.stem}-{count}-overlay.png"
    taken.add(name.casefold())
    return name
