"""A view beside the main one: any image of the project, with its annotations and results."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QComboBox, QSizePolicy, QWidget

from engine.project.entries import ImageEntry
from gui.annotate.document import Document
from gui.annotate.layer import AnnotationLayer
from gui.annotate.store import DocumentStore
from gui.project.catalogue import Catalogue
from gui.project.image_view import ImageView
from gui.project.session import ProjectSession
from gui.theme import icon
from gui.viewer.tiles import CACHE_BYTES
from gui.viewer.viewer import Viewer
from gui.widgets.actions import button
from gui.widgets.layout import column, row

_Standard = QKeySequence.StandardKey


class SideView(ImageView):
    """A region can be carried into it, but not drawn. While it has the focus, Undo is its own."""

    chosen = Signal(object)  # The entry that the user wants here, or None to close the view.
    promoted = Signal()
    results_outdated = Signal()  # They are to be read again or, if `results` is off, dropped.
    closing = Signal()

    def __init__(self, session: ProjectSession, main: ImageView) -> None:
        super().__init__(session, Viewer(cache_bytes=CACHE_BYTES // 2), "", main)
        self.access = session.access
        self.keeps_view = False
        self.is_lined_up = False
        self.store, self.layer = DocumentStore(self.viewer, self), AnnotationLayer()
        self.viewer.add_overlay(self.layer)
        self.viewer.setAccessibleName("Image beside the main one")
        self.viewer.installEventFilter(self)
        self.images = _ImageBox(session.catalogue, lambda: self.entry, lambda: main.entry)
        self.images.activated.connect(lambda: self.chosen.emit(self.images.currentData()))
        self.annotations = self._action(
            "Show its annotations (A, in this view)", "vector-polygon", self._load
        )
        self.annotations.setCheckable(True)
        self.results = self._action(
            "Show the model's results (D, in this view)", "layers-outline", self.results_outdated.emit
        )
        self.results.setCheckable(True)
        promote = self._action("Work on this image (Shift+O)", "swap-horizontal", self.promoted.emit)
        close = self._action("Close this view (Ctrl+Alt+W)", "close", lambda: self.chosen.emit(None))
        self.header = header(self.images, self.annotations, self.results, promote, close)
        self.widget = column(0, 0, self.header, self.viewer)
        self.left.connect(self._load)
        self.left.connect(self.images.name_current)
        self.store.objects_changed.connect(self._show_document)
        self.store.selection_changed.connect(self.layer.changed)
        self.store.classes_changed.connect(lambda: self.layer.set_classes(self.store.classes))
        self.store.message.connect(session.notifier.message)
        self.store.saved.connect(lambda image_id: session.catalogue.annotations_changed.emit(image_id, self))
        session.catalogue.annotations_changed.connect(self._note_edit)
        session.catalogue.listed.connect(self.images.name_current)
        session.catalogue.listing_changed.connect(self._note_change)
        for signal in (self.left, self.viewer.shown, session.access.model_changed):
            signal.connect(self.results_outdated)

    def shutdown(self) -> None:
        self.closing.emit()
        super().shutdown()

    def show_annotations(self, shown: bool) -> None:
        self.annotations.setChecked(shown)
        self._load()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and (command := self._command(event)):
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                command()
            return True
        return False

    def _command(self, event: QKeyEvent) -> Callable[[], object] | None:
        switches: dict[int, QAction] = {Qt.Key.Key_A: self.annotations, Qt.Key.Key_D: self.results}
        if event.key() in switches and event.modifiers() == Qt.KeyboardModifier.NoModifier:
            return switches[event.key()].trigger
        if (document := self.store.document) and (
            event.matches(_Standard.Undo) or event.matches(_Standard.Redo)
        ):
            step = document.history.undo if event.matches(_Standard.Undo) else document.history.redo
            return lambda: self.store.step(document, step()) if self.store.is_editable else None
        return None

    def _action(self, text: str, symbol: str, slot: Callable[[], object]) -> QAction:
        made = QAction(icon(f"mdi6.{symbol}"), "", self)  # Without a text, it is not listed as a command.
        made.setToolTip(text)
        made.triggered.connect(lambda: slot())
        return made

    def _load(self) -> None:
        """Annotations are read only while they are shown, as there may be 100,000 of them."""
        entry = self.entry if self.annotations.isChecked() else None
        if entry:
            self.layer.mpp, self.layer.bounds = entry.mpp, entry.info.bounds
        self.store.open(self._session.access.project if entry else None, entry.id if entry else None)

    def _show_document(self) -> None:
        self.layer.document = self.store.document or Document()
        self.layer.changed.emit()

    def _note_change(self, image_id: int) -> None:
        if self.entry and self.entry.id == image_id and self.viewer.isVisible():
            self.results_outdated.emit()

    def _note_edit(self, image_id: int | None, source: object) -> None:
        if source is not self:
            self.store.forget(image_id)


def header(title: QWidget, *actions: QAction) -> QWidget:
    """The line above a view. It is as high in every view, and never widens one."""
    title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    buttons = [button(each, with_text=False) for each in actions]
    for each in buttons:
        each.setAutoRaise(True)
        each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        each.setAccessibleName(each.toolTip())
    made = row(1, 0, title, *buttons)
    made.setFixedHeight(made.fontMetrics().height() + 12)
    return made


def title_of(entry: ImageEntry, catalogue: Catalogue) -> str:
    """With its case, so that one patient's slide is not taken for another's."""
    return " · ".join([*(case.accession for case in catalogue.cases if case.id == entry.case_id), entry.name])


class _ImageBox(QComboBox):
    """The project's images, those of the main image's case first. They are listed only when asked for."""

    def __init__(
        self,
        catalogue: Catalogue,
        own: Callable[[], ImageEntry | None],
        main: Callable[[], ImageEntry | None],
    ) -> None:
        super().__init__(maxVisibleItems=20)
        self._catalogue, self._own, self._main = catalogue, own, main
        self.setAccessibleName("Image of this view")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def name_current(self) -> None:
        if not self.view().isVisible():
            self._list([own] if (own := self._own()) else [])

    def showPopup(self) -> None:
        case_id = main.case_id if (main := self._main()) else None
        entries = [each.entry for each in self._catalogue.listings.values() if not each.entry.kind.is_table]
        self._list(sorted(entries, key=lambda entry: entry.case_id != case_id))
        super().showPopup()

    def _list(self, entries: list[ImageEntry]) -> None:
        self.clear()
        for entry in entries:
            self.addItem(title_of(entry, self._catalogue), entry)
            if (own := self._own()) and own.id == entry.id:
                self.setCurrentIndex(self.count() - 1)
