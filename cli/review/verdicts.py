"""`evidia review give`, `settle`, `flag`, `withdraw`, `import`, `verdicts` and `differences`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cli.options import ProjectFolder, opened
from cli.output import JsonFlag, ReplaceFlag, running, show, tell
from cli.review.rounds import KindOption, OutOption, Reviewer, put_out
from engine.errors import EvidiaError
from engine.outputs import guarded
from engine.project.entries import Kind
from engine.project.project import Project
from engine.workflows.core.review import Item, NotFound
from engine.workflows.core.service import schema_of
from engine.workflows.review import counting, giving, listing
from engine.workflows.review.importing import Request, import_verdicts
from engine.workflows.review.items import Items, as_kind
from engine.workflows.review.listing import place_row, verdict_lines

_Image = Annotated[str, Argument(metavar="IMAGE", help="The name of an image or a table in the project.")]
_At = Annotated[
    tuple[float, float] | None, Option(metavar="X Y", help="A cell's nucleus, or a point in a tile.")
]
_Row = Annotated[int | None, Option(metavar="N", help="A table's row, from 1.")]
_Id = Annotated[str | None, Option("--id", metavar="ID", help="A table's row, by its id.")]
_ItemKind = Annotated[
    Kind | None, Option("--kind", case_sensitive=False, help="The engine of the item, if not the file's own.")
]
_Note = Annotated[str, Option(metavar="TEXT")]
_Add = Annotated[bool, Option("--add", help="Accept a cell or a tile that the analysis does not have.")]


def give(
    context: typer.Context,
    folder: ProjectFolder,
    image: _Image,
    label: Annotated[
        str, Argument(metavar="VERDICT", help="A class, a Bethesda term, “confirm” or “cannot assess”.")
    ],
    reviewer: Reviewer,
    at: _At = None,
    row: _Row = None,
    row_id: _Id = None,
    note: _Note = "",
    finding: Annotated[
        list[str] | None, Option(metavar="NAME", help="A finding, such as nc_l or glands; may be repeated.")
    ] = None,
    add: _Add = False,
    kind: _ItemKind = None,
    as_json: JsonFlag = False,
) -> None:
    with opened(folder) as project:
        item = _item(project, image, kind, at, row, row_id, add)
        review_round, _ = giving.awaited(project).get(
            (project.reviewers.spelled(reviewer), item.anchor), (None, None)
        )
        schema = schema_of(project, item.anchor.kind)
        verdict = giving.give(
            project,
            item,
            reviewer,
            label,
            note=note,
            findings=giving.findings_named([(None, each) for each in finding or ()], schema),
            in_round=review_round,
            blind=bool(review_round and review_round.blind),
            settles=context.info_name == "settle",
        )
        put_out(project, listing.verdict_lines(project, [verdict]), None, (), as_json)


def flag(
    folder: ProjectFolder,
    image: _Image,
    reviewer: Reviewer,
    at: _At = None,
    row: _Row = None,
    row_id: _Id = None,
    note: _Note = "",
    remove: Annotated[bool, Option("--remove", help="Take the flag away.")] = False,
    kind: _ItemKind = None,
    as_json: JsonFlag = False,
) -> None:
    """Flag an item for a senior. `list --queue flagged` shows it until somebody else gives a verdict.

    JSON keys: the item's, as for `list`, and flagged.
    """
    with opened(folder) as project:
        item = _item(project, image, kind, at, row, row_id)
        if remove:
            project.flags.remove(item.anchor, reviewer)
        else:
            project.flags.put(item.anchor, reviewer, note)
    show(
        as_json, place_row(item) | {"flagged": not remove}, f"{item.name}: {'not ' if remove else ''}flagged."
    )


def withdraw(
    folder: ProjectFolder,
    numbers: Annotated[list[int], Argument(metavar="NUMBER...", help="As `verdicts` lists them.")],
    as_json: JsonFlag = False,
) -> None:
    """Withdraw verdicts. They are kept, and no longer count.

    JSON keys: as for `verdicts`.
    """
    with opened(folder) as project:
        project.verdicts.withdraw(asked := set(numbers))
        ended = [each for each in project.verdicts.all(ended=True) if each.id in asked]
        put_out(project, verdict_lines(project, ended), None, (), as_json)


def import_table(
    folder: ProjectFolder,
    table: Annotated[
        Path, Argument(metavar="TABLE", help="A .csv or a workbook, with a verdict in each row.")
    ],
    reviewer: Annotated[str | None, Option(metavar="NAME", help="For rows that name no reviewer.")] = None,
    image: Annotated[str | None, Option(metavar="NAME", help="For rows that name no image or table.")] = None,
    column: Annotated[str | None, Option(metavar="NAME", help="The column that holds the verdicts.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Of a workbook that has several.")] = None,
    add: _Add = False,
    as_json: JsonFlag = False,
) -> None:
    """Import verdicts from a table. Importing it again adds nothing; rows that match nothing are named.

    The exit code is 1 if there are such rows. JSON keys: added, amended, unchanged, empty, problems (row,
    error).
    """
    with opened(folder, author=reviewer or "") as project, running() as job:
        done = import_verdicts(job, project, Request(table, reviewer, image, column, sheet, add))
    for sentence in [*done.notes, *done.problems.values()]:
        tell(sentence)
    if done.addable:
        tell(
            f"--add would keep {done.addable:,} of these, on cells or tiles that the analysis does not have."
        )
    row = {name: getattr(done, name) for name in ("added", "amended", "unchanged", "empty")}
    problems = [{"row": number, "error": sentence} for number, sentence in done.problems.items()]
    show(as_json, row | {"problems": problems}, done.sentence)
    raise typer.Exit(int(bool(problems)))


def verdicts(
    folder: ProjectFolder,
    kind: KindOption = None,
    ended: Annotated[bool, Option("--all", help="Also those that were amended or withdrawn.")] = False,
    out: OutOption = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """List or export the verdicts, the oldest first, each beside what the model said.

    JSON keys: the item's and model, as for `list`; number, verdict, reviewer, time, note, findings, nucleus,
    cytoplasm, standing (counts, differs, overruled, ended, row gone or not assessed), settles, blind,
    blind_verdict, chance, round, origin; and for a row, values_changed and changed_columns.
    """
    with opened(folder, read_only=True) as project:
        given = project.verdicts.all(kind, ended=ended)
        if not given:
            tell("There is no verdict yet. `evidia review list` shows what to review.")
        unchanged = partial(listing.is_unchanged_export, project)
        with guarded([out], replace, f"verdicts {project.folder}", recognised=unchanged):
            put_out(project, listing.verdict_lines(project, given), out, listing.VERDICT_COLUMNS, as_json)


def differences(folder: ProjectFolder, kind: KindOption = None, as_json: JsonFlag = False) -> None:
    """List the items on which reviewers differ. None of them counts until it is settled.

    JSON keys: the item's, as for `list`, and verdicts (reviewer, verdict, note).
    """
    with opened(folder, read_only=True) as project:
        found = counting.differences(project, kind)
        items = listing.named_items(project, [each.anchor for each in found])
    if not found:
        tell("No difference is open.")
    for each, item in zip(found, items, strict=True):
        given = [{"reviewer": v.reviewer, "verdict": v.label, "note": v.note} for v in each.verdicts]
        show(as_json, listing.place_row(item) | {"verdicts": given}, f"{item.name}: {each.words}")


def _item(
    project: Project,
    image: str,
    kind: Kind | None,
    at: tuple[float, float] | None,
    row: int | None,
    row_id: str | None,
    add: bool | None = None,
) -> Item:
    """Find the item that a command names. `add` is None for a command that has no such option."""
    entry = as_kind(project.images.find(image), kind)
    x, y = at or (None, None)
    number = None if row is None else row - 1
    try:
        return Items(project).find(entry, x, y, row=number, row_id=row_id, add=bool(add))
    except NotFound as error:
        raise EvidiaError(
            f"{error}{' --add keeps the verdict all the same.' if add is False else ''}"
        ) from None
