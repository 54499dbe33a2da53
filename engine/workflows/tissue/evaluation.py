"""Measuring a tissue model on labelled images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine.errors import EvidiaError, explain
from engine.imaging.fingerprint import fingerprint
from engine.jobs import Job
from engine.learning.card import HASH_LENGTH, Figures
from engine.learning.grouping import group_items
from engine.learning.metrics import Predictions, measure
from engine.tissue.library import choose_model
from engine.workflows.tissue.analysis import Request
from engine.workflows.tissue.prediction import diagnose
from engine.workflows.tissue.training_data import load_dataset


@dataclass(frozen=True)
class Evaluation:
    model: str
    classes: list[str]
    positive: str | None
    figures: Figures
    seen_in_training: int
    notes: tuple[str, ...]
    errors: tuple[str, ...]


def evaluate(job: Job, data: Path, model: str | Path | None = None) -> Evaluation:
    """Diagnose each item exactly as `predict` would, and measure the best guesses."""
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
