"""A laboratory's own classes, each within one of the model's, and which classes its models learn from."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import BaseModel, ConfigDict

from engine.errors import EvidiaError
from engine.labels import is_refined, own_name, parent_of, refined
from engine.project.entries import Kind
from engine.project.history import now
from engine.project.project import Project
from engine.reasoning.domain import OR, term_key
from engine.review.consensus import Judgement
from engine.words import listed

_KEY = "own classes "
_MOST, _LONGEST = 40, 40


class OwnClasses(BaseModel):
    """One engine's. Projects store it, so fields are only ever added."""

    model_config = ConfigDict(frozen=True)

    added: dict[str, datetime] = {}  # By label, such as "malignant: in situ".
    split: tuple[str, ...] = ()  # Classes whose every item belongs to one of their subclasses.
    left_out: tuple[str, ...] = ()  # Labels whose verdicts teach nothing. Candidates are still tried on them.

    def after(self, labels: Iterable[str]) -> tuple[str, ...]:
        """The labels on offer. The engine's own come first, so that their keys never change."""
        return tuple(dict.fromkeys([*labels, *self.added]))

    def subclass_of(self, said: Judgement) -> str | None:
        """What a verdict teaches of these classes.

        A class's plain name stands for the rest of it, unless it is split or had no subclass at the time.
        """
        if said.label in self.added:
            return said.label
        parent = parent_of(said.label)
        since = [when for label, when in self.added.items() if parent_of(label) == parent]
        given = [each.when for each in said.verdicts if each.when]
        knew = since and given and max(given) >= min(since)
        return parent if knew and parent not in self.split else None


def own_classes(project: Project, kind: Kind) -> OwnClasses:
    return OwnClasses.model_validate(project.choices.get(None, _KEY + kind, {}))


def label_among(text: str, labels: Sequence[str]) -> str | None:
    """The label that typed text spells, whole or by a subclass's own name, in any letter case."""
    key = term_key(text)
    fits = [each for each in labels if term_key(each) == key]
    fits = fits or [each for each in labels if term_key(own_name(each)) == key]
    return fits[0] if len(fits) == 1 else None


def add_classes(
    project: Project, kind: Kind, usual: Sequence[str], parent: str, names: Sequence[str], *, split: bool
) -> None:
    """Add subclasses to one of the engine's `usual` labels. With `split`, none of it remains beside them."""
    own, parents = own_classes(project, kind), [each for each in usual if each == parent_of(each)]
    if (found := label_among(parent, parents)) is None:
        raise EvidiaError(f"“{parent[:60]}” is not one of {', '.join(parents)}.")
    names = [" ".join(name.split()) for name in names if name.strip()]
    new = [name for name in names if term_key(name) != term_key(found)]
    if not new:
        raise EvidiaError(f"Name a class to add within {found}.")
    added = dict(own.added)
    for name in new:
        if not _can_name(name):
            raise EvidiaError(
                f"“{name[:60]}” cannot name a class. Use up to {_LONGEST} characters, without : or {OR}."
            )
        taken = label_among(name, [*usual, *added])
        if taken is None:
            added[refined(found, name)] = datetime.fromisoformat(now())
        elif taken not in added or parent_of(taken) != found:
            raise EvidiaError(f"There is already a class “{taken}”.")
    split = split and new == names  # Naming the class among its parts keeps it.
    if split and sum(parent_of(label) == found for label in added) < 2:
        raise EvidiaError(f"Name two classes or more to split {found} into.")
    if len(added) > _MOST:
        raise EvidiaError(f"A project holds at most {_MOST} classes of its own for {kind}.")
    whole = tuple(dict.fromkeys([*own.split, found])) if split else own.split
    change = f"Split {found} into {listed(new)}" if split else f"Add {listed(new)} within {found}"
    keep_classes(project, kind, own.model_copy(update={"added": added, "split": whole}), change)


def remove_class(project: Project, kind: Kind, text: str) -> None:
    """Stop offering a subclass. Its verdicts are kept, and count for its class."""
    own = own_classes(project, kind)
    if (label := label_among(text, [*own.added])) is None:
        raise EvidiaError(f"“{text[:60]}” is not one of the project's own classes for {kind}.")
    kept = OwnClasses(
        added={each: when for each, when in own.added.items() if each != label},
        split=tuple(each for each in own.split if each != parent_of(label)),
        left_out=tuple(each for each in own.left_out if each != label),
    )
    keep_classes(project, kind, kept, f"Remove the class {label}")


def set_trains(project: Project, kind: Kind, usual: Sequence[str], text: str, trains: bool) -> None:
    """Choose whether retraining learns from the verdicts that have exactly this label."""
    own = own_classes(project, kind)
    if (label := label_among(text, own.after(usual))) is None:
        raise EvidiaError(f"“{text[:60]}” is not one of {', '.join(own.after(usual))}.")
    others = tuple(each for each in own.left_out if each != label)
    change = f"Train on {label}" if trains else f"Leave {label} out of training"
    keep_classes(
        project, kind, own.model_copy(update={"left_out": others if trains else (*others, label)}), change
    )


def joined(own: OwnClasses, labels: Sequence[str], split: Sequence[str]) -> OwnClasses:
    """`own` with another project's classes. They count from now, as no verdict here could have named them."""
    added = dict(own.added)
    for label in labels:
        if not (is_refined(label) and parent_of(label).isprintable() and _can_name(own_name(label))):
            raise EvidiaError(f"“{label[:60]}” cannot name a class within another.")
        if term_key(label) not in map(term_key, added):
            added[label] = datetime.fromisoformat(now())
    if len(added) > _MOST:
        raise EvidiaError(f"with this project's, it makes over {_MOST} classes of your own for one engine.")
    whole = dict.fromkeys([*own.split, *(each for each in split if each in map(parent_of, labels))])
    return own.model_copy(update={"added": added, "split": tuple(whole)})


def undo_classes(project: Project, kind: Kind) -> str | None:
    """Take back the last change, and return its description."""
    return project.choices.undo(None, _KEY + kind)


def _can_name(name: str) -> bool:
    return len(name) <= _LONGEST and bool(term_key(name)) and name.isprintable() and not {":", OR} & set(name)


def keep_classes(project: Project, kind: Kind, own: OwnClasses, change: str) -> None:
    if own != own_classes(project, kind):
        project.choices.put(None, {_KEY + kind: own.model_dump(mode="json")}, change)
