"""The cell engine's settings in the Models workspace."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox

from engine.cells.settings import CLASSIFIER_NAMES, PRESETS, missing_backbone
from engine.learning.card import About
from engine.workflows.cells import training
from gui.models.image_train_view import ImageTrainView
from gui.models.train_view import Trained
from gui.project.session import ProjectSession

_NUMBERS = {
    "steps": ("Steps", "Training steps of the CNN, the VGG19 and the VAE, which every model has for its map"),
    "width": ("Width", "Channels of their first layer"),
    "seed": ("Seed", "The same seed and data give the same model"),
}
_READY = (
    "Label cells of each class in several fields or cases, then train. Unlabelled cells are not used. "
    "The starter model goes on finding and outlining the cells."
)


class CellsTrainView(ImageTrainView):
    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session, _READY, PRESETS, _NUMBERS)
        self.classifier = QComboBox()
        for classifier, text in CLASSIFIER_NAMES.items():
            self.classifier.addItem(text, classifier)
        self.measure.setText("Measure on unseen fields")
        self.measure.setToolTip("Cross-validates for the card, which takes longer.")
        self.lay_out({}, {"Classifier": self.classifier})

    def show_preset(self) -> None:
        settings = PRESETS[self.preset.currentData()]
        classifier = "measures" if missing_backbone(settings) else settings.classifier
        self.classifier.setCurrentIndex(self.classifier.findData(classifier))
        super().show_preset()

    def job(self, name: str, out: Path) -> tuple[Callable[..., Trained], tuple[Any, ...]]:
        settings = PRESETS[self.preset.currentData()].changed(
            classifier=self.classifier.currentData(), **self.values()
        )
        request = training.CellTrainingRequest(
            [self.data.path()], out, settings, About(name=name), self.measure.isChecked()
        )
        return training.train, (request,)
