"""The tissue engine's settings in the Models workspace."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit

from engine.learning.card import About
from engine.tissue.settings import PRESETS, TissueSettings, missing_backbone
from engine.workflows import training
from gui.models.train_view import ImageData, Trained, TrainView, spin_box
from gui.project.desk import Desk

_FEATURES = {
    "backbone": "Pretrained backbone",
    "texture": "Colour and texture",
    "intensity": "Intensity only",
}
_NUMBERS = {
    "superpixel_size": ("Superpixel size", "The area of a superpixel, in pixels"),
    "lambda1": ("λ1", "How strongly the trivial part is made to say nothing of the class"),
    "lambda2": ("λ2", "How strongly the verdict is made to survive another tile's trivial part"),
    "epochs": ("Epochs", "Passes over the tiles; the best on validation is kept"),
    "networks": ("Networks", "How many are trained and averaged"),
    "restained_copies": (
        "Restained copies",
        "Mirrored copies of each tile in other stains, to learn from too",
    ),
    "seed": ("Seed", "The same seed and data give the same model"),
}
_READY = "Give annotated regions a class, or images a label, then train. Unmarked tissue is not used."


class TissueTrainView(TrainView):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk, _READY)
        self.data, self.preset, self.features = ImageData(desk), QComboBox(), QComboBox()
        self.positive = QLineEdit(placeholderText="malignant, if there is one")
        self.positive.setToolTip("The class that must not be missed: slides are ranked by it")
        self.preset.addItem("Default", "default")
        self.preset.addItem("As in the paper", "paper")
        self.preset.activated.connect(self.show_preset)
        for key, text in _FEATURES.items():
            self.features.addItem(text, key)
        self.numbers = {
            key: spin_box(TissueSettings.model_fields[key], tip) for key, (_, tip) in _NUMBERS.items()
        }
        self.measure = QCheckBox("Measure on unseen patients")
        self.measure.setChecked(True)
        self.measure.setToolTip("Cross-validates for the card. It takes about five times as long.")

        self.form.addRow("Learn from", self.data)
        self.form.addRow(self.data.label)
        self.form.addRow("Positive class", self.positive)
        self.form.addRow("Preset", self.preset)
        self.form.addRow("Features", self.features)
        for key, (text, _) in _NUMBERS.items():
            self.form.addRow(text, self.numbers[key])
        self.form.addRow(self.measure)
        self.show_preset()

    def show_preset(self) -> None:
        settings = PRESETS[self.preset.currentData()]
        features = "texture" if missing_backbone(settings) else settings.features
        self.features.setCurrentIndex(self.features.findData(features))
        for key, box in self.numbers.items():
            box.setValue(getattr(settings, key))

    def job(self, name: str, out: Path) -> tuple[Callable[..., Trained], tuple[Any, ...]]:
        numbers = {key: box.value() for key, box in self.numbers.items()}
        settings = PRESETS[self.preset.currentData()].changed(features=self.features.currentData(), **numbers)
        positive = self.positive.text().strip() or None
        request = training.TrainingRequest(
            self.data.path(), out, settings, About(name=name), positive, self.measure.isChecked()
        )
        return training.train, (request,)
