"""Training a model from the window, with live curves. Each engine adds its own settings."""

import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from pydantic.fields import FieldInfo
from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from engine.errors import EvidiaError
from engine.learning.card import Epoch
from engine.learning.model_folder import ModelFolder, trained_models_folder
from gui.choosing import ask_file, ask_folder
from gui.jobs.engine import Lane, Task
from gui.models.plots import f1_curves, loss_curves
from gui.project.desk import Desk
from gui.widgets.labels import say, text_label

_SOURCES = ("This project's annotations and labels", "A folder with a folder for each class…", "A manifest…")


class Trained(Protocol):
    @property
    def model(self) -> ModelFolder: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def errors(self) -> Sequence[str]: ...


class TrainView(QWidget):
    """A subclass adds rows to `form`, and says which job to run."""

    trained = Signal(object)  # A ModelFolder.

    def __init__(self, desk: Desk, hint: str) -> None:
        super().__init__()
        self._desk = desk
        self._task: Task | None = None
        self._networks = 0
        self.name = QLineEdit("My model")
        self.start = QPushButton("Train")
        self.start.clicked.connect(self._start_or_stop)
        self.status = text_label(hint)
        self.curves = (loss_curves(), f1_curves())
        self.form = QFormLayout()
        self.form.addRow("Name", self.name)

        side = QWidget()
        side.setFixedWidth(410)
        column, self.plots, layout = QVBoxLayout(side), QVBoxLayout(), QHBoxLayout(self)
        column.addLayout(self.form)
        column.addWidget(self.start)
        column.addWidget(self.status)
        column.addStretch()
        for curves in self.curves:
            self.plots.addWidget(curves)
        layout.addWidget(side)
        layout.addLayout(self.plots, 1)

    def job(self, name: str, out: Path) -> tuple[Callable[..., Trained], tuple[Any, ...]]:
        """The job, which emits `Epoch`s, and its arguments. An `EvidiaError` says what is still lacking."""
        raise NotImplementedError

    def _start_or_stop(self) -> None:
        if self._task:
            self._task.cancel()
            self.start.setEnabled(False)
            self._desk.engine.changed.emit()
            return
        name = self.name.text().strip() or "My model"
        try:
            function, arguments = self.job(name, _new_folder(name))
        except EvidiaError as error:
            self.status.setText(str(error))
            return
        self._networks = 0
        for curves in self.curves:
            curves.show_curves([])
        self.status.setText("Preparing the data. You can go on working meanwhile.")
        self.start.setText("Stop")
        task = Task(
            f"Training {name}",
            Lane.BATCH,
            function,
            lambda: arguments,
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

    def _done(self, result: Trained) -> None:
        done = f"{result.model.name} is trained. {result.model.card.accuracy_sentence()}"
        remarks = [*result.errors, *result.notes]
        self.status.setText(f"{done} To work with it, press “Use in this project”.")
        self._desk.message.emit(done)
        self.trained.emit(result.model)
        if remarks:
            self._desk.fail("Training", f"{done}\n\n{remarks[-1]}", remarks if len(remarks) > 1 else [])

    def _ended(self) -> None:
        if self._task and self._task.cancelled:
            self.status.setText("Stopped. No model was written.")
        self._task = None
        self.start.setText("Train")
        self.start.setEnabled(True)


class ImageData(QComboBox):
    """Where labelled images come from: the open project, a folder or a manifest."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.chosen: Path | None = None  # None is the open project.
        self.label = text_label(role="muted")
        self.label.hide()
        self.addItems(_SOURCES)
        self.activated.connect(self._ask)

    def path(self) -> Path:
        if self.chosen:
            return self.chosen
        if self._desk.project is None:
            raise EvidiaError("Open a project, or choose a folder or a manifest.")
        return self._desk.project.folder

    def _ask(self, source: int) -> None:
        self.chosen = None
        if source == 1:
            self.chosen = ask_folder(self, "Choose the folder")
        elif source == 2:
            self.chosen = ask_file(self, "Choose the manifest", {"Tables": (".csv", ".tsv", ".txt")})
        self.setCurrentIndex(source if self.chosen else 0)
        say(self.label, str(self.chosen or ""))


def spin_box(field: FieldInfo, tip: str) -> QSpinBox | QDoubleSpinBox:
    """For a setting with the limits `ge` and `le`."""
    box = QSpinBox() if field.annotation is int else QDoubleSpinBox(singleStep=0.1)
    limits = {
        name: getattr(rule, name) for rule in field.metadata for name in ("ge", "le") if hasattr(rule, name)
    }
    box.setRange(limits["ge"], limits["le"])
    box.setToolTip(tip)
    return box


def _new_folder(name: str) -> Path:
    stem = re.sub(r"\W+", "-", name.casefold()).strip("-")[:60] or "model"
    folders = (trained_models_folder() / f"{stem}-{number}" for number in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())
