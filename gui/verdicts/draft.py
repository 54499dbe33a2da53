"""What a reviewer has put into a verdict so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from engine.project.project import Project
from engine.project.rounds import Round
from engine.project.verdict import ExpertVerdict, Outline
from engine.workflows.core.review import Item
from engine.workflows.review.giving import give


@dataclass(frozen=True)
class Draft:
    """With a label it is a verdict, and every change to it is stored at once."""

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
        """Without a label, it withdraws the verdict that it would have replaced."""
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
