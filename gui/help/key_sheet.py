"""The sheet of keys, drawn from the commands as they are."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from html import escape

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QDialog, QTabBar, QVBoxLayout, QWidget

from engine.project.entries import Kind
from gui.help.commands import EVERYWHERE, Command, Commands, place_names
from gui.help.page_view import TextView

_COLUMNS = 4
_VIEWER = '<p>Panning, zooming and drawing are in <a href="annotation.md">Viewing and annotating</a>.</p>'
_NOTES = {
    **{kind.value: _VIEWER for kind in Kind if not kind.is_table},
    "review": '<p>In a <a href="review.md#keys">round</a>, the number keys give the labels.</p>',
}


class KeySheet(QDialog):
    def __init__(self, window: QWidget, commands: Commands, show_topic: Callable[[str], object]) -> None:
        super().__init__(window)
        self.setWindowTitle("Keys")
        self._commands = commands
        self._places = [EVERYWHERE, *(place for place in commands.places if "/" not in place)]
        self.tabs, self.text = QTabBar(drawBase=False, expanding=False), TextView()
        for place in self._places:
            self.tabs.addTab(place.title() or "Everywhere")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 6, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.tabs)
        layout.addWidget(self.text)
        self.text.document().setDocumentMargin(12)
        self.resize(min(1240, window.width() - 40), min(680, window.height() - 40))
        self._known: list[Command] = []
        # Opening, listing and drawing each take a turn of their own: together they would be a pause.
        self._soon = QTimer(self, singleShot=True, interval=2)
        self._soon.timeout.connect(self._list)
        self.tabs.currentChanged.connect(self._draw)
        self.text.anchorClicked.connect(lambda address: show_topic(address.toString()))
        commands.changed.connect(self._refresh)

    def show_place(self, place: str) -> None:
        workspace = place.partition("/")[0]
        with QSignalBlocker(self.tabs):
            self.tabs.setCurrentIndex(self._places.index(workspace) if workspace in self._places else 0)
        self.text.show_markup("")
        self._soon.start()
        self.show()
        self.activateWindow()
        self.tabs.setFocus(Qt.FocusReason.OtherFocusReason)

    def _refresh(self) -> None:
        if self.isVisible() and self._commands.complete:
            self._soon.start()

    def _list(self) -> None:
        self._known = self._commands.all()
        QTimer.singleShot(2, self, self._draw)

    def _draw(self) -> None:
        place = self._places[self.tabs.currentIndex()]
        own = [one for one in self._known if one.keys and one.place.partition("/")[0] == place]
        sheet = _sheet(own) if own else "<p>This workspace has no keys of its own.</p>"
        self.text.show_markup(sheet + _NOTES.get(place, ""))


def _sheet(commands: Sequence[Command]) -> str:
    groups: dict[str, list[str]] = defaultdict(list)
    for one in commands:
        title = next(iter([*place_names(one.place)[1:], *one.menus]), "Others")
        name = escape(": ".join([*one.menus[1:], one.name.removesuffix("…")]))
        groups[title].append(
            f"<td class=tight>{name}</td><td class=key align=right>{escape(one.keys[0])}</td>"
        )
    columns: list[list[str]] = [[] for _ in range(_COLUMNS)]
    for title, rows in sorted(groups.items(), key=lambda group: -len(group[1])):
        min(columns, key=len).extend([f"<th>{escape(title)}</th><th></th>", *rows, "<td class=bare></td>"])
    cells = (
        f"<td class=bare width={100 // _COLUMNS}%><table width=100%>"
        f"{''.join(f'<tr>{row}</tr>' for row in rows)}</table></td>"
        for rows in columns
    )
    return f"<table width=100%><tr>{''.join(cells)}</tr></table>"
