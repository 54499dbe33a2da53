"""Fitting a candidate on all the verdicts, comparing it with the active model, and writing its card."""

from datetime import UTC, date, datetime
from typing import Any

import numpy as np

import engine
from engine.jobs import Job
from engine.learning.adaptation import Adapter, Lessons
from engine.learning.card import ModelCard, Retraining
from engine.learning.metrics import false_alarms_of, measure
from engine.learning.trials import HeldOut, assure
from engine.workflows.core.retraining import Material
from engine.workflows.retraining.candidates import Candidate, Retrained
from engine.workflows.retraining.material import refuse, retrainer_of, why_too_few
from engine.workflows.retraining.measuring import Trial, compare, unseen_folds

_UNLESS = " (each unless it was among the verdicts)"


def fit_candidate(job: Job, material: Material, adapter: Adapter, project: str) -> Retrained:
    target, retrainer = material.target, retrainer_of(material.target.kind)
    lessons, notes = adapter.lessons, [*material.notes, *adapter.lessons.notes]
    words = [material.classes[lessons.classes[label]] for label in lessons.labels]
    refuse(material, why_too_few(target, words, lessons.groups.tolist(), material.split), notes)
    folds = unseen_folds(lessons, material.learned_groups)
    job.begin("Retraining and comparing", len(folds) + 1)
    trial = compare(job, adapter, folds, material.split, material.model.card.sure_from) if folds else None
    adapted = adapter.fit(job.silent(), np.arange(len(words)))
    counts = {name: words.count(name) for name in material.classes.values()}
    card = _retrained_card(material, lessons, counts, trial, project, adapted.card_changes())
    job.step()

    in_words = {"classes": [material.classes[name] for name in lessons.classes]}
    comparison = trial.comparison.model_copy(update=in_words) if trial else None
    if comparison and (known := len(words) - comparison.n):
        notes.append(f"The comparison leaves out {known:,} verdicts on patients that the active model knows.")
    notes += [
        f"No verdict says “{name}”, so the candidate may give that answer too seldom."
        for name, n in counts.items()
        if not n and retrainer.needs_two_classes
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
        changes=retrainer.changes_between(material.model.card, card),
        notes=[*(comparison.notes() if comparison else ()), *notes],
    )
    return Retrained(candidate, card, retrainer.kept_weights(material.model) | adapted.weights())


def _retrained_card(
    material: Material,
    lessons: Lessons,
    counts: dict[str, int],
    trial: Trial | None,
    project: str,
    changes: dict[str, Any],
) -> ModelCard:
    parent, retrainer = material.model.card, retrainer_of(material.target.kind)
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
    steps, never = [*parent.retrained, step], parent.about.never_seen
    taught = f"{len(lessons.labels):,} verdicts in the project {project}"
    about = {
        "name": f"{steps[0].parent_name}, retrained" + (f" {len(steps)} times" if len(steps) > 1 else ""),
        "data": "; then ".join(filter(None, (parent.about.data, taught))),
        "never_seen": [*never[:-1], *(last.removesuffix(_UNLESS) + _UNLESS for last in never[-1:])],
    }
    kept = retrainer.keeps_networks
    figures = (
        trial and retrainer.judges_alone and measure(trial.predictions, parent.classes, parent.sure_from)
    )
    return parent.model_copy(
        update={
            "evidia_version": engine.__version__,
            "created": date.today(),
            "about": parent.about.model_copy(update=about),
            "figures": figures or None,
            "false_alarms": false_alarms_of(parent, trial.predictions if trial and kept else None),
            # The parent's trials say nothing of this model.
            "assurance": assure(parent, [HeldOut(trial.predictions)]) if trial and kept else None,
            "curves": parent.curves if kept else [],
            "training_hashes": sorted({*parent.training_hashes, *lessons.hashes}),
            "retrained": steps,
            **changes,
        }
    )
