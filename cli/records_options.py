"""What a script can say of a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from engine.workflows.records.tables import TableRequest

Data = Annotated[Path, Argument(metavar="TABLE", help="CSV, TSV, .data, xlsx, xls or ARFF; or a project.")]
TableName = Annotated[str | None, Option("--table", metavar="NAME", help="Which of a project's tables.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Which sheet of a workbook.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether it names its columns, if that is misjudged.")
]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The diagnosis, by name or position from 1.")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The column that names the patient.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave this out; may be repeated.")]
Feature = Annotated[list[str] | None, Option(metavar="COLUMN", help="Use this after all; may be repeated.")]
Classes = Annotated[
    str | None, Option(metavar="VALUE=CLASS,…", help="What the labels mean: 2=benign,4=malignant.")
]
Positive = Annotated[str | None, Option(metavar="CLASS", help="The class that must not be missed.")]
Map = Annotated[
    list[str] | None,
    Option("--map", metavar="FEATURE=COLUMN", help="A model's feature by hand; no COLUMN if not measured."),
]


def table_request(
    data: Path,
    table: str | None,
    sheet: str | None,
    header: bool | None,
    label: str | None,
    id_: str | None,
    ignore: list[str] | None,
    feature: list[str] | None,
    *,
    classes: str | None = None,
    positive: str | None = None,
    mapping: list[str] | None = None,
) -> "TableRequest":
    from engine.records.setup import Role, Setup
    from engine.workflows.records.tables import TableRequest

    roles = dict.fromkeys(feature or [], Role.FEATURE) | dict.fromkeys(ignore or [], Role.IGNORED)
    roles |= {name: role for name, role in ((id_, Role.ID), (label, Role.LABEL)) if name}
    setup = Setup(
        sheet=sheet,
        header=header,
        roles=roles,
        meanings=_pairs("--classes", classes.split(",") if classes else []),
        positive=positive,
        mapping={name: column or None for name, column in _pairs("--map", mapping or []).items()},
    )
    return TableRequest(data, table, setup)


def _pairs(option: str, texts: list[str]) -> dict[str, str]:
    if wrong := [text for text in texts if "=" not in text]:
        raise typer.BadParameter(f"“{wrong[0]}” has no =.", param_hint=option)
    return {left.strip(): right.strip() for left, _, right in (text.partition("=") for text in texts)}
