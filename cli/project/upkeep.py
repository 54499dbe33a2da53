"""`evidia project create`, `history`, `check`, `backup` and `purge`."""

from pathlib import Path
from typing import Annotated

import typer

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, running, show, tell
from engine.errors import EvidiaError
from engine.project.project import SHARED_REMARK, Project
from engine.terminal import in_lines
from engine.workflows.admin import purge as purging


def create(folder: ProjectFolder, as_json: JsonFlag = False) -> None:
    """Start a project in a folder.

    JSON key: project.
    """
    with Project.create(folder) as project:
        show(as_json, {"project": project.folder}, f"Created {project.folder}")
        if project.shared:
            tell(SHARED_REMARK)


def history(
    folder: ProjectFolder,
    image: Annotated[str | None, typer.Option(metavar="NAME", help="Only this image's changes.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List who changed what and when, oldest first.

    JSON keys: when, author, image, change.
    """
    with opened(folder, read_only=True) as project:
        entries = project.history.entries(None if image is None else project.images.find(image).id)
        names = {entry.id: entry.name for entry in project.images.all()}
    for entry in reversed(entries):
        name = names.get(entry.image_id or 0)
        row = {
            "when": entry.when.isoformat(),
            "author": entry.author,
            "image": name,
            "change": entry.description,
        }
        change = f"{name}: {entry.description}" if name else entry.description
        show(as_json, row, f"{entry.when.astimezone():%Y-%m-%d %H:%M:%S}  {entry.author}  {change}")


def check(folder: ProjectFolder, as_json: JsonFlag = False) -> None:
    """Look for damage, missing or replaced images, and missing models. Exits with 1 if there are any.

    JSON keys: project, ok, problems.
    """
    with opened(folder, read_only=True) as project:
        problems = project.check()
    row = {"project": project.folder, "ok": not problems, "problems": problems}
    show(as_json, row, in_lines(problems, "") or f"{project.folder} has no problems.")
    raise typer.Exit(1 if problems else 0)


def backup(
    folder: ProjectFolder,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder; by default one in the project's backups."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a verified copy, even while the window is open. It holds the images that lie in the project.

    JSON keys: project, backup.
    """
    with opened(folder, read_only=True) as project, running() as job:
        copy = project.backup(out, job)
    show(as_json, {"project": project.folder, "backup": copy}, f"Backed up to {copy}")


def purge(
    folder: ProjectFolder,
    case: Annotated[
        str | None, typer.Option(metavar="ACCESSION", help="The case, with all its files.")
    ] = None,
    image: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="An image or a table; may be repeated.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. This cannot be undone.")] = False,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Erase a case or files from the project, its history, its backups and all caches.

    Without --yes it only says what would go and what would stay, and exits with 1.

    JSON keys: case, files, purged, goes, stays.
    """
    if not (case or image):
        raise EvidiaError("Give the --case or the --image to purge.")
    with opened(folder, read_only=not yes, author=author) as project, running() as job:
        planned = purging.plan(project, case, image or ())
        if yes:
            planned = purging.purge(job, project, planned)
    row = {"case": case, "files": planned.files, "purged": yes, "goes": planned.goes, "stays": planned.stays}
    lists = {"Erased:" if yes else "This would erase:": planned.goes, "Not erased:": planned.stays}
    show(as_json, row, in_lines((in_lines((title, *lines), "  ") for title, lines in lists.items()), ""))
    if not yes:
        tell("Nothing was changed. To purge, repeat the command with --yes.")
        raise typer.Exit(1)
