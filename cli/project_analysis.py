"""`evidia project analyse` and `results`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cli.findings import FieldOption, ModelOption, close_findings, show_finding
from cli.output import JsonFlag, running, tell

if TYPE_CHECKING:
    from engine.workflows.runs import ImageFinding

app = typer.Typer()

Folder = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]


@app.command()
def analyse(
    folder: Folder,
    image: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this image; may be repeated.")
    ] = None,
    within: Annotated[
        str | None, Option(metavar="CLASS", help="Only inside annotations of this class or name.")
    ] = None,
    model: ModelOption = None,
    field: FieldOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Analyse the project's tissue images. Finished tiles are never done again."""
    from engine.project.project import Project
    from engine.workflows import runs

    with Project.open(folder) as project, running(partial(_show, as_json)) as job:
        entries = [project.images.find(name) for name in image] if image else runs.tissue_images(project)
        found = runs.analyse_project(job, project, entries, model, field, within)
    if not found:
        tell(f"{folder}: it holds no tissue images. Add some with `evidia project add`.")
    close_findings(result.finding for result in found)


@app.command()
def results(folder: Folder, as_json: JsonFlag = False) -> None:
    """Print the latest finding of each analysed image."""
    from engine.project.project import Project
    from engine.workflows import runs

    with Project.open(folder, read_only=True) as project:
        found, waiting = runs.results(project), len(runs.tissue_images(project))
    for result in found:
        _show(as_json, result)
    if waiting > len(found):
        tell(f"{waiting - len(found)} of {waiting} tissue images have not been analysed.")
    close_findings(result.finding for result in found)


def _show(as_json: bool, result: "ImageFinding") -> None:
    row = {"path": result.entry.path, "image": result.entry.name, **result.finding.as_row()}
    show_finding(as_json, result.entry.path, result.finding, row)
