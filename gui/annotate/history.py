"""Undo and redo, without a limit: a step holds only the objects that it changed."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.project.annotation import Annotation, Edit


@dataclass(frozen=True, eq=False, repr=False)
class _Stack:
    top: Edit
    below: "_Stack | None"


@dataclass(frozen=True, eq=False)
class History:
    """Immutable, so that a step that could not be saved is taken back by keeping the history before it."""

    done: _Stack | None = None
    undone: _Stack | None = None

    def then(self, edit: Edit) -> "Step":
        return Step(edit, History(_Stack(edit, self.done)))

    def undo(self) -> "Step | None":
        if self.done is None:
            return None
        edit = self.done.top
        after = History(self.done.below, _Stack(edit, self.undone))
        return Step(edit.reversed(f"Undo: {edit.description}"), after)

    def redo(self) -> "Step | None":
        if self.undone is None:
            return None
        edit = self.undone.top
        after = History(_Stack(edit, self.done), self.undone.below)
        return Step(Edit(f"Redo: {edit.description}", edit.removed, edit.added), after)

    def rewritten(self, change: Callable[[Annotation], Annotation]) -> "History":
        """With `change` applied to every object in it, as when a class is renamed."""
        return History(_rewritten(self.done, change), _rewritten(self.undone, change))


@dataclass(frozen=True)
class Step:
    """An edit to make, and the history once it is made."""

    edit: Edit
    history: History

    @property
    def size(self) -> int:
        return len(self.edit.removed) + len(self.edit.added)


def _rewritten(stack: _Stack | None, change: Callable[[Annotation], Annotation]) -> _Stack | None:
    edits = []
    while stack is not None:
        edits.append(stack.top)
        stack = stack.below
    for edit in reversed(edits):
        removed, added = tuple(map(change, edit.removed)), tuple(map(change, edit.added))
        stack = _Stack(Edit(edit.description, removed, added), stack)
    return stack
