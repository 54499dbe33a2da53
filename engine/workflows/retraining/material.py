"""The classifiers that can be retrained, and the verdicts that each would learn from. No torch."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from engine.errors import EvidiaError
from engine.jobs import Job
from engine.labels import is_refined, own_name, parent_of
from engine.learning.card import HASH_LENGTH, Split
from engine.learning.grouping import group_items
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Floats, Ints
from engine.learning.tradeoff import routine_weights
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.project import Project
from engine.reasoning.tuning import for_another_network
from engine.tables.table import level_key
from engine.words import counted, listed
from engine.workflows.core.own_classes import OwnClasses, own_classes
from engine.workflows.core.replay import hard_rounds
from engine.workflows.core.retraining import (
    LEAST_OF_SUBCLASS,
    Material,
    Retrainer,
    Reviewed,
    Target,
)
from engine.workflows.core.service import entries_of, service_of
from engine.workflows.core.versions import version
from engine.workflows.retraining.comparison import GROUP_WORDS

LEAST_VERDICTS = 10

_SYNTHETIC = "left out, as it is synthetic and the model is for real images."


def retrainer_of(kind: Kind) -> Retrainer:
    if retrainer := service_of(kind).retrainer:
        return retrainer
    raise EvidiaError(f"The {kind} model cannot be retrained.")


def retrainable_kinds() -> list[Kind]:
    return [kind for kind in Kind if service_of(kind).retrainer]


def targets(project: Project, kind: Kind) -> dict[Target, str]:
    """The classifiers of an engine's active model, with their titles."""
    retrainer = retrainer_of(kind)
    parts = {Target(kind, name): title for name, title in retrainer.parts(project).items()}
    return {Target(kind): retrainer.title} | parts


def target_named(project: Project, text: str) -> Target:
    """Find a classifier by its engine's name or its sub-feature's, in any letter case."""
    every = [Target(kind) for kind in retrainable_kinds()]
    if level_key(text) not in map(level_key, Kind):
        every += [each for kind in retrainable_kinds() for each in targets(project, kind) if each.part]
    for target in every:
        if level_key(target.name) == level_key(text):
            return target
    raise EvidiaError(f"“{text[:60]}” is not a classifier. Choose one of {', '.join(t.name for t in every)}.")


def gather(job: Job, project: Project, target: Target) -> Material:
    """Collect the verdicts that a classifier can learn from, grouped by patient."""
    kind, titles, retrainer = target.kind, targets(project, target.kind), retrainer_of(target.kind)
    if target not in titles:
        raise EvidiaError(f"The active model has no classifier for “{target.name}”.")
    model, entries, notes = service_of(kind).serving_model(project), entries_of(project, kind), list[str]()
    classes, by_image = retrainer.classes(project, model, target), defaultdict(list)
    for judgement in retrainer.judgements(project, kind):
        by_image[judgement.anchor.image_id].append(judgement)
    judged = {e: by_image[e.id] for e in entries if e.id in by_image and _usable(project, model, e, notes)}
    stated = list(retrainer.reviewed(job, project, model, target, judged, notes))
    strays = Counter(item.label for item in stated if item.label not in (None, *classes))
    notes += [
        f"Left out, as the model has no such class: {counted(n, 'verdict')} of “{label}”."
        for label, n in strays.items()
    ]
    items, learned = [item for item in stated if item.label not in strays], retrainer.learned(model, target)
    at_hand = [entry.fingerprint for entry in entries]
    replaced = frozenset(
        retrainer.replaced(model, target, [item.entry.fingerprint for item in items], at_hand)
    )
    kept = learned - replaced
    others = [entry for entry in entries if entry.fingerprint[:HASH_LENGTH] in kept]
    groups, known, split = _groups(project, items, others)
    own = OwnClasses() if target.part else own_classes(project, kind)
    rules = _rules_after(project, kind)
    material = Material(
        target,
        titles[target],
        model,
        classes,
        items,
        groups,
        split,
        known,
        at_hand,
        notes,
        own,
        replaced,
        rules,
    )
    if left := int(np.sum(~material.taught)):
        notes.append(f"Not learned from, as you chose: {counted(left, 'verdict')} of {listed(own.left_out)}.")
    notes += [
        f"The subclasses of {parent_of(label)} are not learned yet: "
        f"{f'“{own_name(label)}”' if is_refined(label) else f'the rest of it, plain “{label}”,'} needs "
        f"{LEAST_OF_SUBCLASS} verdicts from two patients or more, or to be left out."
        for label in material.scarce
    ]
    return retrainer.completed(project, material)


def _rules_after(project: Project, kind: Kind) -> str:
    """The `departure` of the rules and values that a candidate would serve under."""
    setup, reasoner = version(project).setup, service_of(kind).reasoner
    tunings = setup.tunings | {kind: for_another_network(setup.tuning_of(kind))}
    return (
        reasoner.knowledge.departure(project, setup.model_copy(update={"tunings": tunings}))
        if reasoner
        else ""
    )


