"""The sample project. Each engine adds its samples, and analyses them for real."""

from contextlib import AbstractContextManager
from pathlib import Path

from engine.folders import data_folder
from engine.jobs import Job
from engine.learning.model_folder import STARTERS
from engine.project.entries import Kind
from engine.project.project import Project, is_project
from engine.workflows.core import own_results
from engine.workflows.core.service import Line, service_of
from engine.workflows.core.versions import version

_LAST_WRITTEN_WITHIN_S = 30


def demo_folder(out: Path | None) -> Path:
    return (out or data_folder() / "demo") / "Demo project"


def create_demo(job: Job, folder: Path) -> Path:
    """Create the sample project, or add what it lacks. What a user has done in it stays."""
    # It loads the rule engine, which would slow the window's launch.
    from engine.workflows.evolution.changes import set_active_model

    with Project.open(folder) if is_project(folder) else Project.create(folder) as project:
        (folder / "images").mkdir(exist_ok=True)
        for service in map(service_of, Kind):
            if service.demo_model and version(project).number == 1:
                set_active_model(
                    project, service.kind, service.choose_model(STARTERS / service.demo_model, True)
                )
            service.add_demo(job, project)
    return folder


def run_demo(job: Job, out: Path | None, replace: bool = False) -> list[Line]:
    """Create and analyse the sample project, and write results and overlays beside it."""
    folder = demo_folder(out).parent
    with _guard(folder, [], replace):  # The overlays' names are known only once the images are drawn.
        create_demo(job, demo_folder(out))
    with Project.open(demo_folder(out)) as project:
        stems = [entry.path.stem for entry in project.images.all() if entry.info.synthetic]
        with _guard(folder, stems, replace):
            return [line for each in map(service_of, Kind) for line in each.write_demo(job, project, folder)]


def _guard(folder: Path, stems: list[str], replace: bool) -> AbstractContextManager[None]:
    services = [service_of(kind) for kind in Kind]
    results = [folder / name for each in services for name in each.demo_results]
    others = [folder / name for each in services for name in each.demo_files(stems)]
    return own_results.predictions(results, others, replace, _LAST_WRITTEN_WITHIN_S)
