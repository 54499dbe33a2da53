"""Who changed what, and when."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QListWidget, QVBoxLayout, QWidget

from engine.project.entries import HistoryEntry, Kind
from gui.project.access import ProjectAccess
from gui.project.catalogue import Catalogue
from gui.widgets.labels import text_label

_SHOWN = 200


class HistoryPanel(QWidget):
    def __init__(self, access: ProjectAccess, catalogue: Catalogue, kind: Kind) -> None:
        super().__init__()
        self._access, self._catalogue = access, catalogue
        self._file_selection = catalogue.file_selection(kind)
        self.everything = QCheckBox("Whole project")
        self.list = QListWidget()
        self.list.setAlternatingRowColors(True)
        self.list.setSpacing(3)
        self.list.setUniformItemSizes(True)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._footer = text_label(role="muted")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        for widget in (self.everything, self.list, self._footer):
            layout.addWidget(widget)
        self._soon = QTimer(self, singleShot=True, interval=200)
        self._soon.timeout.connect(self._load)
        for signal in (self.everything.toggled, self._file_selection.current_changed, catalogue.listed):
            signal.connect(self.refresh)

    def refresh(self) -> None:
        if self.isVisible():
            self._soon.start()

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _load(self) -> None:
        current = self._file_selection.current
        image_id = current.entry.id if current and not self.everything.isChecked() else None
        self._access.read(lambda project: project.history.entries(image_id, _SHOWN), self._show)

    def _show(self, entries: list[HistoryEntry]) -> None:
        self.list.clear()
        for entry in entries:
            listing = (
                self._catalogue.listings.get(entry.image_id or 0) if self.everything.isChecked() else None
            )
            what = f"{entry.description} · {listing.entry.name}" if listing else entry.description
            self.list.addItem(f"{what}\n{entry.when.astimezone():%Y-%m-%d %H:%M:%S} · {entry.author}")
        more = f"The newest {_SHOWN}. `evidia project history` lists them all."
        self._footer.setText(more if len(entries) == _SHOWN else "Every edit is saved as it is made.")
