"""A loaded tissue model: a tile in, a verdict with its evidence out."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engine.errors import EvidiaError
from engine.imaging.source import ImageSource, Pixels
from engine.imaging.tissue_mask import tile_tissue
from engine.learning.backbone_choice import require_same_backbone
from engine.learning.model_folder import ModelFolder
from engine.nuclei.table import EPITHELIAL, WORKING_MPP, Nuclei
from engine.status import Status
from engine.tissue.causes import Cause
from engine.tissue.classifier import Classifier
from engine.tissue.doubts import doubts_about
from engine.tissue.explanation import Explanation
from engine.tissue.findings import LEAST_EPITHELIAL, epithelium, measure, placed
from engine.tissue.graph import build_graph, flaws_of
from engine.tissue.library import scale_of, settings_of
from engine.tissue.morphology import ATLAS, EPITHELIUM
from engine.tissue.nuclei_finder import NucleiFinder, pixel_size
from engine.tissue.orientation import Orientation
from engine.tissue.pooling import centres_of
from engine.tissue.scaling import why_unusable

_LEAST_AREA = 0.2  # Of a training tile. A smaller piece shows too little architecture.


@dataclass(frozen=True)
class Judgement:
    """A model's result for one tile."""

    status: Status  # The tile's own: whether the model has earned `ok` is not asked here.
    causes: tuple[Cause, ...]
    probabilities: dict[str, float] = field(default_factory=dict)
    explanation: Explanation | None = None
    # Only models that read nuclei give these.
    nuclei: Nuclei | None = None  # In the tile's pixels.
    mpp: float | None = None  # Of those pixels.
    measurements: dict[str, float] = field(default_factory=dict)
    subclasses: dict[str, float] = field(default_factory=dict)  # Each given its class.


def _check_backbone(folder: ModelFolder, name: str) -> None:
    if folder.card.backbone_digest:
        require_same_backbone(folder.path, name, folder.card.backbone_digest)


def load_classifier(folder: ModelFolder) -> Classifier:
    card, settings = folder.card, settings_of(folder)
    _check_backbone(folder, settings.backbone)
    try:
        classifier = Classifier.from_weights(folder.weights(), len(card.classes), settings, card.subclasses)
        # A trial run proves the fit, and loads the backbone and the compiled code.
        graph, labels = build_graph(np.zeros((64, 64, 3), np.uint8), settings)
        classifier.read(graph)
        centres_of(labels)
    except (KeyError, RuntimeError, ValueError):
        raise EvidiaError(f"{folder.path}: the weights do not fit the card.") from None
    return classifier


def load_finder(folder: ModelFolder) -> NucleiFinder | None:
    """The model's nuclei network, if it reads nuclei."""
    try:
        return NucleiFinder.from_weights(folder.weights()) if settings_of(folder).reads_nuclei else None
    except (KeyError, RuntimeError):
        raise EvidiaError(f"{folder.path}: the weights do not fit the card.") from None


class TissueModel:
    def __init__(self, folder: ModelFolder) -> None:
        self.card, self.settings, self.scale = folder.card, settings_of(folder), scale_of(folder)
        self._folder, self._classifier, self._finder = folder, load_classifier(folder), load_finder(folder)

    def pixel_size(self, source: ImageSource, mpp: float | None) -> float | None:
        """`mpp`, or else the file's pixel size, or else an estimate if this model reads nuclei."""
        return pixel_size(source, mpp, self._finder)

    def judge(self, pixels: Pixels, inside: NDArray[np.bool_] | None = None) -> Judgement:
        """Judge a tile whose `pixels` are at the model's scale. With `inside`, only that part is judged."""
        given, orientation = pixels, Orientation.of(pixels) if self._finder else Orientation()
        pixels, inside = orientation.apply(pixels), None if inside is None else orientation.apply(inside)
        tissue = tile_tissue(pixels)
        if cause := why_unusable(pixels, tissue):
            return Judgement(Status.UNUSABLE, (cause,))
        _check_backbone(self._folder, self.settings.backbone)  # It may have changed since the loading.
        nuclei = self._finder.find(pixels, inside) if self._finder else None
        graph, labels = build_graph(pixels, self.settings, inside, tissue, nuclei, self._idle_score(nuclei))
        reading = self._classifier.read(graph)
        flaws = flaws_of(pixels, self.settings, inside, tissue)
        doubts = doubts_about(flaws, self.card.usual_flaws, familiar=self._classifier.knows(graph))
        area = np.count_nonzero(labels >= 0) * pixels[..., 0].size / labels.size
        if area < _LEAST_AREA * self.scale.tile_width * self.scale.tile_height:
            doubts.append(Cause.LITTLE_TISSUE)
        probabilities = dict(zip(self.card.classes, reading.probabilities.tolist(), strict=True))
        if max(probabilities.values()) < self.card.sure_from:
            doubts.append(Cause.UNSURE)
        labels, measurements, table = orientation.undo(labels), {}, None
        if nuclei is not None:
            table = epithelium(nuclei, WORKING_MPP, pixels)
            measurements = measure(nuclei, WORKING_MPP, pixels, table)
            nuclei = orientation.undo_nuclei(nuclei, given.shape[1], given.shape[0])
            table = placed(table, nuclei, WORKING_MPP, given)
        explanation = Explanation(
            labels,
            centres_of(labels),
            reading.attention.astype(np.float32),
            reading.logits.astype(np.float32),
            graph.edges,
            reading.edge_attention.astype(np.float32),
            self._classifier.embed(graph),
            None if reading.local is None else reading.local.astype(np.float32),
            graph.features[:, EPITHELIUM].astype(np.float32) if self._finder else None,
            None if table is None else table.astype(np.float16),
        )
        status, mpp = Status.REVIEW if doubts else Status.OK, WORKING_MPP if self._finder else None
        found = probabilities, explanation, nuclei, mpp, measurements, reading.subclasses
        return Judgement(status, tuple(doubts), *found)

    def _idle_score(self, nuclei: Nuclei | None) -> float | None:
        """The atlas's usual score, if the backbone need not run: in fat, stroma and blood.

        Nothing that it sees makes a tile without epithelium, or any part of one, malignant. A laboratory's
        own classes may well be kinds of stroma, though, and are told by it.
        """
        if nuclei is None or not self.settings.reads_atlas or self._classifier.subclasses:
            return None
        is_bare = np.count_nonzero(nuclei["type"] == EPITHELIAL) < LEAST_EPITHELIAL
        return float(self._classifier.familiarity.mean[ATLAS]) if is_bare else None
