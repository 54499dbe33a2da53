"""The cell engine's settings in the Models workspace."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QComboBox

from engine.cells.settings import CLASSIFIER_NAMES, PRESETS, CellSettings, missing_backbone
from engine.learning.card import About
from engine.workflows import cell_training
from gui.models.train_view import ImageData, Trained, TrainView, spin_box
from gui.project.desk import Desk

_NUMBERS = {
    "steps": ("Steps", "Training steps of the CNN, the VGG19 and the VAE, which every model has for its map"),
    "width": ("Width", "Channels of their first layer"),
    "seed": ("Seed", "The same seed and data give the same model"),
}
_READY = (
    "Label cells of each class in several fields or cases, then train. Unlabelled cells are not used. "
    "The starter model goes on finding and outlining the cells."
)


class CellsTrainView(TrainView):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk, _READY)
        self.data, self.preset, self.classifier = ImageData(desk), QComboBox(), QComboBox()
        self.preset.addItem("Default", "default")
        self.preset.addItem("As in the paper", "paper")
        self.preset.activated.connect(self.show_preset)
        for classifier, text in CLASSIFIER_NAMES.items():
            self.classifier.addItem(text, classifier)
        self.numbers = {
            key: spin_box(CellSettings.model_fields[key], tip) for key, (_, tip) in _NUMBERS.items()
        }
        self.measure = QCheckBox("Measure on unseen fields")
        self.measure.setChecked(True)
        self.measure.setToolTip("Cross-validates for the card, which takes longer.")

        self.form.addRow("Learn from", self.data)
        self.form.addRow(self.data.label)
        self.form.addRow("Preset", self.preset)
        self.form.addRow("Classifier", self.classifier)
        for key, (text, _) in _NUMBERS.items():
            self.form.addRow(text, self.numbers[key])
        self.form.addRow(self.measure)
        self.show_preset()

    def show_preset(self) -> None:
        settings = PRESETS[self.preset.currentData()]
        classifier = "measures" if missing_backbone(settings) else settings.classifier
        self.classifier.setCurrentIndex(self.classifier.findData(classifier))
        for key, box in self.numbers.items():
            box.setValue(getattr(settings, key))

    def job(self, name: str, out: Path) -> tuple[Callable[..., Trained], tuple[Any, ...]]:
        numbers = {key: box.value() for key, box in self.numbers.items()}
        settings = PRESETS[self.preset.currentData()].changed(
            classifier=self.classifier.currentData(), **numbers
        )
        request = cell_training.CellTrainingRequest(
            [self.data.path()], out, settings, About(name=name), self.measure.isChecked()
        )
        return cell_training.train, (request,)
