"""What reviewers have said of a file's cells, tiles or rows, kept apart from what the model says."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from engine.project.anchor import Anchor
from engine.project.entries import Kind
from engine.project.verdict import ExpertVerdict
from engine.reports.case_document import Block, Panel, Table, Text
from engine.review.consensus import Consensus, Judgement, confirms
from engine.words import counted, listed
from engine.workflows.core.report import Part

UNSETTLED = "Not settled"

_MOST_LINES, _MOST_PLACES = 25, 3
_AGAINST_MODEL = {True: "same class", False: "other class", None: "no answer"}


def summary(part: Part, held: Consensus, worst_first: Callable[[str], int]) -> list[str]:
    """Words for the expert's line. An open difference also goes among what is not known."""
    noun, said = part.kind.noun, []
    if held.counted:
        labels = Counter(each.label for each in held.counted)
        counts = ", ".join(f"{labels[label]:,} {label}" for label in sorted(labels, key=worst_first))
        names = dict.fromkeys(name for each in held.counted for name in each.reviewers)
        said.append(f"{part.kind.nouns.capitalize()} reviewed: {counts} ({listed(list(names))})")
    if held.differences:
        said.append(f"Reviewers differ on {counted(len(held.differences), noun)}")
        part.gaps.append(f"{said[-1]}, and that has not been settled.")
    return said


def table(
    kind: Kind,
    held: Consensus,
    place: Callable[[Anchor], str],
    worst_first: Callable[[str], int],
    wordings: Mapping[str, str] | None = None,
) -> list[Block]:
    """A table of verdicts, where those with the same label, reviewers and note share a line."""
    noun = kind.noun
    lines = [
        (each.anchor, (UNSETTLED, "", _who(each.verdicts, True), _notes(each.verdicts)))
        for each in held.differences
    ]
    for each in sorted(held.counted, key=lambda each: worst_first(each.label)):
        differed = len({verdict.label for verdict in each.verdicts}) > 1
        notes = "\n".join(filter(None, [*corrections(each, wordings or {}), _notes(each.verdicts)]))
        model = _AGAINST_MODEL[confirms(each.upheld[-1])]
        lines.append((each.anchor, (each.label, model, _who(each.verdicts, differed), notes)))
    alike: dict[tuple[str, ...], list[str]] = {}
    for anchor, words in lines:
        alike.setdefault(words, []).append(place(anchor))
    kept = [*alike.items()][:_MOST_LINES]
    rows = [
        ("\n".join(places) if len(places) <= _MOST_PLACES else counted(len(places), noun), *words)
        for words, places in kept
    ]
    listing = Table((noun.capitalize(), "Verdict", "Model then", "Reviewer", "Note"), rows, (4, 3, 3, 7, 6))
    rest = len(lines) - sum(len(places) for _, places in kept)
    more = [Text(f"Not listed: {counted(rest, 'more ' + noun)}.", "warning")] if rest else []
    return [Panel("expert", "Experts' verdicts", [listing, *more])] if rows else []


def corrections(judgement: Judgement, wordings: Mapping[str, str]) -> list[str]:
    seen = judgement.said.findings if judgement.said else {}
    changed = [wordings.get(v, v) for feature, v in judgement.findings.items() if seen.get(feature) != v]
    said = [f"Findings corrected: {'; '.join(changed)}."] if changed else []
    return said + (["Outline redrawn."] if judgement.nucleus or judgement.cytoplasm else [])


def _who(verdicts: Sequence[ExpertVerdict], with_labels: bool) -> str:
    return "\n".join(
        f"{'Settled by ' if each.settles else ''}{each.reviewer}, {each.when:%Y-%m-%d}{_blindness(each)}"
        + (f": {each.label}" if with_labels else "")
        for each in verdicts
    )


def _blindness(verdict: ExpertVerdict) -> str:
    if verdict.changed_from:
        return f" (blind answer: {verdict.changed_from})"
    return " (blind)" if verdict.blind else ""


def _notes(verdicts: Sequence[ExpertVerdict]) -> str:
    return "\n".join(
        (f"{each.reviewer}: " if len(verdicts) > 1 else "") + each.note for each in verdicts if each.note
    )
