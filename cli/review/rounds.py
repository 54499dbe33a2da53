"""`evidia review list`, `start`, `rounds` and `agreement`."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from cli.options import ProjectFolder, opened
from cli.output import JsonFlag, ReplaceFlag, running, show, tell
from engine.errors import EvidiaError
from engine.outputs import guarded
from engine.project.entries import Kind
from engine.project.project import Project
from engine.project.rounds import Queue, State
from engine.review.agreement import agreements
from engine.terminal import in_lines
from engine.words import counted
from engine.workflows.core.service import Line
from engine.workflows.review import listing, rounds
from engine.workflows.review.listing import check_target, is_blank_sheet, write_lines
from engine.workflows.review.summary import summarise

KindOption = Annotated[
    Kind | None,
    Option("--kind", case_sensitive=False, help="Only this kind."),
]
OutOption = Annotated[Path | None, Option(metavar="TABLE", help="Write a .csv or .xlsx that `import` reads.")]
Reviewer = Annotated[str, Option(metavar="NAME", help="Who is reviewing.")]
_Queue = Annotated[
    Literal["teach", "case", "flagged", "second"],
    Option(
        case_sensitive=False,
        help="What would teach most; one case in order; what others flagged; or what others reviewed.",
    ),
]
_Case = Annotated[str | None, Option(metavar="ACCESSION", help="Only this case.")]
_KeepBack = Annotated[
    bool,
    Option("--keep-back", help="Leave every third patient unreviewed, for `validate`. It takes 30 patients."),
]
_Size = Annotated[int, Option(metavar="N", help="At most this many items of a kind.")]


def list_queue(
    folder: ProjectFolder,
    kind: KindOption = None,
    queue: _Queue = "teach",
    case: _Case = None,
    size: _Size = 50,
    reviewer: Annotated[str | None, Option(metavar="NAME", help="As it would be for this reviewer.")] = None,
    seed: int = 0,
    number: Annotated[int | None, Option("--round", help="Instead, what this round still waits for.")] = None,
    out: OutOption = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """List what to review next, in the queue's order. It changes nothing.

    In JSON, an item is kind and image, with x and y, a tile's width and height, or row, id and row_mark.
    Beside it stand status, label, model, notes, reason, chance, flag, choices and round.

    model is what the model said: label, status, probabilities, model, model_id, version, confirmed (the
    verdict that confirming gives), sure, basis, and where rules apply rc, arc, rr, arr and findings.
    """
    with opened(folder, read_only=True) as project, guarded_sheet(project, out, replace), running() as job:
        if number is not None:
            review_round = project.rounds.get(number)
            waiting = [slot for slot in review_round.slots if slot.state is State.WAITING]
            lines = list(listing.queue_lines(project, waiting, review_round.blind, number))
        else:
            name, lines = project.reviewers.spelled(reviewer) if reviewer else "", []
            case_id = _case(project, case, queue)
            for each in kinds_of(project, kind):
                try:
                    slots = rounds.queued(
                        job, project, name, each, Queue(queue), size, case_id=case_id, seed=seed
                    )
                    lines += listing.queue_lines(project, slots)
                except rounds.NothingToReview as cause:
                    tell(str(cause))
        put_out(project, lines, out, listing.QUEUE_COLUMNS, as_json)


def start(
    folder: ProjectFolder,
    reviewer: Reviewer,
    kind: KindOption = None,
    queue: _Queue = "teach",
    case: _Case = None,
    size: _Size = 50,
    blind: Annotated[bool, Option("--blind", help="Hide the model's answers.")] = False,
    keep_back: _KeepBack = False,
    seed: Annotated[int | None, Option(help="Default: another draw each time.")] = None,
    out: OutOption = None,
    replace: ReplaceFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Start a round, and list its items. Answer them with `give` or `import`, or in the window.

    JSON keys: as for `list`; in a blind round, only the item's, choices and round.
    """
    with opened(folder) as project, guarded_sheet(project, out, replace), running() as job:
        first, *others = kinds_of(project, kind)
        if others:
            raise EvidiaError(f"{folder}: a round is of one kind. Give --kind {'|'.join([first, *others])}.")
        case_id = _case(project, case, queue)
        name, teaching = project.reviewers.spelled(reviewer), None
        if keep_back and queue == "teach":
            teaching = rounds.teaching_of(job, project, name, first, case_id=case_id, keep_back=True)
        review_round = rounds.start_round(
            job,
            project,
            name,
            first,
            Queue(queue),
            size,
            blind=blind,
            case_id=case_id,
            seed=seed,
            teaching=teaching,
        )
        tell(f"Round {review_round.id} has started.")
        lines = list(listing.queue_lines(project, review_round.slots, blind, review_round.id))
        put_out(project, lines, out, listing.QUEUE_COLUMNS, as_json)


