"""What retraining asks of an engine: its classifiers, and what each would learn from. No torch."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from engine.jobs import Job
from engine.labels import class_among, is_refined, parent_of
from engine.learning.adaptation import Adapter, Answers
from engine.learning.card import HASH_LENGTH, ModelCard, Retraining, Split
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Ints
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.review.consensus import Judgement, conclude
from engine.workflows.core.own_classes import OwnClasses

LEAST_OF_SUBCLASS = 3
"""Verdicts, from two patients or more."""

Judge = Callable[[ModelCard, Ints, Answers], Answers]
"""Turns a classifier's answers on some of an adapter's items into the results that a user would get."""


@dataclass(frozen=True)
class Target:
    """One classifier that can be retrained."""

    kind: Kind
    part: str | None = None  # A cell's sub-feature.

    @property
    def name(self) -> str:
        return self.part or self.kind.value


@dataclass(frozen=True)
class Reviewed:
    """An item with a verdict to learn from."""

    entry: ImageEntry
    judgement: Judgement
    label: str | None  # One of the classifier's classes; None where it is to be measured from an outline.

    @property
    def patient(self) -> str | None:
        """The patient, where the item names one. Otherwise it is that of the file's case."""
        return None

    @property
    def content(self) -> str:
        """A digest of the item's content. Items that share one count as one patient's."""
        return self.entry.fingerprint


@dataclass(frozen=True)
class Material:
    """All that a classifier would be retrained on."""

    target: Target
    title: str
    model: ModelFolder  # The active one.
    classes: dict[str, str]  # Each with its name in the doctor's words.
    items: Sequence[Reviewed]
    groups: Ints
    split: Split
    learned_groups: Ints  # The groups of all the images and rows that a candidate's start has learned from.
    at_hand: list[str]  # The fingerprints of all the project's files of this kind.
    notes: list[str] = field(default_factory=list)  # On what was left out.
    own: OwnClasses = field(default_factory=OwnClasses)
    # The images of the active model's last retraining, where a candidate replaces that.
    replaced: frozenset[str] = frozenset()
    rules: str = ""  # As a card's `tried_under`.

    @cached_property
    def taught(self) -> NDArray[np.bool_]:
        """Which items a candidate learns from. It is tried on the others too."""
        return np.array([item.judgement.label not in self.own.left_out for item in self.items], bool)

    @cached_property
    def earlier(self) -> NDArray[np.bool_]:
        """Which items the retraining that is replaced had learned from."""
        made = self.last_step.made if self.last_step else None

        def was_given(said: Judgement) -> bool:
            return not (made and said.verdicts and all(v.when and v.when > made for v in said.verdicts))

        known = (
            i.entry.fingerprint[:HASH_LENGTH] in self.replaced and was_given(i.judgement) for i in self.items
        )
        return np.fromiter(known, bool, len(self.items))

    @property
    def last_step(self) -> Retraining | None:
        steps = reversed(self.model.card.retrained)  # Earlier releases added a symbol in brackets to a title.
        return next(
            (s for s in steps if self.title in (s.classifier, s.classifier.rpartition(" (")[0])), None
        )

    @property
    def is_learned(self) -> bool:
        """Whether the active model was retrained on these very verdicts."""
        return self.last_step is not None and self.last_step.verdicts_digest == self.digest

    @cached_property
    def scarce(self) -> list[str]:
        """The subclasses that have too few verdicts. A class's plain name stands for the rest of it."""
        own, patients = self.own, defaultdict(list)
        for item, group in zip(self.items, self.groups.tolist(), strict=True):
            patients[own.subclass_of(item.judgement)].append(group)
        rests = [name for name in dict.fromkeys(map(parent_of, own.added)) if name not in own.split]
        wanted = (label for label in (*own.added, *rests) if label not in own.left_out)
        return [n for n in wanted if len(patients[n]) < LEAST_OF_SUBCLASS or len(set(patients[n])) < 2]

    @cached_property
    def subclasses(self) -> list[str | None]:
        """Each item's, where it is learned. Without one of a class's subclasses, the others would mislead."""
        waiting = {parent_of(label) for label in self.scarce}
        labels = (self.own.subclass_of(item.judgement) for item in self.items)
        return [None if label is None or parent_of(label) in waiting else label for label in labels]

    @property
    def counts(self) -> dict[str, int]:
        tally = Counter(item.label for item, used in zip(self.items, self.taught, strict=True) if used)
        drawn = {"by outline alone": tally[None]} if tally[None] else {}
        return {words: tally[name] for name, words in self.classes.items()} | drawn

    @property
    def comparable(self) -> int:
        """How many of the verdicts a candidate could be compared on."""
        unseen = self.groups[~np.isin(self.groups, self.learned_groups)]
        return len(unseen) if len(np.unique(unseen)) > 1 and not self.is_learned else 0

    @cached_property
    def digest(self) -> str:
        """A digest of all that the experts have said of these items."""
        said = (
            (i.entry.fingerprint, i.judgement.anchor, i.label, i.judgement.nucleus, i.judgement.cytoplasm)
            for i in self.items
        )
        finer = [(i.judgement.anchor, i.judgement.label) for i in self.items if is_refined(i.judgement.label)]
        own = self.own.model_dump_json() if self.own != OwnClasses() else ""
        return hashlib.sha256("".join([*sorted(map(repr, [*said, *finer])), own]).encode()).hexdigest()


