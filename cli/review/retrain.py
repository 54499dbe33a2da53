"""`evidia review classes`, `retrain` and `promote`."""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from cli.options import Author, ProjectFolder, opened
from cli.output import JsonFlag, running, show, tell
from cli.review.changes import Reason, show_version
from engine.errors import EvidiaError, explain
from engine.jobs import Job
from engine.project.entries import Kind
from engine.project.project import Project
from engine.terminal import in_lines
from engine.words import counted
from engine.workflows.core.own_classes import remove_class, set_trains
from engine.workflows.core.retraining import Target
from engine.workflows.core.service import entries_of
from engine.workflows.retraining import candidates, jobs
from engine.workflows.retraining.candidates import Candidate, keep
from engine.workflows.retraining.classes import class_rows, refine, usual_labels
from engine.workflows.retraining.jobs import ClassifierStatus, standing, standings
from engine.workflows.retraining.material import retrainable_kinds, retrainer_of, target_named

Classifier = Annotated[
    str | None, Argument(metavar="[CLASSIFIER]", help="tissue, records, cells, or a cell's sub-feature.")
]


def classes(
    folder: ProjectFolder,
    kind: Annotated[Kind | None, Option(help="Default: the only one of tissue and cells there is.")] = None,
    add: Annotated[
        list[str] | None, Option(metavar="'CLASS: NAMES'", help="Add within a class: 'benign: normal'.")
    ] = None,
    split: Annotated[
        list[str] | None, Option(metavar="'CLASS: NAMES'", help="Split one: 'malignant: in situ, invasive'.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="Its verdicts count for its class.")
    ] = None,
    leave_out: Annotated[list[str] | None, Option(metavar="NAME", help="Do not learn from it.")] = None,
    train: Annotated[list[str] | None, Option(metavar="NAME", help="Learn from it again.")] = None,
    author: Author = "",
    as_json: JsonFlag = False,
) -> None:
    """List the classes, add or split one, and choose which of them train.

    JSON keys: kind, label, own, split, verdicts, trains, learned.
    """
    with opened(folder, read_only=not any((add, split, remove, leave_out, train)), author=author) as project:
        kind = kind or _only_kind(project)
        for texts, whole in ((add, False), (split, True)):
            for parent, colon, names in (text.partition(":") for text in texts or ()):
                if not colon:
                    raise EvidiaError(f"Say which class “{parent[:60]}” lies within, as in “benign: normal”.")
                refine(project, kind, parent, names, split=whole)
        for name in remove or ():
            remove_class(project, kind, name)
        for texts, trains in ((leave_out, False), (train, True)):
            for name in texts or ():
                set_trains(project, kind, usual_labels(project, kind), name, trains)
        for each in class_rows(project, kind):
            words = (
                counted(each.verdicts, "verdict"),
                each.state,
                "" if each.trains else "left out of training",
            )
            show(as_json, {"kind": kind, **asdict(each)}, f"{each.label} ({'; '.join(filter(None, words))})")


def _only_kind(project: Project) -> Kind:
    held = (kind for kind in retrainable_kinds() if entries_of(project, kind))
    kinds = [kind for kind in held if retrainer_of(kind).takes_classes]
    if len(kinds) != 1:
        raise EvidiaError(f"{project.name}: say whose classes are meant, with --kind tissue or --kind cells.")
    return kinds[0]


def retrain(
    folder: ProjectFolder,
    classifier: Classifier = None,
    only_list: Annotated[
        bool, Option("--list", help="Only show each classifier's verdicts and waiting candidate.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Retrain a classifier from the verdicts, and compare the candidate with the active model.

    With no CLASSIFIER, each engine that has enough verdicts is retrained. Nothing changes until `promote`.

    JSON keys: classifier, model, step (review, retrain, decide or done), verdicts (by class), comparable,
    obstacle, notes, candidate. candidate is null, or has model, parent, made, counts, comparison, changes,
    ok, warnings, notes and outdated.

    comparison is null, or has routine (the weighted figures), only_hard, subclasses, and the unweighted
    classes, split, n, groups, abnormal, gain, mended, broken, active and candidate. The last two have
    accuracy, balanced_accuracy, auc, sensitivity, specificity and for_review (each value, low and high, or
    null), and missed, missed_unflagged, false_alarms, wrong_unflagged and confusion.
    """
    failed = False
    with opened(folder, read_only=only_list) as project:
        found = _standings(project, classifier)
        if not only_list:
            found = [each for each in found if classifier or each.target.part is None]
            found = [each for each in found if not each.obstacle] or found
        for each in found:
            if not only_list:
                try:
                    with running() as job:
                        keep(project, jobs.retrain(job, project.folder, each.target))
                        each = jobs.standing(job, project, each.target)
                except EvidiaError as error:
                    tell(f"{project.name}: {explain(error)}")
                    failed = True
                    continue
            _show(as_json, each)
    if failed:
        raise typer.Exit(1)


def promote(
    folder: ProjectFolder,
    classifier: Classifier = None,
    reason: Reason = "",
    author: Author = "",
    force: Annotated[bool, Option("--force", help="Promote it in spite of its warnings.")] = False,
    drop: Annotated[bool, Option("--discard", help="Delete the candidate instead.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Make a retrained candidate the active model, as a new version that `revert` can take back.

    JSON keys: as for `history`; with --discard, classifier and discarded.
    """
    with opened(folder, author=author) as project:
        target = _waiting(project, classifier)
        if drop:
            if not candidates.decline(project, target):
                raise EvidiaError(f"{project.name} has no candidate for {target.name}.")
            show(as_json, {"classifier": target.name, "discarded": True}, "The candidate was discarded.")
            return
        candidate = candidates.waiting(project, target)
        if candidate and candidate.warnings() and not force:
            raise EvidiaError(f"{project.name}: {' '.join(candidate.warnings())} --force promotes it anyway.")
        show_version(as_json, project, candidates.promote(project, target, reason, author))
    tell("`evidia project analyse` gives the project's files the new model's results.")


def _standings(project: Project, classifier: str | None) -> list[ClassifierStatus]:
    if classifier is not None:
        return [standing(Job(), project, target_named(project, classifier))]
    if found := standings(Job(), project):
        return found
    raise EvidiaError(f"{project.name} holds no image or table, so it has no verdict to learn from.")


def _waiting(project: Project, classifier: str | None) -> Target:
    if classifier is not None:
        return target_named(project, classifier)
    targets = [each.target for each in _standings(project, None) if each.candidate]
    if not targets:
        raise EvidiaError(f"{project.name} has no candidate. `evidia review retrain` makes one.")
    if len(targets) > 1:
        raise EvidiaError(
            f"{project.name} has several candidates. Name one: {', '.join(t.name for t in targets)}."
        )
    return targets[0]


def _show(as_json: bool, each: ClassifierStatus) -> None:
    candidate = each.candidate
    row = {
        "classifier": each.target.name,
        "model": each.model,
        "verdicts": each.counts,
        "comparable": each.comparable,
        "obstacle": each.obstacle,
        "notes": each.notes,
        "step": each.step,
        "candidate": candidate and candidate.as_row() | {"outdated": each.outdated is not None},
    }
    lines = [f"{each.target.name}: {each.title}, {each.material_words}"]
    lines += [each.obstacle] if each.obstacle else []
    lines += [*_described(candidate), *each.reservations] if candidate else each.notes
    show(as_json, row, in_lines(lines))


def _described(candidate: Candidate) -> list[str]:
    lines = [f"Candidate: {candidate.name}"]
    if comparison := candidate.comparison:
        lines.append(f"{comparison.headline()}.")
        lines += [*comparison.routine.lines(), comparison.routine.method()] if comparison.routine else []
        lines.append(comparison.sentence())
        table = [("", "Active", "Candidate"), *((row.name, *row.texts) for row in comparison.rows())]
        lines += [f"{name:<25}{active:<20}{new}" for name, active, new in table]
        lines += filter(None, (comparison.method(), comparison.subclass_sentence(), candidate.standing))
    return [
        *lines,
        *candidate.changes,
        *candidate.notes,
        *(f"WARNING: {warning}" for warning in candidate.warnings()),
    ]
