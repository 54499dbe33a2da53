"""The tissue engine's settings in the Models workspace."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QLineEdit

from engine.learning.card import About
from engine.tissue.settings import PRESETS, missing_backbone
from engine.workflows.tissue import training
from engine.workflows.tissue.analysis import FIELD_RANGE
from gui.models.image_train_view import ImageTrainView
from gui.models.train_view import Trained
from gui.project.session import ProjectSession

_FEATURES = {
    "backbone": "Pretrained backbone",
    "texture": "Colour and texture",
    "intensity": "Intensity only",
    "morphology": "Nuclei and their arrangement",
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


class TissueTrainView(ImageTrainView):
    def __init__(self, session: ProjectSession) -> None:
        super().__init__(session, _READY, PRESETS, _NUMBERS)
        self.features, self.positive = QComboBox(), QLineEdit(placeholderText="malignant, if there is one")
        self.positive.setToolTip("The class that must not be missed: slides are ranked by it")
        for key, text in _FEATURES.items():
            self.features.addItem(text, key)
        self.preset.insertItem(1, "Breast, by its nuclei", "breast")
        self.features.activated.connect(self._follow_features)
        self.measure.setText("Measure on unseen patients")
        self.measure.setToolTip("Cross-validates for the card. It takes about five times as long.")
        # The lowest value stands for none.
        self.field = QDoubleSpinBox(decimals=0, singleStep=20, suffix=" µm")
        self.field.setSpecialValueText("Automatic")
        self.field.setRange(FIELD_RANGE[0], FIELD_RANGE[1])
        self.field.setToolTip("The width of tissue in one tile. Narrow it for small regions.")
        self.lay_out(
            {"Positive class": self.positive, "Field of view": self.field}, {"Features": self.features}
        )

    def _follow_features(self) -> None:
        """Nuclei need the network and the numbers of their own preset."""
        if self.features.currentData() == "morphology" and self.preset.currentData() != "breast":
            self.preset.setCurrentIndex(self.preset.findData("breast"))
            self.show_preset()

    def show_preset(self) -> None:
        settings = PRESETS[self.preset.currentData()]
        lacking = settings.features == "backbone" and missing_backbone(settings)
        features = "texture" if lacking else settings.features
        self.features.setCurrentIndex(self.features.findData(features))
        super().show_preset()

    def job(self, name: str, out: Path) -> tuple[Callable[..., Trained], tuple[Any, ...]]:
        settings = PRESETS[self.preset.currentData()].changed(
            features=self.features.currentData(), **self.values()
        )
        if settings.reads_nuclei and missing_backbone(settings):
            settings = settings.changed(atlas=False)
        positive = self.positive.text().strip() or None
        field = self.field.value() if self.field.value() > self.field.minimum() else None
        request = training.TrainingRequest(
            self.data.path(), out, settings, About(name=name), positive, self.measure.isChecked(), field
        )
        return training.train, (request,)
