"""What sends a tile to review. A project stores the sentences, so their telling words never change."""

from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    STAIN = "stain"
    FOCUS = "blur"
    FOLD = "fold"
    INK = "ink"
    LITTLE_TISSUE = "little_tissue"
    UNFAMILIAR = "unfamiliar"
    UNSURE = "unsure"


@dataclass(frozen=True)
class Wording:
    telling: str  # The words by which a note is known to give this cause.
    name: str
    remedy: str


_TEACH = "If such tissue is usual for you, give verdicts and retrain."
_CLEAN = "Draw around a clean part and analyse that."

WORDINGS = {
    Cause.STAIN: Wording("stained with H&E", "Not like H&E", _TEACH),
    Cause.FOCUS: Wording("out of focus", "Out of focus", "Take it again, or check the pixel size."),
    Cause.FOLD: Wording("a fold", "A fold", _CLEAN),
    Cause.INK: Wording("pen mark", "Ink", _CLEAN),
    Cause.LITTLE_TISSUE: Wording("less tissue", "Too little tissue", "Analyse a larger area."),
    Cause.UNFAMILIAR: Wording("unlike the model's training", "Unlike its training images", _TEACH),
    Cause.UNSURE: Wording(
        "is unsure", "The model is unsure", "Give your verdict: retraining learns from it."
    ),
}


def causes_in(note: str) -> list[Cause]:
    return [cause for cause, wording in WORDINGS.items() if wording.telling in note]
