"""Retraining the tissue model's read-out from reviewed tiles."""

import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from engine.box import Box
from engine.imaging.tiling import area_of
from engine.jobs import Job
from engine.learning.adaptation import Adapter
from engine.learning.model_folder import ModelFolder
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.tissue.exemplars import exemplar_weights
from engine.tissue.library import scale_of
from engine.workflows.core.retraining import Material, Retrainer
from engine.workflows.tissue import runs
from engine.workflows.tissue.findings import Plan


class TissueRetrainer(Retrainer):
    title = "Tissue (CA-GAT)"
    keeps_networks = True

    def adapter(self, job: Job, project: Project, material: Material) -> Adapter:
        from engine.tissue.adaptation import ReviewedTile, TissueAdapter  # It loads torch.

        scale = scale_of(material.model).with_field(runs.field_of_view(project, material.model))
        entries = {item.entry.id: item.entry for item in material.items}
        regions = {image: _region(project, entry) for image, entry in entries.items()}
        tiles = []
        for item, group in zip(material.items, material.groups.tolist(), strict=True):
            entry, box = item.entry, item.judgement.anchor.box
            part = _part(regions[entry.id], box)
            tiles.append(
                ReviewedTile(
                    entry.path, entry.fingerprint, entry.mpp, scale, box, str(item.label), group, part
                )
            )
        return TissueAdapter(job, material.model, tiles, material.at_hand)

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
