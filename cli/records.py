"""`evidia records`: diagnose the rows of a table, and train and measure the models that do."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cli.options import ModelOption, SchedulerOption, WorkersOption, worker_pool
from cli.output import JsonFlag, ReplaceFlag, close_batch, figures_row, figures_text, running, show, tell
from engine.learning.card import About, read_about
from engine.outputs import guarded
from engine.records.roles import Setup
from engine.records.settings import PRESETS
from engine.records.study import METHODS
from engine.reports.record_export import export_table
from engine.tables.table import Role
from engine.terminal import in_lines, printable
from engine.workflows.core import own_results
from engine.workflows.core.service import Line
from engine.workflows.records import analysis, reasons, tables, training
from engine.workflows.records.tables import TableRequest

app = typer.Typer()


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


PresetOption = Annotated[Preset, Option(case_sensitive=False, help="The settings to start from.")]
Alpha = Annotated[float | None, Option(help="Weight of the contrastive loss.")]
Epochs = Annotated[int | None, Option(help="Epochs for each network.")]
Seed = Annotated[int | None, Option(help="The same seed and data give the same result.")]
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


@app.command()
def inspect(
    data: Data,
    label: Label = None,
    id_: Id = None,
    ignore: Ignore = None,
    feature: Feature = None,
    classes: Classes = None,
    sheet: Sheet = None,
    header: Header = None,
    table: TableName = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how a table is read: its rows, each column's role, and its classes."""
    request = _table_request(data, table, sheet, header, label, id_, ignore, feature, classes=classes)
    with running() as job:
        preview = tables.inspect(job, request)
    roles, labels, notes = preview.roles, preview.labels, [*preview.notes, *preview.warnings]
    counts = labels.counts if labels else {}
    if labels is None:
        notes.append("No column was taken for the label. To train or evaluate, name it with --label.")
    elif labels.unexplained:
        notes.append("The labels are numbers. Say what each means with --classes VALUE=CLASS,…")
    row = {
        "rows": len(preview.table),
        "features": [column.name for column in roles.having(Role.FEATURE)],
        "label": roles.label and roles.label.name,
        "classes": counts,
        "id": roles.id and roles.id.name,
        "columns": [asdict(column) for column in preview.columns],
        "notes": notes,
    }
    width = max(len(column.name) for column in preview.columns)
    lines = [f"{preview.table.name}: {len(preview.table):,} rows"]
    for one in preview.columns:
        about = filter(None, (one.summary, one.missing and f"{one.missing:,} missing", one.reason))
        lines.append(f"  {one.name:{width}}  {one.role:7}  {'; '.join(map(str, about))}")
    lines += [f"  {count:,} labelled “{name}”" for name, count in counts.items()]
    show(as_json, row, in_lines(lines, ""))
    close_batch(notes)


