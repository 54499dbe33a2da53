"""`evidia project worklist` and `fill`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, close_batch, running, show, show_line, tell
from engine.errors import EvidiaError
from engine.tables.dates import DateOrder
from engine.words import counted, few, listed
from engine.workflows.admin.worklist import State, read_worklist

_PROBLEMS_SHOWN = 20


def worklist(
    folder: ProjectFolder,
    state: Annotated[State | None, Option(case_sensitive=False, help="Only those in this state.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the cases, the most urgent first, and the files that have no case.

    JSON keys: case, patient, state, urgency, added_since_signing, and holds, whose items have kind, files,
    rows, suggested, expert and not_analysed.
    """
    with opened(folder, read_only=True) as project:
        items = [item for item in read_worklist(project) if state in (None, item.state)]
    for item in items:
        show_line(as_json, item.line())
    tell("The results are suggestions, for research use only." if items else "There is nothing to list.")


def fill(
    folder: ProjectFolder,
    table: Annotated[Path, Argument(metavar="TABLE", help="A table with a row for each case.")],
    yes: Annotated[bool, Option("--yes", help="Make the changes, and do not only show them.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Also replace filled fields, and change signed cases.")
    ] = False,
    add: Annotated[bool, Option("--add", help="Add a case for each row that has none.")] = False,
    dates: Annotated[
        DateOrder | None, Option(case_sensitive=False, help="Whether 03/04/1970 has the day or month first.")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="FIELD=HEADING", help="Name a field's column; may be repeated.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet.")] = None,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Fill the cases' fields from a table, by id. Without --yes it only shows what would change.

    Bad cells, and rows that disagree, are named; the rest is filled, and the exit code is 1. JSON keys:
    accession, field, before, after, caution, changed.
    """
    from engine.workflows.admin import case_filling as filling  # It loads the cell engine.

    if any("=" not in each for each in column or ()):
        raise EvidiaError("Write --column as FIELD=HEADING, such as born=DOB.")
    told = {part.strip().lower(): name for part, name in (each.split("=", 1) for each in column or ())}
    with opened(folder, read_only=not yes, author=author) as project, running() as job:
        found = filling.preview_filling(
            job.silent(), project, filling.FillRequest(table, sheet, dates, told, add)
        )
        if not found.has_ids:
            raise EvidiaError(
                f"{found.name}: no column is headed as the case's or the patient's number. It has "
                f"{listed(found.headings)}. Name one with --column accession=HEADING."
            )
        if found.ambiguous:
            raise EvidiaError(f"{found.ambiguous[0]} Add --dates dmy (day first) or --dates mdy.")
        chosen = [each for each in found.changes if not each.caution or (overwrite and not each.is_strangers)]
        made = set(filling.fill_cases(job, project, chosen) if yes else ())
    for each in found.changes:
        is_kept = each.is_strangers or (bool(each.caution) and not overwrite)
        was = f", in place of “{each.before}”" if each.before else ""
        words = (
            f"{filling.TITLES[each.field]}: {each.after}{was}" if each.field in filling.TITLES else "new case"
        )
        words += f"  [left alone: {each.caution.lower()}]" if is_kept else ""
        row = asdict(each) | {"caution": each.caution or None, "changed": each in made}
        show(as_json, row, f"{each.accession}  {words}")
    notes = list(found.notes)
    if unused := [name for name in found.headings if name not in found.columns.values()]:
        notes.append(f"These columns were not used: {listed(unused)}. --column FIELD=HEADING names one.")
    if found.unmatched:
        advice = "" if add else " --add makes their cases."
        notes.append(
            f"No case fits {counted(len(found.unmatched), 'row')}: {listed(found.unmatched)}.{advice}"
        )
    if kept := sum(bool(each.caution) and not (overwrite or each.is_strangers) for each in found.changes):
        notes.append(f"{counted(kept, 'change')} would need --overwrite.")
    if not chosen:
        notes.append("There is nothing to fill.")
    elif yes:
        notes.append(f"Filled {filling.summary(list(made))}.")
    else:
        notes.append(f"Nothing has been changed. Add --yes to fill {filling.summary(chosen)}.")
    close_batch(notes, few(found.problems, _PROBLEMS_SHOWN))
