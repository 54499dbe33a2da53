"""What the model's results look like over the image: one overlay a layer."""

from collections import defaultdict
from functools import partial

import cv2
import numpy as np
import shapely
from PySide6.QtCore import QObject, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPen

from engine.imaging.source import Pixels
from engine.labels import own_name
from engine.learning.verdict import best_guess, percent
from engine.project.entries import ImageEntry
from engine.reports.colours import (
    ATTENTION,
    CHOSEN_NUCLEUS,
    EVIDENCE,
    NUCLEUS,
    PROBABILITY,
    REGION,
    TRIVIAL,
    Ramp,
)
from engine.status import Status
from engine.tissue.findings import outlines_behind
from engine.tissue.opinion import Seen, opinion_of
from gui.annotate import paths
from gui.tissue.evidence import EDGE_LEVELS, EvidenceCache
from gui.tissue.in_view import MARKS_Z
from gui.tissue.shown_regions import ShownRegions
from gui.tissue.shown_result import ShownResult
from gui.verdicts.colours import pen
from gui.viewer import hud
from gui.viewer.camera import Camera, rect_of
from gui.viewer.nuclei import paint_key, paint_polygons
from gui.viewer.overlay import Overlay
from gui.viewer.viewer import Viewer
from gui.widgets.pixels import to_image

_HEAT_LEVELS = 32
_HATCH = QBrush(Qt.GlobalColor.black, Qt.BrushStyle.BDiagPattern)
_MASK_SIDE = 768
_ALWAYS_NUMBERED = 3
# Screen pixels: a region's length, and a nucleus's width. A smaller one would be hidden by its marks.
_NUMBERED_FROM, _OUTLINED_FROM, _BOLD_FROM = 40, 9, 16
# Grey levels of green, which both dyes absorb. Fat is as pale as glass, so some colour always stays.
_GLASS_LEVELS, _GLASS_ALPHAS = (212, 232), (255, 70)


class Layer(Overlay):
    """An overlay with a key, an opacity and a legend. In a caption, {} stands for the class shown."""

    title = key = ""
    ramp: Ramp | None = None
    captions = ("", "")
    opacity = 0.6
    on = False

    def __init__(self, evidence: EvidenceCache) -> None:
        super().__init__()
        self.evidence = evidence
        evidence.changed.connect(self.changed)

    def is_offered(self) -> bool:
        """Whether the analysis in view has this layer."""
        return True

    def preference(self) -> tuple[str, bool]:
        """The name under which its switch is remembered, and how that starts."""
        return f"layer {self.key}", type(self).on

    def legend(self) -> list[str]:
        """The captions, with the class filled in."""
        return [caption.format(self.evidence.subject or "the verdict") for caption in self.captions]

    def paint(self, painter: QPainter, camera: Camera) -> None:
        if self.on:
            painter.setOpacity(self.opacity)
            painter.setTransform(camera.transform(), True)
            self.draw(painter, camera)

    def draw(self, painter: QPainter, camera: Camera) -> None:
        """Draw the layer. `painter` is in image coordinates."""
        raise NotImplementedError

    def is_drawn(self, camera: Camera) -> bool:
        return self.visible and self.on and bool(self.evidence.in_view(camera))


class SuperpixelMap(Layer):
    name = ""

    def draw(self, painter: QPainter, camera: Camera) -> None:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for tile in self.evidence.in_view(camera):
            painter.drawImage(rect_of(tile.box), tile.maps[self.name])


class CausalAttention(SuperpixelMap):
    title, key, name, ramp = "Where the model looked", "C", "causal", ATTENTION
    captions = ("0  passed over", "looked at  1")
    opacity = 0.5


class TrivialAttention(SuperpixelMap):
    title, key, name, ramp = "What it set aside", "T", "trivial", TRIVIAL
    captions = ("0", "set aside  1")


class SignedEvidence(SuperpixelMap):
    title, key, name, ramp = "Evidence", "V", "evidence", EVIDENCE
    captions = ("against", "for {}")


