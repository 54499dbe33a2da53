"""`evidia cells`: judging cervical cells, and training and measuring cell models."""

import re
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cli.options import (
    Author,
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
    ReplaceFlag,
    close_batch,
    figures_row,
    figures_text,
    running,
    show,
    tell,
)
from engine.box import Box
from engine.cells.adequacy import Method
from engine.cells.bethesda import category_named, meaning
from engine.cells.card import Fusion, Opinion, SetFigures
from engine.cells.settings import PRESETS, CellSettings, missing_backbone
from engine.errors import EvidiaError
from engine.imaging.discovery import left_out
from engine.learning.backbone_choice import backbone_settings
from engine.learning.card import About, read_about
from engine.project.project import is_project
from engine.terminal import in_lines
from engine.workflows.cells import prediction, screening_cases, training
from engine.workflows.cells.lines import Detail
from engine.workflows.cells.results import summary_lines
from engine.workflows.cells.screening_files import ScreeningOptions, screen_files
from engine.workflows.core import own_results
from ontology.knowledge import Reasoning, load
from ontology.schema import Schema

app = typer.Typer()

KnowledgeOption = Annotated[
    str, Option(metavar="paper|FILE", help="The knowledge base: `default`, `paper` or an OWL file.")
]


@app.command()
def predict(
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="Fields, slides or folders.")
    ] = None,
    single: Annotated[bool, Option("--single", help="Each image shows one cell.")] = False,
    points: Annotated[
        Path | None, Option(metavar="CSV", help="Judge the cells at this table's path, x and y.")
    ] = None,
    region: Annotated[str | None, Option(metavar="X,Y,W,H", help="Only this rectangle, in pixels.")] = None,
    mpp: Annotated[float | None, Option(metavar="U", help="µm a pixel, overriding the files'.")] = None,
    model: ModelOption = None,
    knowledge: KnowledgeOption = "default",
    explain: Annotated[bool, Option("--explain", help="Add each cell's reasoning and evidence.")] = False,
    set_aside: Annotated[bool, Option("--set-aside", help="List leucocytes and debris too.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write results and marked fields here.")] = None,
    replace: ReplaceFlag = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the cells of each image, and give each a verdict, the worst first."""
    if sum(map(bool, (single, points, region))) > 1:
        raise EvidiaError("Give only one of --single, --points and --region.")
    if not (paths or points):
        raise EvidiaError("Give an image or a folder, or a table of points with --points.")
    options = prediction.Options(model, knowledge, mpp, Detail(explain, set_aside), out, replace)
    for note in left_out(paths or []):
        tell(note)
    printer = Printer(as_json)
    with (
        worker_pool(workers, scheduler) as pool,
        running(lambda part: tell(part) if isinstance(part, str) else printer(part)) as job,
    ):
        if points:
            prediction.predict_points(job, points, paths or [], options, pool)
        else:
            prediction.predict(job, paths or [], options, single, _box(region) if region else None, pool)
    printer.close()


Preparation = Annotated[Method | None, Option(case_sensitive=False, help="How the specimen was prepared.")]
Area = Annotated[
    float | None, Option(metavar="MM2", help="The preparation's area, if its type leaves it open.")
]


@app.command()
def screen(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Fields, slides or folders; or a project.")
    ],
    mpp: Annotated[float | None, Option(metavar="U", help="µm a pixel, overriding the files'.")] = None,
    each: Annotated[bool, Option("--each", help="Give each image a result of its own.")] = False,
    preparation: Preparation = None,
    area: Area = None,
    case: Annotated[str | None, Option(metavar="ACCESSION", help="Only this case of the project.")] = None,
    model: ModelOption = None,
    knowledge: KnowledgeOption = "default",
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Suggest a Bethesda category for the images as one case, with its adequacy and most telling cells."""
    printer, errors = Printer(as_json), list[str]()
    options = ScreeningOptions(model, knowledge, mpp, preparation, area, each)
    if project_folder := next(filter(is_project, paths), None):
        if len(paths) > 1 or options != ScreeningOptions(each=each):
            raise EvidiaError(
                f"{project_folder} is a project, whose stored results are screened. Give it alone, with only "
                "--case or --each. `evidia cells category` sets a case's preparation."
            )
        with opened(project_folder, read_only=True) as project:
            lines = list(screening_cases.case_lines(project, case, each))
        for line in lines:
            printer(line)
        if not lines:
            tell(f"{project_folder}: {f'case {case}' if case else 'it'} holds no cell images.")
    elif case:
        raise EvidiaError("--case chooses among a project's cases, and no project was given.")
    else:
        for note in left_out(paths):
            tell(note)
        with worker_pool(workers, scheduler) as pool, running(errors.append) as job:
            for line in screen_files(job, paths, options, pool):
                printer(line)
    printer.close()
    close_batch([], errors)


