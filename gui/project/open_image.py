"""A viewer and its annotation editor, kept on the current image of a file selection."""

from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from engine.errors import explain
from engine.imaging.reader import open_image
from engine.imaging.source import ImageSource
from engine.project.entries import FileState, ImageEntry
from engine.project.project import Project
from gui.annotate.editor import AnnotationEditor
from gui.background import Background
from gui.project.catalogue import FileSelection
from gui.project.session import ProjectSession
from gui.viewer.viewer import Viewer

Opening = tuple[ImageSource | None, str, object]
"""The image, or why there is none; and the view that it was left in."""


class OpenImage(QObject):
    left = Signal()  # `entry` is another image, or None. Its file is not open yet.
    opened = Signal()  # Its file is now open, or could not be opened.

    def __init__(
        self,
        session: ProjectSession,
        file_selection: FileSelection,
        empty: str,
        parent: QObject,
        class_keys: bool = True,
    ) -> None:
        """`empty` is what the viewer says while there is no image."""
        super().__init__(parent)
        self._session, self._file_selection, self._empty = session, file_selection, empty
        self.entry: ImageEntry | None = None
        self.readable = False
        self._in_view: int | None = None
        self._outdated: set[int | None] = set()  # Images that another workspace has annotated since.
        self._turn = 0  # Counts the images opened, so that a late answer for an earlier one is dropped.
        self._background = Background(self)
        self.viewer = Viewer()
        self.viewer.set_placeholder(empty)
        self.editor = AnnotationEditor(self.viewer, self, class_keys)
        self.editor.transfer.following = session.engine.following
        self._view_timer = QTimer(self, singleShot=True, interval=2000)
        self._view_timer.timeout.connect(self._remember_view)
        self.viewer.view_changed.connect(self._view_timer.start)
        self.viewer.failed.connect(session.notifier.message)
        self.editor.message.connect(session.notifier.message)
        self.editor.entries_changed.connect(session.catalogue.reload)
        self.editor.outdated.connect(
            lambda image_id: session.catalogue.annotations_changed.emit(image_id, self)
        )
        session.catalogue.annotations_changed.connect(self._note_edit)
        self.viewer.shown.connect(self._forget_outdated)
        file_selection.current_changed.connect(self._follow_selection)
        file_selection.annotations_offered.connect(self.editor.transfer.import_file)
        session.access.closing.connect(self._release)

    def shutdown(self) -> None:
        self._background.close()
        self.editor.shutdown()
        self.viewer.shutdown()

    def _note_edit(self, image_id: int | None, source: object) -> None:
        """Annotations are read again only once they are in view, as there may be 100,000 of them."""
        if source is not self:
            self._outdated.add(image_id)
            if self.viewer.isVisible():
                self._forget_outdated()

    def _forget_outdated(self) -> None:
        while self._outdated:
            self.editor.forget(self._outdated.pop())

    def _remember_view(self) -> None:
        if self._in_view is not None:
            view = None if self.viewer.is_fitted else self.viewer.view_state()
            self._session.access.remember(f"view {self._in_view}", view)

    def _release(self) -> None:
        self._remember_view()
        self._in_view = None
        self.editor.set_image(None, None)

    def _follow_selection(self) -> None:
        """Open the current image. The old one goes at once, lest it be drawn on under the new name."""
        self._remember_view()
        listing, project = self._file_selection.current, self._session.access.project
        self._turn += 1
        self._in_view, self.entry, self.readable = None, listing.entry if listing else None, False
        self.viewer.set_source(None)
        self.viewer.set_placeholder("Opening…" if listing else self._empty)
        self.left.emit()
        self.editor.set_image(project, self.entry)
        if self.entry and project:
            opening = partial(self._open, self._turn, project, self.entry)
            self._background.run(opening, partial(self._show, self._turn), lambda _: None)

    def _open(self, turn: int, project: Project, entry: ImageEntry) -> Opening:
        if turn != self._turn:
            return None, "", None
        try:
            view, state = project.state.get(f"view {entry.id}"), project.images.state(entry)
            if state is not FileState.PRESENT:
                return None, f"The image file is {state}. Its annotations are kept.", view
            return open_image(entry.path), "", view
        except Exception as error:
            return None, explain(error), None

    def _show(self, turn: int, opening: Opening) -> None:
        (source, problem, view), entry = opening, self.entry
        if turn != self._turn or entry is None:
            if source:
                source.close()
            return
        self.readable = source is not None
        self.viewer.set_source(source, None if source else entry.info)
        self.viewer.set_placeholder(problem)
        self.viewer.set_mpp(entry.mpp)
        if isinstance(view, list):
            self.viewer.restore_view(view)
        self._in_view = entry.id
        self._session.catalogue.refresh(entry.id)  # The file may have gone since the project was listed.
        self.opened.emit()
