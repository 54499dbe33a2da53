"""The colour of each class, the same in the table, the reasons and the map."""

from itertools import cycle

from PySide6.QtGui import QColor

from engine.learning.card import ModelCard
from gui.theme import alarm_colour

# Green reads as harmless, so it comes late: with no positive class, the second may well be malignant.
_FURTHER = ("#c76b9f", "#a68a00", "#8b7be0", "#12a578", "#808890")


def class_colours(card: ModelCard) -> list[QColor]:
    """A colour for each of the card's classes. Orange is kept for the positive one."""
    others = cycle([alarm_colour(False), *map(QColor, _FURTHER)])
    return [alarm_colour(True) if name == card.positive else next(others) for name in card.classes]


def faded(colour: QColor, alpha: int) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), alpha)
