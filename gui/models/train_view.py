"""Training a tissue model from the window, with live curves."""

import itertools
import re
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from engine.errors import EvidiaError
from engine.learning.card import About, Epoch
from engine.tissue.library import trained_models_folder
from engine.tissue.settings import PRESETS, TissueSettings, missing_backbone
from engine.workflows import training
from gui.jobs.engine import Lane, Task
from gui.models.plots import f1_curves, loss_curves
from gui.project.desk import Desk
from gui.widgets.labels import text_label

_SOURCES = ("This project's annotations and labels", "A folder with a folder for each class…", "A manifest…")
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


class TrainView(QWidget):
    trained = Signal(object)  # A ModelFolder.

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._task: Task | None = None
        self._networks = 0
        self.data: Path | None = None  # None is the open project.
        self.name, self.positive = (
            QLineEdit("My model"),
            QLineEdit(placeholderText="malignant, if there is one"),
        )
        self.positive.setToolTip("The class that must not be missed: slides are ranked by it")
        self.source, self.preset, self.features = QComboBox(), QComboBox(), QComboBox()
        self.source.addItems(_SOURCES)
        self.source.activated.connect(self._ask_data)
        self._data_label = text_label(role="muted")
        self._data_label.hide()
        self.preset.addItem("Default", "default")
        self.preset.addItem("As in the paper", "paper")
        self.preset.activated.connect(self.show_preset)
        for key, text in _FEATURES.items():
            self.features.addItem(text, key)
        self.numbers = {key: _spin_box(key) for key in _NUMBERS}
        self.measure = QCheckBox("Measure on unseen patients")
        self.measure.setChecked(True)
        self.measure.setToolTip("Cross-validates for the card. It takes about five times as long.")
        self.start = QPushButton("Train")
        self.start.clicked.connect(self._start_or_stop)
        self.status = text_label(_READY)
        self.curves = (loss_curves(), f1_curves())
        self._lay_out()
        self.show_preset()

    def _lay_out(self) -> None:
        side = QWidget()
        side.setFixedWidth(410)
        form = QFormLayout(side)
        form.addRow("Name", self.name)
        form.addRow("Learn from", self.source)
        form.addRow(self._data_label)
        form.addRow("Positive class", self.positive)
        form.addRow("Preset", self.preset)
        form.addRow("Features", self.features)
        for key, (text, _) in _NUMBERS.items():
            form.addRow(text, self.numbers[key])
        for widget in (self.measure, self.start, self.status):
            form.addRow(widget)
        plots, layout = QVBoxLayout(), QHBoxLayout(self)
        for curves in self.curves:
            plots.addWidget(curves)
        layout.addWidget(side)
        layout.addLayout(plots, 1)

    def show_preset(self) -> None:
        settings = PRESETS[self.preset.currentData()]
        features = "texture" if missing_backbone(settings) else settings.features
        self.features.setCurrentIndex(self.features.findData(features))
        for key, box in self.numbers.items():
            box.setValue(getattr(settings, key))

    def settings(self) -> TissueSettings:
        numbers = {key: box.value() for key, box in self.numbers.items()}
        return PRESETS[self.preset.currentData()].changed(features=self.features.currentData(), **numbers)

    def _ask_data(self, source: int) -> None:
        chosen = ""
        if source == 1:
            chosen = QFileDialog.getExistingDirectory(self, "Choose the folder")
        elif source == 2:
            chosen = QFileDialog.getOpenFileName(
                self, "Choose the manifest", "", "Tables (*.csv *.tsv *.txt)"
            )[0]
        self.data = Path(chosen) if chosen else None
        self.source.setCurrentIndex(source if chosen else 0)
        self._data_label.setText(chosen)
        self._data_label.setVisible(bool(chosen))

    def _start_or_stop(self) -> None:
        if self._task:
            self._task.cancel()
            self.start.setEnabled(False)
            self._desk.engine.changed.emit()
            return
        data = self.data or (self._desk.project.folder if self._desk.project else None)
        if data is None:
            return
        try:
            settings = self.settings()
        except EvidiaError as error:
            self.status.setText(str(error))
            return
        name = self.name.text().strip() or "My model"
        positive = self.positive.text().strip() or None
        request = training.TrainingRequest(
            data, _new_folder(name), settings, About(name=name), positive, self.measure.isChecked()
        )
        self._networks = 0
        for curves in self.curves:
            curves.show_curves([])
        self.status.setText("Preparing the tiles. You can go on working meanwhile.")
        self.start.setText("Stop")
        task = Task(
            f"Training {name}",
            Lane.BATCH,
            training.train,
            lambda: (request,),
            self._failed,
            self._done,
            self._add_point,
            self._ended,
        )
        self._task = self._desk.engine.submit(task)

    def _add_point(self, point: Epoch) -> None:
        self._networks += point.epoch == 1
        self.status.setText(
            f"Network {self._networks}, epoch {point.epoch}: validation macro-F1 {point.macro_f1:.2f}"
        )
        for curves in self.curves:
            curves.add_point(point)

    def _failed(self, sentence: str) -> None:
        self.status.setText(sentence)
        self._desk.fail("Training", sentence)

    def _done(self, result: training.Trained) -> None:
        done, remarks = (
            f"{result.model.name} is trained. {result.model.card.accuracy_sentence()}",
            [*result.errors, *result.notes],
        )
        self.status.setText(done)
        self._desk.message.emit(done)
        self.trained.emit(result.model)
        if remarks:
            self._desk.fail("Training", f"{done}\n\n{remarks[-1]}", remarks if len(remarks) > 1 else [])

    def _ended(self) -> None:
        if self._task and self._task.cancelled:
            self.status.setText("Stopped. The tiles prepared so far are kept for next time.")
        self._task = None
        self.start.setText("Train")
        self.start.setEnabled(True)


def _spin_box(key: str) -> QSpinBox | QDoubleSpinBox:
    field = TissueSettings.model_fields[key]
    box = QSpinBox() if field.annotation is int else QDoubleSpinBox(singleStep=0.1)
    limits = {
        name: getattr(rule, name) for rule in field.metadata for name in ("ge", "le") if hasattr(rule, name)
    }
    box.setRange(limits["ge"], limits["le"])
    box.setToolTip(_NUMBERS[key][1])
    return box


def _new_folder(name: str) -> Path:
    stem = re.sub(r"\W+", "-", name.casefold()).strip("-")[:60] or "model"
    folders = (trained_models_folder() / f"{stem}-{number}" for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())
