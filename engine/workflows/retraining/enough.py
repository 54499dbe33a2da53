"""How many verdicts a retraining needs, and what to tell the expert while there are too few."""

from collections import Counter
from collections.abc import Sequence

from engine.learning.card import Split
from engine.project.anchor import noun_of
from engine.words import counted
from engine.workflows.retraining.candidates import Target
from engine.workflows.retraining.comparison import GROUP_WORDS

LEAST_VERDICTS = 10


def why_too_few(
    target: Target, labels: Sequence[str | None], groups: Sequence[int], split: Split
) -> str | None:
    """Two classes must each come from two patients: one to learn from while the other is tested on.

    A label is None while it has not been measured, and may then be any class.
    """
    things, source = f"{noun_of(target.kind)}s", GROUP_WORDS[split]
    how = f"Confirm or correct this finding on more {things}" if target.part else f"Review more {things}"
    if len(labels) < LEAST_VERDICTS:
        has = f"There {'is' if len(labels) == 1 else 'are'} {counted(len(labels), 'verdict')}"
        has = f"{has} to learn from" if labels else "There is no verdict to learn from yet"
        return f"{has}, and retraining needs at least {LEAST_VERDICTS}. {how}."
    if len(set(labels)) == 1 and labels[0]:
        return (
            f"All {len(labels):,} verdicts say “{labels[0]}”. From one class alone, a classifier would learn "
            f"to give that answer always. Review some {things} of another class."
        )
    if len(set(groups)) == 1:
        return (
            f"All {len(labels):,} verdicts are from one {source}, so nothing could show whether what is "
            f"learned holds for anyone else. Review {things} of other patients."
        )
    spread = Counter(label for label, _ in dict.fromkeys(zip(labels, groups, strict=True)))
    if None not in spread and sum(count > 1 for count in spread.values()) < 2:
        rare = min(spread, key=spread.__getitem__)
        return (
            f"Every verdict of “{rare}” is from one {source}, so the classifier could learn the {source} and "
            f"not the finding. Two classes must each be seen in two {source}s or more."
        )
    return None
