"""The welcome page, which a first start shows: what Evidia is, and the ways to begin."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QCommandLinkButton,
    QGridLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QToolButton,
    QWidget,
)

import engine
from gui.preferences import Preferences
from gui.project.opener import Opener
from gui.theme import icon
from gui.widgets.keys import wear_key
from gui.widgets.labels import text_label
from gui.widgets.layout import column, row

_PURPOSE = (
    "Annotate, get a second opinion, see its evidence and correct it: on tissue, nuclei, cervical cells "
    "and tables of measurements. Everything stays on this computer."
)
_RESEARCH_USE = "For research use only. It is not a medical device."
_FOLDER = Qt.ItemDataRole.UserRole


class Welcome(QWidget):
    project_chosen = Signal(Path)

    def __init__(
        self, opener: Opener, demo: QAction, aids: Sequence[QAction], preferences: Preferences
    ) -> None:
        super().__init__()
        self._preferences = preferences
        new_project, open_project = (each for each in opener.project_actions[:2] if each)
        self.demo = _start_button(
            demo,
            "mdi6.play-circle-outline",
            "Synthetic images and a public table, analysed as you watch",
        )
        files = _start_button(
            opener.open_images,
            "mdi6.image-outline",
            "Slides, photographs or a spreadsheet. Or drop them here",
        )
        projects = (
            _start_button(
                open_project,
                "mdi6.folder-open-outline",
                "Go on with a folder of cases, annotations and verdicts",
            ),
            _start_button(
                new_project, "mdi6.folder-plus-outline", "Without one, your work is kept as “Unfiled work”"
            ),
        )
        self.recent = QListWidget()
        self.recent.setSpacing(2)
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for signal in (self.recent.itemClicked, self.recent.itemActivated):
            signal.connect(self._choose)
        self._none = text_label("None yet. The projects that you open will be listed here.", "muted")
        self.always = QCheckBox("Show this page at every start")
        self.always.setChecked(preferences.get("welcome", False))
        self.always.toggled.connect(lambda on: preferences.put("welcome", on))

        start = column(0, 4, text_label("Start", "heading"), self.demo, files, *projects, None)
        start.setFixedWidth(450)
        recent = column(0, 8, text_label("Recent projects", "heading"), self.recent, self._none, None)
        recent.setFixedWidth(330)
        footer = row(0, 10, *map(_help_button, aids), None, self.always)
        middle = column(0, 22, heading(), row(0, 30, start, recent), footer)
        middle.setFixedWidth(810)
        QGridLayout(self).addWidget(middle, 0, 0, Qt.AlignmentFlag.AlignCenter)
        self.setFocusProxy(self.demo)

    def showEvent(self, event: QShowEvent) -> None:
        self.recent.clear()
        for folder in self._preferences.recent_projects():
            QListWidgetItem(f"{folder.name}\n{folder.parent}", self.recent).setData(_FOLDER, str(folder))
        self.recent.setVisible(self.recent.count() > 0)
        self._none.setVisible(self.recent.count() == 0)

    def _choose(self, item: QListWidgetItem) -> None:
        if self.isVisible():
            self.project_chosen.emit(Path(item.data(_FOLDER)))


def heading() -> QWidget:
    """The icon, the name and version, and what Evidia is and is not for."""
    picture = QLabel(alignment=Qt.AlignmentFlag.AlignTop)
    picture.setPixmap(QApplication.windowIcon().pixmap(QSize(72, 72)))
    picture.setFixedWidth(72)
    name = text_label(f"Evidia {engine.__version__}", "title")
    return row(0, 18, picture, column(0, 6, name, text_label(_PURPOSE), text_label(_RESEARCH_USE, "warning")))


def _start_button(of: QAction, symbol: str, text: str) -> QCommandLinkButton:
    made = QCommandLinkButton(of.text(), text)
    made.setAutoDefault(True)  # So that Enter presses it.
    made.setToolTip(of.toolTip())
    made.setIcon(icon(symbol))
    made.setIconSize(QSize(26, 26))
    made.clicked.connect(of.trigger)
    return made


def _help_button(of: QAction) -> QToolButton:
    made = QToolButton(autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    made.setText(of.text())
    wear_key(made, of.shortcut())
    made.clicked.connect(of.trigger)
    return made
