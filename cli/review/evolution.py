"""`evidia review set`, `parameters`, `history`, `revert`, `propose`, `apply` and `reject`."""

from typing import Annotated

from typer import Argument

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, show, tell
from cli.review.changes import Engine, Reason, effect_row, read_replay_set, show_version
from engine.project.entries import Kind
from engine.reasoning.tuning import figure, parse, tunable_parameters, tuned
from engine.review.proposal import Proposal, SetValue
from engine.terminal import in_lines
from engine.workflows.core import versions
from engine.workflows.core.replay import Preview
from engine.workflows.core.service import model_under, reasoner_of
from engine.workflows.core.versions import DEFAULT_KIND
from engine.workflows.evolution import advice, changes


def set_(
    folder: ProjectFolder,
    values: Annotated[list[str], Argument(metavar="NAME=VALUE...", help="kr, a, w1…, m1…, y1… or limit1….")],
    kind: Engine = DEFAULT_KIND,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Set parameters of the verdicts, as in `kr=0.8 a=0.85`. `m1=measured` takes a set value back."""
    with opened(folder, author=author) as project:
        before, schema = versions.version(project), reasoner_of(kind).knowledge.load(project).base.schema
        after = changes.set_values(project, kind, parse(schema, values), reason, author)
        if after.number == before.number:
            tell(f"Those values are in force already, so version {after.number} stays.")
        show_version(as_json, project, after, kind)


def parameters(folder: ProjectFolder, kind: Engine = DEFAULT_KIND, as_json: JsonFlag = False) -> None:
    """List each parameter: the value in force beside the measured or default one."""
    reasoner = reasoner_of(kind)
    with opened(folder, read_only=True) as project:
        setup = versions.version(project).setup
        knowledge = reasoner.knowledge.load(project, setup)
        measured = reasoner.measured(knowledge, model_under(project, kind, setup))
    schema, tuning = knowledge.base.schema, setup.tuning_of(kind)
    for each in tunable_parameters(schema):
        value, own, is_set = (
            each.read(tuned(measured, schema, tuning)),
            each.read(measured),
            each.key in tuning,
        )
        row = {"name": each.name, "meaning": each.wording, "value": value, "set": is_set, each.source: own}
        beside = f"set; {each.source} {figure(own)}" if is_set else each.source
        show(as_json, row, f"{each.name:<3} {figure(value):<6} {each.wording} ({beside})")


def history(folder: ProjectFolder, kind: Engine = DEFAULT_KIND, as_json: JsonFlag = False) -> None:
    """List the versions of the parameters, the knowledge bases and the models, oldest first."""
    with opened(folder, read_only=True) as project:
        for each in versions.history(project):
            show_version(as_json, project, each, kind)


def revert(
    folder: ProjectFolder,
    version: Annotated[int, Argument(metavar="VERSION", help="A number from `history`.")],
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Bring back an earlier version's parameters, knowledge bases and models, as a new version."""
    with opened(folder, author=author) as project:
        show_version(as_json, project, changes.revert(project, version, reason, author))


def propose(folder: ProjectFolder, kind: Engine = DEFAULT_KIND, as_json: JsonFlag = False) -> None:
    """List the changes that the experts' verdicts speak for. Nothing is changed."""
    with opened(folder, read_only=True) as project:
        replay_set = read_replay_set(project, kind)
        found = advice.advise(project, replay_set)
    for each in found.proposals:
        _show_proposal(as_json, each, advice.preview_of(replay_set, each) if each.is_applicable else None)
    if not (found.proposals or found.notes):
        tell("The verdicts speak for no change.")
    for note in (*replay_set.notes, *found.notes):
        tell(note)
    if found.rejected:
        tell(f"Rejected until the evidence changes: {', '.join(each.key for each in found.rejected)}.")


def apply(
    folder: ProjectFolder,
    ids: Annotated[
        list[str] | None, Argument(metavar="[ID[=VALUE]]...", help="From `propose`. Default: the safe ones.")
    ] = None,
    kind: Engine = DEFAULT_KIND,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Accept proposals, as one version. `kr=0.82` accepts one with another value.

    One that may miss more of what is abnormal is accepted only if it is named.
    """
    with opened(folder, author=author) as project:
        replay_set = read_replay_set(project, kind)
        found = advice.advise(project, replay_set)
        if ids:
            chosen, held_back = advice.named(replay_set, found, ids), dict[str, str]()
        else:
            applicable = [each for each in found.proposals if each.is_applicable]
            chosen, held_back = advice.without_risk(replay_set, applicable)
        if chosen:
            made = advice.accept(project, replay_set, chosen, reason, author)
            risk = advice.preview_of(replay_set, *chosen).risk
            show_version(as_json, project, made, kind, held_back=list(held_back), risk=risk)
            if risk:
                tell(f"{risk} `evidia review revert PROJECT {replay_set.version.number}` takes it back.")
        elif held_back:
            tell("Nothing was applied.")
        else:
            by_hand = ["Those of `propose` ask you to check a rule or to retrain."] if found.proposals else []
            tell(" ".join(["There is no proposal to apply.", *by_hand, *found.notes]))
    for key, risk in held_back.items():
        tell(f"Held back: {key}. {risk}")
    if held_back:
        command = f"evidia review apply PROJECT {next(iter(held_back))}{_option(kind)}"
        tell(f"To accept one all the same, name it: `{command}`.")


def reject(
    folder: ProjectFolder,
    ids: Annotated[list[str], Argument(metavar="ID...", help="From `propose`.")],
    kind: Engine = DEFAULT_KIND,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Put proposals away until their evidence changes."""
    with opened(folder, author=author) as project:
        replay_set = read_replay_set(project, kind)
        chosen = advice.named(replay_set, advice.advise(project, replay_set), ids)
        advice.reject(project, kind, chosen)
    for each in chosen:
        show(as_json, {"id": each.key, "proposal": each.title}, f"Rejected: {each.title}")


def _option(kind: Kind) -> str:
    return "" if kind is DEFAULT_KIND else f" --kind {kind}"


def _show_proposal(as_json: bool, proposal: Proposal, preview: Preview | None) -> None:
    effect, risk = (preview.effect, preview.risk) if preview else (None, None)
    row = {
        "id": proposal.key,
        "proposal": proposal.title,
        "evidence": proposal.evidence,
        "applicable": proposal.is_applicable,
        "effect": effect_row(effect),
        "risk": risk,
        "value": proposal.action.value if isinstance(proposal.action, SetValue) else None,
    }
    lines = [f"[{proposal.key}] {proposal.sentence}", *filter(None, [effect.text if effect else None, risk])]
    show(as_json, row, in_lines(lines))
