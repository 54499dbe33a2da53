"""`evidia review rules`, `rule`, `grid`, `pack` and `unpack`."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from zipfile import is_zipfile

from typer import Argument, Option

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, ReplaceFlag, running, show, tell
from cli.review.changes import DryRun, Engine, Reason, carry_out, ending, read_replay_set
from engine.errors import EvidiaError
from engine.outputs import guarded
from engine.reasoning.knowledge import Knowledge
from engine.reasoning.reliability import PUBLISHED_KR
from engine.reasoning.tuning import figure, parse, tuned
from engine.review.estimates import records_of
from engine.review.grid import Square, evidence, grid_of, partial_sentence
from engine.review.replay import Opinions
from engine.review.rules import edits, stating
from engine.review.rules.checking import check_rules
from engine.review.rules.edits import Plan
from engine.terminal import in_lines
from engine.words import counted
from engine.workflows.admin import transfer
from engine.workflows.admin.transfer import Contents
from engine.workflows.core.service import reasoner_of
from engine.workflows.core.versions import DEFAULT_KIND, naming_engine
from engine.workflows.evolution import export as owl_file
from ontology.form import Form

Then = Annotated[str | None, Option(metavar="CLASS", help="What is to be concluded.")]
TransferFile = Annotated[Path, Argument(metavar="FILE", help="The transfer file, NAME.evidia-transfer.")]


def rules(
    folder: ProjectFolder,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the OWL file, for Protégé.")
    ] = None,
    kind: Engine = DEFAULT_KIND,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """List a project's rules in words and in SWRL, and check them.

    JSON keys: name, enabled, wording, swrl, says (its conditions in words), class (null if it is too
    complex), problem, exceptions (the rules that are exceptions to it), kr, record (fired, decided, reviewed,
    right).
    """
    with opened(folder, read_only=True) as project:
        replay_set = read_replay_set(project, kind)
        checked = check_rules(replay_set.knowledge)
        if export:
            owl_file.check_target(export)
            unchanged = partial(owl_file.is_unchanged_export, project, kind)
            with guarded(
                [export], replace, naming_engine(kind, f"rules {project.folder}"), recognised=unchanged
            ):
                owl_file.export(project, export, kind)
    records = records_of(replay_set.opinions, replay_set.answers)
    in_force = tuned(replay_set.measured, checked.knowledge.base.schema, replay_set.tuning)
    for entry in checked.entries:
        one, form, record = entry.rule, entry.form, records.get(entry.rule.name)
        kr, own = in_force.trust_in([one.name])
        row = {"name": one.name, "enabled": one.enabled, "says": entry.says, "wording": one.comment}
        row |= {"swrl": one.swrl, "class": form and form.outcome.name, "problem": entry.problem or None}
        row |= {
            "kr": record and kr,
            "record": record and dataclasses.asdict(record),
            "exceptions": entry.exceptions,
        }
        lines = [f"{one.name}{' (off)' if not one.enabled else ''}: {entry.in_full}", one.swrl, entry.problem]
        if record:
            whose = "Its own" if own else "The common"
            lines.insert(1, f"{whose} trust (Kr) is {figure(kr)}. {record.sentence(replay_set.noun)}")
        show(as_json, row, in_lines(filter(None, lines)))
    for remark in (
        checked.coverage,
        *checked.knowledge.base.omissions,
        *([f"Saved {export}"] if export else []),
    ):
        tell(remark)


def rule(
    folder: ProjectFolder,
    name: Annotated[str, Argument(metavar="NAME", help="A rule's name; a new one adds a rule.")],
    conditions: Annotated[
        str | None, Option("--if", metavar="TEXT", help="All its conditions, as in 'c_s nucleus_area>80'.")
    ] = None,
    then: Then = None,
    exception_to: Annotated[
        list[str] | None,
        Option(metavar="RULE", help="A rule that gives way where this one fires, or `none`. Repeatable."),
    ] = None,
    kr: Annotated[
        str | None, Option(metavar="VALUE", help="Its own Kr, or `default` for the common one.")
    ] = None,
    wording: Annotated[str | None, Option(metavar="TEXT", help="What the doctor reads of it.")] = None,
    rename: Annotated[str | None, Option(metavar="NAME", help="Its new name.")] = None,
    enabled: Annotated[bool | None, Option("--on/--off", help="Switch it.", show_default=False)] = None,
    delete: Annotated[bool, Option("--delete", help="Delete it.")] = False,
    kind: Engine = DEFAULT_KIND,
    dry_run: DryRun = False,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Add, change, switch or delete a rule.

    A rule that more severe ones would always beat becomes an exception to them, with a Kr of its own.

    JSON keys: version (null with --dry-run), changes, warnings, cells or tiles, flips, reviewed, and as pairs
    of before and after for_review, accuracy, called_normal and missed.
    """
    if delete == any(
        each is not None for each in (conditions, then, exception_to, kr, wording, rename, enabled)
    ):
        raise EvidiaError(
            "Give either --delete, or some of --if, --then, --exception-to, --kr, --wording, --rename, "
            "--on and --off."
        )
    with opened(folder, read_only=dry_run, author=author) as project:
        now = reasoner_of(kind).knowledge.load(project)
        if delete:
            planned = edits.deleting(now, name)
        else:
            planned = _saving(now, name, conditions, then, exception_to, kr, rename, wording, enabled)
        row, text = carry_out(project, kind, planned, dry_run, reason, author)
    show(as_json, row, text)


