"""A slide's suspect regions, or its most suspicious tiles, in a strip. A click goes there."""

import heapq
from dataclasses import dataclass
from functools import partial

import shapely
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QListView, QListWidget, QListWidgetItem, QSizePolicy, QVBoxLayout, QWidget

from engine.box import Box
from engine.imaging.source import Pixels
from engine.imaging.tiling import area_of, box_of
from engine.learning.verdict import best_guess, percent
from engine.project.entries import TileRow
from engine.status import Status
from engine.tissue.regions import Regions
from engine.workflows.tissue.findings import Plan, suspicion
from gui.tissue.shown_regions import ShownRegions
from gui.tissue.shown_result import ShownResult
from gui.viewer.viewer import Viewer
from gui.widgets.labels import plain_tip, text_label
from gui.widgets.pixels import to_image

_COUNT = 24
_PICTURE = QSize(105, 69)
_LEAST_VIEW_UM, _MARGIN_UM = 300, 40  # Round a region.


@dataclass(frozen=True)
class Stop:
    """A place that the user is led to."""

    box: Box
    caption: str
    tip: str
    region: int | None = None  # Its place among the regions, if it is one.


class Gallery(QWidget):
    moved = Signal()

    def __init__(self, viewer: Viewer, shown: ShownResult, regions: ShownRegions) -> None:
        super().__init__()
        self._viewer, self._shown, self._regions = viewer, shown, regions
        self._stops: list[Stop] = []
        self._icons: dict[Box, QIcon] = {}
        self._title = text_label(role="heading")
        self._title.setWordWrap(False)
        self.list = QListWidget()
        self.list.setViewMode(QListView.ViewMode.IconMode)
        self.list.setMovement(QListView.Movement.Static)
        self.list.setWrapping(False)
        self.list.setIconSize(_PICTURE)
        self.list.setGridSize(_PICTURE + QSize(22, self.fontMetrics().height() + 10))
        self.list.setFixedHeight(self.list.gridSize().height() + 20)
        self.list.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.list.currentRowChanged.connect(self._jump)
        self.list.clicked.connect(lambda index: self._jump(index.row()))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.setSpacing(2)
        layout.addWidget(self._title)
        layout.addWidget(self.list)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        shown.open_image.opened.connect(self._icons.clear)
        shown.changed.connect(self._rank)
        regions.changed.connect(self._rank)
        self.hide()

    @property
    def current(self) -> Stop | None:
        return self._stops[at] if 0 <= (at := self.list.currentRow()) < len(self._stops) else None

    def step(self, by: int) -> None:
        if self._stops:
            at = (max(self.list.currentRow(), -1 if by > 0 else 0) + by) % len(self._stops)
            self.list.setCurrentRow(at)
            self._jump(at)

    def _rank(self) -> None:
        analysis, regions, chosen = self._shown.analysis, self._regions.regions, self.current
        self._stops = []
        if analysis and self._shown.entry and analysis.plan.tiles > 1:
            plan, rows = analysis.plan, [row for row in analysis.rows.values() if row.probabilities]
            order = f"Tiles, most suspicious for {plan.positive}" if plan.positive else "Tiles, least sure"
            if regions and regions.found:
                order, self._stops = (
                    "Suspect regions, worst",
                    _region_stops(regions, self._shown.entry.info.bounds),
                )
                # A positive tile in which no region was found must not be passed over.
                outlines = shapely.STRtree([region.outline for region in regions.found])
                called = (row for row in rows if best_guess(row.probabilities) == plan.positive)
                rows = [row for row in called if not len(outlines.query(area_of(row.box), "intersects"))]
            ranked = heapq.nlargest(_COUNT, rows, key=partial(suspicion, plan))
            self._stops += [_tile_stop(plan, row) for row in ranked]
            self._title.setText(f"{order} first  (N for the next)")
        self.setVisible(analysis is not None and analysis.plan.tiles > 1)
        boxes = [stop.box for stop in self._stops]
        self.list.blockSignals(True)
        while self.list.count() > len(boxes):
            self.list.takeItem(len(boxes))
        for place, stop in enumerate(self._stops):
            item = self.list.item(place) or QListWidgetItem(self.list)
            item.setText(stop.caption)
            item.setToolTip(plain_tip(stop.tip))
            item.setIcon(self._icon(stop.box) if place < _COUNT else QIcon())
        self.list.setCurrentRow(boxes.index(chosen.box) if chosen and chosen.box in boxes else -1)
        self.list.blockSignals(False)
        for box in self._icons.keys() - set(boxes):
            del self._icons[box]
        self.moved.emit()

    def _icon(self, box: Box) -> QIcon:
        if box not in self._icons:
            blank = QPixmap(_PICTURE)
            blank.fill(self.palette().midlight().color())
            self._icons[box] = QIcon(blank)
            size = QSize(box.width, box.height).scaled(_PICTURE * 2, Qt.AspectRatioMode.KeepAspectRatio)
            arrived = partial(self._arrived, self._shown.entry, box)
            self._viewer.read(box, (max(1, size.width()), max(1, size.height())), arrived, lambda _: None)
        return self._icons[box]

    def _arrived(self, entry: object, box: Box, pixels: Pixels) -> None:
        if entry is self._shown.entry and box in (boxes := [stop.box for stop in self._stops]):
            picture = QPixmap.fromImage(to_image(pixels))
            self._icons[box] = QIcon(picture)
            self._icons[box].addPixmap(picture, QIcon.Mode.Selected)  # Or Qt would tint the stain blue.
            self.list.item(boxes.index(box)).setIcon(self._icons[box])
            self.list.viewport().update()  # A lower picture than the blank would leave its caption behind.

    def _jump(self, place: int) -> None:
        if 0 <= place < len(self._stops):
            self._viewer.show_box(self._stops[place].box)
            self.moved.emit()


def _tile_stop(plan: Plan, row: TileRow) -> Stop:
    label = plan.positive or str(best_guess(row.probabilities))
    caption = percent(row.probabilities[label]) + (" · in doubt" if row.status is Status.REVIEW else "")
    return Stop(row.box, caption, f"{label} {caption}\n{plan.note_on(row)}".strip())


def _region_stops(regions: Regions, bounds: Box) -> list[Stop]:
    stops = []
    for at, region in enumerate(regions.found):
        around = region.outline.envelope.buffer(_MARGIN_UM / regions.mpp)
        view = (around | around.centroid.buffer(_LEAST_VIEW_UM / 2 / regions.mpp)).envelope & area_of(bounds)
        caption = f"{at + 1} · {regions.length_text(region.length)}" + (" ?" if region.in_doubt else "")
        stops.append(Stop(box_of(view), caption, f"Suspect region {at + 1}: {regions.describe(region)}", at))
    return stops
