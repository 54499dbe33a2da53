"""`evidia project analyse`, `results` and `outline`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from cli.findings import FieldOption, ModelOption, close_findings, show_finding
from cli.output import JsonFlag, running, show, tell
from cli.project_common import ProjectFolder, opened
from engine.errors import EvidiaError

if TYPE_CHECKING:
    from engine.workflows.runs import ImageFinding

app = typer.Typer()


@app.command()
def analyse(
    folder: ProjectFolder,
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
    from engine.workflows import runs

    with opened(folder) as project, running(partial(_show, as_json)) as job:
        entries = [project.images.find(name) for name in image] if image else runs.tissue_images(project)
        found = runs.analyse_project(job, project, entries, model, field, within)
    if not found:
        tell(f"{folder}: it holds no tissue images. Add some with `evidia project add`.")
    close_findings(result.finding for result in found)


@app.command()
def results(folder: ProjectFolder, as_json: JsonFlag = False) -> None:
    """Print the finding of each analysed image."""
    from engine.workflows import runs

    with opened(folder, read_only=True) as project:
        found, waiting = runs.results(project), len(runs.tissue_images(project))
    for result in found:
        _show(as_json, result)
    if waiting > len(found):
        tell(f"{waiting - len(found)} of {waiting} tissue images have not been analysed.")
    close_findings(result.finding for result in found)


def _show(as_json: bool, result: "ImageFinding") -> None:
    row = {"path": result.entry.path, "image": result.entry.name, **result.finding.as_row()}
    show_finding(as_json, result.entry.path, result.finding, row)


@app.command()
def outline(
    folder: ProjectFolder,
    image: Annotated[str, Option(metavar="NAME", help="An image that has been analysed.")],
    as_json: JsonFlag = False,
) -> None:
    """Turn the region behind the model's finding into an annotation."""
    from engine.project.annotation import Edit
    from engine.workflows.outline import outline_finding

    with opened(folder) as project:
        entry = project.images.find(image)
        run = project.runs.latest(entry.id)
        if run is None:
            raise EvidiaError(f"{entry.name}: it has not been analysed yet.")
        made = outline_finding(project, run)
        project.annotations.apply(entry.id, Edit("Outline the model's finding", added=(made,)))
    row = {"image": entry.name, "label": made.label, "area_px": made.geometry.area}
    show(as_json, row, f"{entry.name}: added an annotation of the class {made.label}")
