"""A switch, a key, an opacity and a legend for each layer."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QAction, QColor, QLinearGradient, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSlider, QWidget

from engine.reports.colours import Ramp
from gui.preferences import Preferences
from gui.project.side_view import SideView
from gui.tissue import layers
from gui.tissue.evidence import EvidenceCache
from gui.tissue.layers import Layer
from gui.tissue.shown_regions import ShownRegions
from gui.viewer.viewer import Viewer
from gui.widgets.actions import action
from gui.widgets.labels import text_label

_BAR = 8
_TISSUE = QColor("#e3b4cf")  # Behind a legend, as the layer is seen over tissue.


def paint_legend(painter: QPainter, area: QRect, ramp: Ramp | None, captions: Sequence[str]) -> None:
    """A colour bar at the top of `area`, and its captions below, in the painter's pen."""
    if ramp:
        gradient = QLinearGradient(area.topLeft(), area.topRight())
        for i, colour in enumerate(ramp.stops):
            gradient.setColorAt(i / (len(ramp.stops) - 1), QColor(*colour))
        for brush in (_TISSUE, gradient):
            painter.fillRect(QRect(area.left(), area.top(), area.width(), _BAR), brush)
    for caption, side in zip(
        captions, (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight), strict=True
    ):
        painter.drawText(area, side | Qt.AlignmentFlag.AlignBottom, caption)


class Legend(QWidget):
    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self._layer = layer
        self.setFixedHeight(self.fontMetrics().height() + (_BAR + 2 if layer.ramp else 0))
        layer.evidence.changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(self.palette().color(QPalette.ColorRole.PlaceholderText))
            paint_legend(painter, self.rect().adjusted(22, 0, 0, 0), self._layer.ramp, self._layer.legend())


class LayerPanel(QWidget):
    def __init__(
        self, viewer: Viewer, evidence: EvidenceCache, regions: ShownRegions, preferences: Preferences
    ) -> None:
        super().__init__()
        self._viewer, self._evidence, self._preferences = viewer, evidence, preferences
        self._stack = stack = layers.LayerStack(viewer, evidence, regions)
        self.layers, self.nuclei = stack.layers, stack.nuclei

        self.show_all = action(self, "Show the model's layers", self._show_all, "D", "mdi6.layers-outline")
        self.show_all.setCheckable(True)
        self.show_all.setChecked(True)
        self.switches: dict[Layer, QAction] = {}
        self._rows: dict[Layer, tuple[QCheckBox, QSlider, Legend]] = {}
        self._hint = text_label(role="muted")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(2)
        grid.addWidget(text_label("Layers", "heading"), 0, 0)
        for row, layer in enumerate(self.layers):
            box, slider, legend = self._make_row(layer)
            grid.addWidget(box, 2 * row + 1, 0)
            grid.addWidget(slider, 2 * row + 1, 1)
            grid.addWidget(legend, 2 * row + 2, 0, 1, 2)
        grid.addWidget(self._hint, 2 * len(self.layers) + 1, 0, 1, 2)
        evidence.shown.changed.connect(self._recall)
        viewer.view_changed.connect(self._refresh)
        self._recall()

    def _make_row(self, layer: Layer) -> tuple[QCheckBox, QSlider, Legend]:
        layer.opacity = self._preferences.get(f"opacity {layer.key}", layer.opacity)
        box = QCheckBox(f"{layer.title}  ({layer.key})")
        box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        box.clicked.connect(lambda: self.toggle(layer))
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setRange(5, 100)
        slider.setValue(round(100 * layer.opacity))
        slider.setFixedWidth(90)
        slider.setToolTip("Opacity")
        slider.setAccessibleName(f"Opacity of {layer.title}")
        slider.valueChanged.connect(partial(self._set_opacity, layer))
        self.switches[layer] = action(self, layer.title, partial(self.toggle, layer), layer.key)
        self.switches[layer].setCheckable(True)
        self._rows[layer] = box, slider, Legend(layer)
        return self._rows[layer]

    def toggle(self, layer: Layer) -> None:
        """Switch a layer. One colour map replaces another, as two over each other could not be read."""
        turning_on = not layer.on
        for other in self._stack.maps if layer in self._stack.maps else ():
            other.on = False
        layer.on = turning_on
        for each in self.layers:
            self._preferences.put(each.preference()[0], each.on)
        self.show_all.setChecked(True)
        self._show_all()
        layer.changed.emit()

    def draw_beside(self, side: SideView, evidence: EvidenceCache, regions: ShownRegions) -> None:
        """Draw the same layers over a side view's image, unless its analysis is out of date."""

        def follow() -> None:
            for layer, own in zip(stack.layers, self.layers, strict=True):
                state = self._preferences.get(*layer.preference()), own.opacity
                if state != (layer.on, layer.opacity):
                    layer.on, layer.opacity = state
                    layer.changed.emit()
            analysis = evidence.shown.analysis
            stack.show(side.results.isChecked() and analysis is not None and not analysis.stale)

        stack = layers.LayerStack(side.viewer, evidence, regions)
        for signal in (evidence.changed, side.results.toggled, *(each.changed for each in self.layers)):
            signal.connect(follow)

    def _set_opacity(self, layer: Layer, percent: int) -> None:
        layer.opacity = percent / 100
        self._preferences.put(f"opacity {layer.key}", layer.opacity)
        layer.changed.emit()

    def _show_all(self) -> None:
        self._stack.show(self.show_all.isChecked())
        self._refresh()

    def _recall(self) -> None:
        for layer in self.layers:
            layer.on = self._preferences.get(*layer.preference())
        self._refresh()

    def _refresh(self) -> None:
        for layer, (box, slider, legend) in self._rows.items():
            offered = layer.is_offered()
            box.setChecked(layer.on)
            self.switches[layer].setChecked(layer.on)
            slider.setEnabled(layer.on)
            box.setVisible(offered)
            slider.setVisible(offered)
            legend.setVisible(offered and layer.on and any(layer.captions))
        if not self.show_all.isChecked():
            self._hint.setText("All layers are hidden. Press D to show them.")
        else:
            self._hint.setText(
                ""
                if self._evidence.is_close(self._viewer.camera)
                else "Zoom in to see nuclei and superpixels."
            )
        self._hint.setVisible(bool(self._hint.text()))