def grid(
    folder: ProjectFolder,
    findings: Annotated[
        list[str] | None, Argument(metavar="[FINDING]...", help="One combination; otherwise all.")
    ] = None,
    then: Then = None,
    kind: Engine = DEFAULT_KIND,
    dry_run: DryRun = False,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """For each combination of findings: the rules' class, the items, experts' verdicts and the rule offered.

    With findings and --then, make that combination conclude the class, and leave the others as they are.

    JSON keys: findings, rr, rules, cells or tiles, experts (verdicts by class), partial (how many more may
    fall there), offer (null, or class and supported). With --then, as for `rule`.
    """
    with opened(folder, read_only=dry_run or then is None, author=author) as project:
        now = reasoner_of(kind).knowledge.load(project)
        schema, place = now.base.schema, None
        if findings or then is not None:
            case = schema.case(" ".join(findings or ()).replace(",", " ").split())
            if case.kind != schema.subject:
                raise EvidiaError(
                    f"The grid is that of a {schema.subject.wording}: leave out {case.kind.name}."
                )
            place = [each.case for each in now.base.table].index(case)
        if then is not None and place is not None:
            planned = edits.concluding(now, place, schema.outcomes.index(stating.outcome(schema, then)))
            show(as_json, *carry_out(project, kind, planned, dry_run, reason, author))
            return
        replay_set = read_replay_set(project, kind)
    for square in grid_of(replay_set.opinions, replay_set.answers).squares:
        if place in (None, square.place):
            show(as_json, *_square(replay_set.opinions, square))
    for note in replay_set.notes:
        tell(note)


def pack(
    folder: ProjectFolder,
    file: TransferFile,
    with_patient_data: Annotated[
        bool, Option("--with-patient-data", help="Keep the training records that the models hold.")
    ] = False,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write the rules, parameters, active models and own classes as one file for another workstation.

    JSON keys: path, knowledge, parameters, rules (those two for each engine), models, classes, patient_data,
    warnings.
    """
    with (
        opened(folder, read_only=True) as project,
        guarded([file], replace, f"pack {project.folder}", alike=is_zipfile),
        running() as job,
    ):
        contents = transfer.pack(job, project, file, with_patient_data)
    lines = [f"Saved {file}. {contents.sentence}", *contents.warnings]
    show(as_json, _contents(file, contents), in_lines(lines, ""))


def unpack(
    folder: ProjectFolder,
    file: TransferFile,
    dry_run: DryRun = False,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Set a project up from a transfer file, as one version that can be reverted.

    JSON keys: as for `pack`, with changes and version.
    """
    with opened(folder, read_only=dry_run, author=author) as project, running() as job:
        if dry_run:
            contents, number = transfer.inspect(job, project, file), None
        else:
            contents, made = transfer.unpack(job, project, file, reason, author)
            number = made.number
    lines = [
        contents.sentence,
        *(contents.changes or ["Nothing differs."]),
        *contents.warnings,
        ending(number),
    ]
    show(
        as_json,
        _contents(file, contents) | {"changes": contents.changes, "version": number},
        in_lines(lines, ""),
    )


def _saving(
    now: Knowledge,
    name: str,
    conditions: str | None,
    then: str | None,
    exception_to: list[str] | None,
    kr: str | None,
    rename: str | None,
    wording: str | None,
    enabled: bool | None,
) -> Plan:
    schema, entries = now.base.schema, {entry.rule.name: entry for entry in check_rules(now).entries}
    known = name if name in entries else next((n for n in entries if n.casefold() == name.casefold()), None)
    old, form = entries[known].form if known else None, None
    if conditions is not None and then is not None:
        form = Form(*stating.conditions(now, conditions), stating.outcome(schema, then))
    elif known is None:
        raise EvidiaError(f"There is no rule named {name}. To add one, give both --if and --then.")
    elif old and conditions is not None:
        form = Form(*stating.conditions(now, conditions), old.outcome)
    elif old and then is not None:
        form = Form(old.findings, old.limits, stating.outcome(schema, then))
    elif old and exception_to is not None:
        form = old
    elif (conditions, then, exception_to) != (None, None, None):
        raise EvidiaError(
            f"{known} is too complex to change in part. Give both --if and --then to replace it."
        )
    new_name = rename if known or rename is not None else name
    if form and exception_to is not None:
        spelled = {each.casefold(): each for each in entries}
        others = (spelled.get(each.casefold(), each) for each in exception_to if each.casefold() != "none")
        form = dataclasses.replace(form, exception_to=tuple(others))
    elif form:
        form = edits.deciding(
            now, known or name, dataclasses.replace(form, exception_to=old.exception_to if old else ())
        )
    planned = edits.saving(now, known, form=form, name=new_name, wording=wording, enabled=enabled)
    saved = " ".join((new_name or known or "").split())
    if kr is not None:
        return planned.trusting(saved, *parse(schema, [f"kr={kr}"]).values())
    return (
        planned.trusting(saved, PUBLISHED_KR)
        if form and form.exception_to and saved in planned.trusts
        else planned
    )


def _square(opinions: Opinions, square: Square) -> tuple[dict[str, Any], str]:
    names = [each.name for each in opinions.knowledge.schema.outcomes]
    outcome, offer = square.reasoning.outcome, square.offer
    decided, findings = dict(zip(names, square.decided, strict=True)), square.reasoning.case.names
    row: dict[str, Any] = {"findings": findings, "rr": outcome and outcome.name, "rules": square.deciding}
    row |= {f"{opinions.noun}s": len(square.items), "experts": decided, "offer": None}
    items = counted(len(square.items), opinions.noun)
    text = f"{' '.join(findings)}  {outcome.wording if outcome else 'no rule':<10} {items:>12}"
    if any(square.decided):
        given = zip(opinions.knowledge.schema.outcomes, square.decided, strict=True)
        text += f"; experts: {', '.join(f'{count} {each.wording}' for each, count in given if count)}"
    row["partial"] = len(square.partial)
    if square.partial:
        text = in_lines([text, partial_sentence(opinions, square)])
    if offer:
        row["offer"] = {"class": names[offer.to], "supported": offer.supported}
        text = in_lines([text, f"Offer: --then {names[offer.to]}. {evidence(opinions, offer)}"])
    return row, text


def _contents(file: Path, contents: Contents) -> dict[str, Any]:
    rules = {
        kind: {"knowledge": name, "parameters": values} for kind, (name, values) in contents.rules.items()
    }
    row = {"path": file, **rules[DEFAULT_KIND], "rules": rules, "models": contents.models}
    return row | {
        "classes": contents.classes,
        "patient_data": contents.patient_data,
        "warnings": contents.warnings,
    }
