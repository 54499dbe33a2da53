"""Setting the field of view at which a tissue model analyses a project's images."""

from collections.abc import Sequence
from pathlib import Path

from engine.learning.model_folder import ModelFolder
from engine.project.entries import ImageEntry, Kind
from engine.project.project import Project
from engine.tissue.library import choose_model, scale_of
from engine.workflows.core.service import active_model
from engine.workflows.core.versions import version
from engine.workflows.evolution.changes import change
from engine.workflows.tissue.analysis import check_field


def set_field_of_view(project: Project, model: ModelFolder, field: float | None) -> None:
    """Make a version with this field of view. None, 0 or the card's own value goes back to the card's."""
    own = scale_of(model).field
    fields = {other: each for other, each in version(project).setup.fields.items() if other != model.id}
    words = f"set the field of view of {model.name} back to its own"
    if field and not (own and round(field) == round(own)):
        check_field(field)
        fields[model.id] = float(field)
        words = f"set the field of view of {model.name} to {field:g} µm"
    change(project, fields=fields, words=words)


def set_field_for(
    project: Project, entries: Sequence[ImageEntry], model: str | Path | None, field: float
) -> None:
    """Set the field of view of each model that would analyse one of the images."""
    asked = model or active_model(project, Kind.TISSUE)
    for synthetic in sorted({entry.info.synthetic for entry in entries}):
        set_field_of_view(project, choose_model(asked, synthetic=synthetic).model, field)
