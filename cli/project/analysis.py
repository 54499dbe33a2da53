"""`evidia project analyse`, `results` and `use`; and for tissue, `outline`, `verdict` and `similar`."""

from typing import Annotated

import typer
from typer import Option

from cli.options import (
    Author,
    FieldOption,
    ModelOption,
    ProjectFolder,
    SchedulerOption,
    WorkersOption,
    opened,
    worker_pool,
)
from cli.output import (
    JsonFlag,
    Printer,
    running,
    show,
    tell,
)
from engine.errors import EvidiaError
from engine.learning.model_folder import find_model, open_model
from engine.project.annotation import Edit
from engine.project.entries import Kind
from engine.workflows.admin.backlog import backlog_of
from engine.workflows.core import versions
from engine.workflows.core.service import service_of
from engine.workflows.evolution.changes import set_active_model
from engine.workflows.evolution.field_of_view import set_field_for
from engine.workflows.tissue.case_verdict import case_verdicts
from engine.workflows.tissue.outline import outline_finding
from engine.workflows.tissue.similar import similar_tiles, tile_at

KindOption = Annotated[
    Kind | None, Option(help="Only this engine. `nuclei` and `regions` take tissue images too.")
]


def analyse(
    folder: ProjectFolder,
    image: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this image; may be repeated.")
    ] = None,
    within: Annotated[
        str | None, Option(metavar="CLASS", help="Only inside annotations of this class or name.")
    ] = None,
    kind: KindOption = None,
    model: ModelOption = None,
    field: FieldOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Analyse the project's images and tables. Finished work is never done again.

    JSON keys: as for `results`.
    """
    if kind is None and model:
        kind = next((each for each in Kind if each == open_model(find_model(model)).card.engine), None)
    if field is not None:
        if kind not in (None, Kind.TISSUE):
            raise EvidiaError("--field is for tissue images.")
        kind = Kind.TISSUE
    kinds = [each for each in Kind if kind in (None, each) and not (within and each.is_table)]
    printer = Printer(as_json)
    with (
        opened(folder, author=author) as project,
        worker_pool(workers, scheduler) as pool,
        running(printer) as job,
    ):
        entries = [project.images.find(name) for name in image] if image else project.images.all()
        entries = [entry.for_engine(kind or entry.kind) for entry in entries]
        if image and (other := next((e for e in entries if e.kind not in kinds), None)):
            raise EvidiaError(f"{other.name} holds {other.kind}, which the options given are not for.")
        entries = [e for e in entries if e.kind in kinds and (image or not e.info.is_associated)]
        if field is not None:
            set_field_for(project, entries, model, field)
        for each in kinds:
            if own := [entry for entry in entries if entry.kind is each]:
                service_of(each).analyse(job, project, own, model, within, pool)
    if not entries:
        tell(f"{folder}: it holds no {kind or 'files'} to analyse. Add some with `evidia project add`.")
    printer.close()


def results(
    folder: ProjectFolder,
    kind: KindOption = None,
    version: Annotated[
        int | None, Option(metavar="N", help="As this version of `review history` gives them.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Give the findings and the reasoning behind each result.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print the stored results, as `predict` would, under the parameters in force.

    JSON keys: those of the engine's `predict`, and expert, which is null where nobody has spoken or reviewers
    differ. reviewers_differ then lists what they said of a tile or a row. A tissue image has expert only if
    it is one tile; expert_tiles gives each reviewed tile's x, y, width, height and expert.
    """
    printer = Printer(as_json)
    with opened(folder, read_only=True) as project:
        then = None if version is None else versions.version(project, version)
        for each in Kind:
            for line in service_of(each).results(project, then, explain) if kind in (None, each) else ():
                printer(line)
        entries = [entry.for_engine(kind or entry.kind) for entry in project.images.all()]
        entries = [e for e in entries if kind in (None, e.kind) and not e.info.is_associated]
        engines = [kind] if kind else list(Kind)
        waiting = sum(not any(project.runs.latest(entry.id, each) for each in engines) for entry in entries)
        kinds = () if then else {entry.kind for entry in entries}
        outdated = len({e for each in kinds for e in backlog_of(project, each).outdated} & set(entries))
    if not entries:
        tell(f"{folder}: it holds no {kind or 'files'}. Add some with `evidia project add`.")
    if waiting:
        tell(f"{waiting} of {len(entries)} files have not been analysed.")
    if outdated:
        tell(
            f"{outdated} of {len(entries)} files were analysed with another model or field of view "
            "than the one "
            f"in force. `evidia project analyse{f' --kind {kind}' if kind and kind.also else ''}` "
            "brings them up to date."
        )
    printer.close()


