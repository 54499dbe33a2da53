"""Message boxes."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def tell(
    parent: QWidget | None,
    title: str,
    text: str,
    details: Sequence[str] = (),
    offer: tuple[str, Callable[[], object]] | None = None,
) -> None:
    """Show a message without blocking the caller. `offer` is another button's text, and what it does."""
    box = _box(parent, title, text, QMessageBox.Icon.Information)
    box.setDetailedText("\n".join(details))
    if offer:
        box.addButton(offer[0], QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: offer[1]())
        box.setEscapeButton(close := box.addButton(QMessageBox.StandardButton.Close))
        box.setDefaultButton(close)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def confirm(parent: QWidget | None, title: str, text: str, verb: str) -> bool:
    """Ask before doing what `verb` says."""
    box = _box(parent, title, text, QMessageBox.Icon.Question)
    yes = box.addButton(verb, QMessageBox.ButtonRole.AcceptRole)
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.exec()
    box.deleteLater()
    return box.clickedButton() is yes


def _box(parent: QWidget | None, title: str, text: str, icon: QMessageBox.Icon) -> QMessageBox:
    box = QMessageBox(parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setStyleSheet("QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0 }")
    box.setIcon(icon)
    box.setWindowTitle(title)
    box.setText(text)
    return box