@app.command()
def category(
    folder: ProjectFolder,
    accession: Annotated[str, Argument(metavar="ACCESSION")],
    given: Annotated[
        str | None, Argument(metavar="[CATEGORY]", help="Such as NILM, LSIL or unsatisfactory; or `none`.")
    ] = None,
    preparation: Preparation = None,
    area: Area = None,
    undo: Annotated[bool, Option("--undo", help="Take the case's last such change back.")] = False,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Give a case the expert's Bethesda category, which its report states, or its preparation."""
    changes: dict[str, Any] = {"preparation": preparation} if preparation else {}
    changes |= {} if area is None else {"area": area}
    if given is not None:
        changes["category"] = None if given.casefold() == "none" else category_named(given)
    if undo and changes:
        raise EvidiaError("Give either --undo or something to change, not both.")
    with opened(folder, read_only=not (undo or changes), author=author) as project:
        case = screening_cases.case_named(project, accession)
        if undo:
            now = screening_cases.undo_cytology(project, case)
        else:
            now = screening_cases.set_cytology(project, case, **changes)
    show(as_json, {"case": case.accession, **asdict(now)}, f"Case {case.accession}. {now.sentence()}")


@app.command()
def summary(folder: ProjectFolder, as_json: JsonFlag = False) -> None:
    """Count the cells of a project's images and cases. An expert's label counts before a verdict."""
    with opened(folder, read_only=True) as project:
        lines = list(summary_lines(project))
    for line in lines:
        show(as_json, line.row, line.text)
    tell("For research use only." if lines else f"{folder}: it holds no cell images.")


@app.command()
def reason(
    findings: Annotated[
        list[str] | None,
        Argument(metavar="FINDING...", help="Such as: c_s nc_l nu_l h_s. One left out is not assessable."),
    ] = None,
    knowledge: KnowledgeOption = "default",
    as_json: JsonFlag = False,
) -> None:
    """Show what the rules conclude from a cell's findings, and why.

    The cell is squamous, unless a kind such as Metaplastic_cell is among the findings. JSON keys: findings,
    rr (the most severe class concluded, or null), rules.
    """
    base = load(knowledge)
    given = {word.casefold() for word in findings or ()}
    measured = [each for each in base.schema.features if each.measure and given]
    lacking = [each for each in measured if given.isdisjoint(value.name.casefold() for value in each.values)]
    words = [*(findings or ()), *(each.positive.name for each in lacking)]
    reasoning = base.reason(words, unassessed=[each.name for each in lacking])
    for omission in base.omissions:
        tell(f"{knowledge}: {omission}")
    row = {
        "findings": [each.name for each in base.schema.assessed(reasoning.case)],
        "rr": reasoning.outcome.name if reasoning.outcome else None,
        "rules": [rule.name for rule in reasoning.rules],
    }
    show(as_json, row, _reasoning_text(reasoning, base.schema))


class Preset(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


class Classifier(StrEnum):
    BACKBONE = "backbone"
    MEASURES = "measures"
    CNN = "cnn"
    VAE = "vae"
    VGG19 = "vgg19"


_DATA = "A manifest of cells or of diagnosed fields, a folder a class, or a project."
DataSets = Annotated[list[Path], Argument(metavar="DATA...", help=f"{_DATA} Several are learned together.")]
PresetOption = Annotated[Preset, Option(case_sensitive=False, help="The settings to start from.")]
Backbone = Annotated[str | None, Option(metavar="NAME", help="A fetched hub name, or a folder.")]
Layer = Annotated[int | None, Option(metavar="N", help="Read the backbone at this layer.")]
Steps = Annotated[int | None, Option(help="Training steps of the CNN, VAE or VGG19.")]
Width = Annotated[int | None, Option(help="Channels of their first layer; 64 is VGG19's own.")]
Scratch = Annotated[
    bool,
    Option("--from-scratch", help="Also train the finder and the outliner, instead of using the starter's."),
]
Seed = Annotated[int | None, Option(help="The same seed and data give the same result.")]
Knowledge = Annotated[str, Option(metavar="paper|FILE", help="The knowledge base to fuse with.")]


@app.command()
def train(
    data: DataSets,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write the model to.")],
    preset: PresetOption = Preset.DEFAULT,
    classifier: Annotated[
        Classifier | None, Option(case_sensitive=False, help="The target classifier.")
    ] = None,
    backbone: Backbone = None,
    backbone_layer: Layer = None,
    steps: Steps = None,
    width: Width = None,
    from_scratch: Scratch = False,
    seed: Seed = None,
    knowledge: Knowledge = "default",
    about: Annotated[Path | None, Option(metavar="JSON", help="Name, credit and terms for the card.")] = None,
    cross_validate: Annotated[bool, Option(help="Measure it on unseen fields, for its card.")] = True,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Train the cell networks on labelled cells."""
    settings = _settings(preset, backbone, backbone_layer, steps, width, from_scratch, seed)
    settings = settings.changed(classifier=classifier.value if classifier else backbone and "backbone")
    if not (classifier or backbone) and (missing := missing_backbone(settings)):
        tell(f"Using the measures head, as {missing} has not been fetched (`evidia models fetch`).")
        settings = settings.changed(classifier="measures")
    told = read_about(about) if about else About()
    request = training.CellTrainingRequest(data, out, settings, told, cross_validate, knowledge, replace)
    with running() as job:
        trained = training.train(job, request)
    card = trained.model.card
    sets = [_set_row(each, card.classes) for each in card.sets]
    row = max(sets, key=lambda each: each["n"], default={})
    row = row | {"model": out, "classes": card.classes, "n": sum(card.counts.values()), "sets": sets}
    lines = (
        [f"Saved {out}.", *map(_set_text, card.sets)]
        if sets
        else [f"Saved {out}. {card.accuracy_sentence()}"]
    )
    row |= card.model_dump(mode="json", include={"fields", "left_out"})
    row |= {"earns_ok": card.earns_ok, "notes": trained.notes}
    show(as_json, row, in_lines([*lines, card.assurance_sentence()], ""))
    close_batch(trained.notes, trained.errors)


@app.command()
def evaluate(
    data: Annotated[Path, Argument(metavar="DATA", help=_DATA)],
    model: ModelOption = None,
    finder: Annotated[bool, Option("--finder", help="Also measure the finder, on whole fields.")] = False,
    knowledge: Knowledge = "default",
    as_json: JsonFlag = False,
) -> None:
    """Measure a model on labelled cells: the fused verdict, beside the classifier and the rules alone."""
    with running() as job:
        result = training.evaluate(job, data, model, knowledge, finder)
    row = _set_row(result.figures, result.classes)
    row |= {"model": result.model, "seen_in_training": result.seen_in_training, "notes": result.notes}
    show(as_json, row, _set_text(result.figures, f"{result.model} on "))
    close_batch(result.notes, result.errors)


@app.command()
def compare(
    data: DataSets,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for tables and figures.")],
    only: Annotated[str | None, Option(metavar="NAMES", help=f"Some of {','.join(Classifier)}.")] = None,
    folds: Annotated[int | None, Option(min=1, metavar="N", help="Test on only the first N folds.")] = None,
    preset: PresetOption = Preset.DEFAULT,
    backbone: Backbone = None,
    backbone_layer: Layer = None,
    steps: Steps = None,
    width: Width = None,
    from_scratch: Scratch = False,
    seed: Seed = None,
    knowledge: Knowledge = "default",
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Cross-validate each classifier at three training sizes, before and after fusion."""
    settings = _settings(preset, backbone, backbone_layer, steps, width, from_scratch, seed)
    usual = ("cnn", "vae", "vgg19") if preset is Preset.PAPER else tuple(Classifier)
    names = only.casefold().replace(",", " ").split() if only else usual
    with own_results.comparison(out, ["fusion.png"], replace), running() as job:
        result = training.compare(
            job, data, out, settings, classifiers=names, folds=folds, knowledge=knowledge
        )
    for trial in result.trials:
        text = (
            f"{trial.classifier}, {trial.size:,} cells, on {trial.data}: "
            f"accuracy {trial.accuracy:.1%} alone, "
            f"{trial.fused_accuracy:.1%} fused; F1 {trial.macro_f1:.3f} and {trial.fused_macro_f1:.3f}"
        )
        show(as_json, trial.model_dump(), text)
    close_batch([*result.notes, f"Tables and figures are in {out}."], result.errors)


def _box(text: str) -> Box:
    numbers = re.fullmatch(r"\s*" + r"[\s,;]+".join([r"(\d{1,9})"] * 4) + r"\s*", text)
    box = Box(*map(int, numbers.groups())) if numbers else None
    if box is None or not box.area:
        raise EvidiaError(
            f"The region “{text}” is not X,Y,WIDTH,HEIGHT in whole pixels, such as 0,0,2000,1500."
        )
    return box


def _reasoning_text(reasoning: Reasoning, schema: Schema) -> str:
    case, outcome = reasoning.case, reasoning.outcome
    findings = f"Findings: {', '.join(finding.wording for finding in schema.assessed(case))}."
    if outcome is None:
        elsewhere = case.kind != schema.subject
        scope = (
            f" The rules are written for “{schema.subject.wording}”, not “{case.kind.wording}”."
            if elsewhere
            else ""
        )
        return in_lines([f"No rule fires, so the rules give no opinion.{scope}", findings], "")
    lines = [meaning(outcome), findings, "", "Why"]
    lines += [f"  {step.sentence}" for step in reasoning.steps]
    if milder := reasoning.concluded[1:]:
        lines.append(
            f"  The most severe wins: {outcome.wording} over {', '.join(each.wording for each in milder)}."
        )
    if notes := [f"  {rule.name}: {rule.comment}" for rule in reasoning.rules if rule.comment]:
        lines += ["", "The rules", *notes]
    return in_lines(lines, "")


def _settings(
    preset: Preset,
    backbone: str | None,
    backbone_layer: int | None,
    steps: int | None,
    width: int | None,
    scratch: bool,
    seed: int | None,
) -> CellSettings:
    return PRESETS[preset].changed(
        **backbone_settings(backbone, backbone_layer),
        steps=steps,
        width=width,
        from_scratch=scratch or None,
        seed=seed,
    )


def _set_row(measured: SetFigures, classes: list[str]) -> dict[str, Any]:
    def opinion(given: Opinion) -> dict[str, Any]:
        return figures_row(given.figures, classes, None) | given.model_dump(exclude={"figures"})

    parts = {name: opinion(getattr(measured, name)) for name in ("classifier", "rules")}
    rest = measured.model_dump(exclude={"name", "fused", *parts})
    return {"data": measured.name, **opinion(measured.fused), **rest, **parts}


def _set_text(measured: SetFigures, opening: str = "") -> str:
    lines = [f"{opening}{measured.name} (AUC is of abnormal against normal)"]
    opinions = {
        "Network and rules": measured.fused,
        "Network alone": measured.classifier,
        "Rules alone": measured.rules,
    }
    for name, given in opinions.items():
        found = given.sensitivity_at_90
        lines.append(f"{name}: {figures_text(given.figures)}")
        if found is not None:
            lines.append(f"    finds {found:.1%} of abnormal cells at 90% specificity")
        if isinstance(given, Fusion):
            lines.append(f"    severest cells passed as normal: {given.severest_passed}")
            lines.append(f"    normal cells sent to review: {given.normal_reviewed}")
    if measured.caught_by_rules:
        lines += [
            f"The rules in fusion: reliable on {measured.rules_reliable}, silent on {measured.rules_silent}",
            f"    abnormal cells that only the rules catch: {measured.caught_by_rules}",
        ]
    if measured.nucleus_dice is not None:
        lines.append(f"Dice: nucleus {measured.nucleus_dice:.3f}, whole cell {measured.cell_dice:.3f}")
    if finder := measured.finder:
        lines += [
            f"Finder: hits {finder.hit}, of the severest {finder.severest_hit}; "
            f"{finder.candidates_a_nucleus:.2f} candidates a labelled nucleus",
            f"Lost from the finder onward: abnormal {finder.abnormal_lost}, severest {finder.severest_lost}",
            f"Scale doubted: when right {finder.doubted_if_right}, at half {finder.doubted_if_half}, "
            f"at twice {finder.doubted_if_twice}",
        ]
        if finder.judged_a_normal_field is not None:
            lines.append(
                f"A normal field: {finder.judged_a_normal_field:.1f} cells judged, "
                f"{finder.alarms_a_normal_field:.1f} called abnormal "
                f"({finder.sure_alarms_a_normal_field:.1f} without review), "
                f"{finder.set_aside_a_normal_field:.1f} set aside"
            )
    return in_lines(lines)
