"""The main window: which workspace is in view, and what is opened in it."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget

from engine.project.entries import Kind
from engine.project.places import TABLE_SUFFIXES
from engine.project.project import is_project
from engine.workflows.admin import demo
from engine.workflows.admin.catalogue import Listing
from gui import theme
from gui.background import Background
from gui.bars import WORKLIST, Bars
from gui.help.menu import Help
from gui.jobs.engine import Engine, Lane, Task
from gui.jobs.job_bar import JobBar
from gui.pages import MODELS, REVIEW, SYMBOLS, Pages
from gui.preferences import Preferences
from gui.project.case_dialog import CaseMaker
from gui.project.opener import Opener
from gui.project.session import ProjectSession
from gui.project.welcome import Welcome
from gui.project.workspace import PlaceFinder, Workspace
from gui.report.menu import report_action, send_action
from gui.widgets.actions import action
from gui.widgets.messages import tell

if TYPE_CHECKING:
    from gui.models.workspace import ModelsWorkspace
    from gui.review.workspace import ReviewWorkspace
    from gui.tissue.workspace import TissueWorkspace
    from gui.worklist.workspace import WorklistWorkspace

_WELCOME = "welcome"


class MainWindow(QMainWindow):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self.engine = Engine(self)
        self.session = ProjectSession(self.engine, self)
        self.pages = Pages(self.session, preferences)
        self.spaces = self.pages.spaces
        PlaceFinder(self.session, self.spaces)
        self._warm: set[Kind] = set(self.spaces)  # Engines that need no warming up: all, until `start`.
        self._demo = False
        self._had_project = False
        self._demo_folder: Path | None = None  # The demo opens on its images, and not on its cases.
        self.opener = Opener(
            self.session, preferences, self, lambda: (self._last.kind, self._last.browser.chosen_case)
        )
        self.setCentralWidget(self.pages)
        self.report = report_action(
            self, self.session, self._file_in_view, self._case_in_view, self._case_maker
        )
        dark: QAction = action(self, "Dark theme", lambda: self.set_dark(dark.isChecked()), "Ctrl+Shift+D")
        dark.setCheckable(True)
        dark.setChecked(theme.is_dark())
        reporting = self.report, send_action(self, self.session)
        self.bars = Bars(self, self._switch, self._step, self.opener, reporting, dark)
        self.help = Help(self, self.session, self.pages, self.bars, self.show_welcome, self.open_demo)
        for lane in Lane:
            self.statusBar().addPermanentWidget(JobBar(self.engine, lane))
        self.statusBar().setMinimumHeight(28)
        self.engine.changed.emit()

        self.session.notifier.failed.connect(partial(tell, self))
        self.session.notifier.message.connect(lambda text: self.statusBar().showMessage(text, 8000))
        self.session.access.opened.connect(self._opened)
        self.session.navigation.wanted.connect(self.show_workspace)
        self.session.navigation.analysis_wanted.connect(
            lambda kind, entries: self.spaces[kind].analyse_files(entries)
        )
        self.session.navigation.handed_over.connect(lambda kind, image: self.spaces[kind].take_over(image))
        self.session.navigation.case_wanted.connect(self._show_case)
        self.session.navigation.holding_wanted.connect(lambda kind, *at: self.spaces[kind].show_case(*at))
        self.session.navigation.report_wanted.connect(self.report.trigger)
        self.setAcceptDrops(True)
        self.resize(1366, 740)
        self.restoreGeometry(QByteArray.fromHex(preferences.get("geometry", "").encode()))
        self.pages.added.connect(self._add_page)
        self.tissue: TissueWorkspace = self.pages.get(Kind.TISSUE)
        self._last: Workspace = self.tissue  # The engine's workspace that is, or last was, in view.
        self.show_workspace(Kind.TISSUE)

    def start(self, paths: Sequence[Path], demo_folder: Path | None = None) -> None:
        self._warm, self._demo = set(), demo_folder is not None
        # Queued, so that the window answers before the page is built.
        self.opener.cases_opened.connect(self._show_cases, Qt.ConnectionType.QueuedConnection)
        if demo_folder:
            self.open_demo(demo_folder)
        else:
            last = self._preferences.get("workspace", "")
            if not all(map(is_project, paths)):
                last = Kind.RECORDS if all(p.suffix.lower() in TABLE_SUFFIXES for p in paths) else Kind.TISSUE
            self.show_workspace(last)
            first = not self._preferences.recent_projects()
            if not paths and (first or self._preferences.get("welcome", False)):
                self.show_welcome()
            self.opener.start(paths)

    def prepare(self) -> None:
        """Build the other workspaces in the pauses between events."""
        self.pages.prepare()

    def open_demo(self, place: Path | None = None) -> None:
        folder = place or demo.demo_folder(None)
        self._demo_folder = folder.resolve()

        def analyse() -> None:
            for space in self.spaces.values():
                space.analyse_demo()

        def failed(sentence: str) -> None:
            tell(self, "Demo", sentence)
            self.opener.open([])

        self.show_workspace(Kind.TISSUE)
        if self.session.access.project is None:
            self.tissue.viewer.set_placeholder("Drawing the demo's synthetic images…")
        elif self.session.access.project.folder == folder.resolve():
            return
        ready = partial(self.opener.open_project, then=analyse)
        self.engine.submit(
            Task("Preparing the demo", Lane.BATCH, demo.create_demo, lambda: (folder,), failed, ready)
        )

    @property
    def review(self) -> "ReviewWorkspace":
        return self.pages.get(REVIEW)

    @property
    def models(self) -> "ModelsWorkspace":
        return self.pages.get(MODELS)

    @property
    def worklist(self) -> "WorklistWorkspace":
        return self.pages.get(WORKLIST)

    @property
    def place(self) -> str:
        return self.pages.place

    def page(self, place: str) -> QWidget:
        return self.pages.at(place)

    @cached_property
    def welcome(self) -> Welcome:
        page = Welcome(self.opener, self.help.demo, self.help.aids, self._preferences)
        page.project_chosen.connect(partial(self.opener.open_project, then=self._leave_welcome))
        self.pages.addWidget(page)
        return page

    def show_welcome(self) -> None:
        self._turn_to(_WELCOME, self.welcome)
        self.welcome.setFocus()

    def show_workspace(self, name: str) -> None:
        """Show an engine's kind, "worklist", "review", "models", or a tab: "review/Rules" or "training"."""
        if name == WORKLIST:
            if isinstance(self.pages.currentWidget(), Workspace) and (key := self._key_in_view()):
                self.worklist.select(key)
            self._turn_to(WORKLIST, self.worklist)
            return
        name, _, tab = name.partition("/")
        if tab:
            self.review.show_tab(tab)
        if name == "training":
            name = MODELS
            self.models.tabs.setCurrentIndex(1)
        name = str(name) if name in SYMBOLS else Kind.TISSUE.value
        page = self.pages.get(name)
        if isinstance(page, Workspace):
            self._last = page
            if page.kind not in self._warm:
                self._warm.add(page.kind)
                page.warm_up(self._demo)
        elif name == MODELS and page is not self.pages.currentWidget():
            self.models.show_kind(self.session.navigation.came_from or self._last.kind)
        self._turn_to(name, page)

    def set_dark(self, dark: bool) -> None:
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        theme.apply(app, dark)
        self._preferences.put("dark", dark)
        for space in self.pages.built_spaces():
            space.recolour()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.opener.open([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        self._preferences.put("geometry", bytes(self.saveGeometry().toHex().data()).decode())
        if self.pages.current not in (_WELCOME, WORKLIST):
            self._preferences.put("workspace", self.pages.current)
        self._preferences.flush()
        self.help.shutdown()
        self.opener.close()
        self.engine.close()
        self.session.close()
        self.pages.shutdown()
        for background in self.findChildren(Background):  # Closing a project makes new ones, for the next.
            background.close()

    def _switch(self, name: str) -> None:
        """Show the workspace that the user chose, on the file in view if it can take that file."""
        listing = self._last.file_selection.current if self.pages.currentWidget() is self._last else None
        if listing and name in list(Kind):
            file_selection = self.session.catalogue.file_selection(Kind(name))
            if listing.entry.id in file_selection.listings:
                file_selection.select(listing.entry.id)
        self.show_workspace(name)

    def _show_cases(self) -> None:
        project = self.session.access.project
        if project and project.folder != self._demo_folder and self.pages.current != _WELCOME:
            self._show_case(None)

    def _show_case(self, case_id: int | None) -> None:
        if case_id:
            self.worklist.select(("case", case_id))
        self._turn_to(WORKLIST, self.worklist)

    def _step(self, by: int) -> None:
        self.worklist.step(by, self._key_in_view())

    def _reviewed(self) -> Listing | None:
        entry = self.review.entry_in_view if self.pages.current == REVIEW else None
        return self.session.catalogue.listings.get(entry.id) if entry else None

    def _file_in_view(self) -> Listing | None:
        if self.pages.current != WORKLIST:
            return self._reviewed() or self._last.file_selection.current
        item = self.worklist.current
        return self.session.catalogue.listings.get(item.entries[0].id) if item and not item.case else None

    def _case_in_view(self) -> int | None:
        if listing := self._reviewed():
            return listing.entry.case_id
        if self.pages.current != WORKLIST:
            return self._last.case_in_view
        item = self.worklist.current
        return item.case.id if item and item.case else None

    def _case_maker(self) -> CaseMaker | None:
        return self._last.case_maker if self.pages.currentWidget() is self._last else None

    def _key_in_view(self) -> tuple[str, int] | None:
        """The worklist's key for what is in view."""
        if case_id := self._case_in_view():
            return "case", case_id
        return ("file", listing.entry.id) if (listing := self._file_in_view()) else None

    def _add_page(self, name: str) -> None:
        page = self.pages.get(name)
        self.bars.add(name, page)
        if isinstance(page, Workspace):
            page.file_selection.current_changed.connect(self._show_title)
            if sizes := self._preferences.get(f"{name} panels", []):
                page.setSizes(sizes)
            page.splitterMoved.connect(lambda *_: self._preferences.put(f"{name} panels", page.sizes()))

    def _turn_to(self, name: str, page: QWidget) -> None:
        self.pages.current = name
        self.pages.setCurrentWidget(page)
        self.bars.turn_to(name, page)
        self._show_title()

    def _opened(self) -> None:
        """Leave the welcome page, but not for the first project, which opens by itself behind it."""
        if self._had_project:
            self._leave_welcome()
        self._had_project = True
        self._show_title()

    def _leave_welcome(self) -> None:
        if self.pages.current == _WELCOME:
            self.show_workspace(self._last.kind)

    def _show_title(self) -> None:
        project = self.session.access.project
        has_file = self.pages.current not in (REVIEW, WORKLIST, _WELCOME)
        listing = self._last.file_selection.current if has_file else None
        place = project.name + (" (viewing only)" if project.read_only else "") if project else None
        self.setWindowTitle(
            " — ".join(filter(None, (listing.entry.name if listing else None, place, "Evidia")))
        )
