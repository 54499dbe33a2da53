"""Why a tile is for review, however sure the network is."""

from collections.abc import Collection, Sequence

from engine.imaging.flaws import Flaw

_UNFAMILIAR = "It is unlike the model's training images."
_TEACH = "If such tissue is usual for you, give verdicts on it in Review and retrain the model."
_SENTENCES = {
    Flaw.STAIN: "It does not look like a section stained with H&E.",
    Flaw.FOCUS: "It looks out of focus.",
    Flaw.FOLD: "A dark band crosses it, which may be a fold in the section.",
    Flaw.INK: "Part of it seems to be covered by a pen mark or other ink.",
}
_USUAL_FROM = 0.25  # Of the tiles that a model learned from.


def doubts_about(flaws: Sequence[Flaw], usual: Collection[str], *, familiar: bool) -> list[str]:
    """A sentence for each cause, but for flaws that are `usual` in the model's own tiles."""
    # Ink is told by a colour that H&E lacks, which another stain may well have.
    waived = {*usual, Flaw.INK} if Flaw.STAIN in usual else usual
    flaws = [flaw for flaw in flaws if flaw not in waived]
    unfamiliar = [] if familiar else [_UNFAMILIAR]
    if Flaw.STAIN in flaws:  # It would be odd to speak of a fold in what may be a photograph.
        return [_SENTENCES[Flaw.STAIN], *unfamiliar, _TEACH]
    if flaws:  # The remedy is a better image, not a lesson.
        return [*(_SENTENCES[flaw] for flaw in flaws), *unfamiliar]
    return [] if familiar else [_UNFAMILIAR, _TEACH]


def usual_among(found: Sequence[Collection[Flaw]]) -> list[str]:
    """Given the flaws of each of a model's tiles, those that it has learned to live with."""
    return [flaw.value for flaw in Flaw if sum(flaw in each for each in found) >= _USUAL_FROM * len(found)]
