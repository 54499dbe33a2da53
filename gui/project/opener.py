"""Opening files and projects, and the commands on a project as a whole."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QInputDialog, QMenu, QWidget

from engine.folders import data_folder
from engine.imaging.formats import IMAGE_SUFFIXES
from engine.project.entries import Kind
from engine.project.exchange import ANNOTATION_SUFFIXES
from engine.project.layout import DATABASE
from engine.project.places import TABLE_SUFFIXES
from engine.project.project import SHARED_REMARK, Project, ProjectInUse, ProjectReadOnly, is_project
from engine.workflows.admin import catalogue
from gui.background import Background
from gui.choosing import ask_files, ask_folder, ask_new_folder
from gui.preferences import Preferences
from gui.project.session import ProjectSession
from gui.widgets.actions import action, literal
from gui.widgets.messages import tell

UNFILED = "Unfiled work"
_NEW_NAME = "Evidia project"


class Opener(QObject):
    cases_opened = Signal()  # A project that has cases was opened, with no file to show.

    def __init__(
        self,
        session: ProjectSession,
        preferences: Preferences,
        window: QWidget,
        place: Callable[[], tuple[Kind, int | None]],
    ) -> None:
        """`place` gives the engine and the case that new files go to."""
        super().__init__(window)
        self._session, self._preferences, self._window, self._place = session, preferences, window, place
        self._background = Background(self)
        self.recent = QMenu("Recent projects", window)
        self.recent.aboutToShow.connect(self._fill_recent)
        self.open_images = action(self, "Open files…", self._ask_images, "Ctrl+O", "mdi6.file-plus-outline")
        self.open_folder = action(
            self, "Open folder…", self._ask_folder, "Ctrl+Shift+O", "mdi6.folder-open-outline"
        )
        self.project_actions = [
            action(self, "New project…", self._ask_new, "Ctrl+N"),
            action(self, "Open project…", self._ask_project, "Ctrl+Alt+O"),
            self.recent.menuAction(),
            None,
            action(self, "Save as project…", self._ask_copy, "Ctrl+Shift+S"),
            action(self, "Back up now", self._back_up),
            action(self, "Check project", self._check),
            action(self, "Your name in the history…", self._ask_name),
        ]

    def start(self, paths: Sequence[Path]) -> None:
        """Open what the command line names, or else what was open last."""
        last = self._preferences.recent_projects()[:1]
        if last and not is_project(last[0]):
            if not paths:
                advice = "If it has moved, or is on a disk that was unplugged, choose File ▸ Open project."
                tell(self._window, "Project", f"The last project is no longer in {last[0]}. {advice}")
            last = []
        self.open(paths or last)

    def open(self, paths: Sequence[Path]) -> None:
        """Open a project or files. With no project open, files go into the one for unfiled work."""
        folders = [path.parent if path.name == DATABASE else path for path in paths]
        project = next(filter(is_project, folders), None)
        files = [path for path in folders if not is_project(path)]
        if project:
            self.open_project(project, files)
        elif self._session.access.project is None:
            self._switch(_unfiled, files)
        elif files:
            self._add(files)

    def open_project(
        self, folder: Path, files: Sequence[Path] = (), then: Callable[[], object] = lambda: None
    ) -> None:
        now = self._session.access.project
        if now and now.folder == folder.resolve() and not now.read_only:
            self._session.catalogue.reload()
            then()
        else:
            self._switch(partial(_existing, folder), files, then)

    def close(self) -> None:
        self._background.close()

    def _switch(
        self,
        opening: Callable[[], tuple[Project, str]],
        files: Sequence[Path] = (),
        then: Callable[[], object] = lambda: None,
    ) -> None:
        def read() -> tuple[Project, str, bool]:
            project, remark = opening()
            return project, remark, project.progress.has_cases()

        def opened(result: tuple[Project, str, bool]) -> None:
            project, remark, has_cases = result
            project.author = self._preferences.get("author", "") or project.author
            self._session.open(project, skipped=self._place()[0] if files else None)
            self._preferences.remember_project(project.folder)
            if remark:
                tell(self._window, "Open for viewing only", remark)
            elif project.shared:
                self._session.notifier.message.emit(f"{project.name}: {SHARED_REMARK}")
            if files:
                self._add(files)
            elif has_cases:
                self.cases_opened.emit()
            then()

        def failed(sentence: str) -> None:
            tell(self._window, "Project", sentence)
            if self._session.access.project is None and opening is not _unfiled:
                self._switch(_unfiled, files)

        self._background.run(read, opened, failed)

    def _add(self, files: Sequence[Path]) -> None:
        kind, case = self._place()
        outlines = [file for file in files if file.suffix.lower() in ANNOTATION_SUFFIXES]
        others = [file for file in files if file not in outlines]
        file_selection = self._session.catalogue.file_selection(kind)
        if not self._session.access.writable:
            tell(
                self._window, "Open", "This project is open for viewing only, so nothing can be added to it."
            )
            return
        if others:
            self._session.catalogue.add(others, kind, case)
        if outlines and (others or kind.is_table or file_selection.current is None):
            advice = "If it holds annotations, show their image first, then drop it on its own."
            tell(self._window, "Open", f"{outlines[0].name} was not imported. {advice}")
        elif outlines:
            self._session.navigation.wanted.emit(kind.value)
            for path in outlines:
                file_selection.annotations_offered.emit(path)

    def _ask_images(self) -> None:
        kinds = {"Images, slides and tables": (*IMAGE_SUFFIXES, *TABLE_SUFFIXES)}
        if files := ask_files(self._window, "Open files", kinds):
            self.open(files)

    def _ask_folder(self) -> None:
        if folder := ask_folder(self._window, "Open folder"):
            self.open([folder])

    def _ask_project(self) -> None:
        if folder := ask_folder(self._window, "Choose the project's folder"):
            self.open_project(folder)

    def _ask_new(self) -> None:
        if folder := ask_new_folder(self._window, "New project", _NEW_NAME):
            self._switch(lambda: (Project.create(folder), ""))

    def _ask_copy(self) -> None:
        if self._session.access.project and (
            folder := ask_new_folder(self._window, "Save as project", _NEW_NAME)
        ):
            self._session.access.run("Saving", catalogue.back_up, folder, on_done=self.open_project)

    def _back_up(self) -> None:
        def done(folder: Path) -> None:
            held = "Images and tables outside the project's folder were not copied."
            tell(self._window, "Backed up", f"A verified copy is in {folder}. {held}")

        if self._session.access.project:
            self._session.access.run("Backing up", catalogue.back_up, None, on_done=done)

    def _check(self) -> None:
        def done(problems: list[str]) -> None:
            text = f"Problems found: {len(problems)}. {problems[0]}" if problems else "No problem was found."
            tell(self._window, "Check project", text, problems if len(problems) > 1 else ())
            self._session.catalogue.reload()

        if self._session.access.project:
            self._session.access.run("Checking", catalogue.check, on_done=done)

    def _ask_name(self) -> None:
        if project := self._session.access.project:
            name, given = QInputDialog.getText(
                self._window, "Your name", "Record your changes under this name", text=project.author
            )
            if given and name.strip():
                self._session.reviewer.choose(name)

    def _fill_recent(self) -> None:
        self.recent.clear()
        for folder in self._preferences.recent_projects():
            self.recent.addAction(
                literal(f"{folder.name}  —  {folder.parent}"), partial(self.open_project, folder)
            )


def _existing(folder: Path) -> tuple[Project, str]:
    try:
        return Project.open(folder), ""
    except (ProjectInUse, ProjectReadOnly) as cause:
        return Project.open(folder, read_only=True), f"{cause}\n\nIt is open here for viewing only."


def _unfiled() -> tuple[Project, str]:
    """Open the project for unfiled work. A second window gets a numbered one of its own."""
    for number in itertools.count(1):
        folder = data_folder() / (UNFILED if number == 1 else f"{UNFILED} {number}")
        try:
            return Project.open(folder) if is_project(folder) else Project.create(folder), ""
        except ProjectInUse:
            continue
    raise AssertionError
