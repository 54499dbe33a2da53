"""A reviewer's draft of a verdict, and storing it without making the view wait."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from PySide6.QtCore import QObject, Signal

from engine.errors import explain
from engine.project.project import Project
from engine.project.rounds import Round
from engine.project.verdict import ExpertVerdict, Outline
from engine.workflows.core.review import Item
from engine.workflows.review.giving import give
from gui.project.session import ProjectSession


@dataclass(frozen=True)
class Draft:
    """What a reviewer has put into a verdict so far. Once it has a label, every change is stored."""

    label: str | None = None
    note: str = ""
    findings: Mapping[str, str] = field(default_factory=dict)  # All of them, or none.
    nucleus: Outline = ()
    cytoplasm: Outline = ()
    blind: bool = False

    @classmethod
    def of(cls, given: ExpertVerdict) -> Self:
        return cls(given.label, given.note, given.findings, given.nucleus, given.cytoplasm, given.blind)

    def store(
        self,
        project: Project,
        item: Item,
        reviewer: str,
        in_round: Round | None = None,
        settles: bool = False,
    ) -> None:
        """Store the verdict or, without a label, withdraw the one that it would have replaced."""
        if self.label is None:
            name, anchor = project.reviewers.spelled(reviewer), item.anchor
            given = (
                each for each in project.verdicts.all(anchor.kind, anchor.image_id) if each.anchor == anchor
            )
            project.verdicts.withdraw(
                [each.id for each in given if each.settles == settles and (settles or each.reviewer == name)]
            )
            return
        give(
            project,
            item,
            reviewer,
            self.label,
            note=self.note,
            findings=self.findings,
            nucleus=self.nucleus,
            cytoplasm=self.cytoplasm,
            in_round=in_round,
            blind=self.blind,
            settles=settles,
            whole=True,
        )


class Writer(QObject):
    """Stores a reviewer's work in order, and tells the other workspaces afterwards."""

    failed = Signal()  # The view is ahead of the project, and must read it again.

    def __init__(self, session: ProjectSession, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._untold = session, False

    def write(self, work: Callable[[Project], object]) -> None:
        """Queue `work` without waiting for it."""

        def attempt(project: Project) -> str | None:
            try:
                work(project)
            except Exception as error:
                return explain(error)
            return None

        self._untold = True
        self._session.access.write(attempt, self._written)

    def tell_others(self) -> None:
        """Tell the other workspaces, once for many verdicts, as each may read a whole slide again."""
        if self._untold:
            self._untold = False
            self._session.catalogue.reload()
            self._session.access.model_changed.emit()

    def _written(self, problem: str | None) -> None:
        if problem:
            self._session.notifier.fail("Review", f"That was not saved. {problem}")
            self.failed.emit()
