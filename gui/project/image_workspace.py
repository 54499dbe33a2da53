"""The base class of the image engines' workspaces: the lists on the left, and the commands on them."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QTabWidget

from engine.project.entries import ImageEntry
from engine.workflows.core.service import entries_of
from gui.annotate.editor import AnnotationEditor
from gui.jobs.engine import Lane
from gui.project.analyst import BaseAnalyst
from gui.project.browser import Browser
from gui.project.history_panel import HistoryPanel
from gui.project.image_actions import ImageActions
from gui.project.side_view import SideView
from gui.project.views import Views
from gui.project.workspace import Workspace
from gui.viewer.tool import Tool
from gui.viewer.viewer import Viewer
from gui.widgets.actions import action


class ImageWorkspace(Workspace):
    analyst: BaseAnalyst
    views: Views
    viewer: Viewer
    editor: AnnotationEditor

    def warm_up(self, demo: bool) -> None:
        self.analyst.warm_up(synthetic=demo)

    def analyse_files(self, entries: Sequence[ImageEntry]) -> None:
        self.analyst.analyse_all(entries)

    def analyse_demo(self) -> None:
        self._session.access.read(
            partial(entries_of, kind=self.kind), partial(self.analyst.analyse_all, lane=Lane.INTERACTIVE)
        )

    def _draw_beside(self, side: SideView) -> None:
        """Give a side view the overlays of this engine's stored results."""
        raise NotImplementedError

    def _tool(self, tool: Tool, text: str, key: str, symbol: str, tip: str) -> QAction:
        """An action that takes one of the workspace's own tools, in one group with those for drawing."""

        def take() -> None:
            self.viewer.set_tool(tool)
            self.viewer.setFocus()
            self._session.notifier.message.emit(tip)

        made = action(self, text, take, key, symbol, tip)
        made.setCheckable(True)
        made.setData(tool)
        return self.editor.tool_actions[0].actionGroup().addAction(made)

    def _make_lists(self) -> None:
        editor = self.editor
        self.views.side_made.connect(self._draw_beside)
        self.images = ImageActions(self._session, self, editor.scale_dialog_for)
        access, catalogue = self._session.access, self._session.catalogue
        self.browser = Browser(access, catalogue, self.images, self.kind)
        self.history = HistoryPanel(access, catalogue, self.kind)
        editor.changed.connect(self.history.refresh)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self.browser, "Images")
        self.tabs.addTab(editor.panel, "Annotations")
        self.tabs.addTab(self.history, "History")
        self.tabs.setMinimumWidth(self.tabs.tabBar().sizeHint().width())
        self.image_menu = QMenu("&Image", self)
        self.image_menu.aboutToShow.connect(
            lambda: self.images.fill(self.image_menu, self.browser.selected())
        )
        self.analyse_all = action(
            self, "Analyse all listed images", self._analyse_all, "Ctrl+Shift+R", "mdi6.fast-forward"
        )
        self.browsing = [
            action(self, "Next image", partial(self.browser.step, 1), "PgDown"),
            action(self, "Previous image", partial(self.browser.step, -1), "PgUp"),
            action(self, "Search images", self._search, "Ctrl+F"),
        ]

    def _search(self) -> None:
        self.tabs.setCurrentWidget(self.browser)
        self.browser.search.setFocus()

    def _analyse_all(self) -> None:
        if self._session.access.writable:
            self.analyst.analyse_all([listing.entry for listing in self.browser.rows.rows])
