"""`evidia project case` and `rows`."""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Option

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, show
from engine.errors import EvidiaError
from engine.identifiers import id_key
from engine.project.cases import fields_of, with_fields
from engine.project.entries import Case
from engine.workflows.records import case_rows, tables


def case(
    folder: ProjectFolder,
    accession: Annotated[str | None, typer.Argument(metavar="[ACCESSION]")] = None,
    patient: Annotated[str | None, typer.Option(help="A name or a number.")] = None,
    born: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The date of birth.")] = None,
    requester: Annotated[str | None, Option(help="Who asked for the examination.")] = None,
    specimen: Annotated[str | None, Option(help="What was taken, as “core biopsy”.")] = None,
    site: Annotated[str | None, typer.Option(help="Where the specimen was taken.")] = None,
    side: Annotated[str | None, typer.Option(help="Left or right.")] = None,
    collected: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD")] = None,
    received: Annotated[str | None, Option(metavar="YYYY-MM-DD")] = None,
    clinical: Annotated[str | None, Option(help="The clinical details.")] = None,
    last_period: Annotated[str | None, Option(help="For cytology: a date, or as “postmenopausal”.")] = None,
    hpv: Annotated[str | None, Option(help="For cytology: the HPV result.")] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Remove the case; its images stay, unfiled.")
    ] = False,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Add, change or remove a case. Without an accession number, list the cases.

    JSON keys: accession, patient, born, requester, specimen, site, side, collected, received, clinical,
    last_period, hpv; or accession, removed.
    """
    given = {"patient": patient, "born": born, "requester": requester, "specimen": specimen, "site": site}
    given |= {"side": side, "collected": collected, "received": received, "clinical": clinical}
    given |= {"last_period": last_period, "hpv": hpv}
    details = {name: value for name, value in given.items() if value is not None}
    if accession is None and (details or remove):
        raise EvidiaError("Give the accession number of the case to change.")
    if remove and details:
        raise EvidiaError("Give either --remove or details to change, not both.")
    with opened(folder, read_only=accession is None, author=author) as project:
        if accession is None:
            cases = project.cases.all()
        elif (found := project.cases.find(accession)) is None:
            if remove:
                raise EvidiaError(f"{folder} has no case {accession}.")
            cases = [project.cases.add(accession, **fields_of(with_fields(Case(0, accession), details)))]
        elif remove:
            project.cases.remove(found.id)
            show(as_json, {"accession": found.accession, "removed": True}, f"Removed case {found.accession}")
            return
        else:
            cases = [with_fields(found, details)]
            project.cases.update(cases[0])
    for each in cases:
        row = {name: value for name, value in asdict(each).items() if name != "id"}
        show(as_json, row, "  ".join(" ".join(str(value).split()) for value in row.values() if value))


def rows(
    folder: ProjectFolder,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="As `list` names it.")],
    case: Annotated[str | None, Option(metavar="ACCESSION", help="The case whose rows are meant.")] = None,
    row: Annotated[
        list[int] | None, Option(metavar="N", help="Choose this row, from 1; may be repeated.")
    ] = None,
    id_: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="Choose the rows with this id; may be repeated.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Choose every row.")] = False,
    remove: Annotated[bool, Option("--remove", help="Take the chosen rows out of the case.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the cases of a table's rows, or choose a case's rows. A row with its id is a case's already.

    JSON keys: image, row, id, cases.
    """
    chooses = bool(row or id_ or every)
    if (chooses and case is None) or (remove and not chooses):
        raise EvidiaError("To choose rows, give --case and one of --row, --id and --all.")
    with opened(folder, read_only=not chooses) as project:
        entry = tables.requested_entry(project, table)
        asked = project.cases.find(case) if case is not None else None
        if case is not None and asked is None:
            raise EvidiaError(f"{folder}: it has no case “{case}”. `evidia project case` lists or adds them.")
        by_case = case_rows.case_table(project, entry)
        if asked and chooses:
            chosen = set(range(len(by_case.table))) if every else {number - 1 for number in row or ()}
            keys = [id_key(name) for name in by_case.index.ids]
            for text in id_ or ():
                if not (wanted := id_key(text)) or wanted not in keys:
                    raise EvidiaError(f"{entry.name} has no row with the id “{text[:60]}”.")
                chosen |= {number for number, key in enumerate(keys) if key == wanted}
            case_rows.choose_rows(project, by_case, asked, chosen, not remove)
            by_case = case_rows.case_table(project, entry)
        ids = by_case.index.ids or [None] * len(by_case.table)  # Reading it says why it has no rows.
        cases = case_rows.cases_by_row(project, by_case)
        for number in by_case.rows_of(asked) if asked else range(len(ids)):
            names, name = [each.accession for each in cases.get(number, ())], ids[number]
            found = {"image": entry.name, "row": number + 1, "id": name, "cases": names}
            show(
                as_json,
                found,
                f"row {number + 1}{f' ({name})' if name else ''}: {', '.join(names) or 'no case'}",
            )