def obstacle(material: Material) -> str | None:
    """Why the classifier cannot be retrained now."""
    kind, model = material.target.kind, material.model
    if backbone := service_of(kind).missing_backbone(model):
        return f"The model needs the backbone {backbone}. Fetch it in the Models workspace."
    if not material.items and any(note.endswith(_SYNTHETIC) for note in material.notes):
        return (
            "Verdicts on synthetic images, such as the demo's, teach no model for real ones. Review real "
            f"{kind.nouns} or, to try retraining, first use the synthetic demo model if Models lists one."
        )
    labels = [item.label and material.classes[item.label] for item in material.items]
    return retrainer_of(kind).obstacle(model) or too_few_among(material, np.arange(len(labels)), labels)


def refuse(material: Material, cause: str | None, notes: list[str]) -> None:
    """Raise `EvidiaError` if there is a cause not to retrain."""
    if cause:
        raise EvidiaError(" ".join([f"{material.title} cannot be retrained yet.", cause, *notes[:2]]))


def _usable(project: Project, model: ModelFolder, entry: ImageEntry, notes: list[str]) -> bool:
    if (state := project.images.state(entry)) is not FileState.PRESENT:
        notes.append(f"{entry.name}: left out, as its file is {state}.")
    elif entry.info.synthetic and not model.card.synthetic:
        notes.append(f"{entry.name}: {_SYNTHETIC}")
    else:
        return True
    return False


def _groups(
    project: Project, items: Sequence[Reviewed], others: Sequence[ImageEntry]
) -> tuple[Ints, Ints, Split]:
    """The patients of the items and of some other images, as far as they are known."""
    if not items:
        return np.zeros(0, np.int64), np.zeros(0, np.int64), "patient"
    cases, rows = {case.id: case for case in project.cases.all()}, items[0].entry.kind.is_table
    entries = [*(item.entry for item in items), *others]
    patients = [cases[e.case_id].patient.strip() or None if e.case_id else None for e in entries]
    filed = [f"case {e.case_id}" if e.case_id else None for e in entries]
    contents = [*(item.content for item in items), *(entry.fingerprint for entry in others)]
    for at, item in enumerate(items):
        if item.patient:
            patients[at], filed[at] = item.patient, None
    own = slice(len(items))
    numbers, split = (
        group_items(patients, filed, contents)[0],
        group_items(patients[own], filed[own], contents[own])[1],
    )
    return numbers[own], numbers[len(items) :], "row" if rows and split == "image" else split


def too_few_among(material: Material, places: Ints, words: Sequence[str | None]) -> str | None:
    """Say why the items at `places`, whose classes are `words`, are too few."""
    taught = material.taught[places]
    labels = list(compress(words, taught))
    if len(set(labels)) == 1 and any(material.subclasses):  # One class's subclasses can still be learned.
        labels = [material.subclasses[at] or labels[0] for at in places[taught]]
    return why_too_few(material.target, labels, material.groups[places[taught]].tolist(), material.split)


def why_too_few(
    target: Target, labels: Sequence[str | None], groups: Sequence[int], split: Split
) -> str | None:
    """Say why verdicts are too few. Two classes each need two patients: one to learn from, one to test.

    A label is None while it has not been measured, and may then be any class.
    """
    called = str if target.part else service_of(target.kind).class_name
    things, source = target.kind.nouns, GROUP_WORDS[split]
    how = f"Confirm or correct this finding on more {things}" if target.part else f"Review more {things}"
    if len(labels) < LEAST_VERDICTS:
        has = f"There {'is' if len(labels) == 1 else 'are'} {counted(len(labels), 'verdict')}"
        has = f"{has} to learn from" if labels else "There is no verdict to learn from yet"
        return f"{has}, and retraining needs at least {LEAST_VERDICTS}. {how}."
    needs_two = retrainer_of(target.kind).needs_two_classes
    if needs_two and len(set(labels)) == 1 and labels[0]:
        return (
            f"All {len(labels):,} verdicts say “{called(labels[0])}”. From one class alone, a classifier "
            f"would learn to give that answer always. Review some {things} of another class."
        )
    if len(set(groups)) == 1:
        return (
            f"All {len(labels):,} verdicts are from one {source}, so nothing could show whether what is "
            f"learned holds for anyone else. Review {things} of other patients."
        )
    spread = Counter(label for label, _ in dict.fromkeys(zip(labels, groups, strict=True)))
    if needs_two and None not in spread and sum(count > 1 for count in spread.values()) < 2:
        rare = called(str(min(spread, key=spread.__getitem__)))
        return (
            f"Every verdict of “{rare}” is from one {source}, so the classifier could learn the {source} and "
            f"not the finding. Two classes must each be seen in two {source}s or more."
        )
    return None


@dataclass(frozen=True)
class Sample:
    """How far verdicts stand for routine work."""

    weights: Floats  # How many of the project's items each stands for.
    representative: bool
    queued: bool  # A queue chose some of them, for being hard.

    @property
    def only_hard(self) -> bool:
        return self.queued and not self.representative


def sample_of(job: Job, project: Project, material: Material) -> Sample:
    kind, said = material.target.kind, [item.judgement for item in material.items]
    review, hard = service_of(kind).review, hard_rounds(project)
    total = sum(review.count(project, entry) for entry in job.each("Counting", entries_of(project, kind)))
    weights, representative = routine_weights(total, [each.random for each in said])
    queued = any(not each.random and one.round_id in hard for each in said for one in each.verdicts[:1])
    return Sample(weights, representative and total >= len(said), queued)
