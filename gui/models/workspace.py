"""The Models workspace: read a card, choose the active model, train another."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QFileDialog,
    QListWidget,
    QPushButton,
    QSplitter,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from engine.learning.model_folder import ModelFolder
from engine.project.project import Project
from engine.tissue.library import choose_model, list_models, open_tissue_model, settings_of
from engine.tissue.settings import missing_backbone
from engine.workflows import runs, training
from gui.jobs.engine import Lane, Task
from gui.models.card_view import CardView
from gui.models.train_view import TrainView
from gui.project.desk import Desk
from gui.widgets.labels import text_label


class ModelsWorkspace(QSplitter):
    def __init__(self, desk: Desk) -> None:
        super().__init__(childrenCollapsible=False)
        self._desk = desk
        self.models: list[ModelFolder] = []
        self._opened: list[ModelFolder] = []  # From folders that the user pointed to.
        self._active, self._chosen = "", False
        self.list = QListWidget()
        self.list.setWordWrap(True)
        self.list.setSpacing(3)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.currentRowChanged.connect(self._show)
        self.use = QPushButton("Use in this project")
        self.use.clicked.connect(lambda: self._activate(self.models[self.list.currentRow()]))
        self.automatic = QPushButton("Back to the starter models")
        self.automatic.clicked.connect(lambda: self._activate(None))
        self.fetch = QPushButton("Fetch its backbone")
        self.fetch.setToolTip("Downloads it from huggingface.co. Nothing else in Evidia uses the network.")
        self.fetch.clicked.connect(self._fetch)
        other = QPushButton("Open a model's folder…")
        other.clicked.connect(self._ask_folder)
        side = QWidget()
        layout = QVBoxLayout(side)
        for widget in (
            text_label("Tissue models", "heading"),
            self.list,
            self.fetch,
            self.use,
            self.automatic,
            other,
        ):
            layout.addWidget(widget)

        self.card, self.train = CardView(), TrainView(desk)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self.card, "Card")
        self.tabs.addTab(self.train, "Train a model")
        self.list.clicked.connect(lambda: self.tabs.setCurrentWidget(self.card))
        self.addWidget(side)
        self.addWidget(self.tabs)
        self.setStretchFactor(1, 1)
        self.setSizes([280, 1080])
        self.train.trained.connect(self._list)
        desk.model_changed.connect(self._list)
        self._show(-1)

    def showEvent(self, event: QShowEvent) -> None:
        self._show(self.list.currentRow())

    def _list(self, select: ModelFolder | None = None) -> None:
        self._desk.read(_models, partial(self._listed, select))

    def _listed(self, select: ModelFolder | None, found: tuple[list[ModelFolder], str, bool]) -> None:
        models, self._active, self._chosen = found
        self.models = list({model.id: model for model in [*models, *self._opened]}.values())
        self.list.clear()
        for model in self.models:
            state = (
                "needs its backbone"
                if missing_backbone(settings_of(model))
                else "ACTIVE" * (model.id == self._active)
            )
            details = (state, "synthetic" * model.card.synthetic, ", ".join(model.card.classes[:4]))
            self.list.addItem(f"{model.name}\n{' · '.join(filter(None, details))}")
        self.list.setCurrentRow(
            [model.id for model in self.models].index(select.id if select else self._active)
        )

    def _show(self, row: int) -> None:
        model = self.models[row] if row >= 0 else None
        missing = model and missing_backbone(settings_of(model))
        self.fetch.setVisible(bool(missing))
        self.use.setEnabled(
            model is not None and self._desk.writable and not missing and model.id != self._active
        )
        self.automatic.setVisible(self._chosen and self._desk.writable)
        if model and self.isVisible():
            self.card.show_model(model)

    def _activate(self, model: ModelFolder | None) -> None:
        self._desk.read(
            partial(runs.set_active_model, model=model), lambda _: self._desk.model_changed.emit()
        )

    def _fetch(self) -> None:
        def fetched(_: Path) -> None:
            self._desk.message.emit(f"{name} is ready")
            self._desk.model_changed.emit()

        name = settings_of(self.models[self.list.currentRow()]).backbone
        failed = partial(self._desk.fail, "Fetch")
        self._desk.engine.submit(
            Task(f"Fetching {name}", Lane.BATCH, training.fetch, lambda: (name,), failed, fetched)
        )

    def _ask_folder(self) -> None:
        def opened(model: ModelFolder) -> None:
            self._opened.append(model)
            self._list(model)

        if folder := QFileDialog.getExistingDirectory(self, "Choose the model's folder"):
            self._desk.read(lambda _: open_tissue_model(Path(folder)), opened)


def _models(project: Project) -> tuple[list[ModelFolder], str, bool]:
    """The models, the id of the active one, and whether the user chose it."""
    chosen = runs.active_model(project)
    images = runs.tissue_images(project)
    active = choose_model(chosen, synthetic=bool(images) and all(e.info.synthetic for e in images)).model
    return [*list_models(), active], active.id, chosen is not None
