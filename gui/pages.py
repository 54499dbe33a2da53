"""The stack of the window's workspaces, of which only the first is built before the window is shown.

The others are built in small steps between events, or at once if they are asked for sooner.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from engine.interpreter import freeze_loaded_objects
from engine.project.entries import Kind
from gui.background import Background
from gui.preferences import Preferences
from gui.project.session import ProjectSession
from gui.project.workspace import Workspace

REVIEW, MODELS = "review", "models"
SYMBOLS = {
    **{kind.value: kind.icon for kind in Kind if not kind.is_taught},
    REVIEW: "mdi6.account-check-outline",
    MODELS: "mdi6.brain",
    **{kind.value: kind.icon for kind in Kind if kind.is_taught},
}
"""Each workspace's name and icon, in the toolbar's order."""

# The slowest of the imports that the window will need. They have no Qt, so a thread can do them.
PRELOADED = (
    "markdown_it",
    "engine.imaging.decoders",
    "engine.project.exchange.importing",
    *(f"engine.workflows.{kind}.service" for kind in Kind),
    "engine.workflows.evolution.changes",
    "engine.workflows.records.training",
    "engine.workflows.report.jobs",
    "engine.workflows.admin.purge",
)
_CLASSES_IN_A_STEP = 40


class Pages(QStackedWidget):
    added = Signal(str)

    def __init__(self, session: ProjectSession, preferences: Preferences) -> None:
        super().__init__()
        self._session, self._preferences, self._background = session, preferences, Background(self)
        self.built: dict[str, Any] = {}
        self.current = ""  # The name of the page in view.
        self.spaces: Mapping[Kind, Workspace] = _Spaces(self.get)
        self._trainer = cache(lambda kind: self.spaces[kind].make_trainer())
        self._steps: list[Callable[[], object]] = []
        self._step_timer = QTimer(self, singleShot=True, interval=2)
        self._step_timer.timeout.connect(self._step)

    @property
    def place(self) -> str:
        """The name of the page in view, with its tab if it is Review: "review/Rules", say."""
        if self.current != REVIEW:
            return self.current
        return f"{REVIEW}/{self.get(REVIEW).tab}"

    def at(self, place: str) -> QWidget:
        """A workspace, or a tab of Review. It is built if need be, and not shown."""
        name, _, tab = place.partition("/")
        return self.get(REVIEW).page(tab) if tab else self.get(name)

    def get(self, name: str) -> Any:
        name = str(name)
        if name not in self.built:
            self.built[name] = page = self._build(name)
            self.addWidget(page)
            self.added.emit(name)
            if self._session.access.project and name != REVIEW:  # Repeat the signals that it missed.
                self._session.catalogue.listed.emit()
                if isinstance(page, Workspace):
                    page.file_selection.current_changed.emit()
        return self.built[name]

    def built_spaces(self) -> list[Workspace]:
        return [page for page in self.built.values() if isinstance(page, Workspace)]

    def prepare(self) -> None:
        """Build the remaining workspaces between events, so that no first visit has to wait."""
        # pyqtgraph looks up every Qt class, and PySide builds each at its first use. That is done here, a few
        # at a time, so that no other thread can meet a class that is half built.
        classes = [(module, name) for module in (QtCore, QtGui, QtWidgets) for name in dir(module)]
        for at in range(0, len(classes), _CLASSES_IN_A_STEP):
            self._steps.append(partial(_look_up, classes[at : at + _CLASSES_IN_A_STEP]))
        self._steps.append(partial(self._import_on_thread, "pyqtgraph"))
        for name in SYMBOLS:
            if name not in self.built and name != REVIEW:  # Importing all its modules at once would pause.
                modules = iter_modules(import_module(f"gui.{name}").__path__, f"gui.{name}.")
                self._steps += [partial(import_module, module.name) for module in modules]
            if name == MODELS:  # So would building all the trainers' plots.
                self._steps += [partial(self._trainer, kind) for kind in self.spaces]
            self._steps += [partial(self.get, name), partial(self._polish, name)]
        self._steps.append(freeze_loaded_objects)
        self._import_on_thread(*PRELOADED)

    def shutdown(self) -> None:
        self._background.close()
        self._step_timer.stop()
        for page in self.built.values():
            if page is not self.built.get(MODELS):
                page.shutdown()

    def _step(self) -> None:
        if self._steps:
            self._step_timer.start()
            self._steps.pop(0)()

    def _import_on_thread(self, *modules: str) -> None:
        """The steps wait meanwhile. A module that fails here fails again in a step, which reports it."""
        self._step_timer.stop()
        self._background.run(
            lambda: [*map(import_module, modules)],
            lambda _: self._step_timer.start(),
            lambda _: self._step_timer.start(),
        )

    def _polish(self, name: str) -> None:
        if not (page := self.get(name)).isVisible():
            page.grab()  # Lays it out, and loads its fonts and icons.

    def _build(self, name: str) -> Any:
        if name == MODELS:
            trainers = {kind: self._trainer(kind) for kind in self.spaces}
            return _class_of(name)(self._session, trainers)
        if name == REVIEW:
            return _class_of(name)(self._session)
        return _class_of(name)(self._session, self._preferences)


class _Spaces(Mapping[Kind, Workspace]):
    """Each engine's workspace, built by looking it up."""

    def __init__(self, get: Callable[[str], Workspace]) -> None:
        self._get = get

    def __getitem__(self, kind: Kind) -> Workspace:
        return self._get(Kind(kind))

    def __iter__(self) -> Iterator[Kind]:
        return iter(Kind)

    def __len__(self) -> int:
        return len(Kind)


def _look_up(names: list[tuple[ModuleType, str]]) -> None:
    for module, name in names:
        getattr(module, name)


def _class_of(name: str) -> Any:
    """A workspace's class, such as `TissueWorkspace` in `gui.tissue.workspace`."""
    return getattr(import_module(f"gui.{name}.workspace"), f"{name.title()}Workspace")
