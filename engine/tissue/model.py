"""A loaded tissue model: a tile in, a verdict with its evidence out."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engine.errors import EvidiaError
from engine.imaging.flaws import find_flaws
from engine.imaging.source import Pixels
from engine.learning.backbone_files import backbone_digest
from engine.learning.model_folder import ModelFolder
from engine.learning.verdict import status_of
from engine.status import Status
from engine.tissue.classifier import Classifier
from engine.tissue.doubts import doubts_about
from engine.tissue.explanation import Explanation
from engine.tissue.fitting import why_unusable
from engine.tissue.graph import build_graph
from engine.tissue.library import scale_of, settings_of
from engine.tissue.pooling import mean_by_label

_LEAST_AREA = 0.2  # Of a training tile. A smaller piece shows too little architecture.


@dataclass(frozen=True)
class Judgement:
    status: Status
    note: str
    probabilities: dict[str, float] = field(default_factory=dict)
    explanation: Explanation | None = None


def load_classifier(folder: ModelFolder) -> Classifier:
    card, settings = folder.card, settings_of(folder)
    if card.backbone_digest and card.backbone_digest != backbone_digest(settings.backbone):
        raise EvidiaError(
            f"{folder.path}: the backbone {settings.backbone} on this machine is not the one that this model "
            "was trained with."
        )
    try:
        classifier = Classifier.from_weights(folder.weights(), len(card.classes), settings)
        # A trial run proves the fit, and loads the backbone and the compiled code.
        classifier.read(build_graph(np.zeros((64, 64, 3), np.uint8), settings)[0])
    except (KeyError, RuntimeError, ValueError):
        raise EvidiaError(f"{folder.path}: the weights do not fit the card.") from None
    return classifier


class TissueModel:
    def __init__(self, folder: ModelFolder) -> None:
        self.card, self.settings, self.scale = folder.card, settings_of(folder), scale_of(folder)
        self._classifier = load_classifier(folder)

    def judge(self, pixels: Pixels, inside: NDArray[np.bool_] | None = None) -> Judgement:
        """`pixels` are at the model's scale. With `inside`, only that part is judged."""
        if cause := why_unusable(pixels):
            return Judgement(Status.UNUSABLE, cause)
        graph, labels = build_graph(pixels, self.settings, inside)
        reading = self._classifier.read(graph)
        flaws = find_flaws(pixels, inside)
        doubts = doubts_about(flaws, self.card.usual_flaws, familiar=self._classifier.knows(graph))
        if np.count_nonzero(labels >= 0) < _LEAST_AREA * self.scale.tile_width * self.scale.tile_height:
            doubts.append("It holds much less tissue than the tiles that the model learned from.")
        probabilities = dict(zip(self.card.classes, reading.probabilities.tolist(), strict=True))
        status, note = status_of(probabilities, self.card.sure_from, doubts)
        explanation = Explanation(
            labels,
            _centres(labels),
            reading.attention.astype(np.float32),
            reading.logits.astype(np.float32),
            graph.edges,
            reading.edge_attention.astype(np.float32),
            self._classifier.embed(graph),
        )
        return Judgement(status, note, probabilities, explanation)


def _centres(labels: NDArray[np.int32]) -> NDArray[np.float32]:
    shifted = labels + 1 if labels.min() < 0 else labels
    places = mean_by_label(np.indices(labels.shape, np.float32), shifted, int(shifted.max()) + 1)
    return ((places[-(labels.max() + 1) :, ::-1] + 0.5) / labels.shape[::-1]).astype(np.float32)
