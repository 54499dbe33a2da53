"""The Cells workspace: images on the left, the field above its gallery, and the reasons on the right."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QMenu, QSplitter, QTabWidget, QWidget

from engine.project.entries import Kind
from engine.workflows.cells.reading import Cell, box_around, near
from engine.workflows.cells.sheet import REACH
from engine.workflows.core.versions import Version
from gui.cells.analyst import Analyst
from gui.cells.case_panel import CasePanel
from gui.cells.cell_list import Crops
from gui.cells.cell_panel import CellPanel
from gui.cells.controls import Controls
from gui.cells.field_panel import FieldPanel
from gui.cells.gallery import Gallery, LabelBar
from gui.cells.knowledge_box import KnowledgeBox
from gui.cells.map_panel import MapPanel
from gui.cells.marks import AddTool, ChooseTool, Marks
from gui.cells.shown_case import ShownCase
from gui.cells.shown_result import ShownResult
from gui.cells.side_cells import SideCells
from gui.cells.train_view import CellsTrainView
from gui.cells.version_bar import VersionBar
from gui.preferences import Preferences
from gui.project.image_workspace import ImageWorkspace
from gui.project.open_image import OpenImage
from gui.project.session import ProjectSession
from gui.project.side_view import SideView
from gui.project.signals import Place
from gui.viewer.tool import Pointer
from gui.widgets.actions import action, fill
from gui.widgets.labels import text_label
from gui.widgets.layout import column, scrolling

EMPTY = (
    "Drop Pap fields, slides or a folder here, or press Ctrl+O.\n\n"
    "The cells are found, sorted worst first and explained.\n"
    "To look around first, choose Help ▸ Open the demo."
)
_CLOSE_UP = 130.0  # µm across, of a view that jumps to a cell.
_CASE, _FIELD, _CELL, _MAP = range(4)  # The tabs.
_FARTHEST_MPP = 0.7  # µm a screen pixel.


class CellsWorkspace(ImageWorkspace):
    kind = Kind.CELLS
    analyst: Analyst

    def __init__(self, session: ProjectSession, preferences: Preferences) -> None:
        super().__init__(session, preferences)
        self.open_image = open_image = OpenImage(session, self.file_selection, EMPTY, self, class_keys=False)
        self.viewer, self.editor, self.views = open_image.viewer, open_image.editor, open_image.views
        self.shown = shown = ShownResult(session, open_image, self)
        self.analyst, crops = Analyst(session, open_image, shown, self), Crops(open_image, self)
        self._make_lists()
        self.controls = Controls(
            session.access,
            session.notifier,
            self.file_selection,
            open_image,
            shown,
            self.analyst,
            self.images,
        )
        self.knowledge, self.labels = KnowledgeBox(session, shown), LabelBar(session.access, shown)
        self.shown_case = ShownCase(session.access, session.catalogue, self)
        self.case = CasePanel(session, self.shown_case, self.analyst, self.images, self.editor)
        self.marks, self.gallery = Marks(shown), Gallery(shown, self.shown_case, crops, self.labels)
        self.field = FieldPanel(
            session.access, session.catalogue, shown, self.analyst, self.controls, self.knowledge
        )
        self.cell, self.map = CellPanel(shown, crops), MapPanel(shown, crops)
        self.version = VersionBar(session.access, shown)
        self.viewer.add_overlay(self.marks)
        self._lay_out()
        self._make_actions()
        for view in (self.gallery.list, self.map.map, self.map.similar):
            view.picked.connect(self._go_to)
        self.gallery.telling.picked.connect(lambda image, at: session.navigation.reveal(image, at, self.kind))
        self.shown_case.stored.connect(lambda: self.findings.setCurrentIndex(_CASE))
        self.shown_case.stored.connect(lambda: self.history.refresh())
        shown.selected.connect(self._turn_tabs)
        self._subject: tuple[int | None, bool] = None, False  # The case's id, and whether one is on offer.
        self.shown_case.changed.connect(self._turn_to_case)
        for signal in (self.shown_case.changed, shown.loaded):
            signal.connect(self._renew_case)
        self.file_read = self.shown.changed

    def make_trainer(self) -> QWidget:
        return CellsTrainView(self._session)

    def show_place(self, place: Place) -> bool:
        if not isinstance(place, tuple):
            return True
        if (sheet := self.shown.sheet) is None:
            return False
        mpp = sheet.reading.mpp
        found = near([place], [cell.at for cell in sheet.cells], REACH / mpp)[:1]
        self.shown.choose([sheet.cells[at] for _, at in found])
        self.viewer.show_box(box_around(place, round(_CLOSE_UP / mpp)))
        return True

    def look_back(self, then: Version | None) -> None:
        self.shown.look_back(then)

    def recolour(self) -> None:
        self.case.refresh()
        self.field.refresh()
        self.cell.refresh()

    def shutdown(self) -> None:
        super().shutdown()
        self.gallery.telling.shutdown()
        self.open_image.shutdown()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        QTimer.singleShot(0, self, self.analyst.catch_up)
        QTimer.singleShot(0, self, self._renew_case)

    def _renew_case(self) -> None:
        if result := self.shown_case.result:
            self.analyst.renew(result.outdated)

    def _draw_beside(self, side: SideView) -> None:
        side.viewer.add_overlay(Marks(SideCells(side)))

    def _go_to(self, cell: Cell) -> None:
        sheet, camera = self.shown.sheet, self.viewer.camera
        if sheet is None:
            return
        if sheet.reading.mpp / camera.zoom > _FARTHEST_MPP:
            self.viewer.show_box(box_around(cell.at, _CLOSE_UP / sheet.reading.mpp))
        elif not camera.sees(*cell.at, 15):
            self.viewer.centre_on(QPointF(*cell.at))

    def _turn_tabs(self) -> None:
        """Show the chosen cell's tab, unless it was chosen on the map or among the most telling."""
        tab, telling = self.findings.currentIndex(), self.gallery.telling
        if self.shown.cell is None:
            if tab == _CELL and not (telling.isVisible() and self.shown.sheet is None):
                self.findings.setCurrentIndex(_CASE if self.shown_case.case else _FIELD)
        elif tab != _MAP and not (tab == _CASE and telling.led_to_chosen()):
            self.findings.setCurrentIndex(_CELL)

    def _turn_to_case(self) -> None:
        """Begin a case with its result or the offer to make it, and a lone image with its own counts."""
        case_id = self.shown_case.case.id if self.shown_case.case else None
        subject = case_id, self.case.offers_case()
        if subject != self._subject and self.shown.cell is None:
            self.findings.setCurrentIndex(_CASE if any(subject) else _FIELD)
        self._subject = subject

    def _cell_menu(self, at: Pointer) -> QMenu | None:
        cell = self.marks.cell_at(*at.xy)
        if cell is not None and cell not in self.shown.chosen:
            self.shown.choose([cell])
        return None if cell is None else self.labels.menu

    def _enlarge_gallery(self, large: bool) -> None:
        height = sum(self._middle.sizes())
        self._middle.setSizes([0 if large else height, height if large else 0])

    def _lay_out(self) -> None:
        self.findings = QTabWidget(documentMode=True)
        self.findings.addTab(scrolling(self.case), "Case")
        self.findings.addTab(scrolling(self.field), "Field")
        self.findings.addTab(scrolling(self.cell), "Cell")
        self.findings.addTab(self.map, "Similar cells")
        self.findings.setCurrentIndex(_FIELD)
        self._middle = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._middle.addWidget(column(0, 0, self.version, self.views))
        self._middle.addWidget(self.gallery)
        self._middle.setStretchFactor(0, 1)
        self._middle.setSizes([1000, 1])
        notice = text_label("For research use only. Not for diagnosis.", "warning")
        notice.setContentsMargins(10, 2, 10, 2)
        right = column(0, 0, self.findings, notice)
        right.setMinimumWidth(390)
        for part in (self.tabs, self._middle, right):
            self.addWidget(part)
        self.setStretchFactor(1, 1)
        self.setSizes([260, 700, 405])

    def _switch(self, text: str, slot: Callable[[bool], object], key: str, symbol: str, on: bool) -> QAction:
        made = action(self, text, lambda: slot(made.isChecked()), key, symbol)
        made.setCheckable(True)
        made.setChecked(on)
        return made

    def _make_actions(self) -> None:
        editor = self.editor
        controls = self.controls
        marks = self.marks
        choosing = ChooseTool(self.shown, self.marks)
        tip = "Click a cell; Shift adds to the choice. Double-click a nucleus that was missed."
        self.choose_tool = self._tool(choosing, "Choose cells", "C", "mdi6.cursor-default-click-outline", tip)
        self.add_tool = self._tool(
            AddTool(self.shown),
            "Add a missed cell",
            "Shift+A",
            "mdi6.plus-circle-outline",
            "Click its nucleus.",
        )
        self.choose_tool.setChecked(True)
        self.viewer.set_tool(choosing)
        drawing = {each.text(): each for each in editor.tool_actions}
        drawing.pop("Wand").setVisible(False)  # It needs the tissue engine.
        editor.own_menu = self._cell_menu
        switches = [
            self._switch(
                "Show the marks", partial(setattr, marks, "visible"), "D", "mdi6.shape-outline", True
            ),
            self._switch("Show every outline", marks.show_outlines, "T", "mdi6.vector-circle", False),
            self._switch("Show what was set aside", marks.show_aside, "S", "mdi6.scatter-plot-outline", True),
            self._switch("Enlarge the gallery", self._enlarge_gallery, "G", "mdi6.view-grid-outline", False),
        ]
        go = [
            action(self, "Next cell", partial(self.gallery.step, 1), "N"),
            action(self, "Previous cell", partial(self.gallery.step, -1), "Shift+N"),
            action(self, "Switch between the case's and the image's cells", self.gallery.switch, "K"),
            *self.browsing,
            None,
        ]
        for at in range(self.findings.count()):
            show_tab = partial(self.findings.setCurrentIndex, at)
            go.append(action(self, self.findings.tabText(at), show_tab, f"F{at + 6}"))
        flips = [
            action(self, f"Flip finding {n}", partial(self.cell.flip, n - 1), f"Alt+{n}")
            for n in range(1, 10)
        ]
        flipping = fill(QMenu("Flip a finding", self), flips).menuAction()
        analysing = [controls.whole, controls.chosen, self.analyse_all]
        settings = [controls.scale, self.knowledge.menu.menuAction()]
        self.file_actions = [*editor.file_actions, controls.export]
        self.tool_groups = [
            [self.choose_tool, self.add_tool],
            [drawing[name] for name in ("Move", "Rectangle", "Polygon", "Ruler")],
            switches,
            [*analysing, controls.scale],
        ]
        self.menus = [
            fill(QMenu("&Edit", self), editor.edit_actions),
            self.image_menu,
            fill(QMenu("&Tools", self), [self.choose_tool, self.add_tool, None, *drawing.values()]),
            fill(QMenu("&View", self), [*switches, None, *editor.view_actions, None, *go]),
            self.labels.menu,
            self.case.menu,
            fill(QMenu("&Analyse", self), [*analysing, controls.single, None, flipping, None, *settings]),
        ]
