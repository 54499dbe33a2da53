"""The commands of `evidia review` for parameters, versions and proposals."""

import math
from typing import Annotated

from typer import Argument, Option

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, show, tell
from cli.review.changes import Engine, Reason, effect_row, read_replay_set, show_version
from engine.project.entries import Kind
from engine.reasoning.tuning import ACCURACY, KR, figure, limit_parameters, parse, tunable_parameters, tuned
from engine.review.limits import histogram
from engine.review.proposal import Proposal
from engine.terminal import in_lines
from engine.workflows.core import versions
from engine.workflows.core.service import model_under, reasoner_of, reasoners
from engine.workflows.core.versions import DEFAULT_KIND
from engine.workflows.evolution import advice, changes, undoing

_BARS = " ▁▂▃▄▅▆▇█"


def set_(
    folder: ProjectFolder,
    values: Annotated[
        list[str], Argument(metavar="NAME=VALUE...", help="limit1…, kr:RULE, kr, a, acc, w1…, m1… or y1….")
    ],
    kind: Engine = DEFAULT_KIND,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Set parameters of the verdicts, as in `kr=0.8 a=0.85`. `m1=measured` takes a set value back.

    JSON keys: as for `history`.
    """
    with opened(folder, author=author) as project:
        before, schema = versions.version(project), reasoner_of(kind).knowledge.load(project).base.schema
        after = changes.set_values(project, kind, parse(schema, values), reason, author)
        if after.number == before.number:
            tell(f"Those values are in force already, so version {after.number} stays.")
        show_version(as_json, project, after, kind)


def parameters(folder: ProjectFolder, kind: Engine = DEFAULT_KIND, as_json: JsonFlag = False) -> None:
    """List each parameter: the value in force beside the measured or default one.

    Acc and a rule's own Kr are listed once they are set. `rules` gives every rule's Kr.

    JSON keys: name, meaning, value, set, and measured or default.
    """
    reasoner = reasoner_of(kind)
    with opened(folder, read_only=True) as project:
        setup = versions.version(project).setup
        knowledge = reasoner.knowledge.load(project, setup)
        measured = reasoner.measured(knowledge, model_under(project, kind, setup))
    schema, tuning = knowledge.base.schema, setup.tuning_of(kind)
    for each in tunable_parameters(schema):
        if (each.rule or each.letter == ACCURACY) and each.key not in tuning:
            continue
        value, own, is_set = (
            each.read(tuned(measured, schema, tuning)),
            each.read(tuned(measured, schema, {KR: tuning[KR]}) if each.rule and KR in tuning else measured),
            each.key in tuning,
        )
        row = {"name": each.name, "meaning": each.wording, "value": value, "set": is_set, each.source: own}
        beside = f"set; {each.source} {figure(own)}" if is_set else each.source
        show(as_json, row, f"{each.name:<10} {figure(value):<6} {each.wording} ({beside})")


def limits(folder: ProjectFolder, kind: Engine = DEFAULT_KIND, as_json: JsonFlag = False) -> None:
    """Show each finding's limit on a histogram of the project's measurements and verdicts.

    JSON keys: name, meaning, value, edges, cells or tiles (in each bar), experts (the same by class),
    unassessed.
    """
    with opened(folder, read_only=True) as project:
        replay_set = read_replay_set(project, kind)
    opinions, schema = replay_set.opinions, replay_set.knowledge.base.schema
    if not limit_parameters(schema):
        tell(
            f"No finding of the knowledge base {replay_set.knowledge.name} is a measurement against a limit."
        )
    for each in limit_parameters(schema):
        bars, limit = histogram(opinions, replay_set.answers, each), opinions.limits[each.at] or 0
        verdicts = dict(zip((one.name for one in schema.outcomes), bars.verdicts.tolist(), strict=True))
        row = {"name": each.name, "meaning": each.wording, "value": limit, "edges": bars.edges.tolist()}
        row |= {kind.nouns: bars.items.tolist(), "experts": verdicts, "unassessed": bars.unassessed}
        low, high, cut = bars.edges[0], bars.edges[-1], int(abs(bars.edges - limit).argmin())
        lines = [f"{each.name}: the {each.wording} is {limit:g}. The bars run from {low:.3g} to {high:.3g}."]
        named = [(f"All {kind.nouns}", bars.items.tolist())]
        named += [(one.wording, verdicts[one.name]) for one in schema.outcomes if any(verdicts[one.name])]
        for name, counts in named:
            heights = "".join(_BARS[math.ceil(8 * count / max(*counts, 1))] for count in counts)
            lines.append(f"{heights[:cut]}|{heights[cut:]} {name} ({sum(counts):,})")
        show(as_json, row, in_lines(lines))


def history(folder: ProjectFolder, kind: Engine = DEFAULT_KIND, as_json: JsonFlag = False) -> None:
    """List the versions of the parameters, the knowledge bases and the models, oldest first.

    JSON keys: version, author, change, time, reason, effect, set, knowledge, models. effect is null, or has
    on, figure, and accuracy, called_normal and missed as pairs of before and after.
    """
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
    """Bring back an earlier version's parameters, knowledge bases and models, as a new version.

    JSON keys: as for `history`.
    """
    with opened(folder, author=author) as project:
        show_version(as_json, project, changes.revert(project, version, reason, author))


def undo(
    folder: ProjectFolder,
    version: Annotated[int, Argument(metavar="VERSION", help="A number from `history`.")],
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="A parameter, a rule or `model`. Default: all.")
    ] = None,
    kind: Annotated[Kind | None, Option(case_sensitive=False, help="Only this engine's changes.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the changes, and undo none.")] = False,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Undo what one version changed, or a part of that. All that was changed since stays.

    JSON keys: as for `history`; with --dry-run, name, kind, change, superseded.
    """
    with opened(folder, read_only=dry_run, author=author) as project:
        steps = undoing.named(project, version, names or (), kind)
        if not dry_run:
            made = undoing.undo(project, version, steps, reason, author)
            show_version(
                as_json, project, made, next(iter(reasoners(each.kind for each in steps)), DEFAULT_KIND)
            )
            return
    for each in steps:
        row = {"name": each.name, "kind": each.kind, "change": each.words, "superseded": each.superseded}
        show(as_json, row, f"[{each.name}] {each.words}{' (changed again since)' if each.superseded else ''}")


def propose(folder: ProjectFolder, kind: Engine = DEFAULT_KIND, as_json: JsonFlag = False) -> None:
    """List the changes that the experts' verdicts speak for. Nothing is changed.

    JSON keys: id, proposal, evidence, applicable, recommended, value, and of it alone effect (as for
    `history`), risk (a sentence or null) and held_out.

    held_out is null, or has n, patients, group, representative, and missed, false_alarms, review and error:
    each with before, after and difference (value, low, high), and the unweighted counts and of.
    """
    with opened(folder, read_only=True) as project:
        replay_set = read_replay_set(project, kind)
        found = advice.advise(project, replay_set)
    chosen = advice.choose(replay_set, found)[0]
    for each in found.proposals:
        assessed = advice.assess(replay_set, found, [each]) if each.is_applicable else None
        _show_proposal(as_json, each, assessed, each in chosen)
    if tradeoff := found.judge(chosen):
        together = f"`evidia review apply` accepts {', '.join(each.key for each in chosen)}. Together:"
        tell(in_lines([together, *tradeoff.lines(), tradeoff.method()]))
    elif found.held_out and found.applicable:
        tell(f"None is recommended: they bring no safe, clear gain on held-out {replay_set.answers.group}s.")
    if not (found.proposals or found.notes):
        tell("The verdicts support no change.")
    for note in (*replay_set.notes, *found.notes):
        tell(note)
    if found.rejected:
        tell(f"Rejected until the evidence changes: {', '.join(each.key for each in found.rejected)}.")


def apply(
    folder: ProjectFolder,
    ids: Annotated[
        list[str] | None,
        Argument(metavar="[ID[=VALUE]]...", help="From `propose`. Default: the recommended ones."),
    ] = None,
    kind: Engine = DEFAULT_KIND,
    reason: Reason = "",
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """Accept proposals, as one version. `kr=0.82` accepts one with another value.

    One that may miss more disease, or brings no gain on held-out patients, is accepted only if it is named.

    JSON keys: as for `history`, with held_back (a list of ids), and risk and held_out as for `propose`. If
    all are held back, it prints no row and exits with 0.
    """
    with opened(folder, author=author) as project:
        replay_set = read_replay_set(project, kind)
        found = advice.advise(project, replay_set)
        if ids:
            chosen, held_back = advice.named(replay_set, found, ids), dict[str, str]()
        else:
            chosen, held_back = advice.choose(replay_set, found)
        if chosen:
            assessed = advice.assess(replay_set, found, chosen)
            risk, tradeoff = assessed.risk, assessed.tradeoff
            made = advice.accept(project, replay_set, chosen, reason, author, tradeoff)
            held_out = tradeoff and tradeoff.model_dump(mode="json")
            show_version(
                as_json, project, made, kind, held_back=list(held_back), risk=risk, held_out=held_out
            )
            if tradeoff:
                tell(in_lines([tradeoff.method(), *tradeoff.lines()]))
            if risk:
                tell(f"{risk} `evidia review revert PROJECT {replay_set.version.number}` takes it back.")
        elif held_back:
            tell("Nothing was applied.")
        else:
            by_hand = (
                ["The proposals ask you to check a rule or to retrain, which `apply` cannot do."]
                if found.proposals
                else []
            )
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
    """Put proposals away until their evidence changes.

    JSON keys: id, proposal.
    """
    with opened(folder, author=author) as project:
        replay_set = read_replay_set(project, kind)
        chosen = advice.named(replay_set, advice.advise(project, replay_set), ids)
        advice.reject(project, kind, chosen)
    for each in chosen:
        show(as_json, {"id": each.key, "proposal": each.title}, f"Rejected: {each.title}")


def _option(kind: Kind) -> str:
    return "" if kind is DEFAULT_KIND else f" --kind {kind}"


def _show_proposal(
    as_json: bool, proposal: Proposal, assessed: advice.Assessment | None, recommended: bool
) -> None:
    effect, risk = (assessed.preview.effect, assessed.risk) if assessed else (None, None)
    tradeoff = assessed.tradeoff if assessed else None
    row = {
        "id": proposal.key,
        "proposal": proposal.title,
        "evidence": proposal.evidence,
        "applicable": proposal.is_applicable,
        "recommended": recommended,
        "effect": effect_row(effect),
        "held_out": tradeoff and tradeoff.model_dump(mode="json"),
        "risk": risk,
        "value": proposal.value,
    }
    alone = (
        f"Alone, on held-out {tradeoff.group}s: {tradeoff.summary()}"
        if tradeoff
        else effect.text
        if effect
        else None
    )
    show(as_json, row, in_lines([f"[{proposal.key}] {proposal.sentence}", *filter(None, [alone, risk])]))
