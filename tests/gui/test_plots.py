import math

import numpy as np
import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QIcon

from engine.learning.card import Epoch
from gui.models.plot import extent, pairs, ticks
from gui.models.plots import loss_curves
from gui.theme import icon


def epoch(number, loss):
    return Epoch(
        network=0, epoch=number, training_loss=loss, validation_loss=loss, micro_f1=0.5, macro_f1=0.5
    )


@pytest.mark.parametrize(
    ("span", "most", "least", "shown"),
    [
        ((-0.02, 1.02), 6, 0, "0 0.2 0.4 0.6 0.8 1"),
        ((0.8, 5.2), 20, 1, "1 2 3 4 5"),
        ((0.8, 120.2), 3, 1, "50 100"),
    ],
)
def test_ticks_are_round_numbers(span, most, least, shown):
    assert " ".join(f"{tick:g}" for tick in ticks(span, most, least)) == shown


@pytest.mark.parametrize("values", [[], [0.0], [3.0, 3.0], [math.nan], [1.0, math.inf, 2.0]])
def test_a_range_is_never_empty(values):
    low, high = extent(np.array(values))
    assert low < high and all(low < value < high for value in values if math.isfinite(value))


def test_only_the_last_network_is_named_and_the_ranges_fill_the_area(qtbot):
    curves = loss_curves()
    qtbot.addWidget(curves)
    curves.show_curves([epoch(1, 2.0), epoch(2, 1.0), epoch(1, 1.5)])
    curves.add_point(epoch(2, 0.5))
    assert [line.name for line in curves.lines] == ["", "", "training", "validation"]
    area = QRectF(10, 20, 100, 50)
    assert len(curves.placed(curves.lines[-1].points, area)) == 2
    corners = pairs(list(zip(curves.x_range, curves.y_range, strict=True)))
    assert curves.placed(corners, area).toList() == [area.bottomLeft(), area.topRight()]
    assert not curves.grab().isNull()


def test_icons_differ_and_fade_when_disabled(qapp):
    brush, ruler = (icon(name).pixmap(20).toImage() for name in ("mdi6.brush", "mdi6.ruler"))
    assert brush != ruler
    assert brush != icon("mdi6.brush").pixmap(20, QIcon.Mode.Disabled).toImage()