class Borders(Layer):
    title, key = "Superpixel borders", "S"
    captions = ("Each patch is one node of the graph.", "")

    def draw(self, painter: QPainter, camera: Camera) -> None:
        for tile in self.evidence.in_view(camera):
            painter.strokePath(tile.borders, QPen(QColor("#06343a"), 0))


class GraphEdges(Layer):
    title, key, ramp = "Graph", "G", ATTENTION
    captions = ("0  edge attention", "1")
    opacity = 0.9

    def draw(self, painter: QPainter, camera: Camera) -> None:
        tiles = self.evidence.in_view(camera)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(tiles) <= 2)
        for level in range(EDGE_LEVELS):
            attention = (level + 0.5) / EDGE_LEVELS
            # Qt draws hairlines many times faster, and many tiles in view leave no room for wider ones.
            width = 0.8 + 2.6 * attention if len(tiles) <= 2 else 0
            pen = QPen(QColor(*ATTENTION(attention)[:3].tolist()), width, c=Qt.PenCapStyle.FlatCap)
            pen.setCosmetic(True)
            painter.setPen(pen)
            for tile in tiles:
                painter.drawLines(tile.edges[level])


class RegionOutlines(Layer):
    title, key, on = "Suspect regions", "X", True
    captions = ("1 is the worst. A dashed one is in doubt.", "")
    opacity = 1.0

    def __init__(self, evidence: EvidenceCache, regions: ShownRegions) -> None:
        super().__init__(evidence)
        self._regions = regions
        regions.changed.connect(self.changed)

    def is_offered(self) -> bool:
        return self.evidence.has_nuclei

    def paint(self, painter: QPainter, camera: Camera) -> None:
        if not (self.on and (regions := self._regions.regions)):
            return
        painter.setOpacity(self.opacity)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        outlines, tags = [region.outline for region in regions.found], []
        view = shapely.box(*paths.view_bounds(camera))
        for at in np.flatnonzero(shapely.intersects(shapely.envelope(outlines), view)):
            region, path = regions.found[at], paths.screen_path(outlines[at], camera)
            painter.strokePath(path, pen("black", 3))
            painter.strokePath(path, pen(REGION, 1.8, dashed=region.in_doubt))
            if at < _ALWAYS_NUMBERED or region.length * camera.zoom >= _NUMBERED_FROM:
                # Above it, as along a core the next region lies beside it.
                points = camera.on_screen(shapely.get_coordinates(region.outline))
                x, y = points[points[:, 1].argmin()]
                tags.append((QPointF(x - 6, y - 10), str(at + 1)))
        hud.paint_tags(painter, tags)

    def describe(self, x: float, y: float) -> str | None:
        regions = self._regions.regions
        for number, region in enumerate(regions.found if regions and self.on else (), 1):
            if regions and shapely.contains_xy(region.outline, x, y):
                return f"Suspect region {number}: {regions.describe(region)}"
        return None


class NucleiOutlines(Layer):
    """The epithelial nuclei or, once a finding is chosen, those behind it."""

    title, key, on = "Epithelial nuclei", "J", True
    opacity = 0.7

    def __init__(self, evidence: EvidenceCache) -> None:
        super().__init__(evidence)
        self.chosen: Seen | None = None
        evidence.shown.loaded.connect(lambda: self.choose(None))  # Its limit may have changed.

    def is_offered(self) -> bool:
        return self.evidence.has_nuclei

    def choose(self, finding: Seen | None) -> None:
        self.chosen = finding
        self.changed.emit()

    def polygons(self, camera: Camera) -> list[np.ndarray]:
        """For each tile in view, its outlines in image pixels."""
        asked = (self.chosen.measure, self.chosen.limit) if self.chosen else ()
        return [
            outlines_behind(tile.why.nuclei, *asked) * (tile.box.width, tile.box.height)
            + (tile.box.x, tile.box.y)
            for tile in self.evidence.in_view(camera)
            if tile.why.nuclei is not None
        ]

    def paint(self, painter: QPainter, camera: Camera) -> None:
        if not ((self.on or self.chosen) and self.is_offered() and (found := self.polygons(camera))):
            return
        polygons = np.concatenate(found)
        width = float(np.median(np.ptp(polygons[..., 0], axis=1))) * camera.zoom if len(polygons) else 0
        if self.chosen:
            paint_polygons(painter, camera, polygons, CHOSEN_NUCLEUS, bold=width >= _BOLD_FROM)
            # They speak for a value over the limit, whichever way the tile's finding went.
            paint_key(painter, camera, {self.chosen.feature.positive.wording.capitalize(): CHOSEN_NUCLEUS})
        elif width >= _OUTLINED_FROM:
            painter.setOpacity(self.opacity)
            paint_polygons(painter, camera, polygons, NUCLEUS)


