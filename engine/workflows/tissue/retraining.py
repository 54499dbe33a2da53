"""Retraining the tissue model's read-out from reviewed tiles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.imaging.tiling import area_of
from engine.jobs import Job
from engine.labels import is_refined
from engine.learning.adaptation import Adapter, Answers
from engine.learning.card import ModelCard
from engine.learning.lessons import replaced_hashes, stored_lessons
from engine.learning.model_folder import ModelFolder
from engine.learning.splits import Ints
from engine.learning.verdict import SURE_FROM
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.reasoning.tuning import for_another_network
from engine.tissue.exemplars import exemplar_weights
from engine.tissue.library import scale_of
from engine.tissue.opinion import BENIGN, MALIGNANT, accuracy_for_rules
from engine.tissue.verdicts import TileJudge
from engine.workflows.core.retraining import Judge, Material, Retrainer, Target, flag_unsure
from engine.workflows.core.service import service_of
from engine.workflows.core.versions import version
from engine.workflows.tissue import runs
from engine.workflows.tissue.findings import Plan
from engine.workflows.tissue.knowledge import TISSUE_KNOWLEDGE


class TissueRetrainer(Retrainer):
    title = "Tissue"
    keeps_networks = takes_classes = True
    strictness: ClassVar = [{"sure_from": at} for at in (SURE_FROM, 0.85, 0.95)]
    usual_splits: ClassVar = {BENIGN: ("normal", BENIGN), MALIGNANT: ("in situ", "invasive")}

    def adapter(self, job: Job, project: Project, material: Material) -> Adapter:
        from engine.tissue.adaptation import ReviewedTile, TissueAdapter  # It loads torch.

        scale = scale_of(material.model).with_field(runs.field_of_view(project, material.model))
        entries = {item.entry.id: item.entry for item in material.items}
        regions = {image: _region(project, entry) for image, entry in entries.items()}
        tiles = []
        for item, group, finer in zip(
            material.items, material.groups.tolist(), material.subclasses, strict=True
        ):
            entry, box = item.entry, item.judgement.anchor.box
            part = _part(regions[entry.id], box)
            tiles.append(
                ReviewedTile(
                    entry.path, entry.fingerprint, entry.mpp, scale, box, str(item.label), group, part, finer
                )
            )
        return TissueAdapter(job, material.model, tiles, material.at_hand)

    def judge(self, project: Project, material: Material, adapter: Adapter) -> Judge:
        if accuracy_for_rules(material.model.card) is None:
            return flag_unsure
        from engine.tissue.adaptation import TissueAdapter

        assert isinstance(adapter, TissueAdapter)
        setup = version(project).setup
        knowledge, tuning = TISSUE_KNOWLEDGE.load(project, setup).base, setup.tuning_of(Kind.TISSUE)

        def fused(card: ModelCard, items: Ints, alone: Answers) -> Answers:
            values = tuning if card is material.model.card else for_another_network(tuning)
            rules, classes = TileJudge.of(knowledge, accuracy_for_rules(card), values), card.classes
            both = rules.fused(
                alone.probabilities[:, classes.index(MALIGNANT)],
                [adapter.measurements[at] for at in items],
                [adapter.scaled[at] for at in items],
            )
            calls = np.where(both.label, classes.index(MALIGNANT), classes.index(BENIGN))
            return replace(
                alone, calls=calls, doubted=both.review | np.asarray(flag_unsure(card, items, alone).doubted)
            )

        return fused

    def labels(self, project: Project) -> Sequence[str]:
        card = service_of(Kind.TISSUE).serving_model(project).card
        return [name for name in card.classes if not is_refined(name)]

    def replaced(
        self, model: ModelFolder, target: Target, reviewed: Sequence[str], at_hand: Sequence[str]
    ) -> set[str]:
        return replaced_hashes(stored_lessons(model.weights()), at_hand) if model.card.retrained else set()

    def kept_weights(self, model: ModelFolder) -> dict[str, NDArray]:
        return exemplar_weights(model.weights())


def _region(project: Project, entry: ImageEntry) -> BaseGeometry | None:
    """What the image's analysis was confined to."""
    run = runs.run_of(project, entry)
    region = Plan.of(run).region if run else None
    return shapely.from_wkb(region) if region else None


def _part(region: BaseGeometry | None, box: Box) -> BaseGeometry | None:
    if region is None or region.covers(area_of(box)):
        return None
    part = region.intersection(area_of(box))
    return part if part.area else None
