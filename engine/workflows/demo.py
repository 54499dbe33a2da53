"""The sample project. Each engine adds its samples, and analyses them for real."""

from pathlib import Path

from engine.folders import data_folder
from engine.jobs import Job
from engine.project.project import Project, is_project
from engine.workflows.service import Line
from engine.workflows.services import SERVICES


def demo_folder(out: Path | None) -> Path:
    return (out or data_folder() / "demo") / "Demo project"


def create_demo(job: Job, folder: Path) -> Path:
    """Add what is not there yet; what a user has done in the demo stays."""
    with Project.open(folder) if is_project(folder) else Project.create(folder) as project:
        (folder / "images").mkdir(exist_ok=True)
        for service in SERVICES.values():
            service.add_demo(job, project)
    return folder


def run_demo(job: Job, out: Path | None) -> list[Line]:
    """Create and analyse the sample project, and write results and overlays beside it."""
    folder = create_demo(job, demo_folder(out))
    with Project.open(folder) as project:
        return [line for each in SERVICES.values() for line in each.write_demo(job, project, folder.parent)]
