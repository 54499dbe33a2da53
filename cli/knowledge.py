"""`evidia knowledge`: checking a knowledge base."""

from typing import Annotated, Any

import typer

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, show, tell
from cli.review.changes import DryRun, Engine, Reason, carry_out, ending
from engine.errors import EvidiaError
from engine.review.rules.edits import importing
from engine.terminal import in_lines
from engine.workflows.core.service import reasoner_of
from engine.workflows.core.versions import DEFAULT_KIND
from engine.workflows.evolution.changes import change
from ontology import check as checking
from ontology.check import Report
from ontology.knowledge import Reasoning

app = typer.Typer()

_FILE = "An OWL file, or `default`, `paper` or `breast`."


@app.command()
def check(
    file: Annotated[str, typer.Argument(metavar="FILE", help=_FILE)],
    as_json: JsonFlag = False,
) -> None:
    """List the rules, what cannot be applied, and the findings on which the rules are silent or differ.

    It exits with 0 whenever it can read the file, so a script should look at can_diagnose. For a file that is
    itself named paper, write ./paper.

    JSON keys: path, rules and runnable (counts), can_diagnose, problems, gaps (combinations with no class),
    conflicts (findings, classes with the winner first, rules).
    """
    report = checking.check(file)
    row = {
        "path": file,
        "rules": len(report.rules),
        "runnable": report.runnable,
        "can_diagnose": not report.faults,
        "problems": [*report.faults, *report.remarks],
        "gaps": [gap.case.names for gap in report.gaps],
        "conflicts": [_conflict_row(conflict) for conflict in report.conflicts],
    }
    show(as_json, row, _text(file, report))


@app.command()
def use(
    folder: ProjectFolder,
    file: Annotated[str, typer.Argument(metavar="FILE", help=_FILE)],
    off: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Switch this rule off; may be repeated.")
    ] = None,
    kind: Engine = DEFAULT_KIND,
    dry_run: DryRun = False,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Make a project's verdicts follow a knowledge base, and show what changes. It keeps a copy.

    JSON keys: as for `review rule`, with knowledge and rules (those that are on).
    """
    store = reasoner_of(kind).knowledge
    chosen = store.read(file, off or ())
    with opened(folder, read_only=dry_run, author=author) as project:
        try:
            now = store.load(project)
        except EvidiaError as error:
            if dry_run:
                raise
            tell(f"Nothing can be compared: {error}")
            number = change(project, kind=kind, knowledge=chosen, reason=reason, author=author).number
            row: dict[str, Any] = {"version": number}
            text = ending(number)
        else:
            row, text = carry_out(project, kind, importing(now, chosen), dry_run, reason, author)
    rules = [rule.name for rule in chosen.base.rules if rule.enabled]
    show(as_json, {"knowledge": chosen.name, "rules": rules, **row}, text)


def _conflict_row(conflict: Reasoning) -> dict[str, Any]:
    return {
        "findings": conflict.case.names,
        "classes": [outcome.name for outcome in conflict.concluded],
        "rules": [rule.name for rule in conflict.rules],
    }


def _text(file: str, report: Report) -> str:
    count = f"{len(report.rules)} rule{'' if len(report.rules) == 1 else 's'}"
    verdict = "It cannot be used as it is." if report.faults else "It can be used."
    of_all = f"of {len(report.table)} combinations"
    sections = {
        "Rules": [f"{rule.name}{'' if rule.enabled else ' (off)'}: {rule.swrl}" for rule in report.rules],
        "Problems that stop it": report.faults,
        "Problems that do not stop it": report.remarks,
        f"Gaps: no rule fires in {len(report.gaps)} {of_all}": [
            f"{' '.join(gap.case.names)} ({', '.join(finding.wording for finding in gap.case.findings)})"
            for gap in report.gaps
        ],
        f"Conflicts: the more severe conclusion wins in {len(report.conflicts)} {of_all}": [
            f"{' '.join(each.case.names)}: {' over '.join(outcome.wording for outcome in each.concluded)}"
            f" ({', '.join(rule.name for rule in each.rules)})"
            for each in report.conflicts
        ],
    }
    lines = [f"{file}: {count}, {report.runnable} runnable. {verdict}"]
    for title, items in sections.items():
        if items:
            lines += ["", title, *(f"  {item}" for item in items)]
    if report.table and not report.gaps:
        lines += ["", f"No gaps: a rule fires in each {of_all}."]
    return in_lines(lines, "")
