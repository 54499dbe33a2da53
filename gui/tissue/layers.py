"""What the model's results look like over the image: one overlay a layer."""

from collections import defaultdict
from functools import partial

import cv2
import numpy as np
import shapely
from PySide6.QtCore import QObject, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPen

from engine.box import Box
from engine.imaging.source import Pixels
from engine.learning.verdict import best_guess, percent
from engine.project.entries import ImageEntry
from engine.reports.colours import ATTENTION, EVIDENCE, PROBABILITY, TRIVIAL, Ramp
from engine.status import Status
from gui.annotate.paths import image_path
from gui.tissue.evidence import EDGE_LEVELS, EvidenceCache
from gui.tissue.shown_result import ShownResult
from gui.viewer.camera import Camera
from gui.viewer.overlay import Overlay
from gui.widgets.pixels import to_image

_HEAT_LEVELS = 32
_HATCH = QBrush(Qt.GlobalColor.black, Qt.BrushStyle.BDiagPattern)
_MASK_SIDE = 768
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
            painter.drawImage(_rect(tile.box), tile.maps[self.name])


class CausalAttention(SuperpixelMap):
    title, key, name, ramp, on = "Causal attention", "C", "causal", ATTENTION, True
    captions = ("0  passed over", "looked at  1")
    opacity = 0.5


class TrivialAttention(SuperpixelMap):
    title, key, name, ramp = "Trivial attention", "T", "trivial", TRIVIAL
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


class HeatMap(Layer):
    """Each tile's probability. Close up it gives way to the superpixel maps, and keeps only its frame."""

    title, key, ramp, on = "Heat map", "H", PROBABILITY, True
    captions = ("0  hatched: in doubt", "{}  1")
    opacity = 0.55

    def __init__(self, evidence: EvidenceCache, maps: list[Layer]) -> None:
        super().__init__(evidence)
        self._maps, self._glass = maps, GlassMask(evidence.shown, self)
        self._glass.changed.connect(self.changed)
        self._levels: dict[int | None, list[QRectF]] | None = None
        evidence.shown.changed.connect(self._forget)

    def is_drawn(self, camera: Camera) -> bool:
        analysis = self.evidence.shown.analysis
        return self.visible and self.on and analysis is not None and analysis.plan.tiles > 1

    def draw(self, painter: QPainter, camera: Camera) -> None:
        analysis = self.evidence.shown.analysis
        if analysis is None or not self.is_drawn(camera):
            return
        if any(layer.is_drawn(camera) for layer in self._maps):
            self._frame(painter, camera)
            return
        heat = QImage(camera.width, camera.height, QImage.Format.Format_ARGB32_Premultiplied)
        heat.fill(0)
        with QPainter(heat) as on_heat:
            on_heat.setTransform(camera.transform())
            if analysis.plan.region:
                on_heat.setClipPath(image_path(shapely.from_wkb(analysis.plan.region)))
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
                self._levels[round(row.probabilities[str(subject)] * _HEAT_LEVELS)].append(_rect(row.box))
            self._levels[None] = [_rect(row.box) for row in rows if row.status is Status.REVIEW]
        return self._levels

    def _forget(self) -> None:
        self._levels = None


class PointerValues(Overlay):
    """Draws nothing, and tells the values under the pointer."""

    def __init__(self, evidence: EvidenceCache) -> None:
        super().__init__()
        self._evidence = evidence

    def paint(self, painter: QPainter, camera: Camera) -> None:
        pass

    def describe(self, x: float, y: float) -> str | None:
        analysis, subject, lines = self._evidence.shown.analysis, self._evidence.subject, []
        if analysis is None:
            return None
        for row in self._evidence.rows_in(QRectF(x, y, 0, 0))[:1]:
            if analysis.plan.tiles > 1:
                label = str(best_guess(row.probabilities))
                status, note = analysis.plan.status_of(row.status), analysis.plan.note_on(row)
                lines += [f"Tile: {label} {percent(row.probabilities[label])} ({status})", note]
            if subject and (tile := self._evidence.known(row)) and (node := tile.node_at(x, y)) >= 0:
                attention = tile.why.attention[node]
                evidence = tile.why.evidence(analysis.plan.classes.index(subject))[node]
                lines += [
                    f"Superpixel {node + 1}",
                    f"Attention: causal {attention:.2f}, trivial {1 - attention:.2f}",
                    f"Evidence {'for' if evidence > 0 else 'against'} {subject}: {evidence:+.3f} log-odds",
                ]
        return "\n".join(filter(None, lines)) or None


def _colour(level: int) -> QColor:
    return QColor(*PROBABILITY(level / _HEAT_LEVELS).tolist())


def _rect(box: Box) -> QRectF:
    return QRectF(box.x, box.y, box.width, box.height)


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
            painter.drawImage(_rect(box), self._mask)

    def _arrived(self, entry: ImageEntry, pixels: Pixels) -> None:
        if entry is self._entry:
            kept = np.interp(np.arange(256), _GLASS_LEVELS, _GLASS_ALPHAS).astype(np.uint8)
            alpha = kept[cv2.blur(np.ascontiguousarray(pixels[..., 1]), (3, 3)).astype(np.uint8)]
            self._mask = to_image(np.dstack([alpha] * 4))
            self.changed.emit()
