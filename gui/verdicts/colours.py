"""The colours and pens in which verdicts are written and marked."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPalette, QPen
from PySide6.QtWidgets import QApplication, QLabel

from engine.reports.cell_marks import ASIDE, CLUSTER, NEGATIVE, SEVERE, SUSPECTED, MarkStyle, style_of

# As text, on a light and on a dark ground.
_INKS = {
    NEGATIVE: ("#1a62a0", "#74b6f0"),
    SUSPECTED: ("#946200", "#f2b93d"),
    SEVERE: ("#c01c28", "#ff7b82"),
    CLUSTER: ("#7a35bd", "#c49af0"),
    ASIDE: ("#626975", "#9ba2ae"),
}


def ink(style: MarkStyle) -> QColor:
    """A mark's colour as text, in the present theme."""
    return QColor(_INKS[style][QApplication.palette().color(QPalette.ColorRole.Base).lightness() < 128])


def rank_ink(rank: int, classes: int) -> QColor:
    """The text colour of a knowledge base's class. Rank 0 is the mildest."""
    return ink(style_of(rank, classes))


def pen(colour: QColor | str, width: float, dashed: bool = False) -> QPen:
    made = QPen(QColor(colour), width)
    if dashed:
        made.setDashPattern([2.0, 1.6])
        made.setCapStyle(Qt.PenCapStyle.FlatCap)
    return made


def paint_brackets(painter: QPainter, centre: QPointF, reach: float) -> None:
    """Four corners round the cell that is being judged."""
    arm = max(4.0, reach * 0.3)
    for colour, width in (("white", 4.5), ("#14161a", 2)):
        painter.setPen(pen(colour, width))
        for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)):
            corner = centre + QPointF(x, y) * reach
            painter.drawPolyline([corner - QPointF(x * arm, 0), corner, corner - QPointF(0, y * arm)])


def tint(label: QLabel, colour: QColor) -> None:
    palette = QPalette()
    palette.setColor(QPalette.ColorRole.WindowText, colour)
    label.setPalette(palette)
