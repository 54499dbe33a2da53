"""Showing a slide's label, overview and thumbnail."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QDialog, QLabel, QMenu, QVBoxLayout, QWidget

from engine.imaging.address import address, file_of
from engine.imaging.reader import open_image
from engine.project.entries import ImageEntry
from gui.project.session import ProjectSession
from gui.widgets.pixels import to_image

_SIDE = 640
_LEAST_WIDTH = 320  # Room for the window's title.


def add_associated(menu: QMenu, session: ProjectSession, parent: QWidget, entry: ImageEntry) -> None:
    """A label may bear a patient's name, so it is shown only on request."""
    if not entry.info.associated:
        return
    images = menu.addMenu("Show associated image")
    for name in entry.info.associated:
        title = _title(name)
        show = partial(_show, parent, f"{title} of {file_of(entry.path).name}")
        images.addAction(title, partial(session.access.read, partial(_picture, entry.path, name), show))
    if entry.info.guessed and session.access.writable:
        guessed = menu.addMenu("Analyse associated image")
        for name in entry.info.guessed:
            paths = [address(file_of(entry.path), name)]
            guessed.addAction(_title(name), partial(session.catalogue.add, paths, entry.kind, entry.case_id))


def _title(name: str) -> str:
    return name.replace("-", " ").capitalize()


def _picture(path: Path, name: str, _project: object) -> QImage:
    with open_image(address(file_of(path), name)) as source:
        return to_image(source.thumbnail(_SIDE))


def _show(parent: QWidget, title: str, image: QImage) -> None:
    dialog, picture = QDialog(parent), QLabel()
    dialog.setWindowTitle(title)
    dialog.setMinimumWidth(_LEAST_WIDTH)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    picture.setPixmap(QPixmap.fromImage(image))
    picture.setAlignment(Qt.AlignmentFlag.AlignCenter)
    picture.setAccessibleName(title)
    QVBoxLayout(dialog).addWidget(picture)
    dialog.show()
