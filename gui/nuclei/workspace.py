"""The Nuclei workspace: images on the left, the image above its table, and the count on the right."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from engine.box import Box
from engine.imaging.address import stem_of
from engine.nuclei.table import TYPES
from engine.project.entries import FileState, ImageEntry, Kind
from engine.workflows.core.stored_runs import region_of
from engine.workflows.nuclei.count import NOT_VALIDATED
from engine.workflows.nuclei.export import export_nuclei
from engine.workflows.nuclei.table import add_records_table
from gui.choosing import SPREADSHEETS, Kinds, ask_target
from gui.nuclei.analyst import Analyst
from gui.nuclei.editing import CorrectTool, Editing, SelectTool
from gui.nuclei.overlay import OUTLINES, NucleiOverlay
from gui.nuclei.panels import ResultPanel, SettingsPanel
from gui.nuclei.shown_count import ShownCount
from gui.nuclei.side_count import SideCount
from gui.nuclei.table import NucleusTable
from gui.preferences import Preferences
from gui.project.image_workspace import ImageWorkspace
from gui.project.open_image import OpenImage
from gui.project.session import ProjectSession
from gui.project.side_view import SideView
from gui.project.signals import Place
from gui.viewer.tool import Pointer
from gui.widgets.actions import action, confine, fill, push_button
from gui.widgets.keys import key_button
from gui.widgets.labels import text_label
from gui.widgets.layout import column, row, scrolling

EMPTY = (
    "Drop H&E or immunostained images, slides or a folder here, or press Ctrl+O.\n\n"
    "Then press K to count the nuclei. The images in Tissue are listed here too."
)
_NOTICE = "For research use only. Not for diagnosis."
_CLOSE_UP = 120.0  # µm across, round a nucleus that is gone to.


class NucleiWorkspace(ImageWorkspace):
    kind = Kind.NUCLEI
    analyst: Analyst

    def __init__(self, session: ProjectSession, preferences: Preferences) -> None:
        super().__init__(session, preferences)
        self.image = OpenImage(session, self.file_selection, EMPTY, self, class_keys=False)
        self.viewer, self.editor, self.views = self.image.viewer, self.image.editor, self.image.views
        self.shown = shown = ShownCount(session.access, self.image, self)
        self.analyst, self.editing = Analyst(session, shown, self), Editing(session, shown, self)
        self.overlay, self.table = NucleiOverlay(shown), NucleusTable(shown)
        self.viewer.add_overlay(self.overlay)
        self._awaited: tuple[int, Callable[[], object]] | None = None  # What to do once an image is read.
        self._make_lists()
        self._make_actions()
        self._lay_out()
        self._make_menus()
        self.file_read = shown.changed
        shown.tallying.failed.connect(partial(session.notifier.fail, "Nuclei"))
        self.table.picked.connect(self._go_to)
        self.settings.restained.connect(self._count_again)
        for signal in (
            shown.changed,
            shown.selected,
            shown.spot_found,
            self.analyst.changed,
            self.editing.changed,
        ):
            signal.connect(self._enable)
        for signal in (shown.changed, self.editor.objects_changed):
            signal.connect(self._arrived, Qt.ConnectionType.QueuedConnection)
        self.editing.changed.connect(self.history.refresh)
        self.image.opened.connect(self._enable)
        self._enable()

    def make_trainer(self) -> QWidget:
        from gui.nuclei.train_view import NucleiTrainView  # Its plots load after the first frame.

        return NucleiTrainView(self._session)

    def take_over(self, image: OpenImage) -> None:
        def count() -> None:
            if view:
                self.viewer.restore_view(view)
            self.editor.select(selected)
            self.start.trigger()

        if image.entry:
            view, selected = (
                None if image.viewer.is_fitted else image.viewer.view_state(),
                image.editor.selected(),
            )
            self._session.navigation.wanted.emit(self.kind.value)
            self.file_selection.select(image.entry.id)
            self._awaited = image.entry.id, count
            self._arrived()

    def show_place(self, place: Place) -> bool:
        if isinstance(place, tuple) and (tally := self.shown.tally):
            found = tally.nucleus_at(*place, 1)
            self.shown.select([] if found is None else [found])
            self._show_around(*place, _CLOSE_UP / 2 / tally.mpp)
            return True
        return not isinstance(place, tuple) or (self.shown.is_read and self.shown.count is None)

    def shutdown(self) -> None:
        super().shutdown()
        self.table.sorting.close()
        self.shown.shutdown()
        self.image.shutdown()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.shown.catch_up()

    def _draw_beside(self, side: SideView) -> None:
        side.viewer.add_overlay(NucleiOverlay(SideCount(side)))

    def _arrived(self) -> None:
        entry = self.shown.entry
        if self._awaited and self.shown.is_read and self.editor.annotations() is not None:
            (image_id, act), self._awaited = self._awaited, None
            if entry and entry.id == image_id:
                act()

    def _count(self) -> None:
        self.viewer.controls.interrupt()  # A polygon that is being drawn is the region.
        if entry := self.shown.entry:
            if not self.shown.areas:
                self.shown.expect_whole()
            self.analyst.analyse(entry, region_of(self.shown.areas))
            self.show_nuclei.setChecked(True)
            self.overlay.visible = True
            if self.viewer.controls.tool is not self.correct_tool.data():
                self.select_tool.trigger()

    def _count_again(self) -> None:
        """With the choices that have just been made, once they are stored."""
        if entry := self.shown.entry:
            self.analyst.stop(entry)
            region = region_of(self.shown.scope)
            if region is not None or not entry.info.is_slide:  # A whole slide is too long to start unasked.
                self._session.access.after_pending(partial(self.analyst.analyse, entry, region))

    def _ask_scale(self) -> None:
        counted = self.shown.count is not None
        if self.editor.ask_scale() and counted:
            self._count_again()

    def _delete(self) -> None:
        """One press too many must not take the region away with the nuclei."""
        in_list = self.editor.panel.objects.hasFocus()
        if len(self.shown.selection) and not in_list:
            self.editing.delete()
        elif in_list or not isinstance(self.viewer.controls.tool, SelectTool):
            self._delete_annotations.trigger()
        else:
            self._session.notifier.message.emit("To delete an annotation, first take the Move tool (M).")

    def _stop(self) -> None:
        if self.shown.entry:
            self.analyst.stop(self.shown.entry)

    def _go_to(self, nucleus: int) -> None:
        if tally := self.shown.tally:
            x, y = float(tally.x[nucleus]), float(tally.y[nucleus])
            if self.overlay.detail != OUTLINES:
                self._show_around(x, y, _CLOSE_UP / 2 / tally.mpp)
            elif not self.viewer.camera.sees(x, y, 30):
                self.viewer.centre_on(QPointF(x, y))

    def _go_to_spot(self) -> None:
        if spot := self.shown.hot_spot:
            self._show_around(spot.x, spot.y, spot.radius)

    def _show_around(self, x: float, y: float, radius: float) -> None:
        self.viewer.show_box(Box(round(x - radius), round(y - radius), round(2 * radius), round(2 * radius)))

    def _export(self, kinds: Kinds) -> None:
        def saved(notes: list[str]) -> None:
            self._session.notifier.message.emit(" ".join([f"Saved {target}.", *notes]))

        entry, region = self.shown.entry, region_of(self.shown.scope)
        if entry and (target := ask_target(self, "Export nuclei", f"{stem_of(entry.name)}-nuclei", kinds)):
            self._session.access.run("Exporting", export_nuclei, entry, target, region, True, on_done=saved)

    def _open_in_records(self) -> None:
        def added(made: tuple[ImageEntry, list[str]]) -> None:
            def show() -> None:
                self._session.navigation.reveal(table.id)
                if notes:
                    self._session.notifier.fail("The summary of nuclei", "\n\n".join(notes))

            table, notes = made
            self._session.catalogue.reload()
            self._session.access.after_pending(show)

        self._session.access.run("Summarising nuclei", add_records_table, on_done=added)

    def _nucleus_menu(self, at: Pointer) -> QMenu | None:
        found = self.overlay.nucleus_at(*at.xy)
        if found is not None and found not in self.shown.selection:
            self.shown.select([found])
        return None if found is None else self.nucleus_menu

    def _enable(self) -> None:
        shown, entry, tally, writable = (
            self.shown,
            self.shown.entry,
            self.shown.tally,
            self._session.access.writable,
        )
        busy, drawn = (
            entry is not None and self.analyst.is_analysing(entry),
            bool(tally and tally.drawn.any()),
        )
        self.start.setEnabled(writable and self.image.readable and shown.is_read and not busy)
        done = tally is not None and tally.result.complete and not tally.count.stale
        done = done and shown.scope == shown.areas  # Or the rest of the image is still to be counted.
        self.count_button.setVisible(self.image.readable and not (busy or done))
        self.stop.setVisible(busy)
        self.scale.setEnabled(writable and entry is not None)
        self.to_records.setEnabled(writable)
        self.hot_spot.setEnabled(shown.hot_spot is not None)
        self.thresholds.setEnabled(bool(tally and tally.is_graded))
        for each in self.exports:
            each.setEnabled(drawn)
        correctable = writable and len(shown.selection) > 0
        for each in self.retypes:
            each.setEnabled(correctable)
        self.flip.setEnabled(correctable and self.thresholds.isEnabled())
        self.delete.setEnabled(correctable or self._delete_annotations.isEnabled())
        state = (
            self.file_selection.current.file
            if self.file_selection.current and writable
            else FileState.PRESENT
        )
        self.relink.setVisible(state is not FileState.PRESENT)
        self.accept.setVisible(state is FileState.REPLACED)
        self.table.setVisible(drawn and self.show_table.isChecked())
        for redo, (verb, own) in enumerate((("Undo", self.undo), ("Redo", self.redo))):
            change, annotating = self.editing.next_step(bool(redo)), self.editor.edit_actions[redo]
            own.setText(f"{verb}: {change.description}" if change else verb)
            own.setEnabled(bool(change or (annotating and annotating.isEnabled())))
        unproven = tally and drawn and not tally.count.earns_ok
        self.notice.setText(f"{_NOTICE} {NOT_VALIDATED}" if unproven else _NOTICE)

    def _make_actions(self) -> None:
        editing, parts = self.editing, (self.shown, self.overlay, self.editing)
        tip = "In the selected annotations, or else in the whole image."
        self.start = action(self, "Count nuclei", self._count, ["K", "Ctrl+R"], "mdi6.play", tip)
        self.stop = action(self, "Stop counting", self._stop, "Ctrl+.", tip="Finished tiles are kept.")
        self.scale = action(self, "Set pixel size…", self._ask_scale, "Ctrl+U", "mdi6.ruler-square")
        self.hot_spot = action(self, "Go to the hottest spot", self._go_to_spot, "H", "mdi6.fire")
        self.thresholds = action(
            self, "Type the thresholds", lambda: self.settings.edit_thresholds(), "Shift+T"
        )
        self.to_records = action(
            self,
            "Open the summary in Records",
            self._open_in_records,
            "Ctrl+T",
            "mdi6.table-arrow-right",
            "Makes a table to train on, with a row for each counted image.",
        )
        self.exports = [
            action(self, "Export nuclei as a table…", partial(self._export, SPREADSHEETS), "Ctrl+E"),
            action(
                self,
                "Export nuclei to QuPath…",
                partial(self._export, {"QuPath detections": (".geojson",)}),
                "Ctrl+Alt+E",
            ),
        ]
        self.show_nuclei = action(
            self,
            "Show nuclei",
            lambda: setattr(self.overlay, "visible", self.show_nuclei.isChecked()),
            "D",
            "mdi6.shape-outline",
        )
        self.show_table = action(self, "Show the table", self._enable, "T", "mdi6.table")
        for switch in (self.show_nuclei, self.show_table):
            switch.setCheckable(True)
            switch.setChecked(True)

        tip = (
            "Click a nucleus, or Shift-drag round several. Then 1, 2 or 3 sets its type, X switches "
            "positive and negative, and Del deletes it."
        )
        self.select_tool = self._tool(
            SelectTool(*parts), "Select nuclei", "S", "mdi6.cursor-default-click-outline", tip
        )
        tip = "Click a missed nucleus to add it, and an outlined one to change it. Alt or Ctrl deletes."
        self.correct_tool = self._tool(
            CorrectTool(*parts), "Correct nuclei", "C", "mdi6.circle-edit-outline", tip
        )
        self.select_tool.setChecked(True)
        self.viewer.set_tool(self.select_tool.data())
        self.retypes = [
            action(self, name.capitalize(), partial(editing.retype, name), str(n))
            for n, name in enumerate(TYPES, 1)
        ]
        self.flip = action(self, "Positive or negative", editing.flip, "X")
        self.delete = confine(
            action(self, "Delete", self._delete, symbol="mdi6.delete"),
            self.viewer,
            self.table,
            self.editor.panel.objects,
        )
        self.undo = action(self, "Undo", partial(editing.step, False), symbol="mdi6.undo")
        self.redo = action(self, "Redo", partial(editing.step, True), symbol="mdi6.redo")
        # These serve annotations too, and take over their keys.
        undo, redo, *_, self._delete_annotations = filter(None, self.editor.edit_actions)
        for own, annotating in (
            (self.undo, undo),
            (self.redo, redo),
            (self.delete, self._delete_annotations),
        ):
            own.setShortcuts(annotating.shortcuts())
            annotating.setShortcuts([])
            annotating.enabledChanged.connect(self._enable)
            self.viewer.removeAction(annotating)
            self.editor.panel.objects.removeAction(annotating)
        self.editor.objects_changed.connect(self._enable)
        self.editor.own_menu = self._nucleus_menu

    def _lay_out(self) -> None:
        self.count_button, scale = (
            key_button(self.start),
            push_button("Set…", self.scale.trigger, self.scale.toolTip()),
        )
        self.scale_button, self.relink = scale, push_button("Find the file…", self.images.relink)
        self.accept = push_button(
            "Use the new file…",
            lambda: self.images.accept_replacement(self.shown.entry) if self.shown.entry else None,
        )
        buttons = self.count_button, key_button(self.stop), self.relink, self.accept
        self.result = ResultPanel(self.shown, self.analyst, row(0, 4, *buttons))
        self.settings = SettingsPanel(self.shown, lambda: self._session.access.writable, scale)
        self.notice = text_label(_NOTICE, "warning")
        self.notice.setContentsMargins(10, 2, 10, 2)
        middle = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        middle.addWidget(self.views)
        middle.addWidget(self.table)
        middle.setStretchFactor(0, 1)
        middle.setSizes([500, 135])
        right = column(0, 0, scrolling(column(10, 8, self.result, self.settings, None)), self.notice)
        right.setMinimumWidth(340)
        for part in (self.tabs, middle, right):
            self.addWidget(part)
        self.setStretchFactor(1, 1)
        self.setSizes([260, 755, 350])

    def _make_menus(self) -> None:
        editor, settings, tools = self.editor, self.settings, [self.select_tool, self.correct_tool]
        drawing = {each.text(): each for each in editor.tool_actions}
        drawing.pop("Wand").setVisible(False)  # It needs the tissue engine.
        go = [
            action(self, "Next nucleus in the table", partial(self.table.step, 1), "N"),
            action(self, "Previous nucleus in the table", partial(self.table.step, -1), "Shift+N"),
            self.hot_spot,
            *self.browsing,
        ]
        shown = [self.show_nuclei, self.show_table, settings.colouring.menu.menuAction()]
        choices = (settings.counted, settings.marker, settings.stain, settings.colours)
        self.nucleus_menu = fill(QMenu("&Nucleus", self), [*self.retypes, None, self.flip, self.delete])
        self.file_actions = [*editor.file_actions, *self.exports]
        self.tool_groups = [
            tools,
            [drawing[name] for name in ("Move", "Rectangle", "Ellipse", "Polygon", "Brush", "Ruler")],
            [self.show_nuclei, self.show_table, self.hot_spot],
            [self.start, self.analyse_all, self.to_records],
        ]
        counting = [
            self.start,
            self.stop,
            self.analyse_all,
            None,
            *(each.menu.menuAction() for each in choices),
        ]
        self.menus = [
            fill(QMenu("&Edit", self), [self.undo, self.redo, *editor.edit_actions[2:-1], self.delete]),
            self.image_menu,
            fill(QMenu("&Tools", self), [*tools, None, *drawing.values()]),
            fill(QMenu("&View", self), [*shown, None, *editor.view_actions, None, *go]),
            self.nucleus_menu,
            fill(QMenu("&Analyse", self), [*counting, self.thresholds, self.scale, None, self.to_records]),
        ]
