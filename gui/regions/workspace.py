"""The Regions workspace: paint a few strokes, see the view fill in, and measure each class."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QInputDialog, QMenu, QWidget

from engine.box import Box
from engine.project.annotation import Edit
from engine.project.entries import ImageEntry, Kind
from engine.regions.maps import least_sure
from engine.workflows.regions.composition import NOT_VALIDATED, outline_regions
from gui.annotate.commands import BRUSH_STEP
from gui.preferences import Preferences
from gui.project.image_workspace import ImageWorkspace
from gui.project.open_image import OpenImage
from gui.project.session import ProjectSession
from gui.project.side_view import SideView
from gui.regions.analyst import Analyst
from gui.regions.painting import RegionsOverlay, StrokesOverlay, StrokeTool
from gui.regions.panels import ClassTable, ResultPanel, SettingsPanel
from gui.regions.shown_regions import ShownRegions
from gui.regions.side_regions import SideRegions
from gui.regions.strokes import ProjectStrokes
from gui.viewer.overlay import Overlay
from gui.widgets.actions import action, fill, literal
from gui.widgets.empty import Empty
from gui.widgets.keys import key_button
from gui.widgets.labels import text_label
from gui.widgets.layout import column, row, scrolling

EMPTY = (
    "Drop a slide, photographs or a folder here, or press Ctrl+O.\n\n"
    "Then paint a few strokes of each kind of tissue. The images in Tissue and Nuclei are listed here too."
)
# The annotation editor's actions that give their keys to those for strokes.
_REPLACED = ("Brush", "Eraser", "Wand", "Smaller brush", "Larger brush", "Fill annotations")
_SPOTS_ACROSS = 12  # The view's width at a doubtful place, in such places.


class RegionsWorkspace(ImageWorkspace):
    kind = Kind.REGIONS
    analyst: Analyst

    def __init__(self, session: ProjectSession, preferences: Preferences) -> None:
        super().__init__(session, preferences)
        self.image = image = OpenImage(session, self.file_selection, EMPTY, self, class_keys=False)
        self.views, self.viewer, self.editor = image.views, image.viewer, image.editor
        self.strokes = strokes = ProjectStrokes(session.access, image, self)
        self.shown = shown = ShownRegions(session.access, image, strokes, self)
        self.analyst = Analyst(session, strokes, self)
        self.overlay, self.marks = RegionsOverlay(shown, strokes), StrokesOverlay(strokes)
        self.viewer.add_overlay(self.overlay)
        self.viewer.add_overlay(self.marks, 1)
        self._spots: list[Box] = []  # The doubtful places that have not been gone to.
        self._make_lists()
        self._make_actions()
        self._lay_out()
        self._make_menus()
        self.file_read = image.opened
        for signal in (image.opened, self.viewer.shown, session.access.model_changed):
            signal.connect(self._read)
        for signal in (self.editor.changed, self.editor.panel.classes.tree.model().modelReset):
            signal.connect(self._read_strokes)
        for signal in (strokes.changed, shown.changed, self.analyst.changed, self.editor.objects_changed):
            signal.connect(self._enable)
        strokes.saved.connect(self.history.refresh)
        strokes.saved.connect(self._spots.clear)
        image.left.connect(self._spots.clear)
        self.analyst.stored.connect(shown.reload_image)
        self._enable()

    def make_trainer(self) -> QWidget:
        return _Trainer(partial(self._session.navigation.wanted.emit, self.kind.value))

    def analyse_demo(self) -> None:
        """There is nothing to analyse with until the user has painted."""

    def shutdown(self) -> None:
        super().shutdown()
        self.image.shutdown()

    def _draw_beside(self, side: SideView) -> None:
        side.viewer.add_overlay(RegionsOverlay(SideRegions(side), self.strokes))

    def _read(self) -> None:
        if self.viewer.isVisible():
            self.strokes.reload(models=True)
            self.shown.reload()

    def _read_strokes(self) -> None:
        if self._session.access.project and self.isVisible():
            self.strokes.reload()

    def _once_measured(self, then: Callable[[], object] = lambda: None) -> None:
        """Measure the selection or the image, unless that has been done, and then call `then`."""

        def begin() -> None:
            if shown.is_current and shown.measured and shown.measured.covers(region):
                then()
            elif entry:
                self.analyst.measure(entry, region, then)

        self.viewer.controls.interrupt()  # A polygon that is being drawn is the region.
        shown, entry, region = self.shown, self.image.entry, self.shown.region
        self._session.access.after_pending(begin)  # The last stroke may not have been read yet.

    def _count(self) -> None:
        self.viewer.controls.interrupt()
        if entry := self.image.entry:
            self._once_measured()
            self.analyst.count(entry, self.shown.region)

    def _annotate(self, then: Callable[[], object] = lambda: None) -> None:
        def add(entry: ImageEntry, edit: Edit) -> None:
            if not edit.added:
                self._session.notifier.message.emit("Every region is already an annotation.")
            elif self.image.entry == entry:
                self.editor.apply(edit)
                self.tabs.setCurrentWidget(self.editor.panel)
            else:  # The user has gone on to another image.
                changed = partial(self._session.catalogue.annotations_changed.emit, entry.id)
                access.write(lambda project: project.annotations.apply(entry.id, edit), changed)
            then()

        self.viewer.controls.interrupt()
        access, region = self._session.access, self.shown.region
        if entry := self.image.entry:
            done = partial(add, entry)
            self._once_measured(
                partial(access.run, "Outlining", outline_regions, entry, region, on_done=done)
            )

    def _open_training(self) -> None:
        """The tissue engine's trainer learns from the project's annotations."""
        self._session.navigation.came_from = Kind.TISSUE
        self._session.navigation.wanted.emit("training")

    def _keep(self) -> None:
        name, accepted = QInputDialog.getText(
            self, "Keep as a model", "Name the model, without naming a patient:"
        )
        if accepted:
            self.analyst.keep(name.strip())

    def _add_class(self) -> None:
        def added(_: None) -> None:
            self.strokes.label = name
            self.editor.set_image(self._session.access.project, self.image.entry)  # It reads the classes.
            self._session.catalogue.reload()
            self.strokes.reload()

        typed, accepted = QInputDialog.getText(self, "Add a class", "Name:")
        if accepted and (name := typed.strip()):
            self._session.access.write(lambda project: project.classes.add(name), added)

    def _choose_class(self, number: int) -> None:
        self.strokes.choose([*self.strokes.colours][number])
        self.brush.trigger()

    def _go_to_doubt(self) -> None:
        self._spots[:] = self._spots or least_sure(self.shown.maps.values())
        if not self._spots:
            self._session.notifier.message.emit("The classifier is sure of everything in view.")
            return
        spot, camera = self._spots.pop(0), self.viewer.camera
        self.viewer.centre_on(QPointF(spot.x + spot.width / 2, spot.y + spot.height / 2))
        self.viewer.zoom_by(max(1, camera.width / (_SPOTS_ACROSS * spot.width) / camera.zoom))
        self._session.notifier.message.emit(
            "The classifier is least sure of the hatched place in the middle. Paint a stroke there."
        )

    def _stop(self) -> None:
        if self.image.entry:
            self.analyst.stop(self.image.entry)

    def _enable(self) -> None:
        strokes, entry, writable = self.strokes, self.image.entry, self._session.access.writable
        busy = entry is not None and self.analyst.is_analysing(entry)
        usable = writable and self.image.readable and not busy
        for each in (self.measure, self.count_nuclei, self.annotate, self.train):
            each.setEnabled(usable and (strokes.teacher is not None or self.shown.is_current))
        self.analyse_all.setEnabled(writable and strokes.teacher is not None)
        self.keep.setEnabled(strokes.teacher is strokes.teaching)
        self.doubt.setEnabled(bool(self.shown.maps))
        self.stop.setVisible(busy)
        self.clear.setEnabled(writable and bool(strokes.strokes))
        for each in (self.brush, self.eraser, self.add_class):
            each.setEnabled(writable)
        if (
            self._session.access.project
            and not writable
            and isinstance(self.viewer.controls.tool, StrokeTool)
        ):
            self.editor.tool_actions[0].trigger()
        names = [*strokes.colours]
        for number, each in enumerate(self.class_keys):
            each.setVisible(number < len(names))
            each.setText(literal(names[number]) if number < len(names) else "")
        for redo, (verb, own) in enumerate((("Undo", self.undo), ("Redo", self.redo))):
            step, annotating = strokes.next_step(bool(redo)), self.editor.edit_actions[redo]
            own.setText(f"{verb}: {literal(step.words)}" if step else verb)
            own.setEnabled(bool(step or (annotating and annotating.isEnabled())))

    def _switch(self, text: str, key: str, overlay: Overlay, name: str, symbol: str = "") -> QAction:
        def flip() -> None:
            setattr(overlay, name, made.isChecked())
            overlay.changed.emit()

        made = action(self, text, flip, key, symbol)
        made.setCheckable(True)
        made.setChecked(True)
        return made

    def _make_actions(self) -> None:
        strokes, editor = self.strokes, self.editor
        for each in filter(None, (*editor.tool_actions, *editor.view_actions)):
            if each.text() in _REPLACED:
                each.setVisible(False)
        editor.panel.name_tools("R rectangle, P polygon")
        brush, eraser = (StrokeTool(self.viewer, strokes, erases) for erases in (False, True))
        tip = "Drag over an example of the class. Alt erases, [ and ] set the size, and Space pans."
        self.brush = self._tool(brush, "Paint strokes", "B", "mdi6.brush", tip)
        self.eraser = self._tool(
            eraser, "Erase strokes", "E", "mdi6.eraser", "Drag across a stroke to remove it."
        )
        self.brush.setChecked(True)
        self.viewer.set_tool(brush)
        self.brush_sizes = [
            action(self, "Smaller brush", partial(brush.resize, 1 / BRUSH_STEP), "["),
            action(self, "Larger brush", partial(brush.resize, BRUSH_STEP), "]"),
        ]
        self.class_keys = [action(self, "", partial(self._choose_class, n), str(n + 1)) for n in range(9)]
        self.add_class = action(self, "Add a class…", self._add_class, "Shift+N")
        self.clear = action(
            self, "Erase this image's strokes", lambda: strokes.erase([*strokes.strokes]), "Shift+Del"
        )
        self.doubt = action(self, "Least sure place", self._go_to_doubt, "U", "mdi6.help-circle-outline")
        tip = "Measures each class's area in the selected annotations, or else in the whole image."
        self.measure = action(self, "Measure", self._once_measured, ["K", "Ctrl+R"], "mdi6.play", tip)
        self.count_nuclei = action(
            self,
            "Count nuclei",
            self._count,
            "N",
            tip="Counts the nuclei in each class. A slide takes minutes.",
        )
        self.stop = action(self, "Stop", self._stop, "Ctrl+.", tip="Finished tiles are kept.")
        self.annotate = action(self, "Turn into annotations", self._annotate, "Shift+A")
        self.train = action(
            self,
            "Train a tissue model from them…",
            partial(self._annotate, self._open_training),
            "Ctrl+T",
            tip="Turns the regions into annotations, and opens the form that trains a tissue model on them.",
        )
        self.keep = action(self, "Keep as a model…", self._keep, "Shift+K")
        self.scale = action(self, "Set pixel size…", editor.ask_scale, "Ctrl+U")
        self.switches = [
            self._switch("Show regions", "D", self.overlay, "visible", "mdi6.shape-outline"),
            self._switch("Tint regions", "F", self.overlay, "tinted"),
            self._switch("Hatch where it is least sure", "Shift+U", self.overlay, "hatched"),
            self._switch("Show strokes", "S", self.marks, "visible"),
        ]
        self.undo = action(self, "Undo", partial(strokes.step, False), symbol="mdi6.undo")
        self.redo = action(self, "Redo", partial(strokes.step, True), symbol="mdi6.redo")
        for own, annotating in zip((self.undo, self.redo), filter(None, editor.edit_actions), strict=False):
            own.setShortcuts(annotating.shortcuts())
            annotating.setShortcuts([])
            annotating.enabledChanged.connect(self._enable)
            self.viewer.removeAction(annotating)

    def _lay_out(self) -> None:
        self.result = ResultPanel(self.image, self.strokes, self.shown, self.analyst)
        self.classes = ClassTable(self.strokes, self.shown)
        self.settings = SettingsPanel(self._session.access, self.strokes)
        rows: tuple[tuple[QAction, ...], ...] = (
            (self.add_class, self.doubt),
            (self.measure, self.count_nuclei, self.stop),
            (self.annotate,),
            (self.keep,),
        )
        teaching, *using = (row(0, 4, *map(key_button, each)) for each in rows)
        notice = text_label(f"For research use only. {NOT_VALIDATED}", "warning")
        notice.setContentsMargins(10, 2, 10, 2)
        # What changes its height comes last, so that no class or button moves under the pointer.
        panel = column(10, 5, self.classes, teaching, using[0], self.result, None, *using[1:], self.settings)
        right = column(0, 0, scrolling(panel), notice)
        right.setMinimumWidth(340)
        for part in (self.tabs, self.views, right):
            self.addWidget(part)
        self.setStretchFactor(1, 1)
        self.setSizes([260, 745, 360])

    def _make_menus(self) -> None:
        editor, tools = self.editor, [self.brush, self.eraser]
        drawing = {each.text(): each for each in editor.tool_actions if each.isVisible()}
        self.file_actions = editor.file_actions
        self.tool_groups = [
            tools,
            [drawing[name] for name in ("Move", "Rectangle", "Polygon")],
            [self.switches[0], self.doubt],
            [self.measure, self.analyse_all],
        ]
        settings = [each.menu.menuAction() for each in self.settings.choices]
        analysing = [
            self.measure,
            self.analyse_all,
            self.count_nuclei,
            self.stop,
            None,
            self.annotate,
            self.train,
        ]
        self.menus = [
            fill(QMenu("&Edit", self), [self.undo, self.redo, *editor.edit_actions[2:], self.clear]),
            self.image_menu,
            fill(QMenu("&Tools", self), [*tools, *self.brush_sizes, None, *drawing.values()]),
            fill(
                QMenu("&View", self),
                [*self.switches, None, *editor.view_actions, None, self.doubt, *self.browsing],
            ),
            fill(QMenu("&Class", self), [*self.class_keys, None, self.add_class]),
            fill(QMenu("&Analyse", self), [*analysing, self.keep, None, *settings, self.scale]),
        ]


class _Trainer(Empty):
    """The page in Models."""

    trained = Signal(object)
    chosen = Signal(object)

    def __init__(self, go: Callable[[], object]) -> None:
        text = "Paint a few strokes of each class in Regions, and choose “Keep as a model”."
        super().__init__("Teach it by strokes", text, "Go to Regions", go)
