"""From a table's rows to the verdicts that are new: one for each reviewer and item."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import dist

from engine.project.anchor import Anchor
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.project.reviewers import name_key
from engine.project.verdict import ExpertVerdict
from engine.words import listed
from engine.workflows.core.review import Where
from engine.workflows.core.service import service_of
from engine.workflows.review.giving import awaited

_Key = tuple[Anchor, str, bool]


@dataclass(frozen=True)
class MatchedRow:
    row: int
    verdict: ExpertVerdict
    where: Where
    entry: ImageEntry

    @property
    def at(self) -> tuple[float, float]:
        x, y = self.where.x, self.where.y
        return self.verdict.anchor.at if x is None or y is None else (x, y)


def apart(matched: Sequence[MatchedRow], add: bool, problems: dict[int, str]) -> Iterator[MatchedRow]:
    """Yield the rows that have an item. Of two rows for one found item, the nearer has it."""
    nearest: dict[_Key, MatchedRow] = {}
    for each in sorted(matched, key=lambda each: dist(each.at, each.verdict.anchor.at)):
        anchor, first = each.verdict.anchor, nearest.setdefault(_key(each.verdict), each)
        if not service_of(anchor.kind).review.are_apart(each.entry, dist(each.at, first.at)):
            yield each
        elif add:
            own = replace(anchor, x=float(each.at[0]), y=float(each.at[1]))
            yield replace(each, verdict=replace(each.verdict, anchor=own, said=None))
        else:
            problems[each.row] = f"The only {anchor.kind.noun} found there is that of row {first.row + 1}."


def one_each(matched: Iterable[MatchedRow], problems: dict[int, str]) -> list[ExpertVerdict]:
    """Merge the rows to one verdict a reviewer and item, in the table's order, on which settling depends."""
    twins: dict[_Key, list[MatchedRow]] = {}
    for each in sorted(matched, key=lambda each: each.row):
        twins.setdefault(_key(each.verdict), []).append(each)
    wanted = []
    for group in twins.values():
        if len({each.verdict.label for each in group}) == 1:
            wanted.append(reduce(ExpertVerdict.filled_from, [each.verdict for each in group]))
        else:
            rows, item = [each.row for each in group], group[0].verdict.anchor.words
            numbers = listed([row + 1 for row in rows])
            problems |= dict.fromkeys(rows, f"Rows {numbers} give one reviewer different verdicts on {item}.")
    return wanted


def _key(verdict: ExpertVerdict) -> _Key:
    return verdict.anchor, "" if verdict.settles else name_key(verdict.reviewer), verdict.settles


def changes(project: Project, wanted: Sequence[ExpertVerdict]) -> tuple[list[ExpertVerdict], int]:
    """The verdicts that say something new, and how many of them amend another."""
    stored = project.verdicts.all(ended=True)
    current = {_key(each): each for each in stored if not each.ended}
    imported = {(_key(each), each.origin): each for each in stored if each.origin}
    rounds = {(name_key(name), anchor): found for (name, anchor), found in awaited(project).items()}
    new, amended = [], 0
    for verdict in wanted:
        old, last = current.get(_key(verdict)), imported.get((_key(verdict), verdict.origin))
        # The same table again must not undo what was amended in the window since.
        if old and any(each and _adds_nothing(verdict, each) for each in (old, last)):
            continue
        if old:  # What the table does not hold is kept.
            verdict = verdict.filled_from(old)
            amended += 1
        if waiting := rounds.get((name_key(verdict.reviewer), verdict.anchor)):
            review_round, slot = waiting
            verdict = replace(
                verdict,
                chance=slot.chance,
                round_id=review_round.id,
                blind=verdict.blind or review_round.blind,
            )
        new.append(verdict)
    return new, amended


def after_blind_answers(project: Project, verdicts: Sequence[ExpertVerdict]) -> list[ExpertVerdict]:
    """The verdicts, each after the blind answer that its row states, if its reviewer has none here."""
    answered = {(each.anchor, name_key(each.reviewer)) for each in project.verdicts.all(ended=True)}
    ordered = []
    for each in verdicts:
        key = each.anchor, name_key(each.reviewer)
        if not each.blind_label or each.settles or key in answered:
            ordered.append(each)
        elif each.changed_from:
            ordered += [replace(each, label=each.blind_label, blind=True), each]
        else:
            ordered.append(replace(each, blind=True))
        answered.add(key)
    return ordered


def _adds_nothing(verdict: ExpertVerdict, old: ExpertVerdict) -> bool:
    return verdict.filled_from(old).content == old.content
