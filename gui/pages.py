"""The window's workspaces. Only the first is built before the window is seen.

The others follow a step to each turn of the event loop, or at once if they are asked for sooner.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QObject, QTimer, Signal

from engine.interpreter import freeze_loaded_objects
from engine.project.entries import Kind
from gui.background import Background
from gui.preferences import Preferences
from gui.project.session import ProjectSession
from gui.project.workspace import Workspace

REVIEW, MODELS = "review", "models"
SYMBOLS = {
    **{kind.value: kind.icon for kind in Kind},
    REVIEW: "mdi6.account-check-outline",
    MODELS: "mdi6.brain",
}
"""Each workspace's name and icon, in the toolbar's order."""

# What they import of the engine takes longest, and can be done on a thread, as it has no Qt.
_ENGINE = (
    "engine.imaging.scanners",
    "engine.imaging.tiff",
    *(f"engine.workflows.{kind}.service" for kind in Kind),
    "engine.workflows.evolution.changes",
    "engine.workflows.records.training",
    "engine.workflows.report.jobs",
    "engine.workflows.admin.demo",
)
_CLASSES_IN_A_STEP = 40


class Pages(QObject):
    added = Signal(str)

    def __init__(self, session: ProjectSession, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._preferences, self._background = session, preferences, Background(self)
        self.built: dict[str, Any] = {}
        self.spaces: Mapping[Kind, Workspace] = _Spaces(self.get)
        self._trainer = cache(lambda kind: self.spaces[kind].make_trainer())
        self._steps: list[Callable[[], object]] = []
        self._turn = QTimer(self, singleShot=True, interval=2)
        self._turn.timeout.connect(self._step)

    def get(self, name: str) -> Any:
        name = str(name)
        if name not in self.built:
            self.built[name] = page = self._build(name)
            self.added.emit(name)
            if (
                self._session.access.project and name != REVIEW
            ):  # It has missed what the session has said so far.
                self._session.catalogue.listed.emit()
                if isinstance(page, Workspace):
                    page.file_selection.current_changed.emit()
        return self.built[name]

    def built_spaces(self) -> list[Workspace]:
        return [page for page in self.built.values() if isinstance(page, Workspace)]

    def prepare(self) -> None:
        """So that no first visit has to wait."""
        # pyqtgraph looks up every Qt class, and PySide builds each at its first use. That is done here, a few
        # at a time, so that no other thread can meet a class that is half built.
        classes = [(module, name) for module in (QtCore, QtGui, QtWidgets) for name in dir(module)]
        for at in range(0, len(classes), _CLASSES_IN_A_STEP):
            self._steps.append(partial(_look_up, classes[at : at + _CLASSES_IN_A_STEP]))
        self._steps.append(partial(self._import_on_thread, "pyqtgraph"))
        for name in SYMBOLS:
            if name not in self.built and name != REVIEW:  # Their modules together would be a pause.
                modules = iter_modules(import_module(f"gui.{name}").__path__, f"gui.{name}.")
                self._steps += [partial(import_module, module.name) for module in modules]
            if name == MODELS:  # So would their plots.
                self._steps += [partial(self._trainer, kind) for kind in self.spaces]
            self._steps += [partial(self.get, name), partial(self._polish, name)]
        self._steps.append(freeze_loaded_objects)
        self._import_on_thread(*_ENGINE)

    def shutdown(self) -> None:
        self._background.close()
        self._turn.stop()
        for page in self.built.values():
            if page is not self.built.get(MODELS):
                page.shutdown()

    def _step(self) -> None:
        if self._steps:
            self._turn.start()
            self._steps.pop(0)()

    def _import_on_thread(self, *modules: str) -> None:
        """The steps wait for it. A module that cannot be imported fails again in a step, which reports it."""
        self._turn.stop()
        self._background.run(
            lambda: [*map(import_module, modules)], lambda _: self._turn.start(), lambda _: self._turn.start()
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
    """Such as `TissueWorkspace`, in `gui.tissue.workspace`."""
    return getattr(import_module(f"gui.{name}.workspace"), f"{name.title()}Workspace")