def next_items(
    folder: ProjectFolder,
    number: Annotated[int, Argument(metavar="ROUND")],
    size: Annotated[int, Option(metavar="N", min=1, help="List this many.")] = 5,
    keep_back: _KeepBack = False,
    as_json: JsonFlag = False,
) -> None:
    """Choose the rest of a `teach` round again by its verdicts so far, and list its next items.

    JSON keys: as for `start`.
    """
    with opened(folder) as project, running() as job:
        found = rounds.choose_again(job, project, number, keep_back)
        waiting = [slot for slot in found.slots if slot.state is State.WAITING][:size]
        put_out(project, listing.queue_lines(project, waiting, found.blind, number), None, (), as_json)


def list_rounds(
    folder: ProjectFolder,
    end: Annotated[int | None, Option(metavar="ROUND", help="End this round, and show only it.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Summarise each round, the oldest first.

    JSON keys: round, reviewer, kind, queue, blind, started, ended, items, answered, confirmed, corrected,
    skipped, flagged, waiting, missed, missed_ok, random_right, random_n, random_learned, changed, unassessed.
    """
    with opened(folder, read_only=end is None) as project:
        found = project.rounds.all()[::-1] if end is None else [project.rounds.end(end)]
        if not found:
            tell("There has been no round yet. `evidia review start` starts one.")
        for review_round in found:
            summary = summarise(project, review_round.id)
            row: dict[str, Any] = {"round": review_round.id, "items": len(review_round.slots)}
            row |= {name: getattr(review_round, name) for name in ("reviewer", "kind", "queue", "blind")}
            row |= {
                "started": review_round.started.isoformat(),
                "ended": review_round.ended and review_round.ended.isoformat(),
            }
            counts = "answered confirmed corrected skipped flagged waiting missed random_right random_n"
            counts += " missed_ok changed random_learned unassessed"
            row |= {name: getattr(summary, name) for name in counts.split()}
            state = (
                "ended"
                if review_round.ended
                else "paused"
                if review_round.count(State.WAITING)
                else "nothing waits"
            )
            head = f"Round {review_round.id} [{state}]"
            show(as_json, row, in_lines([head, *summary.sentences]))


def agreement(folder: ProjectFolder, kind: KindOption = None, as_json: JsonFlag = False) -> None:
    """Show how far each pair of reviewers agrees, with Cohen's kappa.

    JSON keys: kind, reviewers, n, agreed, kappa, interval.
    """
    with opened(folder, read_only=True) as project:
        kinds = [kind] if kind else list(Kind)
        pairs = [
            (each, pair) for each in kinds for pair in agreements(project.verdicts.all(each, ended=True))
        ]
    if not pairs:
        tell("No item has verdicts from two reviewers. `start --queue second` gives a second reading.")
    for each, pair in pairs:
        row = {"kind": each, "reviewers": [pair.first, pair.second], "n": pair.n, "agreed": pair.agreed}
        show(
            as_json,
            row | {"kappa": pair.kappa, "interval": pair.interval},
            f"{each.title()}: {pair.sentence}",
        )


def put_out(
    project: Project, lines: Iterable[Line], out: Path | None, columns: Sequence[str], as_json: bool
) -> None:
    lines = list(lines)
    if out:
        write_lines(project, out, lines, columns)
        tell(f"Wrote {counted(len(lines), 'row')} to {out}.")
    for line in lines if as_json or not out else ():
        show(as_json, line.row, line.text)


def guarded_sheet(project: Project, out: Path | None, replace: bool) -> AbstractContextManager[None]:
    """Guard the sheet before a round starts. Only one that nobody has filled in is replaced unasked."""
    if out:
        check_target(project, out)
    return guarded([out], replace, f"review queue {project.folder}", recognised=is_blank_sheet)


def kinds_of(project: Project, kind: Kind | None) -> list[Kind]:
    held = {entry.kind for entry in project.images.all()}
    if not held:
        raise EvidiaError(
            f"{project.folder}: it holds nothing to review. Add files with `evidia project add`."
        )
    return [kind] if kind else [each for each in Kind if each in held]


def _case(project: Project, accession: str | None, queue: str) -> int | None:
    if accession is None:
        if queue == "case":
            raise EvidiaError("Name the case to review with --case. `evidia project case` lists them.")
        return None
    if (found := project.cases.find(accession)) is None:
        raise EvidiaError(
            f"{project.folder}: it has no case “{accession}”. `evidia project case` lists them."
        )
    return found.id
