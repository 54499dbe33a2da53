"""How an engine shows its items in a round of review.

An engine's `gui/<kind>/item_view.py` holds its `ItemView`, named as `TissueItemView` is. An engine that has
none gets `ImageItemView`, which marks the item's point or tile in its image.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QVBoxLayout, QWidget

from engine.learning.verdict import percent
from engine.project.entries import ImageEntry
from engine.project.project import Project
from engine.status import Status
from engine.workflows.core.review import Item
from gui.theme import alarm_colour
from gui.verdicts.colours import tint
from gui.verdicts.item_canvas import ItemCanvas, read_picture
from gui.verdicts.writer import Draft
from gui.widgets.actions import action
from gui.widgets.bars import Bar, Bars
from gui.widgets.labels import say, text_label

FILES_KEPT = 4
"""Of how many files a reader keeps the results."""

_MOST_BARS = 4
_HIDDEN = "This round is blind. Evidia's answer is hidden while you give yours."


@dataclass(frozen=True)
class ShownItem:
    """The item in view, and how it may be shown."""

    item: Item
    draft: Draft
    hidden: bool = False  # Nothing of the model's answer may be seen, nor guessed from what is drawn.
    editable: bool = True


class ItemReader:
    """Reads what a view needs of an item, off the GUI thread. It is replaced when results change."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def read(self, entry: ImageEntry, item: Item) -> Any:
        """An `EvidiaError` is shown in place of the item."""
        return read_picture(entry, item.anchor.box if item.anchor.width else item.anchor.at, entry.mpp)


class OpinionBox(QWidget):
    """The model's answer on the item in view."""

    def __init__(self, *details: QWidget) -> None:
        super().__init__()
        self.title, self.meaning = text_label(role="title"), text_label(role="muted")
        self.bars, self.doubts = Bars(), text_label(role="warning")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        says = text_label("Evidia says", "muted")
        for part in (says, self.title, self.meaning, self.bars, *details, self.doubts):
            layout.addWidget(part)

    def show_opinion(
        self,
        shown: ShownItem,
        colours: Mapping[str, QColor],
        meaning: str | None = None,
        called: Callable[[str], str] = str,
    ) -> None:
        """`colours` are by class. A `meaning` of the answer takes the place of the probabilities."""
        said, bars = None if shown.hidden else shown.item.said, []
        title, line = ("Hidden", _HIDDEN) if shown.hidden else ("No verdict", "")
        colour = alarm_colour(None)
        if said and said.label:
            title = called(said.label) + ("? For review" if said.status == Status.REVIEW else "")
            line, colour, shares = meaning or "", colours.get(said.label, colour), said.probabilities
            if meaning is None:
                bars = [
                    Bar(name, shares[name], percent(shares[name]), colours.get(name, alarm_colour(False)))
                    for name in sorted(shares, key=shares.__getitem__, reverse=True)[:_MOST_BARS]
                ]
        self.title.setText(title[0].upper() + title[1:])
        tint(self.title, colour)
        say(self.meaning, line)
        say(self.doubts, None if shown.hidden else " ".join(shown.item.notes))
        self.bars.show_bars(bars)


class ItemView(QWidget):
    """One engine's item under review. Its actions' keys work only while it is in view."""

    edited = Signal(object)  # A new `Draft`, with the expert's corrections.
    failed = Signal(str)

    reader: ClassVar[type[ItemReader]] = ItemReader
    terms: ClassVar[Mapping[str, str]] = {}  # What labels mean, the mildest first.
    keys: ClassVar[Mapping[str, str]] = {}  # For labels that come after the ten number keys.
    prominent: ClassVar[tuple[str, ...]] = ()  # Labels that get a button however many come before them.

    def __init__(self, body: QWidget, *details: QWidget) -> None:
        """`body` takes the room, and `details` stand under the model's answer."""
        super().__init__()
        self.opinion = OpinionBox(*details)
        self.side: QWidget = self.opinion  # All that is shown beside the item.
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(body)
        self.setFocusProxy(body)

    def show_item(self, shown: ShownItem, content: Any) -> None:
        """`content` is what the `reader` gave, or None until then. This is called again after each edit."""
        self.opinion.show_opinion(shown, {})

    def release(self) -> None:
        """The project is closing: leave no file open and no thread."""

    def switch(self, text: str, key: str, tip: str) -> QAction:
        """Make an action that turns something on and off."""
        made = action(self, text, lambda: None, key, tip=tip)
        made.setCheckable(True)
        self.addAction(made)
        return made


class ImageItemView(ItemView):
    """A point or a tile in its image. Its reader gives an `ItemPicture`, unless a subclass shows another."""

    def __init__(self, *details: QWidget) -> None:
        self.canvas = ItemCanvas()
        super().__init__(self.canvas, *details)
        self.canvas.failed.connect(self.failed)
        self.addAction(action(self, "Back to the item", self.canvas.frame, "Home"))

    def show_item(self, shown: ShownItem, content: Any) -> None:
        super().show_item(shown, content)
        self.canvas.show_content(content)

    def release(self) -> None:
        self.canvas.release()
