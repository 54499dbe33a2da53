"""`evidia cells`: cervical cells."""

from typing import TYPE_CHECKING, Annotated

import typer

from cli.output import JsonFlag, show, tell

if TYPE_CHECKING:
    from ontology.knowledge import Reasoning
    from ontology.schema import Schema

app = typer.Typer(help="Reason about cervical cells.", no_args_is_help=True)


@app.command()
def reason(
    findings: Annotated[
        list[str] | None,
        typer.Argument(metavar="FINDING...", help="One for each feature, such as: c_s nc_l nu_l h_s."),
    ] = None,
    knowledge: Annotated[
        str, typer.Option(metavar="paper|FILE", help="The knowledge base: `default`, `paper` or an OWL file.")
    ] = "default",
    as_json: JsonFlag = False,
) -> None:
    """Show what the rules conclude from a cell's findings, and why."""
    from ontology.knowledge import load

    base = load(knowledge)
    reasoning = base.reason(findings or ())
    for omission in base.omissions:
        tell(f"{knowledge}: {omission}")
    row = {
        "findings": reasoning.case.names,
        "rr": reasoning.outcome.name if reasoning.outcome else None,
        "rules": [rule.name for rule in reasoning.rules],
    }
    show(as_json, row, _text(reasoning, base.schema))


def _text(reasoning: "Reasoning", schema: "Schema") -> str:
    case, outcome = reasoning.case, reasoning.outcome
    findings = f"Findings: {', '.join(finding.wording for finding in case.findings)}."
    if outcome is None:
        elsewhere = case.kind != schema.subject
        scope = (
            f" The rules are written for “{schema.subject.wording}”, not “{case.kind.wording}”." * elsewhere
        )
        return f"No rule fires, so the rules give no opinion.{scope}\n{findings}"
    covers = f" (stands for {', '.join(outcome.covers)})" if outcome.covers else ""
    lines = [f"{outcome.name}: {outcome.wording}{covers}", findings, "", "Why"]
    lines += [f"  {step.sentence}" for step in reasoning.steps]
    if milder := reasoning.concluded[1:]:
        lines.append(
            f"  The most severe wins: {outcome.name} over {', '.join(each.name for each in milder)}."
        )
    if notes := [f"  {rule.name}: {rule.comment}" for rule in reasoning.rules if rule.comment]:
        lines += ["", "The rules", *notes]
    return "\n".join(lines)