def use(
    folder: ProjectFolder,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A folder, or a name from `models list`.")],
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Make a model the project's active one for its engine. The project keeps a copy.

    JSON keys: engine, model.
    """
    path = find_model(model)
    kind = next((each for each in Kind if each == open_model(path).card.engine), None)
    if kind is None:
        raise EvidiaError(f"{path}: this model is for an engine that this Evidia does not have.")
    chosen = service_of(kind).open_model(path)
    with opened(folder, author=author) as project:
        set_active_model(project, kind, chosen)
    show(
        as_json,
        {"engine": kind, "model": chosen.name},
        f"{chosen.name} is now the project's model for {kind}",
    )


def outline(
    folder: ProjectFolder,
    image: Annotated[str, Option(metavar="NAME", help="An image that has been analysed.")],
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Turn the region behind the model's finding into an annotation.

    JSON keys: image, label, area_px.
    """
    with opened(folder, author=author) as project:
        entry = project.images.find(image)
        run = project.runs.latest(entry.id)
        if entry.kind is not Kind.TISSUE:
            raise EvidiaError(f"{entry.name}: only a tissue finding can be outlined.")
        if run is None:
            raise EvidiaError(f"{entry.name}: it has not been analysed yet.")
        made = outline_finding(project, run)
        project.annotations.apply(entry.id, Edit("Outline the model's finding", added=(made,)))
    row = {"image": entry.name, "label": made.label, "area_px": made.geometry.area}
    show(as_json, row, f"{entry.name}: added an annotation of the class {made.label}")


def verdict(
    folder: ProjectFolder,
    case: Annotated[str | None, Option(metavar="ACCESSION", help="Only this case.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give each case one verdict, from the stored results of its tissue images."""
    printer = Printer(as_json)
    with opened(folder, read_only=True) as project:
        if case is None:
            cases = project.cases.all()
        elif asked := project.cases.find(case):
            cases = [asked]
        else:
            raise EvidiaError(f"{folder} has no case {case}.")
        found = list(case_verdicts(project, cases))
    for each, one in found:
        printer(one.line(each))
    if not found:
        tell(f"{folder}: no tissue image is filed under {case or 'a case'}. Use `evidia project set --case`.")
    printer.close()


def similar(
    folder: ProjectFolder,
    image: Annotated[str, Option(metavar="NAME", help="A tissue image that has been analysed.")],
    at: Annotated[
        tuple[float, float] | None,
        Option(metavar="X Y", help="A point in the tile; by default the most suspicious tile."),
    ] = None,
    count: Annotated[int, Option(min=1, max=100, metavar="N", help="How many to list.")] = 6,
    as_json: JsonFlag = False,
) -> None:
    """List the training and reviewed tiles that are most like one tile of an image."""
    printer = Printer(as_json)
    with opened(folder, read_only=True) as project:
        entry = project.images.find(image)
        found = similar_tiles(project, entry, *tile_at(project, entry, at), count)
    for neighbour in found.neighbours:
        printer(neighbour.line())
    for note in found.notes:
        tell(note)
    if found.outdated:
        tell("In the window, “Analyse again” under Similar tiles brings them up to date.")
