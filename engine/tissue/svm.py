"""The paper's baseline without a graph: a pretrained CNN's features, classified by an SVM."""

from collections.abc import Sequence

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from engine.imaging.specimen import open_specimen
from engine.jobs import Job
from engine.learning.backbone import load_backbone
from engine.learning.calibration import calibrate
from engine.learning.design import Design
from engine.learning.metrics import Predictions
from engine.learning.splits import Floats, Ints, balanced_weights
from engine.tissue.graph import BACKBONE_SCALE
from engine.tissue.graph_set import Example
from engine.tissue.training import EVENNESS

_PENALTIES = (0.1, 1.0, 10.0)
_LAST_LAYER = 100
_VALIDATIONS = 4


def cnn_features(job: Job, examples: Sequence[Example], cnn: str) -> Floats:
    """(examples, channels): the mean of the network's last feature map."""
    backbone, rows = load_backbone(cnn, _LAST_LAYER), []
    for example in job.each("Running the CNN", examples):
        with open_specimen(example.item.path) as source:
            rows.append(backbone.feature_map(example.tile.read(source)[0], BACKBONE_SCALE).mean(axis=(0, 1)))
    return np.array(rows, np.float64)


def cross_validate_svm(features: Floats, design: Design, seed: int) -> Predictions:
    """Predict each fold. The penalty and calibration come from the networks' validation splits."""

    def weights(items: Ints) -> Floats:
        return balanced_weights(design.labels[items], design.units[items], EVENNESS)

    def scores(learn: Ints, test: Ints, penalty: float) -> Floats:
        svm = make_pipeline(StandardScaler(), SVC(C=penalty))
        svm.fit(features[learn], design.labels[learn], svc__sample_weight=weights(learn) * len(learn))
        margins = svm.decision_function(features[test])
        return np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins

    probabilities = np.empty((len(features), len(design.classes)))
    for learn, test in design.tests():
        splits = design.validations(learn, _VALIDATIONS, seed)
        held_out = np.concatenate([check for _, check in splits])
        labels, trials = design.labels[held_out], []
        for penalty in _PENALTIES:
            logits = np.concatenate([scores(*split, penalty) for split in splits])
            calibration = calibrate(logits, labels, weights(held_out))
            loss = -weights(held_out) @ np.log(calibration(logits)[np.arange(len(labels)), labels])
            trials.append((loss, penalty, calibration))
        _, penalty, calibration = min(trials, key=lambda trial: trial[0])
        probabilities[test] = calibration(scores(learn, test, penalty))
    return design.predictions(probabilities)