class HeatMap(Layer):
    """Each tile's probability. Close up it keeps only its frame, so that the stain shows."""

    title, key, ramp = "Heat map", "H", PROBABILITY
    captions = ("0  hatched: in doubt", "{}  1")
    opacity = 0.3

    def __init__(self, evidence: EvidenceCache) -> None:
        super().__init__(evidence)
        self._glass = GlassMask(evidence.shown, self)
        self._glass.changed.connect(self.changed)
        self._levels: dict[int | None, list[QRectF]] | None = None
        evidence.shown.changed.connect(self._forget)

    def is_offered(self) -> bool:
        analysis = self.evidence.shown.analysis
        return analysis is not None and analysis.plan.tiles > 1

    def preference(self) -> tuple[str, bool]:
        return ("layer H beside regions", False) if self.evidence.has_nuclei else ("layer H", True)

    def is_drawn(self, camera: Camera) -> bool:
        return self.visible and self.on and self.is_offered()

    def draw(self, painter: QPainter, camera: Camera) -> None:
        analysis = self.evidence.shown.analysis
        if analysis is None or not self.is_drawn(camera):
            return
        if self.evidence.is_close(camera):
            self._frame(painter, camera)
            return
        heat = QImage(camera.width, camera.height, QImage.Format.Format_ARGB32_Premultiplied)
        heat.fill(0)
        with QPainter(heat) as on_heat:
            on_heat.setTransform(camera.transform())
            if analysis.plan.region:
                on_heat.setClipPath(paths.image_path(shapely.from_wkb(analysis.plan.region)))
            on_heat.setPen(Qt.PenStyle.NoPen)
            for level, rects in self._by_level().items():
                on_heat.setBrush(_HATCH if level is None else _colour(level))
                on_heat.drawRects(rects)
            self._glass.fade(on_heat)
        painter.setTransform(camera.transform().inverted()[0], True)
        painter.drawImage(0, 0, heat)

    def _frame(self, painter: QPainter, camera: Camera) -> None:
        inset, view = 2 / camera.zoom, camera.visible()
        painter.setOpacity(1)
        for level, rects in self._by_level().items():
            if level is not None:
                painter.setPen(QPen(_colour(level), 2 * inset, j=Qt.PenJoinStyle.MiterJoin))
                painter.drawRects(
                    [r.adjusted(inset, inset, -inset, -inset) for r in rects if r.intersects(view)]
                )

    def _by_level(self) -> dict[int | None, list[QRectF]]:
        """The tiles of each colour, then under None those in doubt."""
        if self._levels is None:
            subject, rows = self.evidence.subject, self.evidence.rows
            self._levels = defaultdict(list)
            for row in rows if subject else ():
                self._levels[round(row.probabilities[str(subject)] * _HEAT_LEVELS)].append(rect_of(row.box))
            self._levels[None] = [rect_of(row.box) for row in rows if row.status is Status.REVIEW]
        return self._levels

    def _forget(self) -> None:
        self._levels = None


