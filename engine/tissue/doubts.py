"""Why a tile is for review, however sure the network is."""

from collections.abc import Collection, Sequence

from engine.imaging.flaws import Flaw
from engine.tissue.causes import Cause

_CAUSES = {Flaw.STAIN: Cause.STAIN, Flaw.FOCUS: Cause.FOCUS, Flaw.FOLD: Cause.FOLD, Flaw.INK: Cause.INK}
_USUAL_FROM = 0.25  # Of the tiles that a model learned from.


def doubts_about(flaws: Sequence[Flaw], usual: Collection[str], *, familiar: bool) -> list[Cause]:
    """The causes for doubt, but for flaws that are `usual` in the model's own tiles."""
    # Ink is told by a colour that H&E lacks, which another stain may well have.
    waived = {*usual, Flaw.INK} if Flaw.STAIN in usual else usual
    causes = [_CAUSES[flaw] for flaw in flaws if flaw not in waived]
    if Cause.STAIN in causes:  # It would be odd to speak of a fold in what may be a photograph.
        causes = [Cause.STAIN]
    return causes if familiar else [*causes, Cause.UNFAMILIAR]


def usual_among(found: Sequence[Collection[Flaw]]) -> list[str]:
    """The flaws that are common in a model's own tiles, given those of each tile."""
    return [flaw.value for flaw in Flaw if sum(flaw in each for each in found) >= _USUAL_FROM * len(found)]
