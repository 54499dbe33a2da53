"""Retraining a cell model's classifiers: that of the whole cell, and one for each finding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from engine.cells import verdicts
from engine.cells.adaptation.lessons import CellLesson, TrainingRecord, read_record, teaches
from engine.cells.bethesda import KINDS, LABELS, NOT_EPITHELIAL, main_term
from engine.cells.card import CellCard
from engine.cells.library import open_cell_model
from engine.cells.perceived import UNSURE, ScaleTrust
from engine.jobs import Job
from engine.learning.adaptation import Adapter, Answers
from engine.learning.card import HASH_LENGTH, ModelCard
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Ints
from engine.project.anchor import Anchor
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.reasoning.domain import rank_of
from engine.reasoning.tuning import for_another_network
from engine.review.consensus import Judgement
from engine.workflows.cells.knowledge import project_knowledge
from engine.workflows.cells.replay import read_replay_cells
from engine.workflows.cells.results import reading_of
from engine.workflows.cells.wording import amount
from engine.workflows.core.retraining import Judge, Material, Retrainer, Reviewed, Target, flag_unsure
from engine.workflows.core.service import service_of
from engine.workflows.core.versions import version


class CellRetrainer(Retrainer):
    title = "Whole cell"
    judges_alone = False
    keeps_networks = takes_classes = True
    strictness: ClassVar = [{"least_sure": (at, at)} for at in (0.0, 0.75, 0.85, 0.95)]

    def adapter(self, job: Job, project: Project, material: Material) -> Adapter:
        from engine.cells.adaptation.adapter import cell_adapter  # It loads torch.

        part, entries = material.target.part, {item.entry.id: item.entry for item in material.items}
        read_as = {image: _as_analysed(project, entry) for image, entry in entries.items()}
        weights, lessons = _weights(job, project), []
        for place, item in enumerate(material.items):
            said = item.judgement
            lessons.append(
                replace(
                    cell_lesson(item.entry, said),
                    **read_as[item.entry.id],
                    group=int(material.groups[place]),
                    label=None if part else item.label,
                    weight=weights.get(said.anchor, 0.0),
                    kind=said.label if said.label in KINDS else None,
                    subclass=material.subclasses[place],
                    place=place,
                )
            )
        return cell_adapter(job, open_cell_model(material.model.path), lessons, part)

    def judge(self, project: Project, material: Material, adapter: Adapter) -> Judge:
        from engine.cells.adaptation.target import TargetAdapter

        if not isinstance(adapter, TargetAdapter):
            return flag_unsure
        knowledge, tuning = project_knowledge(project).base, version(project).setup.tuning_of(Kind.CELLS)

        def fused(card: ModelCard, items: Ints, alone: Answers) -> Answers:
            assert isinstance(card, CellCard)
            values = tuning if card is material.model.card else for_another_network(tuning)
            found = verdicts.Judge.of(knowledge, card, values).verdicts(
                adapter.perceived(items, alone, card.least_sure)
            )
            aside = alone.calls == len(card.classes)
            calls = np.where(aside, alone.calls, [card.classes.index(str(each.label)) for each in found])
            doubted = (
                np.array([each.doubted or UNSURE in each.reservations for each in found]) | alone.doubted
            )
            return replace(alone, calls=calls, doubted=doubted & ~aside)

        return fused

    def labels(self, project: Project) -> Sequence[str]:
        return list(LABELS)

    def severe(self, card: ModelCard) -> str | None:
        return card.classes[-1]

    def parts(self, project: Project) -> dict[str, str]:
        model = open_cell_model(service_of(Kind.CELLS).serving_model(project).path)
        own = {each.name for each in model.card.sub_features}
        return {
            feature.name: feature.wording[:1].upper() + feature.wording[1:]
            for feature in project_knowledge(project).base.schema.features
            if feature.name in own and not feature.measure
        }

    def classes(self, project: Project, model: ModelFolder, target: Target) -> dict[str, str]:
        if target.part is None:
            return super().classes(project, model, target) | {NOT_EPITHELIAL: NOT_EPITHELIAL}
        feature = next(f for f in project_knowledge(project).base.schema.features if f.name == target.part)
        return {value.name: value.wording for value in feature.values}

    def judgements(self, project: Project, kind: Kind) -> list[Judgement]:
        return service_of(kind).review.counted(project, kind)

    def reviewed(
        self,
        job: Job,
        project: Project,
        model: ModelFolder,
        target: Target,
        judged: Mapping[ImageEntry, Sequence[Judgement]],
        notes: list[str],
    ) -> Iterator[Reviewed]:
        pairs = [(entry, said) for entry, own in judged.items() for said in own]
        if target.part is None:
            outcomes = project_knowledge(project).base.schema.outcomes
            for entry, said in pairs:
                rank = rank_of(said.label, outcomes)
                yield Reviewed(entry, said, main_term(said.label) if rank is None else outcomes[rank].name)
            return
        feature = next(f for f in open_cell_model(model.path).card.sub_features if f.name == target.part)
        for entry, said in pairs:
            if teaches(cell_lesson(entry, said), feature):
                yield Reviewed(entry, said, said.findings.get(target.part))

    def learned(self, model: ModelFolder, target: Target) -> set[str]:
        """The images that one classifier has learned from. Retraining C teaches no Cᵢ."""
        return (
            _hashes(_record(model, target, []).seen_by_active)
            if model.card.retrained
            else {*model.card.training_hashes}
        )

    def replaced(
        self, model: ModelFolder, target: Target, reviewed: Sequence[str], at_hand: Sequence[str]
    ) -> set[str]:
        if target.part or not model.card.retrained:
            return set()
        record = _record(model, target, reviewed)
        return _hashes(record.seen_by_active) - _hashes(record.seen_by_start)

    def changes_between(self, old: ModelCard, new: ModelCard) -> list[str]:
        """Sentences on the measured values that retraining changed, as verdicts rest on them."""
        assert isinstance(old, CellCard) and isinstance(new, CellCard)
        pairs = [("weight against the rules (Acc)", f"{old.accuracy:.2f}", f"{new.accuracy:.2f}")]
        for was, now in zip(old.sub_features, new.sub_features, strict=True):
            pairs += [
                ("threshold", amount(was.measure, was.threshold), amount(now.measure, now.threshold)),
                ("measured sensitivity", f"{was.sensitivity:.2f}", f"{now.sensitivity:.2f}"),
                ("measured specificity", f"{was.specificity:.2f}", f"{now.specificity:.2f}"),
            ]
        return [
            f"Its {name} goes from {before} to {after}." for name, before, after in pairs if before != after
        ]


def _record(model: ModelFolder, target: Target, fingerprints: Sequence[str]) -> TrainingRecord:
    card = open_cell_model(model.path).card
    parts = {each.name: f"sub_features.{number}" for number, each in enumerate(card.sub_features)}
    return read_record(card, model.weights(), parts.get(target.part or "", "target"), fingerprints)


def _hashes(numbers: NDArray[np.uint64]) -> set[str]:
    return {f"{number:0{HASH_LENGTH}x}" for number in numbers.tolist()}


def cell_lesson(entry: ImageEntry, said: Judgement) -> CellLesson:
    """A lesson with all that the verdict itself says, but as yet no class, group or weight."""
    lesson = CellLesson(entry.path, entry.fingerprint, entry.mpp, *said.anchor.at, group=0)
    return replace(lesson, findings=said.findings, nucleus=said.nucleus, cytoplasm=said.cytoplasm)


def _weights(job: Job, project: Project) -> dict[Anchor, float]:
    """How many of the project's cells each verdict stands for, as the queue favours hard ones."""
    replay_cells = read_replay_cells(job, project)
    said = (replay_cells.marks[cell].judgement for cell in replay_cells.answers.at.tolist())
    return {one.anchor: w for one, w in zip(said, replay_cells.answers.weight.tolist(), strict=True) if one}


def _as_analysed(project: Project, entry: ImageEntry) -> dict[str, Any]:
    """A lesson's fields that its image's analysis settles. That may have had to assume the pixel size."""
    if (reading := reading_of(project, entry)) is None:
        return {"scale": ScaleTrust.STATED if entry.mpp else ScaleTrust.ASSUMED}
    mpp, single = entry.mpp or reading.mpp, reading.plan.single
    return {"mpp": mpp, "single": single, "scale": reading.scale, "reference": reading.reference}
