"""The view as a picture that can stand alone: with its legends, the verdict and the notice."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from engine.errors import EvidiaError
from engine.files import replacing
from engine.workflows.tissue.findings import Finding
from gui.tissue.layer_panel import paint_legend
from gui.tissue.layers import Layer
from gui.viewer.viewer import Viewer

_MARGIN = 12


def snapshot(viewer: Viewer, layers: Sequence[Layer], finding: Finding | None) -> QImage:
    view, width, metrics = viewer.picture(), viewer.width(), viewer.fontMetrics()
    keyed = [layer for layer in layers if layer.ramp and layer.is_drawn(viewer.camera)]
    caption = "Evidia, for research use only."
    if finding:
        verdict = finding.verdict or "no verdict"
        caption = " ".join((f"{finding.model}: {verdict} ({finding.status}).", *finding.notes, caption))
    text = metrics.boundingRect(QRect(_MARGIN, 0, width - 2 * _MARGIN, 1), Qt.TextFlag.TextWordWrap, caption)
    legend_height = 2 * metrics.height() + 2 * _MARGIN if keyed else 0
    text.moveTop(viewer.height() + _MARGIN + legend_height)

    ratio = view.devicePixelRatio()
    picture = QImage(view.width(), round((text.bottom() + _MARGIN) * ratio), QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(ratio)
    picture.fill(QColor("white"))
    with QPainter(picture) as painter:
        painter.drawImage(0, 0, view)
        painter.setFont(viewer.font())
        painter.setPen(QColor("black"))
        painter.drawText(text, Qt.TextFlag.TextWordWrap, caption)
        for place, layer in enumerate(keyed):
            step = min(320, (width - _MARGIN) // len(keyed))
            area = QRect(
                _MARGIN + place * step, viewer.height() + _MARGIN, step - 2 * _MARGIN, legend_height - _MARGIN
            )
            painter.drawText(area, Qt.AlignmentFlag.AlignTop, layer.title)
            paint_legend(painter, area.adjusted(0, metrics.height() + 2, 0, 0), layer.ramp, layer.legend())
    return picture


def save_snapshot(picture: QImage, path: Path) -> None:
    with replacing(path) as draft:
        if not picture.save(str(draft)):
            raise EvidiaError(f"{path} could not be written. Choose a writable folder, and .png or .jpg.")
