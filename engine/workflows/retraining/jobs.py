"""Retraining one classifier, and saying where each stands."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import engine
from engine.errors import EvidiaError, explain
from engine.jobs import Job
from engine.learning.adaptation import Lessons
from engine.learning.card import ModelCard, Retraining
from engine.project.entries import Kind
from engine.project.project import Project
from engine.records.names import counted
from engine.workflows.retraining.adapters import adapter_for
from engine.workflows.retraining.candidates import Candidate, Retrained, Target, waiting, why_outdated
from engine.workflows.retraining.comparison import GROUP_WORDS
from engine.workflows.retraining.enough import why_too_few
from engine.workflows.retraining.material import Material, gather, targets
from engine.workflows.service import entries_of

if TYPE_CHECKING:
    from engine.workflows.retraining.measuring import Trial

_UNLESS = " (unless among the verdicts)"


@dataclass(frozen=True)
class Standing:
    """What the expert needs to know of a classifier before retraining or promoting it."""

    target: Target
    title: str
    model: str
    counts: dict[str, int]
    groups: int
    group_word: str
    obstacle: str | None
    notes: list[str]
    candidate: Candidate | None
    outdated: str | None  # Why the candidate cannot be promoted.
    behind: bool  # The verdicts have changed since the candidate was made.

    @property
    def verdicts(self) -> int:
        return sum(self.counts.values())

    @property
    def material_words(self) -> str:
        if not self.verdicts:
            return "no verdict yet"
        return f"{counted(self.verdicts, 'verdict')} from {counted(self.groups, self.group_word)}"

    @property
    def reservations(self) -> list[str]:
        """On what has happened since the candidate was made."""
        if self.outdated:
            return [self.outdated]
        return ["The verdicts have changed since it was made. Retrain to take them in."] * self.behind


def standings(job: Job, project: Project) -> list[Standing]:
    """Of the classifiers of each engine that has files in the project."""
    kinds = [kind for kind in Kind if entries_of(project, kind)]
    return [standing(job, project, target) for kind in kinds for target in targets(project, kind)]


def standing(job: Job, project: Project, target: Target) -> Standing:
    material = gather(job, project, target)
    try:
        candidate, notes = waiting(project, target), material.notes
    except EvidiaError as error:
        candidate, notes = None, [explain(error), *material.notes]
    return Standing(
        target,
        material.title,
        material.model.name,
        material.counts,
        len(np.unique(material.groups)),
        GROUP_WORDS[material.split],
        material.obstacle,
        notes,
        candidate,
        why_outdated(candidate, material.model.id) if candidate else None,
        candidate is not None and candidate.verdicts_digest != material.digest,
    )


def retrain(job: Job, folder: Path, target: Target) -> Retrained:
    """It only reads the project, so it can run in another process. `candidates.keep` stores the result."""
    job.begin("Reading the verdicts")
    with Project.open(folder, read_only=True) as project:
        material = gather(job, project, target)
        _refuse(material, material.obstacle, material.notes)
        job.begin("Starting the engine")
        adapter = adapter_for(job, project, material)
    from engine.workflows.retraining.measuring import compare, unseen_folds

    lessons, notes = adapter.lessons, [*material.notes, *adapter.lessons.notes]
    words = [material.classes[lessons.classes[label]] for label in lessons.labels]
    _refuse(material, why_too_few(target, words, lessons.groups.tolist(), material.split), notes)
    folds = unseen_folds(lessons, material.spoilt)
    job.begin("Retraining and comparing", len(folds) + 1)
    trial = compare(job, adapter, folds, material.split) if folds else None
    adapted = adapter.fit(job.silent(), np.arange(len(words)))
    counts = {name: words.count(name) for name in material.classes.values()}
    card = _card(material, lessons, counts, trial, project.name, adapted.card_changes())
    job.step()

    comparison = trial and trial.comparison.model_copy(
        update={"classes": [material.classes[name] for name in lessons.classes]}
    )
    if comparison and (known := len(words) - comparison.n):
        notes.append(f"The comparison leaves out {known:,} verdicts on patients that the active model knows.")
    notes += [
        f"No verdict says “{name}”, so the candidate may give that answer too seldom."
        for name, n in counts.items()
        if not n
    ]
    candidate = Candidate(
        target=target,
        title=material.title,
        name=card.about.name,
        made=datetime.now(UTC),
        parent=material.model.id,
        parent_name=material.model.name,
        counts=counts,
        verdicts_digest=material.digest,
        comparison=comparison,
        notes=[*(comparison.notes() if comparison else ()), *notes],
    )
    return Retrained(candidate, card, adapted.weights())


def _refuse(material: Material, cause: str | None, notes: list[str]) -> None:
    if cause:
        raise EvidiaError(" ".join([f"{material.title} cannot be retrained yet.", cause, *notes[:2]]))


def _card(
    material: Material,
    lessons: Lessons,
    counts: dict[str, int],
    trial: Trial | None,
    project: str,
    changes: dict[str, Any],
) -> ModelCard:
    from engine.learning.metrics import measure

    parent, kind = material.model.card, material.target.kind
    step = Retraining(
        parent=material.model.id,
        parent_name=material.model.name,
        classifier=material.title,
        counts=counts,
        groups=len(np.unique(lessons.groups)),
        split=material.split,
        compared=trial.comparison.n if trial else 0,
        balanced_accuracy=trial.comparison.candidate.balanced_accuracy if trial else None,
    )
    steps = [*parent.retrained, step]
    taught = f"{len(lessons.labels):,} verdicts in the project {project}"
    about = {
        "name": f"{steps[0].parent_name}, retrained" + f" {len(steps)} times" * (len(steps) > 1),
        "data": "; then ".join(filter(None, (parent.about.data, taught))),
        "never_seen": [each.removesuffix(_UNLESS) + _UNLESS for each in parent.about.never_seen],
    }
    # A cell card's figures are those of network and rules together, which one classifier's do not replace.
    figures = (
        trial and kind is not Kind.CELLS and measure(trial.predictions, parent.classes, parent.sure_from)
    )
    return parent.model_copy(
        update={
            "evidia_version": engine.__version__,
            "created": date.today(),
            "about": parent.about.model_copy(update=about),
            "figures": figures or None,
            "curves": parent.curves if kind is Kind.TISSUE else [],  # Only its networks stay as they were.
            "training_hashes": sorted({*parent.training_hashes, *lessons.hashes}),
            "retrained": steps,
            **changes,
        }
    )
