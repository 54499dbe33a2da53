"""A nucleus in a round of review, with its outline."""

import numpy as np
from PySide6.QtGui import QColor, QPainter, QPen

from engine.project.entries import ImageEntry
from engine.workflows.core.review import Item
from engine.workflows.nuclei.analysis import Plan
from engine.workflows.nuclei.corrections import outline_of
from engine.workflows.nuclei.runs import standing_run
from gui.annotate import paths
from gui.verdicts.item_canvas import ItemPicture, read_picture
from gui.verdicts.item_view import ImageItemView, ItemReader, ShownItem
from gui.viewer.camera import Camera
from gui.viewer.overlay import Overlay


class NucleusReader(ItemReader):
    def read(self, entry: ImageEntry, item: Item) -> ItemPicture:
        """At the count's pixel size, which may be an estimate."""
        run = standing_run(self.project, entry)
        section = Plan.of(run).section if run else None
        place = item.place if isinstance(item.place, tuple) else item.anchor.at
        return read_picture(entry, place, entry.mpp or (section.mpp if section else None))


class NucleiItemView(ImageItemView):
    reader = NucleusReader

    def __init__(self) -> None:
        super().__init__()
        self.outline = _Outline(self)
        self.canvas.add_overlay(self.outline)
        switch = self.switch("Outline", "D", "The nucleus as the model outlined it")
        switch.setChecked(True)
        switch.toggled.connect(lambda shown: setattr(self.outline, "visible", shown))

    def show_item(self, shown: ShownItem, content: ItemPicture | None) -> None:
        super().show_item(shown, content)
        self.outline.corners = outline_of(shown.item).astype(float)
        self.outline.changed.emit()


class _Outline(Overlay):
    """White whatever the type, so that it tells nothing in a blind round."""

    corners = np.empty((0, 2))

    def paint(self, painter: QPainter, camera: Camera) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor("white"), 1.3))
        painter.drawPolygon(paths.to_polygon(paths.on_screen(self.corners, camera)))
