"""The files that the model in force has not analysed, as after a promotion."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from engine.errors import EvidiaError
from engine.project.entries import FileState, ImageEntry, Kind
from engine.project.project import Project
from engine.workflows.core.service import active_model, entries_of, service_of
from engine.workflows.core.versions import version


@dataclass(frozen=True)
class Backlog:
    new: Sequence[ImageEntry] = ()
    outdated: Sequence[ImageEntry] = ()  # By another model, or at another field of view.


def backlog_of(project: Project, kind: Kind, among: Sequence[ImageEntry] | None = None) -> Backlog:
    @cache
    def serving(synthetic: bool) -> str:
        return service_of(kind).choose_model(active_model(project, kind), synthetic).id

    new, outdated = list[ImageEntry](), list[ImageEntry]()
    with suppress(EvidiaError):  # No model can serve, and its workspace says why.
        setup = version(project).setup
        for entry in entries_of(project, kind) if among is None else among:
            run = next(
                (run for run in project.runs.for_image(entry.id, kind) if run.done or run.complete), None
            )
            behind = (
                run is None or run.model_id != serving(entry.info.synthetic) or not setup.has_field_of(run)
            )
            if behind and project.images.state(entry) is FileState.PRESENT:
                (outdated if run else new).append(entry)
    return Backlog(new, outdated)