class PointerValues(Overlay):
    """Draws nothing, and tells the values under the pointer."""

    def __init__(self, evidence: EvidenceCache) -> None:
        super().__init__()
        self._evidence = evidence

    def paint(self, painter: QPainter, camera: Camera) -> None:
        self._evidence.in_view(camera)  # So that it has been read when the pointer comes.

    def describe(self, x: float, y: float) -> str | None:
        analysis, subject, lines = self._evidence.shown.analysis, self._evidence.subject, []
        if analysis is None:
            return None
        for row in self._evidence.rows_in(QRectF(x, y, 0, 0))[:1]:
            if analysis.plan.tiles > 1:
                label = str(best_guess(row.probabilities))
                status, note = analysis.plan.status_of(row.status), analysis.plan.note_on(row)
                opinion, verdict = opinion_of(row), f"{label} {percent(row.probabilities[label])}"
                verdict += (
                    f", likely {own_name(row.subclass)}" if row.subclass and row.subclass != label else ""
                )
                verdict = "no epithelium" if opinion and not opinion.has_epithelium else verdict
                lines += [f"Tile: {verdict} ({status})", note]
            if subject and (tile := self._evidence.known(row)) and (node := tile.node_at(x, y)) >= 0:
                attention = tile.why.attention[node]
                evidence = tile.why.evidence(analysis.plan.classes.index(subject))[node]
                lines += [
                    f"Superpixel {node + 1}",
                    f"Attention: causal {attention:.2f}, trivial {1 - attention:.2f}",
                    f"Evidence {'for' if evidence > 0 else 'against'} {subject}: {evidence:+.3f} log-odds",
                ]
        return "\n".join(filter(None, lines)) or None


class LayerStack:
    """All the layers, laid over one viewer."""

    def __init__(self, viewer: Viewer, evidence: EvidenceCache, regions: ShownRegions) -> None:
        self.maps: list[Layer] = [
            each(evidence) for each in (CausalAttention, TrivialAttention, SignedEvidence)
        ]
        heat, graph = HeatMap(evidence), (Borders(evidence), GraphEdges(evidence))
        outlines, self.nuclei = RegionOutlines(evidence, regions), NucleiOutlines(evidence)
        self.layers = [outlines, self.nuclei, heat, *self.maps, *graph]  # As they are listed.
        self._overlays = [*self.maps, heat, *graph, PointerValues(evidence), outlines, self.nuclei]
        for z, overlay in enumerate(self._overlays):
            # The nuclei bring a legend, which a tile's frame must not cross.
            viewer.add_overlay(overlay, MARKS_Z + 2 if overlay is self.nuclei else z)

    def show(self, shown: bool) -> None:
        for overlay in self._overlays:
            overlay.visible = shown


def _colour(level: int) -> QColor:
    return QColor(*PROBABILITY(level / _HEAT_LEVELS).tolist())


class GlassMask(QObject):
    """Keeps a heat map off bare glass, so that the outline of the tissue stays in sight."""

    changed = Signal()

    def __init__(self, shown: ShownResult, parent: QObject) -> None:
        super().__init__(parent)
        self._shown = shown
        self._entry: ImageEntry | None = None
        self._mask: QImage | None = None

    def fade(self, painter: QPainter) -> None:
        """Fade what `painter` has drawn over glass. The first call for an image only starts reading it."""
        entry = self._shown.entry
        if entry is None or not self._shown.readable:
            return
        box = entry.info.bounds
        if entry is not self._entry:
            self._entry, self._mask = entry, None
            size = QSize(box.width, box.height).scaled(
                _MASK_SIDE, _MASK_SIDE, Qt.AspectRatioMode.KeepAspectRatio
            )
            wanted = max(1, size.width()), max(1, size.height())
            self._shown.open_image.viewer.read(box, wanted, partial(self._arrived, entry), lambda _: None)
        if self._mask:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_DestinationIn)
            painter.drawImage(rect_of(box), self._mask)

    def _arrived(self, entry: ImageEntry, pixels: Pixels) -> None:
        if entry is self._entry:
            kept = np.interp(np.arange(256), _GLASS_LEVELS, _GLASS_ALPHAS).astype(np.uint8)
            alpha = kept[cv2.blur(np.ascontiguousarray(pixels[..., 1]), (3, 3)).astype(np.uint8)]
            self._mask = to_image(np.dstack([alpha] * 4))
            self.changed.emit()