class Retrainer(ABC):
    """An engine's part in retraining. The defaults suit one classifier that learns from places on images."""

    title: str  # Of its main classifier.
    judges_alone = True  # The classifier's figures are those that the card states.
    keeps_networks = False  # Only a read-out is fitted, so the curves still hold, and a trial can earn `ok`.
    needs_two_classes = True  # False where it also learns from the items that were left alone.
    takes_classes = False  # It can learn a laboratory's own classes within its `labels`.
    # Changes to a card that flag ever more results. Few, as the one that earns `ok` flatters its own trial.
    strictness: ClassVar[Sequence[Mapping[str, object]]] = ()
    usual_splits: ClassVar[Mapping[str, Sequence[str]]] = {}  # Subclasses that many laboratories want.

    @abstractmethod
    def adapter(self, job: Job, project: Project, material: Material) -> Adapter:
        """Make the adapter that fits candidates. It may import torch."""

    def judge(self, project: Project, material: Material, adapter: Adapter) -> Judge:
        """The judge under the project's rules and parameters. It must work once the project is closed."""
        return flag_unsure

    def labels(self, project: Project) -> Sequence[str]:
        """The labels that the engine offers, if it `takes_classes`."""
        return ()

    def severe(self, card: ModelCard) -> str | None:
        """The class that a trial for `ok` must not miss."""
        return card.positive

    def parts(self, project: Project) -> dict[str, str]:
        """The titles of the active model's other classifiers, by name."""
        return {}

    def classes(self, project: Project, model: ModelFolder, target: Target) -> dict[str, str]:
        """The classifier's classes, each with its name in the doctor's words."""
        return {name: name for name in model.card.classes}

    def judgements(self, project: Project, kind: Kind) -> list[Judgement]:
        return conclude(project.verdicts.all(kind)).counted

    def reviewed(
        self,
        job: Job,
        project: Project,
        model: ModelFolder,
        target: Target,
        judged: Mapping[ImageEntry, Sequence[Judgement]],
        notes: list[str],
    ) -> Iterator[Reviewed]:
        """Yield the items that the classifier can learn from, and add what is left out to `notes`."""
        return (
            Reviewed(entry, said, class_among(said.label, model.card.classes) or said.label)
            for entry, own in judged.items()
            for said in own
        )

    def learned(self, model: ModelFolder, target: Target) -> set[str]:
        """The hashes of the files that the classifier has learned from."""
        return set(model.card.training_hashes)

    def replaced(
        self, model: ModelFolder, target: Target, reviewed: Sequence[str], at_hand: Sequence[str]
    ) -> set[str]:
        """Those of them that only its last retraining taught it, if a candidate would replace that.

        The others are the fingerprints of the reviewed files, and of all the project's.
        """
        return set()

    def completed(self, project: Project, material: Material) -> Material:
        """The material with what the engine alone knows of it."""
        return material

    def obstacle(self, model: ModelFolder) -> str | None:
        """Why the model cannot be retrained on any verdicts."""
        return None

    def kept_weights(self, model: ModelFolder) -> dict[str, NDArray]:
        """Arrays of the parent that the candidate takes over, besides its adapter's."""
        return {}

    def changes_between(self, old: ModelCard, new: ModelCard) -> list[str]:
        """Sentences on the measured parameters that a promotion would change."""
        return []


def flag_unsure(card: ModelCard, items: Ints, answers: Answers) -> Answers:
    """The `Judge` of a classifier that no rules join."""
    if answers.doubted is None:
        return answers
    unsure = answers.probabilities[np.arange(len(items)), answers.calls] < card.sure_from
    return replace(answers, doubted=answers.doubted | unsure)
