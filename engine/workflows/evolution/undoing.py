"""Undoing what one version changed, or a part of that, and keeping all that was changed since."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from engine.errors import EvidiaError
from engine.learning.model_folder import ModelFolder
from engine.project.entries import Kind
from engine.project.project import Project
from engine.reasoning.knowledge import Knowledge
from engine.reasoning.tuning import WEIGHT, differences, trust_parameter, tunable_parameters
from engine.review.rules import edits
from engine.words import listed
from engine.workflows.core.replay import Preview, ReplaySet
from engine.workflows.core.service import model_under, reasoner_of, reasoners, service_of
from engine.workflows.core.versions import Setup, Version, naming_engine, version
from engine.workflows.evolution.changes import Revision, change
from ontology.editing import Draft, drafts, edit
from ontology.form import exceptions_of, form_of, sentence, with_exceptions
from ontology.reader import parse_document


@dataclass(frozen=True)
class Step:
    """One of a version's changes, which can be undone alone."""

    name: str  # As it is typed: a parameter's or a rule's, "weights", "knowledge", "model" or "field".
    subject: str  # As it is read: "the threshold of reliability".
    what: Literal["value", "rule", "knowledge", "model", "field"]
    kind: Kind
    words: str
    keys: tuple[str, ...]  # Of the set values that go back with it.
    superseded: bool  # A later version has changed or undone it.


def steps_of(project: Project, number: int) -> list[Step]:
    new, now = version(project, number).setup, version(project).setup
    old = version(project, max(number - 1, 1)).setup
    steps = [step for kind in reasoners() for step in _reasoning_steps(project, kind, old, new, now)]
    for kind in Kind:
        if (model := new.models.get(kind)) != old.models.get(kind):
            words = f"Use {model.name if model else kind.default_model} for {kind}"
            late = now.models.get(kind) != model
            steps.append(Step("model", f"the {kind} model", "model", kind, words, (), late))
    if new.fields != old.fields:
        subject, late = "the field of view", now.fields != new.fields
        steps.append(Step("field", subject, "field", Kind.TISSUE, f"Set {subject}", (), late))
    return steps


def named(project: Project, number: int, names: Collection[str], kind: Kind | None = None) -> list[Step]:
    """A version's steps by name or, with no name, all of them."""
    steps = [each for each in steps_of(project, number) if kind in (None, each.kind)]
    if not steps:
        raise EvidiaError(f"Version {number} changed nothing{f' for {kind}' if kind else ''} to undo.")
    wanted, known = {name.casefold() for name in names}, {each.name.casefold() for each in steps}
    if unknown := [name for name in names if name.casefold() not in known]:
        changed = ", ".join(dict.fromkeys(each.name for each in steps))
        raise EvidiaError(f"Version {number} did not change “{unknown[0]}”. It changed {changed}.")
    return [each for each in steps if not wanted or each.name.casefold() in wanted]


def revision_for(project: Project, number: int, steps: Collection[Step], kind: Kind) -> Revision:
    """One engine's rules and values with these steps undone."""
    store, own = reasoner_of(kind).knowledge, [each for each in steps if each.kind is kind]
    old, knowledge = version(project, number - 1).setup, store.load(project)
    if any(each.what == "knowledge" for each in own):
        knowledge = store.load(project, old)
    elif rules := [each.name for each in own if each.what == "rule"]:
        knowledge = _restored(knowledge, store.load(project, old), rules)
    known = {each.key for each in tunable_parameters(knowledge.base.schema)}
    values = {key: old.tuning_of(kind).get(key) for each in own for key in each.keys if key in known}
    return Revision(knowledge, values=values)


def preview(replay_set: ReplaySet, number: int, step: Step, project: Project) -> Preview | None:
    """What undoing a step would do to the items. None where stored outputs cannot tell."""
    if step.superseded or step.kind is not replay_set.kind or step.what in ("model", "field"):
        return None
    revision = revision_for(project, number, [step], step.kind)
    tuning = {
        key: value for key, value in {**replay_set.tuning, **revision.values}.items() if value is not None
    }
    return replay_set.preview(tuning, revision.knowledge)


