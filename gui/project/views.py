"""A workspace's main view, up to three linked views beside it, and the View menu's commands on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import shapely
from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QImage, QTransform
from PySide6.QtWidgets import QGridLayout, QMenu, QSizePolicy, QWidget

from engine.errors import EvidiaError
from engine.project.annotation import Edit
from engine.project.entries import ImageEntry, Kind
from gui.annotate import operations
from gui.annotate.editor import AnnotationEditor
from gui.project.bookmarks import Bookmarks
from gui.project.image_view import ImageView
from gui.project.session import ProjectSession
from gui.project.side_view import SideView, header, title_of
from gui.project.slide_info import SlideInfo
from gui.theme import icon
from gui.viewer.camera import Camera
from gui.viewer.commands import ViewCommands
from gui.viewer.links import Links, is_close, keeps_lengths, lined_up, middle_to_middle
from gui.viewer.spots import SpotTool
from gui.widgets.actions import fill
from gui.widgets.labels import text_label
from gui.widgets.layout import column
from gui.widgets.messages import confirm

# The row, column and height of each view, by the number of views.
_PLACES = {
    1: [(0, 0, 2)],
    2: [(0, 0, 2), (0, 1, 2)],
    3: [(0, 0, 2), (0, 1, 1), (1, 1, 1)],
    4: [(0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 1)],
}
_LINE_UP = "press Ctrl+Alt+A, and click the same spot in each view."
_UNSCALED = (
    "A pixel size is unknown, so the scales may differ. To match them, press Ctrl+Alt+Shift+A and "
    "click two spots."
)


@dataclass(frozen=True)
class PresentView:
    entry: ImageEntry
    camera: Camera  # The region, its rotation and its mirroring.
    picture: QImage  # With a scale bar, in the file's own colours.


class Views(QWidget):
    side_made = Signal(object)  # A new `SideView`, over which the workspace draws its engine's results.

    def __init__(
        self, session: ProjectSession, kind: Kind, main: ImageView, editor: AnnotationEditor
    ) -> None:
        super().__init__()
        self._session, self._kind, self._editor = session, kind, editor
        self._say = session.notifier.message.emit
        self.main = self.active = main  # `active` is the view that was last clicked.
        self.sides: list[SideView] = []
        self._spare: list[SideView] = []
        self._before: ImageEntry | None = None  # The main image, until `_main_left` has seen the next.
        self._arrival: tuple[int, list[float]] | None = None  # The view in which to open an image.
        self._spot_tools: dict[ImageView, SpotTool] = {}
        self.links, self.commands = Links(main.viewer), ViewCommands(main.viewer, self._say)
        self.bookmarks = Bookmarks(session.access, main, self.commands.action, self._say)
        self._make_actions()
        self._title = text_label()
        self._title.setWordWrap(False)
        self._title.setIndent(6)
        self._header = header(self._title, self.link, self.line_up, self.carry)
        self._main_widget = column(0, 0, self._header, main.viewer)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(3)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._lay_out()
        main.viewer.focused.connect(partial(self._activate, main))
        main.left.connect(self._main_left)
        main.opened.connect(self._main_opened)
        session.catalogue.listed.connect(self._follow_catalogue)
        session.navigation.comparison_wanted.connect(self._take_over)
        session.access.closing.connect(self._close_all)

    def present(self, overlays: bool = True) -> PresentView | None:
        """What the view that was last clicked shows. An overlay that is hidden stays so."""
        entry, viewer = self.active.entry, self.active.viewer
        if entry is None or not self.active.readable:
            return None
        return PresentView(entry, replace(viewer.camera), viewer.picture(overlays))

    def add(self, entry: ImageEntry | None) -> None:
        if entry is None or self.main.entry is None:
            self._say("Open an image first.")
        elif len(self.sides) + 1 == len(_PLACES):
            self._say("At most four views can be open. Choose another image in the list above a view.")
        else:
            self.sides.append(side := self._spare.pop() if self._spare else self._make_side())
            self._lay_out()
            self._choose(side, entry)

    def shutdown(self) -> None:
        self._close_all()
        for side in self._spare:
            side.shutdown()

    def _make_actions(self) -> None:
        def add(text: str, slot: Callable[[], object], key: str, symbol: str = "", tip: str = "") -> QAction:
            made = self.commands.action(text, slot, key, tip)
            if symbol:
                made.setIcon(icon(f"mdi6.{symbol}"))
            return made

        adding = [
            add(
                "Add a view of another image",
                self._add_next,
                "Ctrl+Alt+V",
                tip="Opens the case's next image beside this one.",
            ),
            add("Add a view without overlays", lambda: self.add(self.main.entry), "Ctrl+Alt+B"),
        ]
        tip = "Linked views move together. To shift one, unlink them, move it, and link them again."
        self.link = add("Link the views", self._set_linked, "Ctrl+Alt+S", "link-variant", tip)
        self.link.setCheckable(True)
        self.link.setChecked(True)
        tip = "Click the same spot in each view."
        self.line_up = add("Line up by one spot", partial(self._ask_spots, 1), "Ctrl+Alt+A", "target", tip)
        tip = "Copies the selected annotations to the same place in the other image."
        self.carry = add("Carry the selection across", self._carry, "Shift+E", "transfer-right", tip)
        self._on_sides = [
            self.link,
            self.line_up,
            add("Line up and rotate by two spots", partial(self._ask_spots, 2), "Ctrl+Alt+Shift+A"),
            self.carry,
            add("Work on the other image", lambda: self._promote(self._side()), "Shift+O"),
            add("Choose the other view's image…", lambda: self._side().images.showPopup(), "Ctrl+Alt+I"),
            add("Close the other view", lambda: self._choose(self._side(), None), "Ctrl+Alt+W"),
        ]
        self.seen = add("Show what has been looked at", self._show_seen, "Shift+Z")
        self.seen.setCheckable(True)
        forget = add("Clear the map of what was looked at…", self._forget_seen, "Ctrl+Alt+Shift+Z")
        about = [
            add("Slide information…", partial(self._show_info, False), "Shift+I"),
            add("Label and overview…", partial(self._show_info, True), "Ctrl+Shift+L"),
        ]
        viewer = self.main.viewer
        self.menu_actions = [
            *self.commands.actions,
            fill(QMenu("Side by side", viewer), [*adding, None, *self._on_sides]).menuAction(),
            self.bookmarks.menu.menuAction(),
            fill(QMenu("Slide", viewer), [*about, None, self.seen, forget]).menuAction(),
        ]

    def _make_side(self) -> SideView:
        side = SideView(self._session, self.main)
        side.chosen.connect(partial(self._choose, side))
        side.promoted.connect(partial(self._promote, side))
        side.opened.connect(partial(self._link, side))
        side.viewer.focused.connect(partial(self._activate, side))
        side.coverage.visible = self.seen.isChecked()
        self.links.watch(side.viewer)
        self.commands.watch(side.viewer)
        self.commands.viewers.append(side.viewer)
        self.side_made.emit(side)
        return side

    def _lay_out(self) -> None:
        widgets = [self._main_widget, *(side.widget for side in self.sides)]
        while self._grid.takeAt(0):
            pass
        for widget, (row, at, height) in zip(widgets, _PLACES[len(widgets)], strict=True):
            self._grid.addWidget(widget, row, at, height, 1)
            self._grid.setRowStretch(row, 1)
            widget.show()
        for view in (self.main, *self.sides):
            view.viewer.camera.share = 1 / len(widgets)
        self._grid.setColumnStretch(0, 1)
        self._grid.setColumnStretch(1, 1 if self.sides else 0)
        self._header.setVisible(bool(self.sides))
        for each in self._on_sides:
            each.setEnabled(bool(self.sides))

    def _side(self) -> SideView:
        """The other view that a command means: the one last clicked, else the first of another image."""
        if isinstance(self.active, SideView):
            return self.active
        return next((side for side in self.sides if not self._is_main(side.entry)), self.sides[0])

    def _is_main(self, entry: ImageEntry | None) -> bool:
        return bool(entry and self.main.entry and entry.id == self.main.entry.id)

    def _activate(self, view: ImageView) -> None:
        self.active, self.commands.viewer = view, view.viewer
        self.commands.changed.emit()
        for title, each in ((self._title, self.main), *((side.images, side) for side in self.sides)):
            font = title.font()
            font.setBold(each is view)
            title.setFont(font)

    def _add_next(self) -> None:
        main, shown = self.main.entry, {view.entry.id for view in (self.main, *self.sides) if view.entry}
        entries = [each.entry for each in self._session.catalogue.listings.values()]
        of_case = [e for e in entries if main and e.case_id == main.case_id and not e.kind.is_table]
        others = sorted(
            (e for e in of_case if e.id not in shown), key=lambda e: bool(main and e.id < main.id)
        )
        self.add(others[0] if others else main)

    def _choose(self, side: SideView, entry: ImageEntry | None) -> None:
        """Show an image in a side view or, with None, close the view."""
        self._end_spots()
        self.links.transforms.pop(side.viewer, None)
        side.results.setChecked(entry is not None and not self._is_main(entry))
        side.show(entry)
        side.keeps_display = not self._is_main(entry)
        side.show_annotations(entry is not None and not self._is_main(entry))
        if entry is None:
            self.sides.remove(side)
            self._spare.append(side)
            side.widget.hide()
            self._lay_out()
            self.main.viewer.setFocus()
            self._activate(self.main)
            if not self.sides:
                self.link.setChecked(True)
                self.links.on = True

    def _close_all(self) -> None:
        for side in self.sides[:]:
            self._choose(side, None)

    def _follow_catalogue(self) -> None:
        for side in self.sides[:]:
            listing = self._session.catalogue.listings.get(side.entry.id) if side.entry else None
            old, new = side.entry, listing.entry if listing else None
            if not (old and new) or (old.path, old.fingerprint, old.mpp) != (
                new.path,
                new.fingerprint,
                new.mpp,
            ):
                self._choose(side, new)
            else:
                side.entry = new
        if entry := self.main.entry:
            self._title.setText(title_of(self._listed(entry), self._session.catalogue))

    def _listed(self, entry: ImageEntry) -> ImageEntry:
        """The entry as it is now: it may have been filed under another case since it was opened."""
        listing = self._session.catalogue.listings.get(entry.id)
        return listing.entry if listing else entry

    def _main_left(self) -> None:
        """A view of the same image goes along, and one of the new image swaps. Another case's is closed."""
        before, now = self._before, self.main.entry
        self._before = now
        self.links.transforms.clear()
        self._title.setText(title_of(now, self._session.catalogue) if now else "")
        for side in self.sides[:]:
            wanted = side.entry
            if before and wanted and wanted.id == before.id:
                wanted = now
            elif before and self._is_main(wanted):
                wanted = self._listed(before)
            if now is None or wanted is None or wanted.case_id != now.case_id:
                self._choose(side, None)
            elif wanted is not side.entry:
                self._choose(side, wanted)

    def _main_opened(self) -> None:
        arrival, self._arrival = self._arrival, None
        if arrival and self.main.entry and arrival[0] == self.main.entry.id:
            self.main.viewer.restore_view(arrival[1])
        for side in self.sides:
            self._link(side)

    def _link(self, side: SideView) -> None:
        """Line a view up as it last was, or else middle to middle."""

        def recalled(stored: list[float] | None) -> None:
            if (self.main.viewer.info, side.viewer.info) != (one, other):
                return
            main, transform = self.main.viewer, QTransform(*stored) if stored else QTransform()
            transform = transform.inverted()[0] if is_reversed else transform
            side.is_lined_up = bool(stored) and keeps_lengths(transform, main, side.viewer)
            if self._is_main(side.entry):
                side.viewer.set_display(main.display)
            elif not side.is_lined_up:
                transform = middle_to_middle(main, side.viewer)
                self._say(f"To line the images up, {_LINE_UP}")
            self.links.transforms[side.viewer] = transform
            side.viewer.follow(self.main.viewer.camera, transform)

        one, other, (key, is_reversed) = self.main.viewer.info, side.viewer.info, self._key(side)
        if one and other:
            self._session.access.read(lambda project: project.state.get(key), recalled)

    def _key(self, side: SideView) -> tuple[str, bool]:
        """Under what a pair's transform is kept, and whether it is from the side's image to the main one."""
        main, other = (view.entry.id if view.entry else 0 for view in (self.main, side))
        return f"lined up {min(main, other)} {max(main, other)}", other < main

    def _keep(self, side: SideView, transform: QTransform) -> None:
        self.links.transforms[side.viewer], side.is_lined_up = transform, True
        if not self._is_main(side.entry):
            key, is_reversed = self._key(side)
            t = transform.inverted()[0] if is_reversed else transform
            self._session.access.remember(key, [t.m11(), t.m12(), t.m21(), t.m22(), t.dx(), t.dy()])

    def _set_linked(self) -> None:
        """Views that were moved apart are linked as they lie."""
        self._end_spots()
        self.links.on, main = self.link.isChecked(), self.main.viewer
        for side in self.sides if self.links.on else ():
            if (transform := self.links.transforms.get(side.viewer)) is not None:
                centres = [[(each.camera.x, each.camera.y)] for each in (main, side.viewer)]
                now = lined_up(main, centres[0], side.viewer, centres[1])
                if not is_close(now, transform, main.camera):
                    self.links.transforms[side.viewer], side.is_lined_up = now, True
        self.links.follow_main()

    def _ask_spots(self, count: int) -> None:
        self._end_spots()
        sides = [side for side in self.sides if side.readable and not self._is_main(side.entry)]
        if not (sides and self.main.readable):
            self._say("To line up another image, first choose it in the list above a view.")
            return
        prompts = ["Click the same spot in each view.", "Now click a second spot, far from the first."][
            :count
        ]
        self.links.on = False  # Each view must be free to go to its spot.
        self._spot_tools = {
            view: SpotTool(view.viewer, prompts, self._spot_given) for view in (self.main, *sides)
        }
        self.main.viewer.setFocus()

    def _spot_given(self, tool: SpotTool) -> None:
        tools = self._spot_tools
        if tools and all(each.is_complete for each in tools.values()):
            for side in (side for side in self.sides if side in tools):
                self._keep(
                    side, lined_up(self.main.viewer, tools[self.main].spots, side.viewer, tools[side].spots)
                )
            self.link.setChecked(True)
            is_scaled = len(tool.spots) > 1 or all(view.viewer.mpp for view in tools)
            self._say("The views are lined up." if is_scaled else _UNSCALED)
        elif tool.is_complete:
            return
        self._end_spots()

    def _end_spots(self) -> None:
        tools, self._spot_tools = self._spot_tools, {}
        for tool in tools.values():
            tool.finish()
        if tools:
            self.links.on = self.link.isChecked()
            self.links.follow_main()

    def _carry(self) -> None:
        def edit() -> Edit:
            made = operations.copies(
                selected, [t.m11(), t.m21(), t.m12(), t.m22(), t.dx(), t.dy()], "Carry over"
            )
            if not shapely.intersects(image, [one.geometry for one in made.added]).all():
                raise EvidiaError("The selection would lie outside the other image. Nothing was carried.")
            return made

        self.main.viewer.controls.interrupt()
        side, selected = self._side(), self._editor.selected()
        if self._is_main(side.entry) or side.entry is None:
            self._say("To carry a region to another image, first choose it in the list above a view.")
        elif not selected:
            self._say("Select the annotations to carry across.")
        elif not side.is_lined_up or side.viewer not in self.links.transforms:
            self._say(f"First line the images up: {_LINE_UP}")
        else:
            t, image = (
                self.links.transforms[side.viewer],
                shapely.box(0, 0, side.entry.info.width, side.entry.info.height),
            )
            side.show_annotations(True)
            if side.store.document:
                side.store.edit(side.store.document, edit, len(selected))
                side.viewer.setFocus()

    def _promote(self, side: SideView) -> None:
        """Make a side view's image the main one, in its own workspace if this one does not take it."""
        if side.entry and self.main.entry and not self._is_main(side.entry):
            kind = self._kind if self._kind.takes(side.entry.kind) else side.entry.kind
            others = [self._listed(self.main.entry), *(each.entry for each in self.sides if each is not side)]
            navigation, entry, view = self._session.navigation, side.entry, side.viewer.view_state()
            navigation.wanted.emit(kind.value)
            navigation.comparison_wanted.emit(kind.value, entry, view, others)

    def _take_over(self, kind: str, entry: ImageEntry, view: list[float], others: list[ImageEntry]) -> None:
        if kind != self._kind.value:
            return
        self._close_all()
        self._session.catalogue.file_selection(self._kind).select(entry.id)
        if self.main.viewer.info:
            self.main.viewer.restore_view(view)
        else:
            self._arrival = entry.id, view
        for other in others:
            self.add(other)
        self.main.viewer.setFocus()

    def _show_seen(self) -> None:
        for view in (self.main, *self.sides, *self._spare):
            view.coverage.visible = self.seen.isChecked()

    def _forget_seen(self) -> None:
        text = "Clear the map of what has been looked at in this image? This cannot be undone."
        if (entry := self.active.entry) and confirm(self, "Looked at", text, "Clear"):
            for view in (self.main, *self.sides):
                if view.entry and view.entry.id == entry.id:
                    view.forget_seen()

    def _show_info(self, with_label: bool) -> None:
        if entry := self.active.entry:
            self.active.left.connect(SlideInfo(self._session.access, self, entry, with_label).close)
