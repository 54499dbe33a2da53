"""Importing and exporting annotations."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from engine.errors import Cancelled
from engine.imaging.address import stem_of
from engine.jobs import Job
from engine.project.annotation import Edit
from engine.project.exchange import ANNOTATION_SUFFIXES, LEGEND_SUFFIX
from engine.project.exchange.exporting import export_annotations
from engine.words import counted
from gui.annotate.tool_context import ToolContext
from gui.annotate.work_queue import Work
from gui.background import Background
from gui.choosing import ask_file, ask_target
from gui.widgets.messages import tell

if TYPE_CHECKING:
    from gui.annotate.pixel_exports import Export, Writer

IMPORTS = {"Annotations": ANNOTATION_SUFFIXES}
NOTES_IN_VIEW = 5


class Transfer(QObject):
    def __init__(self, context: ToolContext, finish_input: Callable[[], None], parent: QObject) -> None:
        super().__init__(parent)
        self._background = Background(self)  # For pixels, which take long and must not hold up an edit.
        self.following: Callable[[str], AbstractContextManager[Job]] = lambda _: nullcontext(Job())
        self._context, self._store, self._finish_input = context, context.store, finish_input
        self._import = context.action("Import annotations…", self._ask_import, ["Ctrl+I"], "file-import")
        self._exports = [
            context.action(
                "Export annotations for QuPath…",
                partial(self._ask_export, "GeoJSON", "", ".geojson", ".json"),
            ),
            context.action(
                "Export a label mask…", partial(self._ask_export, "Mask", "_mask", ".png", ".tif", ".tiff")
            ),
            context.action(
                "Export measurements…", partial(self._ask_export, "Table", "_measurements", ".csv", ".tsv")
            ),
            context.action("Export a region…", self._ask_region, ["Ctrl+Shift+X"], "crop"),
            context.action(
                "Export annotated tiles…", self._ask_tiles, ["Ctrl+Alt+X"], "view-grid-plus-outline"
            ),
        ]
        self.actions: list[QAction | None] = [self._import, *self._exports]
        self._store.state_changed.connect(self._enable)
        self._enable()

    def shutdown(self) -> None:
        self._background.close()

    def _ask_import(self) -> None:
        if path := ask_file(self._context.viewer, "Import annotations", IMPORTS):
            self.import_file(path)

    def import_file(self, path: Path) -> None:
        from engine.project.exchange.importing import Imported, import_annotations  # It loads every reader.

        self._finish_input()
        document = self._context.document
        results: list[Imported] = []

        def write() -> Edit:
            with self.following("Importing") as job:
                results.append(import_annotations(job, document.project, document.image_id, path))
            return results[0].edit

        def report() -> None:
            self._context.layer.visible = True
            self._report(
                "Import",
                f"Imported {counted(len(results[0].edit.added), 'annotation')} from {path.name}.",
                results[0].notes,
            )

        self._context.say(f"Importing {path.name}…")
        self._store.when_ready(
            document, partial(self._store.run_import, document, "Nothing was imported", write, report)
        )

    def _ask_export(self, kind: str, tag: str, *suffixes: str) -> None:
        self._finish_input()
        document, viewer = self._context.document, self._context.viewer
        path = ask_target(
            viewer,
            "Export",
            stem_of(self._context.entry.name if self._context.entry else "") + tag,
            {kind: suffixes},
            LEGEND_SUFFIX if ".png" in suffixes else "",
        )
        if path is None:
            return
        project, image_id = document.project, document.image_id

        def write() -> list[str]:
            with self.following("Exporting") as job:
                entry, annotations = project.images.get(image_id), project.annotations.load(image_id)
                return export_annotations(job, path, entry, annotations, project.classes.all())

        self._context.say(f"Writing {path.name}…")
        report = partial(self._report, "Export", f"Saved {path}")
        # Exclusive, as an edit queued behind a long export would not be on disk at once.
        self._store.queue.add(Work("Nothing was exported", write, report, exclusive=True))

    def _ask_region(self) -> None:
        from gui.annotate.pixel_exports import ask_region  # Its libraries would slow the window's start.

        self._finish_input()
        document, viewer = self._context.document, self._context.viewer
        if entry := self._context.entry:
            self._run(ask_region(viewer, document.project, entry, viewer.camera, document.selection()))

    def _ask_tiles(self) -> None:
        from gui.annotate.pixel_exports import ask_tiles

        self._finish_input()
        if entry := self._context.entry:
            self._run(ask_tiles(self._context.viewer, self._context.document.project, entry))

    def _run(self, export: "Export | None") -> None:
        if export is None:
            return

        def write(writer: "Writer") -> tuple[str, list[str]]:
            try:
                with self.following(export.title) as job:
                    return writer(job)
            except Cancelled:
                return "Nothing was exported", []

        def start(writer: "Writer") -> None:
            failed = partial(tell, self._context.viewer, "Nothing was exported")
            self._background.run(partial(write, writer), lambda said: self._report("Export", *said), failed)

        self._store.queue.add(Work("Nothing was exported", export.gather, start))

    def _report(self, title: str, summary: str, notes: Sequence[str]) -> None:
        self._context.say(summary)
        if notes:
            text = "\n".join([summary, "", *(f"• {note}" for note in notes[:NOTES_IN_VIEW])])
            if len(notes) > NOTES_IN_VIEW:
                tell(
                    self._context.viewer, title, f"{text}\n\nThe details list all {len(notes)} notes.", notes
                )
            else:
                tell(self._context.viewer, title, text)

    def _enable(self) -> None:
        self._import.setEnabled(self._store.is_editable)
        for export in self._exports:
            export.setEnabled(self._store.is_ready)