def undo(
    project: Project, number: int, steps: Collection[Step], reason: str = "", author: str = ""
) -> Version:
    """Make a new version, in which these steps of an earlier one are undone."""
    standing = steps_of(project, number)
    if late := next((each for each in steps if each.superseded or each not in standing), None):
        raise EvidiaError(
            f"Version {number} cannot be undone for {late.subject} alone: that has changed again since."
        )
    old = version(project, number - 1).setup
    models: dict[Kind, ModelFolder | None] = {
        each.kind: model_under(project, each.kind, old) if each.kind in old.models else None
        for each in steps
        if each.what == "model"
    }
    kinds = reasoners({each.kind for each in steps})
    subjects = listed([*dict.fromkeys(each.subject for each in steps)])
    made = change(
        project,
        revisions={kind: revision_for(project, number, steps, kind) for kind in kinds},
        models=models,
        fields=old.fields if any(each.what == "field" for each in steps) else None,
        words=f"undo version {number}{'' if len(steps) == len(standing) else f' for {subjects}'}",
        reason=reason,
        author=author,
    )
    for kind in models:
        service_of(kind).after_revert(project)
    return made


def _reasoning_steps(project: Project, kind: Kind, old: Setup, new: Setup, now: Setup) -> Iterator[Step]:
    reasoner = reasoner_of(kind)
    store, (before, after, current) = reasoner.knowledge, (each.tuning_of(kind) for each in (old, new, now))
    if store.digest(project, old) == store.digest(project, new):
        return
    was, made, in_force = (store.load(project, each) for each in (old, new, now))
    moved = {key for key in {*before, *after} if before.get(key) != after.get(key)}
    if was.digest != made.digest:
        written = [_written(each) for each in (was, made, in_force)]
        rules = [name for name in written[1] | written[0] if written[0].get(name) != written[1].get(name)]
        if not (rules and edits.is_edit_of(was, made)):
            words = naming_engine(kind, f"Use the knowledge base {made.name}")
            late = in_force.digest != made.digest
            yield Step("knowledge", "the knowledge base", "knowledge", kind, words, (*sorted(moved),), late)
            return
        for name in rules:
            key = trust_parameter(name).key
            if then := written[1].get(name):  # A rule that is deleted leaves the exceptions to it.
                then = with_exceptions(then, (each for each in exceptions_of(then) if each in written[2]))
            late = written[2].get(name) not in (then, written[1].get(name)) or not edits.is_edit_of(
                made, in_force
            )
            words = naming_engine(kind, _rule_words(made, name, written[0], written[1]))
            yield Step(name, name, "rule", kind, words, tuple(moved & {key}), late)
            moved.discard(key)
    groups: dict[tuple[str, str], list[str]] = {}
    for each in tunable_parameters(made.base.schema):
        if each.key in moved:
            name, wording = ("weights", "weights") if each.letter == WEIGHT else (each.name, each.wording)
            groups.setdefault((name, f"the {wording}"), []).append(each.key)
    measured = reasoner.measured(made, model_under(project, kind, new)) if groups else None
    for (name, subject), keys in groups.items():
        assert measured is not None
        earlier = {
            key: value
            for key, value in (after | {k: before.get(k) for k in keys}).items()
            if value is not None
        }
        words = naming_engine(kind, f"Set {differences(made.base.schema, measured, earlier, after)[0]}")
        late = any(current.get(key) != after.get(key) for key in keys)
        yield Step(name, subject, "value", kind, words, tuple(keys), late)


def _written(knowledge: Knowledge) -> dict[str, Draft]:
    return drafts(parse_document(edits.whole(knowledge)))


def _rule_words(made: Knowledge, name: str, old: Mapping[str, Draft], new: Mapping[str, Draft]) -> str:
    if name not in new:
        return f"Delete {name}"
    if name in old and old[name].enabled != new[name].enabled:
        return f"Switch {'on' if new[name].enabled else 'off'} {name}"
    form = form_of(made.base.schema, new[name])
    says = f": {sentence(made.base.schema, form, made.domain.patterns)}" if form else ""
    return f"{'Change' if name in old else 'Add'} {name}{says}"


def _restored(now: Knowledge, was: Knowledge, names: Collection[str]) -> Knowledge:
    """The rules in force, with the named ones as they were."""
    old, current = _written(was), _written(now)
    changed: dict[str, Draft | None] = {name: old[name] for name in names if name in old and name in current}
    content = edit(edits.whole(now), changed, [old[name] for name in names if name not in current])
    for name in names:
        content = content if name in old else edits.without(content, name)
    return (
        was
        if drafts(parse_document(content)) == old and edits.is_edit_of(now, was)
        else edits.edited(now, content)
    )