@app.command()
def predict(
    data: Data,
    model: ModelOption = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write a .csv or .xlsx.")] = None,
    replace: ReplaceFlag = False,
    explain: Annotated[bool, Option("--explain", help="Add each row's reasons and similar cases.")] = False,
    mapping: Map = None,
    label: Label = None,
    id_: Id = None,
    ignore: Ignore = None,
    feature: Feature = None,
    sheet: Sheet = None,
    header: Header = None,
    table: TableName = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Give each row a verdict."""
    request = _table_request(data, table, sheet, header, label, id_, ignore, feature, mapping=mapping)
    with guarded([out], replace, "records predict", alike=lambda _: True), running() as job:
        found = analysis.predict(job, request, model)
        if out:
            export_table(job, out, found.table, found.roles, found.judged)
    if explain:
        with worker_pool(workers, scheduler) as pool, running() as job:
            _print_lines(reasons.explained_lines(job, found, pool), as_json)
    else:
        _print_lines(found.lines(), as_json)
        if workers or scheduler:
            tell("No worker was needed: a verdict is quicker made than sent. Workers share --explain.")
    close_batch(found.notes)
    tell(f"{analysis.summary(found.judged)}. Model: {found.model.folder.name}. For research use only.")


def _print_lines(lines: Iterator[Line], as_json: bool) -> None:
    texts = (json.dumps(line.row) if as_json else printable(line.text) for line in lines)
    while part := list(islice(texts, 1000)):  # A write for each row would take longer than judging it.
        typer.echo("\n".join(part))


@app.command()
def evaluate(
    data: Data,
    model: ModelOption = None,
    mapping: Map = None,
    label: Label = None,
    id_: Id = None,
    ignore: Ignore = None,
    feature: Feature = None,
    classes: Classes = None,
    sheet: Sheet = None,
    header: Header = None,
    table: TableName = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure a model on a labelled table."""
    request = _table_request(
        data, table, sheet, header, label, id_, ignore, feature, classes=classes, mapping=mapping
    )
    with running() as job:
        result = training.evaluate(job, request, model)
    row = figures_row(result.figures, result.model.card.classes, result.model.card.positive)
    row |= {"model": result.model.name, "seen_in_training": result.seen_in_training, "notes": result.notes}
    show(as_json, row, f"{result.model.name}: {figures_text(result.figures)}")
    close_batch(result.notes)


@app.command()
def train(
    data: Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write the model to.")],
    replace: ReplaceFlag = False,
    keep_ids: Annotated[
        bool, Option("--keep-ids", help="Store the patients' ids in the model, to name similar cases.")
    ] = False,
    preset: PresetOption = Preset.DEFAULT,
    label: Label = None,
    id_: Id = None,
    ignore: Ignore = None,
    feature: Feature = None,
    classes: Classes = None,
    positive: Positive = None,
    sensitivity: Annotated[
        float | None, Option(metavar="SHARE", help="Set the threshold to find this share of positives.")
    ] = None,
    alpha: Alpha = None,
    epochs: Epochs = None,
    seed: Seed = None,
    about: Annotated[Path | None, Option(metavar="JSON", help="Name, credit and terms for the card.")] = None,
    cross_validate: Annotated[bool, Option(help="Measure it on unseen patients, for its card.")] = True,
    sheet: Sheet = None,
    header: Header = None,
    table: TableName = None,
    as_json: JsonFlag = False,
) -> None:
    """Train SupCon-MLP on a labelled table."""
    request = _table_request(
        data, table, sheet, header, label, id_, ignore, feature, classes=classes, positive=positive
    )
    settings = PRESETS[preset].changed(alpha=alpha, epochs=epochs, seed=seed, sensitivity=sensitivity)
    told = read_about(about) if about else About()
    with running() as job:
        asked = training.TrainingRequest(request, out, settings, told, cross_validate, replace, keep_ids)
        trained = training.train(job, asked)
    card, notes = trained.model.card, list(trained.notes)
    if card.positive is None:
        notes.append("No class is marked positive; --positive names the one that must not be missed.")
    row: dict[str, Any] = {"model": out, "classes": card.classes, "n": sum(card.counts.values())}
    row |= figures_row(card.figures, card.classes, card.positive) if card.figures else {}
    row |= {"threshold": card.settings["threshold"], "notes": notes}
    show(as_json, row, f"Saved {out}. {card.accuracy_sentence()}")
    close_batch(notes)


@app.command()
def compare(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for tables and figures.")],
    replace: ReplaceFlag = False,
    only: Annotated[
        str | None,
        Option(metavar="METHODS", help="Some of supcon,ablation,mlp,logistic,svm,knn,bayes,tree,boosting."),
    ] = None,
    repeats: Annotated[int, Option(min=1, max=100, help="How often the five folds are dealt.")] = 5,
    sweep: Annotated[bool, Option(help="Also try α from 0 to 5.")] = True,
    scarce: Annotated[bool, Option(help="Also learn from 10 labels a class, and at 1:10 and 1:20.")] = True,
    preset: PresetOption = Preset.DEFAULT,
    label: Label = None,
    id_: Id = None,
    ignore: Ignore = None,
    feature: Feature = None,
    classes: Classes = None,
    positive: Positive = None,
    alpha: Alpha = None,
    epochs: Epochs = None,
    seed: Seed = None,
    sheet: Sheet = None,
    header: Header = None,
    table: TableName = None,
    as_json: JsonFlag = False,
) -> None:
    """Cross-validate SupCon-MLP beside its baselines."""
    request = _table_request(
        data, table, sheet, header, label, id_, ignore, feature, classes=classes, positive=positive
    )
    settings = PRESETS[preset].changed(alpha=alpha, epochs=epochs, seed=seed)
    methods = only.casefold().replace(",", " ").split() if only else tuple(METHODS)
    with own_results.comparison(out, training.COMPARISON_FIGURES, replace), running() as job:
        study = training.compare(
            job, training.ComparisonRequest(request, out, settings, methods, repeats, sweep, scarce)
        )
    for score in study.scores:
        figures = score.figures.model_copy(update={"n": study.rows})
        row = {"scenario": score.scenario, "method": score.method, "repeats": repeats}
        row |= figures_row(score.figures, study.classes, study.positive) | {"n": study.rows}
        show(as_json, row, f"{score.scenario}, {score.method}: {figures_text(figures)}")
    close_batch([*study.notes, *study.winners(), f"Tables and figures are in {out}."])


def _table_request(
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
) -> TableRequest:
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
