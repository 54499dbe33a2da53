"""What retraining asks of an engine: its classifiers, and what each would learn from. No torch."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engine.jobs import Job
from engine.learning.adaptation import Adapter
from engine.learning.card import ModelCard, Split
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Ints
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.review.consensus import Judgement, conclude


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
    learned_groups: Ints  # The groups of all the images and rows that the classifier has learned from.
    at_hand: list[str]  # The fingerprints of all the project's files of this kind.
    notes: list[str] = field(default_factory=list)  # On what was left out.

    @property
    def counts(self) -> dict[str, int]:
        tally = Counter(item.label for item in self.items)
        drawn = {"by outline alone": tally[None]} if tally[None] else {}
        return {words: tally[name] for name, words in self.classes.items()} | drawn

    @property
    def comparable(self) -> int:
        """How many of the verdicts a candidate could be compared on."""
        unseen = self.groups[~np.isin(self.groups, self.learned_groups)]
        return len(unseen) if len(np.unique(unseen)) > 1 else 0

    @property
    def digest(self) -> str:
        """A digest of all that the experts have said of these items."""
        said = (
            (i.entry.fingerprint, i.judgement.anchor, i.label, i.judgement.nucleus, i.judgement.cytoplasm)
            for i in self.items
        )
        return hashlib.sha256("".join(sorted(map(repr, said))).encode()).hexdigest()


class Retrainer(ABC):
    """An engine's part in retraining. The defaults suit one classifier that learns from places on images."""

    title: str  # Of its main classifier.
    judges_alone = True  # No rules have a say, so the classifier's figures are the model's.
    keeps_networks = False  # Only a read-out is fitted, so the curves still hold, and a trial can earn `ok`.
    needs_two_classes = True  # False where it also learns from the items that were left alone.

    @abstractmethod
    def adapter(self, job: Job, project: Project, material: Material) -> Adapter:
        """Make the adapter that fits candidates. It may import torch."""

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
        return (Reviewed(entry, said, said.label) for entry, own in judged.items() for said in own)

    def learned(self, model: ModelFolder, target: Target) -> set[str]:
        """The hashes of the files that the classifier has learned from."""
        return set(model.card.training_hashes)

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
