"""The actions and buttons that start and stop an analysis, and set the pixel size."""

from collections.abc import Callable
from functools import partial

import shapely
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget
from shapely.geometry.base import BaseGeometry

from engine.cells.perceived import ScaleTrust
from engine.imaging.address import stem_of
from engine.project.entries import FileState
from engine.workflows.cells.results import export_picture
from engine.workflows.core.stored_runs import region_of
from gui.cells.analyst import Analyst, is_field
from gui.cells.shown_result import ShownResult
from gui.choosing import PICTURES, ask_target
from gui.jobs.engine import Lane, Task
from gui.project.access import ProjectAccess
from gui.project.catalogue import FileSelection
from gui.project.image_actions import ImageActions
from gui.project.open_image import OpenImage
from gui.project.signals import Notifier
from gui.widgets.actions import action, push_button


class Controls(QWidget):
    """The analysis actions, and a button for each that is useful now."""

    def __init__(
        self,
        access: ProjectAccess,
        notifier: Notifier,
        file_selection: FileSelection,
        open_image: OpenImage,
        shown: ShownResult,
        analyst: Analyst,
        images: ImageActions,
    ) -> None:
        super().__init__()
        self._access, self._notifier = access, notifier
        self._file_selection, self._open_image = file_selection, open_image
        self._shown, self._analyst = shown, analyst
        self.whole = action(self, "Find the cells", partial(self._analyse, None), "Ctrl+R", "mdi6.play")
        self.chosen = action(
            self,
            "Find the cells in the selected annotations",
            self._analyse_chosen,
            "Ctrl+Alt+R",
            "mdi6.selection-search",
        )
        self.single = action(
            self, "Analyse as an image of one cell", partial(self._analyse, None, True), "Ctrl+Alt+1"
        )
        self.scale = action(
            self, "Set pixel size…", open_image.editor.ask_scale, "Ctrl+U", "mdi6.ruler-square"
        )

        self.export = action(
            self, "Export the marked field as a picture…", self._export, "Ctrl+E", "mdi6.camera-outline"
        )

        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._placed: list[QPushButton] = []
        self.whole_button = self._button("Find the cells", self.whole.trigger)
        self.chosen_button = self._button("Analyse selection", self.chosen.trigger)
        self.scale_button = self._button("Set pixel size…", self.scale.trigger)
        self.resume = self._button("Resume", self._resume)
        self.stop = self._button("Stop", lambda: analyst.stop(open_image.entry) if open_image.entry else None)
        self.relink = self._button("Find the file…", images.relink)
        self.accept = self._button(
            "Use the new file…",
            lambda: images.accept_replacement(open_image.entry) if open_image.entry else None,
        )
        for signal in (shown.changed, analyst.changed, open_image.editor.selection_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _button(self, text: str, slot: Callable[[], object]) -> QPushButton:
        made = push_button(text, slot)
        made.setParent(self)
        made.hide()
        return made

    def _refresh(self) -> None:
        listing = self._file_selection.current
        entry = self._open_image.entry
        context = self._shown.context
        writable = self._access.writable
        reading, current = context.reading if context else None, self._shown.is_current()
        busy = entry is not None and self._analyst.is_analysing(entry)
        ready = writable and self._open_image.readable and context is not None and not busy
        field = entry is not None and is_field(entry)
        lost = listing.file if listing and writable else FileState.PRESENT
        self.whole.setEnabled(ready)
        self.export.setEnabled(reading is not None and self._open_image.readable and self._shown.then is None)
        self.single.setEnabled(ready and field)
        self.chosen.setEnabled(ready and not field and self._open_image.editor.has_selection())
        self.scale.setEnabled(writable and entry is not None)
        self.whole_button.setText("Find the cells" if field else "Analyse all of it")
        mpp = entry.mpp if entry else None
        doubted = reading is not None and reading.scale is not ScaleTrust.STATED
        self.scale_button.setText("Set pixel size…" if doubted or not mpp else f"Pixel size {mpp:.4g} µm…")
        unfinished = bool(current and reading and reading.unfinished)
        searched = bool(current and reading and not (reading.is_partial or reading.plan.single))
        wanted = {
            self.relink: lost is not FileState.PRESENT,
            self.accept: lost is FileState.REPLACED,
            self.stop: busy and not field,
            self.resume: ready and unfinished,
            self.chosen_button: self.chosen.isEnabled(),
            self.whole_button: ready and not searched,
            self.scale_button: self.scale.isEnabled(),
        }
        buttons = [button for button, shown in wanted.items() if shown]
        if buttons != self._placed:
            for button in self._placed:
                self._grid.removeWidget(button)
                button.hide()
            for place, button in enumerate(buttons):
                self._grid.addWidget(button, *divmod(place, 2))
                button.show()
            self._placed = buttons

    def _analyse(self, region: BaseGeometry | None, single: bool = False) -> None:
        entry = self._open_image.entry
        if entry and (entry.mpp or is_field(entry) or self._open_image.editor.ask_scale()):
            self._analyst.analyse(entry, region, single)

    def _analyse_chosen(self) -> None:
        def chosen(region: BaseGeometry | None) -> None:
            if region is None:
                self._notifier.fail(
                    "Analyse", "Lines and points have no area. Select a rectangle, ellipse or polygon."
                )
            elif self._open_image.entry is entry:
                self._analyse(region)

        entry, selected = self._open_image.entry, self._open_image.editor.selected()
        self._access.read(lambda _: region_of(selected), chosen)

    def _export(self) -> None:
        def saved(_: None) -> None:
            self._notifier.message.emit(f"Saved {target}")

        entry, project = self._open_image.entry, self._access.project
        if entry is None or project is None:
            return
        if target := ask_target(self, "Export", f"{stem_of(entry.name)}-cells", PICTURES):
            arguments = (project.folder, entry.id, target)
            failed = partial(self._notifier.fail, "Export")
            self._access.submit(
                Task("Exporting", Lane.INTERACTIVE, export_picture, lambda: arguments, failed, saved)
            )

    def _resume(self) -> None:
        for plan in self._shown.sheet.reading.unfinished if self._shown.sheet else ():
            self._analyse(shapely.from_wkb(plan.region) if plan.region else None, plan.single)
