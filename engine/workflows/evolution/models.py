"""The models that a project can use: this machine's, and those of its timeline."""

import logging

from engine.errors import EvidiaError
from engine.learning.model_folder import ModelFolder
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.core.service import service_of
from engine.workflows.core.versions import history

log = logging.getLogger(__name__)


def available_models(project: Project | None, kind: Kind) -> list[ModelFolder]:
    """This machine's models, and those that were promoted or imported in the project."""
    service = service_of(kind)
    models = {model.id: model for model in service.list_models()}
    for version in history(project) if project else ():
        if project and (active := version.setup.models.get(kind)) and active.id not in models:
            try:
                models[active.id] = service.open_model(project.models.folder(active.id))
            except EvidiaError as error:
                log.warning("A damaged model was left out of the list: %s", error)
    return list(models.values())
