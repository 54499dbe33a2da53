"""The kinds of image that reach the engines, and what the cell engine says when it refuses one. No torch."""

from enum import StrEnum


class Preparation(StrEnum):
    """What an image shows. Projects and model cards store these values."""

    PAP = "pap"
    SECTION = "section"
    IMMUNOSTAIN = "immunostain"
    OTHER = "other"
    GREY = "grey"


_LOOKS = {
    Preparation.SECTION: "it looks like a tissue section in H&E",
    Preparation.IMMUNOSTAIN: "it looks like an immunostain",
    Preparation.OTHER: "it has neither the colours nor the structure of stained cells",
    Preparation.GREY: "it has no colour",
}


def refusal_sentence(preparation: Preparation) -> str:
    return f"Not a Pap preparation: {_LOOKS[preparation]}. No cell was judged."


def doubt_sentence(preparation: Preparation) -> str:
    return (
        f"This may not be a Pap preparation: {_LOOKS[preparation]}. The model does not say which stain it "
        "learned from; train it again, and it will refuse what it does not know."
    )
