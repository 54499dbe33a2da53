"""The main window: workspaces, menus and the status bar."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt, QUrl
from PySide6.QtGui import QActionGroup, QCloseEvent, QDesktopServices, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QToolBar

import engine
from engine.folders import log_file
from engine.workflows import demo, runs
from gui import theme
from gui.jobs.engine import Engine, Lane, Task
from gui.jobs.job_bar import JobBar
from gui.models.workspace import ModelsWorkspace
from gui.preferences import Preferences
from gui.project.desk import Desk
from gui.project.opener import Opener
from gui.tissue.workspace import TissueWorkspace
from gui.widgets.actions import action, button, fill
from gui.widgets.messages import tell

_ABOUT = (
    f"Evidia {engine.__version__}\n\nAn offline workstation for annotating H&E images and getting a second "
    "opinion with its evidence.\n\nFor research use only. It is not a medical device."
)


class MainWindow(QMainWindow):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self.engine = Engine(self)
        self.desk = Desk(self.engine, self)
        self.tissue, self.models = TissueWorkspace(self.desk, preferences), ModelsWorkspace(self.desk)
        self.opener = Opener(self.desk, preferences, self, lambda: self.tissue.browser.query.case)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.tissue)
        self._stack.addWidget(self.models)
        self.setCentralWidget(self._stack)
        self._make_toolbar()
        self._make_menus()
        self.job_bars = {lane: JobBar(self.engine, lane) for lane in Lane}
        for bar in self.job_bars.values():
            self.statusBar().addPermanentWidget(bar)
        self.statusBar().setMinimumHeight(28)
        self.engine.changed.emit()

        self.desk.failed.connect(partial(tell, self))
        self.desk.message.connect(lambda text: self.statusBar().showMessage(text, 8000))
        self.desk.current_changed.connect(self._show_title)
        self.desk.opened.connect(self._show_title)
        self.setAcceptDrops(True)
        self.resize(1366, 740)
        self.restoreGeometry(QByteArray.fromHex(preferences.get("geometry", "").encode()))
        if sizes := preferences.get("panels", []):
            self.tissue.setSizes(sizes)
        self._show_title()

    def start(self, paths: Sequence[Path], demo_folder: Path | None = None) -> None:
        if demo_folder:
            self.open_demo(demo_folder)
        else:
            self.opener.start(paths)
            self.show_workspace(0 if paths else self._preferences.get("workspace", 0))
        self.tissue.analyst.warm_up(synthetic=demo_folder is not None)

    def open_demo(self, folder: Path) -> None:
        def analyse() -> None:
            self.desk.read(
                runs.tissue_images, partial(self.tissue.analyst.analyse_all, lane=Lane.INTERACTIVE)
            )

        def failed(sentence: str) -> None:
            tell(self, "Demo", sentence)
            self.opener.open([])

        self.show_workspace(0)
        if self.desk.project is None:
            self.tissue.viewer.set_placeholder("Drawing the demo's synthetic images…")
        elif self.desk.project.folder == folder.resolve():
            return
        ready = partial(self.opener.open_project, then=analyse)
        self.engine.submit(
            Task("Preparing the demo", Lane.BATCH, demo.create_demo, lambda: (folder,), failed, ready)
        )

    def show_workspace(self, index: int) -> None:
        index = index if 0 <= index < self._stack.count() else 0
        self._stack.setCurrentIndex(index)
        self.workspaces.actions()[index].setChecked(True)
        self._tools.setVisible(index == 0)
        # Their keys must not change an image that is out of sight.
        for menu in self._tissue_menus:
            menu.menuAction().setVisible(index == 0)

    def set_dark(self, dark: bool) -> None:
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        theme.apply(app, dark)
        self._preferences.put("dark", dark)
        self.tissue.findings.refresh()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.show_workspace(0)
        self.opener.open([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        self._preferences.put("geometry", bytes(self.saveGeometry().toHex().data()).decode())
        self._preferences.put("panels", self.tissue.sizes())
        self._preferences.put("workspace", self._stack.currentIndex())
        self._preferences.flush()
        self.opener.close()
        self.engine.close()
        self.desk.close()
        self.tissue.shutdown()

    def _show_title(self) -> None:
        project, listing = self.desk.project, self.desk.current
        place = project.name + " (viewing only)" * project.read_only if project else None
        self.setWindowTitle(
            " — ".join(filter(None, (listing.entry.name if listing else None, place, "Evidia")))
        )

    def _make_toolbar(self) -> None:
        self.workspaces = QActionGroup(self)
        main, self._tools = self._toolbar("Workspaces"), self._toolbar("Tools")
        for index, (name, symbol) in enumerate((("Tissue", "mdi6.microscope"), ("Models", "mdi6.brain"))):
            switch = action(self, name, partial(self.show_workspace, index), f"Ctrl+{index + 1}", symbol)
            switch.setCheckable(True)
            switch.setChecked(index == 0)
            main.addWidget(button(self.workspaces.addAction(switch)))
        tissue = self.tissue
        for group in (
            [self.opener.open_images, self.opener.open_folder],
            [each for each in tissue.editor.tool_actions if each],
            [
                *(each for each in tissue.editor.view_actions if each and each.isCheckable()),
                tissue.layers.show_all,
            ],
            [tissue.controls.whole, tissue.analyse_all, tissue.export],
        ):
            self._tools.addSeparator()
            self._tools.addActions(group)

    def _toolbar(self, name: str) -> QToolBar:
        bar = self.addToolBar(name)
        bar.setMovable(False)
        bar.setIconSize(QSize(20, 20))
        bar.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        return bar

    def _make_menus(self) -> None:
        bar, tissue, opener = self.menuBar(), self.tissue, self.opener
        editor, controls, layers = tissue.editor, tissue.controls, tissue.layers
        files = [
            opener.open_images,
            opener.open_folder,
            None,
            *opener.project_actions,
            None,
            *editor.file_actions,
        ]
        fill(bar.addMenu("&File"), [*files, tissue.export, None, action(self, "Quit", self.close, "Ctrl+Q")])
        edit = fill(bar.addMenu("&Edit"), editor.edit_actions)
        bar.addMenu(tissue.image_menu)
        tools = fill(bar.addMenu("&Tools"), editor.tool_actions)
        shown = [
            *editor.view_actions,
            None,
            layers.show_all,
            *layers.switches.values(),
            None,
            *tissue.go_actions,
        ]
        view = fill(bar.addMenu("&View"), shown)
        analyse = fill(
            bar.addMenu("&Analyse"),
            [controls.whole, controls.chosen, tissue.analyse_all, None, controls.outline],
        )
        self._tissue_menus = [edit, tissue.image_menu, tools, view, analyse]

        self.dark = action(self, "Dark theme", lambda: self.set_dark(self.dark.isChecked()), "Ctrl+Shift+D")
        self.dark.setCheckable(True)
        self.dark.setChecked(self.palette().base().color().lightness() < 128)
        fill(bar.addMenu("&Window"), [*self.workspaces.actions(), None, self.dark])
        log = QUrl.fromLocalFile(log_file().parent)
        help_actions = [
            action(self, "Open the demo", lambda: self.open_demo(demo.demo_folder(None))),
            action(self, "Show the log's folder", partial(QDesktopServices.openUrl, log)),
            action(self, "About Evidia", partial(tell, self, "About Evidia", _ABOUT)),
        ]
        fill(bar.addMenu("&Help"), help_actions)
