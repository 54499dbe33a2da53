"""The project's classes, with their number keys and how many of each this image has."""

from collections.abc import Callable
from functools import cache

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import (
    QColorDialog,
    QHBoxLayout,
    QHeaderView,
    QInputDialog,
    QMenu,
    QToolButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from engine.project.annotation import AnnotationClass
from gui.annotate.tool_context import ToolContext
from gui.theme import icon
from gui.widgets.labels import text_label
from gui.widgets.messages import tell

NO_CLASS = "No class"
SHOWN_ROWS = 8
_LABEL = Qt.ItemDataRole.UserRole
_NEW_COLOURS = ("#e69f00", "#117733", "#332288", "#44aa99", "#999933", "#00ffff", "#663300", "#7fff00")


@cache
def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(32, 32)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor("gray"))  # Sets black off from a dark list, and yellow from a light one.
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(4, 4, 24, 24, 5, 5)
    result = QIcon(pixmap)
    result.addPixmap(pixmap, QIcon.Mode.Selected)  # Qt would tint it.
    return result


class ClassList(QWidget):
    """The classes. A click chooses the class to draw; a double click also gives it to the selection."""

    assigned = Signal(object)  # A class's name, or None.
    about_to_change = Signal()

    def __init__(self, context: ToolContext) -> None:
        super().__init__()
        self._context, self._store = context, context.store
        self.tree = QTreeWidget(columnCount=3)
        self.tree.setHeaderHidden(True)
        self.tree.setRootIsDecorated(False)
        self.tree.setAccessibleName("Classes")
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.tree.header().setStretchLastSection(False)
        self.tree.header().setMinimumSectionSize(16)
        self.tree.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.tree.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.tree.currentItemChanged.connect(self._chosen)
        self.tree.itemDoubleClicked.connect(lambda item: self.assigned.emit(item.data(0, _LABEL)))
        self.tree.customContextMenuRequested.connect(self._show_menu)

        self.add_button = _button("mdi6.plus", "Add a class", self._add)
        self.rename_button = _button("mdi6.rename-box", "Rename the class", self._rename)
        self.colour_button = _button("mdi6.palette", "Change its colour", self._recolour)
        self.remove_button = _button("mdi6.minus", "Remove the class", self._remove)
        heading = QHBoxLayout()
        heading.setSpacing(0)
        heading.addWidget(text_label("Classes", "heading"), 1)
        for button in (self.add_button, self.rename_button, self.colour_button, self.remove_button):
            heading.addWidget(button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addLayout(heading)
        layout.addWidget(self.tree)
        self._store.classes_changed.connect(self._fill)
        self._store.objects_changed.connect(self._count)
        self._store.state_changed.connect(self._enable)
        self._fill()

    def choose(self, label: str | None) -> None:
        self.tree.setCurrentItem(
            next((item for item in self._items() if item.data(0, _LABEL) == label), self._items()[-1])
        )

    def _items(self) -> list[QTreeWidgetItem]:
        return self.tree.findItems("", Qt.MatchFlag.MatchContains)

    def _fill(self) -> None:
        label = self._context.label
        self.tree.clear()
        for number, name in enumerate([*(one.name for one in self._store.classes), None], start=1):
            key = "0" if name is None else str(number) if number <= 9 else ""
            item = QTreeWidgetItem(self.tree, [key, name or NO_CLASS, ""])
            item.setData(0, _LABEL, name)
            item.setIcon(1, swatch(self._context.layer.colour(name).name()))
            item.setTextAlignment(2, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        rows = min(SHOWN_ROWS, self.tree.topLevelItemCount())
        self.tree.setFixedHeight(rows * self.tree.sizeHintForRow(0) + 2 * self.tree.frameWidth())
        self.choose(label)
        if label is None:  # It is the last row, and would push the first classes out of sight.
            self.tree.scrollToTop()
        self._count()

    def _count(self) -> None:
        counts = self._context.layer.document.index.counts()
        for item in self._items():
            count = counts.get(item.data(0, _LABEL))
            item.setText(2, f"{count:,}" if count else "")

    def _chosen(self, item: QTreeWidgetItem | None) -> None:
        if item is not None:
            self._context.label = item.data(0, _LABEL)
            self._enable()

    def _enable(self) -> None:
        self.add_button.setEnabled(self._store.is_writable)
        for button in (self.rename_button, self.colour_button, self.remove_button):
            button.setEnabled(self._store.is_writable and self._context.label is not None)

    def _show_menu(self, point: QPoint) -> None:
        document, label = self._context.layer.document, self._context.label
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Select its annotations", lambda: document.select(document.index.of_class(label)))
        give = menu.addAction("Give it to the selection", lambda: self.assigned.emit(label))
        give.setEnabled(self._store.is_editable and len(document.selected) > 0)
        menu.popup(self.tree.viewport().mapToGlobal(point))

    def _ask_name(self, title: str, name: str = "") -> str:
        self.about_to_change.emit()
        answer, accepted = QInputDialog.getText(self, title, "Name:", text=name)
        return answer.strip() if accepted else ""

    def _add(self) -> None:
        name = self._ask_name("Add a class")
        if any(one.name == name for one in self._store.classes):
            tell(self, "Add a class", f"There is already a class {name}.")
        elif name:
            used = [one.colour for one in self._store.classes]
            self._context.label = name
            self._store.put_class(AnnotationClass(name, min(_NEW_COLOURS, key=used.count)))

    def _rename(self) -> None:
        old = self._context.label
        if old is not None and (new := self._ask_name("Rename the class", old)) and new != old:
            self._store.rename_class(old, new)

    def _recolour(self) -> None:
        self.about_to_change.emit()
        name = self._context.label
        colour = QColorDialog.getColor(self._context.layer.colour(name), self, "Colour of the class")
        if name is not None and colour.isValid():
            self._store.put_class(AnnotationClass(name, colour.name()))

    def _remove(self) -> None:
        self.about_to_change.emit()
        if self._context.label is not None:
            self._store.remove_class(self._context.label)


def _button(name: str, tip: str, act: Callable[[], None]) -> QToolButton:
    button = QToolButton(autoRaise=True)
    button.setIcon(icon(name))
    button.setToolTip(tip)
    button.setAccessibleName(tip)
    button.clicked.connect(act)
    return button
